//! Runs a weak model's turn as short steps: answer, find, edit, create or run. Code chooses the step and
//! the file where the request makes that plain, and otherwise the model chooses among the valid ones.

use anyhow::{Result, ensure};

use super::{
    Agent,
    choice::Step,
    instructions,
    intent::{Intent, REPAIRS, Task, speaks_of_a_change},
    named::{Named, looks_like_a_file},
    runner,
};
use crate::{
    event::{Event, Frontend},
    interrupt,
    markup::fence,
    permit::reads_freely,
    session::Keep,
    tool::{self, Action},
    words::mentions_any,
    workspace::Place,
};

/// Without one of these, or a name, what is to be written is an answer and not a file.
const KINDS_OF_FILE: &str = "file script module program test tests";

/// A led turn's progress.
pub struct Lead {
    request: String,
    intent: Intent,
    /// What the model has been shown, or is to create.
    files: Named,
    taken: Vec<Step>,
    /// The command that must succeed for the work to be done.
    failing: Option<String>,
    /// The text of the file being edited, and the files that the request lists with it.
    before: String,
    queue: Vec<Place>,
    reports: Vec<String>,
}

impl Lead {
    pub fn new(request: &str, intent: Intent, files: Named) -> Self {
        let (taken, failing, before, queue, reports) = Default::default();
        Self { request: request.into(), intent, files, taken, failing, before, queue, reports }
    }

    fn may_create(&self) -> bool {
        !self.files.missing.is_empty() || mentions_any(&self.request, KINDS_OF_FILE)
    }

    /// The step that the request's own words call for, if they are plain.
    fn plain_step(&self) -> Option<Step> {
        let (has_files, names_a_new_file) = (!self.files.existing.is_empty(), !self.files.missing.is_empty());
        let repairs = self.failing.is_some() && mentions_any(&self.request, REPAIRS);
        match self.intent {
            Intent::Ask => Some(Step::Answer),
            Intent::Unclear if self.taken.contains(&Step::Run) && !speaks_of_a_change(&self.request) => {
                Some(Step::Answer)
            }
            Intent::Create if self.may_create() => Some(Step::Create),
            Intent::Add if names_a_new_file && !has_files => Some(Step::Create),
            intent => (has_files && (intent.changes_in_place() || repairs)).then_some(Step::Edit),
        }
    }

    /// What comes of the step that the model wants. It is free to want any, because a model that is denied
    /// the right one picks a wrong one.
    fn possible(&self, wanted: Step) -> Step {
        let has_files = !self.files.existing.is_empty();
        match wanted {
            Step::Create if self.may_create() => wanted,
            Step::Edit | Step::Create if has_files => Step::Edit,
            Step::Edit | Step::Find if !has_files && self.taken.is_empty() && !self.files.lacks_a_file() => {
                Step::Find
            }
            Step::Run if self.intent == Intent::Unclear && !self.taken.contains(&wanted) => wanted,
            _ => Step::Answer,
        }
    }

    /// The way to make a command succeed is not to change its test or its script, if there is another.
    fn editable(&self) -> Vec<&Place> {
        let rank = |file: &&Place| {
            self.failing.as_ref().map(|command| (runner::is_test(file), command.contains(&file.name)))
        };
        let best = self.files.existing.iter().map(|file| rank(&file)).min();
        self.files.existing.iter().filter(|file| Some(rank(file)) == best).collect()
    }
}

impl Agent {
    /// Takes the steps that need no reply, and returns what the first reply is to do.
    pub(super) fn first_step(&mut self, lead: &mut Lead, front: &mut dyn Frontend) -> Result<Task> {
        let command = runner::command_for(&lead.request, &lead.files.existing, &self.workspace);
        let mut refusal = command.and_then(|command| self.run_step(lead, command, front).err());
        let (step, target) = loop {
            interrupt::check()?;
            let step = match lead.plain_step() {
                Some(step) => step,
                None => lead.possible(self.choose_step(front)?),
            };
            match step {
                Step::Find => self.find_step(lead, front)?,
                Step::Run => {
                    let command = self.fill_in(&instructions::WHICH_COMMAND, front)?;
                    refusal = self.run_step(lead, command, front).err();
                }
                Step::Answer => break (step, None),
                Step::Edit => break (step, Some(self.choose_file(&lead.editable(), front)?)),
                Step::Create => break (step, self.name_file(lead, front)?),
            }
        };
        let Some(file) = target else {
            // With nothing to go on, the model would make the command's output up.
            refusal.map_or(Ok(()), Err)?;
            if !lead.taken.is_empty() {
                self.note(instructions::answer(&lead.request));
            }
            return Ok(Task::free(lead.intent, step != Step::Answer, self.subject.clone(), 0));
        };
        refusal.iter().for_each(|why| front.show(Event::Warning(&format!("{why:#}"))));
        lead.queue = lead.files.listed_with(&file, &lead.request);
        self.edit_step(lead, file, front)
    }

    /// After a reply has ended in `report`: the next thing to do, or `None` when the turn is over and
    /// `report` tells of all of it.
    pub(super) fn next_step(
        &mut self,
        lead: &mut Lead,
        done: &Task,
        report: &mut String,
        front: &mut dyn Frontend,
    ) -> Result<Option<Task>> {
        let Some(edited) = &done.target else { return Ok(None) };
        lead.reports.push(report.clone());
        for (file, report) in self.spread_rename(&lead.request, edited, &lead.before, front)? {
            lead.queue.retain(|queued| *queued != file);
            lead.reports.push(report);
        }
        lead.reports.dedup();
        *report = lead.reports.join("\n");
        if let Some(file) = lead.queue.pop() {
            return self.edit_step(lead, file, front).map(Some);
        }
        // A command does not see staged changes.
        if let Some(command) = lead.failing.take().filter(|_| self.workspace.staged.is_empty()) {
            let output = self.run_and_tell(&command, front)?;
            ensure!(tool::succeeded(&output), "{}, but `{command}` still fails", lead.reports.join("; "));
        }
        Ok(None)
    }

    fn name_file(&mut self, lead: &Lead, front: &mut dyn Frontend) -> Result<Option<Place>> {
        if let Some(named) = lead.files.missing.first() {
            return Ok(Some(named.clone()));
        }
        let name = self.fill_in(&instructions::WHICH_NAME, front)?;
        Ok(self.workspace.locate(&name).ok().filter(|file| looks_like_a_file(&name) && reads_freely(file)))
    }

    fn edit_step(&mut self, lead: &mut Lead, file: Place, front: &mut dyn Frontend) -> Result<Task> {
        let is_given =
            self.excerpts.contains_key(&file.name) || self.workspace.read_if_given(&file).is_some();
        let was_just_offered = lead.taken.is_empty() && lead.files.existing.contains(&file);
        let is_unread = self.workspace.has_file(&file) && !is_given && !was_just_offered;
        if is_unread {
            self.show_files(std::slice::from_ref(&file), &lead.request, front)?;
        }
        // A small model heeds only the end of what it has read.
        if is_unread || !lead.taken.is_empty() {
            self.note(lead.request.clone());
        }
        lead.taken.push(Step::Edit);
        let task = self.retyping(file.clone(), lead.intent)?;
        lead.before = task.part.clone().unwrap_or_else(|| self.text_of(&file));
        self.note(instructions::retype(&task));
        // Where an edit was only the model's guess, an unchanged file may well be the right answer.
        Ok(Task { may_plan: task.may_plan && lead.plain_step().is_some(), ..task })
    }

    fn run_step(&mut self, lead: &mut Lead, command: String, front: &mut dyn Frontend) -> Result<()> {
        lead.taken.push(Step::Run);
        let output = self.run_and_tell(&command, front)?;
        if !tool::succeeded(&output) {
            self.show_new_files(lead, self.suspects(&format!("{command} {output}"))?, front)?;
            lead.failing = Some(command);
        }
        Ok(())
    }

    fn run_and_tell(&mut self, command: &str, front: &mut dyn Frontend) -> Result<String> {
        let output = self.perform(&Action::run(command.into()), front)?.report;
        let output = output.replace(&format!("{}/", self.workspace.root().display()), "");
        self.make_room(output.len(), Keep::RequestAndLastStep, front)?;
        self.note(format!("I ran `{command}`:\n{}", fence::block("", &output)));
        self.record_asides();
        Ok(output)
    }

    fn find_step(&mut self, lead: &mut Lead, front: &mut dyn Frontend) -> Result<()> {
        lead.taken.push(Step::Find);
        let word = format!("`{}`", self.fill_in(&instructions::WHICH_WORD, front)?);
        let (files, lines) = self.look_for(&word, lead.intent, front)?;
        if files.is_empty() {
            self.note(lines.unwrap_or(format!("{word} is not in the project.")));
        }
        self.show_new_files(lead, files, front)
    }

    fn show_new_files(&mut self, lead: &mut Lead, files: Vec<Place>, front: &mut dyn Frontend) -> Result<()> {
        let known = lead.files.existing.len();
        files.into_iter().for_each(|file| lead.files.add(file));
        self.show_files(&lead.files.existing[known..], &lead.request, front)
    }
}
