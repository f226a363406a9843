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
};
use crate::{
    config::EditForm,
    event::{Event, Frontend},
    interrupt,
    message::Message,
    tool::Action,
    workspace::{Place, Workspace},
};

const MAX_ATTACHED: usize = 8;

#[derive(Default)]
pub struct Attachments {
    /// A hash of what was last attached for each file, which is not worth attaching again.
    sent: HashMap<PathBuf, u64>,
    hasher: RandomState,
    /// The one file that the last request was about, for a follow-up that names none.
    subject: Option<Place>,
}

/// The files that a request names.
#[derive(Default)]
struct Named {
    existing: Vec<Place>,
    missing: Vec<Place>,
}

impl Agent {
    /// Appends the user's message.
    pub(super) fn open_turn(&mut self, request: &str, input: &str, front: &mut dyn Frontend) -> Result<Task> {
        let (form, intent) = (self.edit_form(), Intent::of(request));
        let retypes = matches!(form, Some(EditForm::WholeFile | EditForm::Both));
        let mut named =
            if form.is_some() { Named::in_request(request, &self.workspace) } else { Named::default() };
        if retypes && named.existing.is_empty() && named.missing.is_empty() && intent.changes_in_place() {
            named.existing.extend(self.attachments.subject.take().filter(|file| file.real.is_file()));
        }
        let target = named.target(intent).filter(|_| form == Some(EditForm::WholeFile));
        self.attachments.subject =
            target.clone().or(named.existing.first().cloned().filter(|_| named.existing.len() == 1));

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
        let was_seen = self.has_seen(file);
        let read = Action::Read { file: file.clone(), first_line: 1, most_lines: usize::MAX };
        let text = match self.perform(&read, front) {
            Ok(text) => text,
            Err(error) => {
                interrupt::check()?;
                front.show(Event::Warning(&format!("{} is not attached: {error:#}", file.name)));
                return Ok(None);
            }
        };
        if !self.has_seen(file) {
            front.show(Event::Warning(&format!(
                "{} is too long for the context, so only its start is attached",
                file.name
            )));
        }
        let hash = self.attachments.hasher.hash_one(&text);
        let repeated = self.attachments.sent.insert(file.real.clone(), hash) == Some(hash) && was_seen;
        Ok((!repeated).then(|| fence::block(&file.name, &text)))
    }

    fn has_seen(&self, file: &Place) -> bool {
        self.workspace.read(file).ok().flatten().is_some_and(|text| self.workspace.has_seen(file, &text))
    }
}

impl Intent {
    fn changes_in_place(self) -> bool {
        matches!(self, Self::Add | Self::Change | Self::Shrink)
    }
}

impl Named {
    fn in_request(request: &str, workspace: &Workspace) -> Self {
        let mut named = Self::default();
        // Quotes let a name hold spaces.
        let quoted = ['`', '"'].into_iter().flat_map(|quote| request.split(quote).skip(1).step_by(2));
        let names = quoted.filter(|name| name.contains(' ')).chain(request.split_whitespace().map(bare_name));
        for name in names.filter(|name| !name.is_empty()) {
            let Ok(place) = workspace.locate(name) else { continue };
            let list = match place.real.is_file() {
                true => &mut named.existing,
                false if looks_like_a_file(name) && !place.real.exists() => &mut named.missing,
                false => continue,
            };
            if list.len() <= MAX_ATTACHED && !list.contains(&place) {
                list.push(place);
            }
        }
        named
    }

    fn target(&self, intent: Intent) -> Option<Place> {
        match (intent, &self.existing[..], &self.missing[..]) {
            (Intent::Create, _, [file]) => Some(file.clone()),
            (_, [file], _) if intent.changes_in_place() => Some(file.clone()),
            _ => None,
        }
    }
}

/// A word without the punctuation, markup, line number or `'s` that prose puts around a path.
pub fn bare_name(word: &str) -> &str {
    let word = word.trim_start_matches(['`', '"', '\'', '“', '‘', '(', '[', '<', '*', '@']);
    let word =
        word.trim_end_matches(['`', '"', '\'', '”', '’', ')', ']', '>', '*', '.', ',', ';', ':', '?', '!']);
    let word = word.strip_suffix("'s").or(word.strip_suffix("’s")).unwrap_or(word);
    word.split_once(':').filter(|(_, line)| line.starts_with(char::is_numeric)).map_or(word, |(name, _)| name)
}

/// Tells `notes.txt` and `.gitignore` from `3.14`, `e.g`, `os.path.join()` and addresses.
pub fn looks_like_a_file(name: &str) -> bool {
    let plain = name.chars().all(|c| c.is_alphanumeric() || "._-/+".contains(c));
    let has_extension = name.rsplit_once('.').is_some_and(|(stem, extension)| {
        extension.starts_with(char::is_alphabetic)
            && !extension.contains('/')
            && (stem.is_empty() || extension.len() <= 5)
    });
    plain && !["e.g", "i.e"].contains(&name) && (has_extension || ["Makefile", "Dockerfile"].contains(&name))
}
