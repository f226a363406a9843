//! Opens a turn: attaches the files that a request names, which small models will not fetch.

use anyhow::{Result, ensure};

use super::{
    Agent, clues, excerpt, instructions,
    intent::{Intent, Task, speaks_of_a_change},
    lead::Lead,
    named::{MAX_ATTACHED, Named},
    runner,
    small_talk::is_small_talk,
};
use crate::{
    config::{EditForm, Technique},
    event::{Event, Frontend},
    interrupt,
    markup::fence,
    permit::reads_freely,
    provider::BYTES_PER_TOKEN,
    session::{Keep, part::Part},
    tool::{Action, Look},
    words::mentions,
    workspace::{Place, text::plain},
};

const MAX_FORECAST_BYTES: usize = 2000;

struct Attached {
    file: Place,
    block: String,
    /// The conversation holds this very text already.
    known: bool,
}

impl Agent {
    /// Appends the user's message, and returns what the first reply is to do.
    pub(super) fn open_turn(
        &mut self,
        request: &str,
        input: &str,
        front: &mut dyn Frontend,
    ) -> Result<(Task, Option<Lead>)> {
        if self.permissions.policy.tool_gate && input.trim().is_empty() && is_small_talk(request) {
            self.fit(Vec::new(), request.len(), Keep::Nothing, front)?;
            self.begin_turn(request, "", request.into());
            return Ok((Task { is_small_talk: true, ..Task::free(Intent::Ask, false, None, 0) }, None));
        }
        let (form, intent) = (self.edit_form(), Intent::of(request));
        let is_led = self.is_led();
        let mut named = form.map_or_default(|_| Named::in_request(request, intent, &self.workspace));
        let (pins, touched) = (self.session.history.pins.len(), self.stock.touched.len());
        let settled = if form.is_some() { self.add_mentions(request, front) } else { Vec::new() };
        if self.session.history.pins.len() > pins {
            self.take_stock(front);
        }
        self.excerpts.clear();
        let was_searched = named.existing.is_empty();
        named.existing.retain(|file| !settled.contains(file));
        let lines =
            if was_searched { self.infer_files(&mut named, request, intent, input, front)? } else { None };
        let target = named.target(intent).filter(|_| form == Some(EditForm::WholeFile));
        self.subject =
            target.clone().or(named.existing.first().cloned().filter(|_| named.existing.len() == 1));

        if let (Some(file), [], None, true) =
            (named.missing.first(), &named.existing[..], &target, intent.changes_in_place())
        {
            front.show(Event::Notice(&format!("there is no file {}", file.name)));
        }
        let focus = if was_searched { request } else { focus(request, intent) };
        let attached = self.attach_all(&named.existing, focus, front)?;
        if self.stock.touched.len() > touched {
            self.take_stock(front);
        }
        let mut parts = [self.docs_for(request, front), std::mem::take(&mut self.asides)].concat();
        parts.extend(lines);
        parts.extend((!input.trim().is_empty()).then(|| fence::block("", input)));
        parts.push(request.to_owned());

        let accepts_files = self.retypes() && intent != Intent::Ask;
        let retyped_bytes = attached.iter().filter(|_| accepts_files).map(|file| file.block.len()).sum();
        // Before any room is made, because this fails if the file is too long.
        let retyping = target.map(|file| self.retyping(file, intent)).transpose()?.filter(|_| !is_led);
        parts.extend(retyping.as_ref().map(instructions::retype));
        let task = retyping.unwrap_or(Task::free(intent, accepts_files, self.subject.clone(), retyped_bytes));
        let blocks = self.fit(attached, parts.concat().len() + retyped_bytes, Keep::Nothing, front)?;
        self.begin_turn(request, input, [blocks, parts].concat().join("\n\n"));
        self.record_images();
        if !is_led {
            return Ok((task, None));
        }
        let mut lead = Lead::new(request, intent, named);
        Ok((self.first_step(&mut lead, front)?, Some(lead)))
    }

    /// How the message for a request that starts with `draft` will most likely start. A wrong guess costs only
    /// work that was done in idle time. This runs at each word, so it searches for nothing.
    pub(super) fn forecast(&self, draft: &str) -> String {
        let start = &draft[..draft.floor_char_boundary(MAX_FORECAST_BYTES)];
        let files = self.edit_form().map(|_| Named::as_spelled(start, &self.workspace).existing);
        let block = |file: Place| {
            let stored = self.workspace.read(&file).ok()??;
            let is_known = self.workspace.seen.has_read(&file, &stored) || self.at_hand(&file.name).is_some();
            let is_new = stored.len() <= self.report_bytes() && !is_known;
            let text = self
                .excerpt(focus(start, Intent::of(start)), &file)
                .or_else(|| is_new.then(|| plain(stored)))?;
            Some(fence::block(&file.name, &text))
        };
        let blocks = files.into_iter().flatten().filter(reads_freely).filter_map(block);
        let material =
            (!self.material.is_empty() && !draft.is_empty()).then(|| fence::block("", &self.material));
        let coming = self.coming_messages().into_iter().map(|message| message.text().to_owned());
        coming.chain(blocks).chain(material).chain([draft.into()]).collect::<Vec<_>>().join("\n\n")
    }

    /// Adds the files that a request which names none is about, and returns any lines that bear on it.
    fn infer_files(
        &mut self,
        named: &mut Named,
        request: &str,
        intent: Intent,
        input: &str,
        front: &mut dyn Frontend,
    ) -> Result<Option<String>> {
        let (Some(form), mut lines) = (self.edit_form(), None) else { return Ok(None) };
        let makes_a_file = !named.missing.is_empty() && matches!(intent, Intent::Create | Intent::Add);
        let follows_up = form != EditForm::Tools
            && named.missing.is_empty()
            && (intent.changes_in_place() || runner::runs_it(request));
        let subject = self.subject.take().filter(|file| follows_up && self.workspace.has_file(file));
        // The files that the user has added are also what they mean to work on.
        let mut subjects = if follows_up { self.added_files() } else { Vec::new() };
        subjects.extend(subject.filter(|file| !subjects.contains(file)));
        let is_elsewhere = |file: &Place| {
            let text = self.text_of(file);
            let names = clues::code_names(request);
            !names.is_empty() && !names.iter().any(|name| mentions(&text, name))
        };
        let searches = self.provider.traits().aids.contains(&Technique::Search)
            && !makes_a_file
            && (speaks_of_a_change(request) || runner::command_for(request, &[], &self.workspace).is_none())
            && !named.lacks_a_file()
            && input.trim().is_empty();
        if searches && subjects.iter().all(is_elsewhere) {
            (named.existing, lines) = self.look_for(request, intent, front)?;
        }
        if named.existing.is_empty() {
            named.existing = subjects;
        }
        Ok(lines)
    }

    /// The task of changing or creating one file, whose reply is started for a model that can be led.
    pub(super) fn retyping(&mut self, file: Place, intent: Intent) -> Result<Task> {
        let (stored, part) = (self.workspace.read(&file)?, self.excerpts.get(&file.name).cloned());
        let whole = stored.as_ref().is_none_or(|stored| self.workspace.seen.was_given(&file, stored));
        ensure!(
            whole || part.is_some(),
            "this model changes a file by retyping it, and could not be given all of {}",
            file.name
        );
        let text = part.clone().unwrap_or_else(|| plain(stored.unwrap_or_default()));
        let opening = self.provider.traits().can_be_led.then(|| fence::opening(&file.name, &text));
        let may_plan = !text.is_empty() && self.provider.traits().aids.contains(&Technique::Plans);
        self.subject = Some(file.clone());
        Ok(Task {
            target: Some(file),
            part,
            opening,
            may_plan,
            ..Task::free(intent, true, self.subject.clone(), text.len())
        })
    }

    /// Empty if the file cannot be read. What comes of this may reach the model only with leave to read it.
    pub(super) fn text_of(&self, file: &Place) -> String {
        plain(self.workspace.read(file).unwrap_or_default().unwrap_or_default())
    }

    /// The part of a file that a led model is shown, and retypes, in place of all of it.
    pub(super) fn excerpt(&self, request: &str, file: &Place) -> Option<String> {
        let aids = &self.provider.traits().aids;
        let text = (aids.contains(&Technique::Steps) && aids.contains(&Technique::Excerpts))
            .then(|| self.text_of(file))?;
        excerpt::about(request, &text).filter(|part| part.len() <= self.report_bytes()).map(String::from)
    }

    /// Adds files to the turn under way.
    pub(super) fn show_files(
        &mut self,
        files: &[Place],
        request: &str,
        front: &mut dyn Frontend,
    ) -> Result<()> {
        let attached = self.attach_all(files, request, front)?;
        for text in self.fit(attached, 0, Keep::RequestAndLastStep, front)? {
            self.note(text);
        }
        self.append_news(front);
        Ok(())
    }

    /// Makes room for the files and `more_bytes`, and returns the blocks that the conversation then lacks.
    fn fit(
        &mut self,
        attached: Vec<Attached>,
        more_bytes: usize,
        keep: Keep,
        front: &mut dyn Frontend,
    ) -> Result<Vec<String>> {
        let new_bytes: usize = attached.iter().filter(|file| !file.known).map(|file| file.block.len()).sum();
        let coming_bytes = self.tokens_of(&self.coming_messages()) * BYTES_PER_TOKEN;
        let compacted = self.make_room(coming_bytes + new_bytes + more_bytes, keep, front)?;
        let (known, new): (Vec<_>, Vec<_>) = attached.into_iter().partition(|file| file.known && !compacted);
        known.iter().for_each(|known| self.workspace.seen.withhold(&known.file));
        Ok(new.into_iter().map(|file| file.block).collect())
    }

    fn attach_all(
        &mut self,
        files: &[Place],
        request: &str,
        front: &mut dyn Frontend,
    ) -> Result<Vec<Attached>> {
        let mut attached = Vec::new();
        for file in files.iter().take(MAX_ATTACHED) {
            attached.extend(self.attach(file, request, front)?);
        }
        if let Some(file) = files.get(MAX_ATTACHED) {
            front.show(Event::Warning(&format!(
                "only {MAX_ATTACHED} files are attached; {} and later ones are not",
                file.name
            )));
        }
        Ok(attached)
    }

    fn attach(&mut self, file: &Place, request: &str, front: &mut dyn Frontend) -> Result<Option<Attached>> {
        let is_current = |part: &Part| part.image.is_some() || part.text == self.text_of(file);
        if self.at_hand(&file.name).is_some_and(is_current) && self.excerpt(request, file).is_none() {
            return Ok(None);
        }
        let text = match self.perform(&Action::Look(file.clone(), Look::WHOLE_FILE), front) {
            Ok(outcome) => outcome.report,
            Err(error) => {
                interrupt::check()?;
                front.show(Event::Warning(&format!("{} is not attached: {error:#}", file.name)));
                return Ok(None);
            }
        };
        if self.images.last().is_some_and(|image| image.name == file.name) {
            return Ok(Some(Attached {
                file: file.clone(),
                block: format!("{}: {text}", file.name),
                known: false,
            }));
        } else if let Some(part) = self.excerpt(request, file) {
            self.workspace.seen.withhold(file);
            self.excerpts.insert(file.name.clone(), part.clone());
            return Ok(Some(Attached {
                file: file.clone(),
                block: fence::block(&file.name, &part),
                known: false,
            }));
        }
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

/// What chooses the part to show of a file that the request names. A question gets all of it.
fn focus(request: &str, intent: Intent) -> &str {
    if intent == Intent::Ask { "" } else { request }
}
