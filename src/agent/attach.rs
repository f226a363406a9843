//! Opens a turn: attaches the files that a request names, which small models will not fetch.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    path::PathBuf,
};

use anyhow::{Result, ensure};

use super::{
    Agent, fence, instructions,
    intent::{Intent, Task},
    named::{MAX_ATTACHED, Named},
};
use crate::{
    config::EditForm,
    event::{Event, Frontend},
    interrupt,
    message::Message,
    tool::Action,
    workspace::Place,
};

#[derive(Default)]
pub struct Attachments {
    /// A hash of what was last attached for each file, which is not worth attaching again.
    sent: HashMap<PathBuf, u64>,
    hasher: RandomState,
    /// The one file that the last request was about, for a follow-up that names none.
    subject: Option<Place>,
}

impl Agent {
    /// Appends the user's message.
    pub(super) fn open_turn(&mut self, request: &str, input: &str, front: &mut dyn Frontend) -> Result<Task> {
        let (form, intent) = (self.edit_form(), Intent::of(request));
        let retypes = matches!(form, Some(EditForm::WholeFile | EditForm::Both));
        let mut named = if form.is_some() {
            Named::in_request(request, intent, &self.workspace)
        } else {
            Named::default()
        };
        if retypes && named.existing.is_empty() && named.missing.is_empty() && intent.changes_in_place() {
            named.existing.extend(self.attachments.subject.take().filter(|file| file.real.is_file()));
        }
        let target = named.target(intent).filter(|_| form == Some(EditForm::WholeFile));
        self.attachments.subject =
            target.clone().or(named.existing.first().cloned().filter(|_| named.existing.len() == 1));

        if let (Some(file), [], None, true) =
            (named.missing.first(), &named.existing[..], &target, intent.changes_in_place())
        {
            front.show(Event::Notice(&format!("there is no file {}", file.name)));
        }
        let mut parts = Vec::new();
        for file in named.existing.iter().take(MAX_ATTACHED) {
            parts.extend(self.attach(file, front)?);
        }
        if let Some(file) = named.existing.get(MAX_ATTACHED) {
            front.show(Event::Warning(&format!(
                "only {MAX_ATTACHED} files are attached; {} and later ones are not",
                file.name
            )));
        }
        parts.extend((!input.trim().is_empty()).then(|| fence::block("", input)));
        parts.push(request.to_owned());

        let mut opening = None;
        if let Some(file) = &target {
            let stored = self.workspace.read(file)?;
            let whole = stored.as_ref().is_none_or(|text| self.workspace.has_seen(file, text));
            ensure!(
                whole,
                "this model changes a file by retyping it, and could not be given all of {}",
                file.name
            );
            parts.push(instructions::retype(&file.name));
            opening = self
                .provider
                .traits()
                .can_be_led
                .then(|| fence::opening(&file.name, &stored.unwrap_or_default()));
        }
        self.messages.push(Message::User(parts.join("\n\n")));
        Ok(Task { intent, accepts_files: retypes && intent != Intent::Ask, target, opening })
    }

    fn attach(&mut self, file: &Place, front: &mut dyn Frontend) -> Result<Option<String>> {
        let was_seen = self.workspace.seen_text(file).is_some();
        let read = Action::Read { file: file.clone(), first_line: 1, most_lines: usize::MAX };
        let text = match self.perform(&read, front) {
            Ok(outcome) => outcome.report,
            Err(error) => {
                interrupt::check()?;
                front.show(Event::Warning(&format!("{} is not attached: {error:#}", file.name)));
                return Ok(None);
            }
        };
        if self.workspace.seen_text(file).is_none() {
            front.show(Event::Warning(&format!(
                "{} is too long for the context, so only its start is attached",
                file.name
            )));
        }
        let hash = self.attachments.hasher.hash_one(&text);
        let repeated = self.attachments.sent.insert(file.real.clone(), hash) == Some(hash) && was_seen;
        Ok((!repeated).then(|| fence::block(&file.name, &text)))
    }
}
