//! Opens a turn: attaches the files that a request names, which small models will not fetch.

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
    session::Keep,
    tool::{Action, Look},
    workspace::{Place, text::plain},
};

struct Attached {
    file: Place,
    block: String,
    /// The conversation holds this very text already.
    known: bool,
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
            named.existing.extend(self.subject.take().filter(|file| self.workspace.has_file(file)));
        }
        let target = named.target(intent).filter(|_| form == Some(EditForm::WholeFile));
        self.subject =
            target.clone().or(named.existing.first().cloned().filter(|_| named.existing.len() == 1));

        if let (Some(file), [], None, true) =
            (named.missing.first(), &named.existing[..], &target, intent.changes_in_place())
        {
            front.show(Event::Notice(&format!("there is no file {}", file.name)));
        }
        let mut attached = Vec::new();
        for file in named.existing.iter().take(MAX_ATTACHED) {
            attached.extend(self.attach(file, front)?);
        }
        if let Some(file) = named.existing.get(MAX_ATTACHED) {
            front.show(Event::Warning(&format!(
                "only {MAX_ATTACHED} files are attached; {} and later ones are not",
                file.name
            )));
        }
        let mut parts: Vec<_> =
            (!input.trim().is_empty()).then(|| fence::block("", input)).into_iter().collect();
        parts.push(request.to_owned());

        let mut opening = None;
        if let Some(file) = &target {
            let stored = self.workspace.read(file)?;
            let whole = stored.as_ref().is_none_or(|stored| self.workspace.seen.was_given(file, stored));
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
                .then(|| fence::opening(&file.name, &plain(stored.unwrap_or_default())));
        }
        let size = |wanted: fn(&Attached) -> bool| {
            attached.iter().filter(|file| wanted(file)).map(|file| file.block.len()).sum()
        };
        let retyped_bytes = if retypes && intent != Intent::Ask { size(|_| true) } else { 0 };
        let coming = size(|file| !file.known) + parts.concat().len() + retyped_bytes;
        let compacted = self.make_room(coming, Keep::Nothing, front)?;

        let (known, new): (Vec<_>, Vec<_>) = attached.into_iter().partition(|file| file.known && !compacted);
        known.iter().for_each(|known| self.workspace.seen.withhold(&known.file));
        let blocks = new.into_iter().map(|file| file.block);
        self.session.begin_turn(request, blocks.chain(parts).collect::<Vec<_>>().join("\n\n"));
        let (accepts_files, subject) = (retypes && intent != Intent::Ask, self.subject.clone());
        Ok(Task { intent, accepts_files, target, subject, retyped_bytes, opening })
    }

    fn attach(&mut self, file: &Place, front: &mut dyn Frontend) -> Result<Option<Attached>> {
        let text = match self.perform(&Action::Look(file.clone(), Look::WHOLE_FILE), front) {
            Ok(outcome) => outcome.report,
            Err(error) => {
                interrupt::check()?;
                front.show(Event::Warning(&format!("{} is not attached: {error:#}", file.name)));
                return Ok(None);
            }
        };
        let whole = self.workspace.read_if_given(file);
        if whole.is_none() {
            front.show(Event::Warning(&format!(
                "{} is too long for the context, so only its start is attached",
                file.name
            )));
        }
        let known = whole.is_some_and(|stored| self.workspace.seen.has_read(file, &stored));
        Ok(Some(Attached { file: file.clone(), block: fence::block(&file.name, &text), known }))
    }
}
