//! Runs a weak model's turn as short steps: answer, find, edit, create or run. Code chooses the step and
//! the file where the request makes that plain, and otherwise the model chooses among the valid ones.

use anyhow::{Result, bail, ensure};

use super::{
    Agent, clues,
    constraint::Grammar,
    fence, instructions,
    intent::{Intent, Task},
    named::{MAX_ATTACHED, Named, looks_like_a_file},
    runner,
};
use crate::{
    event::{Event, Frontend},
    interrupt,
    session::{Keep, Record},
    tool::{self, Action},
    workspace::{Place, text::plain},
};

/// Edits that a failing command is given to put it right.
const MAX_REPAIRS: usize = 2;
const COMMAND_FORM: &str = r"[^`\s][^`\x00-\x1F]{0,120}`";
const WORD_FORM: &str = r"[A-Za-z_][A-Za-z0-9_]{2,40}`";
const PATH_FORM: &str = r"[A-Za-z0-9_.][A-Za-z0-9_./-]{0,60}`";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    Answer,
    Find,
    Edit,
    Create,
    Run,
}

const STEPS: [(&str, Step); 5] = [
    ("answer", Step::Answer),
    ("find", Step::Find),
    ("edit", Step::Edit),
    ("create", Step::Create),
    ("run", Step::Run),
];

/// A led turn's progress.
pub struct Lead {
    request: String,
    intent: Intent,
    /// What the model has been shown, or is to create.
    files: Named,
    taken: Vec<Step>,
    /// The command that must succeed for the work to be done.
    failing: Option<String>,
    repairs: usize,
    /// The request's names that the file being edited has, and the files that are still to be edited.
    names_before: Vec<String>,
    queue: Vec<Place>,
    reports: Vec<String>,
}

impl Lead {
    pub fn new(request: &str, intent: Intent, files: Named) -> Self {
        let (taken, names_before, queue, reports) = Default::default();
        Self {
            request: request.into(),
            intent,
            files,
            taken,
            failing: None,
            repairs: 0,
            names_before,
            queue,
            reports,
        }
    }
}

impl Agent {
    /// Takes the steps that need no reply, and returns what the first reply is to do.
    pub(super) fn first_step(&mut self, lead: &mut Lead, front: &mut dyn Frontend) -> Result<Task> {
        let command = runner::command_for(&lead.request, &lead.files.existing, &self.workspace);
        let mut refusal = match command.filter(|_| self.permissions.trusted) {
            Some(command) => self.run_step(lead, command, front).err(),
            None => None,
        };
        loop {
            interrupt::check()?;
            let step = self.choose_step(lead, front)?;
            lead.taken.push(step);
            let target = match step {
                Step::Find => {
                    let word = self.fill_in(instructions::WHICH_WORD, WORD_FORM, front)?;
                    self.show_clues(lead, &format!("`{word}`"), front)?;
                    continue;
                }
                Step::Run => {
                    let command = self.fill_in(instructions::WHICH_COMMAND, COMMAND_FORM, front)?;
                    refusal = self.run_step(lead, command, front).err();
                    continue;
                }
                Step::Answer => None,
                Step::Edit => self.choose_file(lead, front)?,
                Step::Create => self.name_file(lead, front)?,
            };
            return match (target, refusal) {
                // With nothing to go on, the model would make the command's output up.
                (None, Some(refusal)) => Err(refusal),
                (None, None) => {
                    if lead.taken.len() > 1 {
                        self.note(instructions::answer(&lead.request));
                    }
                    Ok(Task::free(lead.intent, step != Step::Answer, self.subject.clone(), 0))
                }
                (Some(file), refusal) => {
                    refusal.iter().for_each(|why| front.show(Event::Warning(&format!("{why:#}"))));
                    self.edit_step(lead, file, front)
                }
            };
        }
    }

    /// After a reply has ended in `report`: the next thing to do, or `None` when the turn is over.
    pub(super) fn next_step(
        &mut self,
        lead: &mut Lead,
        done: &Task,
        report: &mut String,
        front: &mut dyn Frontend,
    ) -> Result<Option<Task>> {
        let Some(edited) = &done.target else { return Ok(None) };
        if !lead.reports.contains(report) {
            lead.reports.push(report.clone());
        }
        *report = lead.reports.join("\n");
        // A name that the request has had taken out of one file must go from the others too.
        let text = plain(self.workspace.read(edited)?.unwrap_or_default());
        for name in std::mem::take(&mut lead.names_before) {
            if !clues::mentions(&text, &name) {
                lead.queue = clues::users(&self.workspace, &name)?;
                lead.queue.retain(|file| !self.workspace.staged.contains_key(&file.name));
                let count = lead.queue.len();
                ensure!(count <= MAX_ATTACHED, "{report}, but {name} is still in {count} more files");
            }
        }
        if let Some(file) = lead.queue.pop() {
            return self.edit_step(lead, file, front).map(Some);
        }
        let Some(command) = lead.failing.take().filter(|_| self.workspace.staged.is_empty()) else {
            return Ok(None);
        };
        self.run_step(lead, command, front)?;
        let Some(command) = &lead.failing else { return Ok(None) };
        lead.repairs += 1;
        if lead.repairs == MAX_REPAIRS {
            bail!("{report}, but `{command}` still fails");
        }
        self.edit_step(lead, edited.clone(), front).map(Some)
    }

    fn choose_step(&mut self, lead: &Lead, front: &mut dyn Frontend) -> Result<Step> {
        let (has_files, has_run) = (!lead.files.existing.is_empty(), lead.taken.contains(&Step::Run));
        let is_open = |step: &Step| match step {
            Step::Answer => true,
            Step::Edit => has_files,
            Step::Find => !has_files && !lead.taken.contains(step),
            Step::Create => !has_files || !lead.files.missing.is_empty(),
            Step::Run => !has_run,
        };
        match lead.intent {
            Intent::Ask => return Ok(Step::Answer),
            Intent::Create if !lead.files.missing.is_empty() => return Ok(Step::Create),
            Intent::Add if !has_files && !lead.files.missing.is_empty() => return Ok(Step::Create),
            intent if intent.changes_in_place() && has_files => return Ok(Step::Edit),
            _ => {}
        }
        let steps: Vec<_> = STEPS.into_iter().filter(|(_, step)| is_open(step)).collect();
        let names: Vec<_> = steps.iter().map(|(name, _)| *name).collect();
        Ok(steps[self.choose(instructions::WHICH_STEP, &names, front)?].1)
    }

    fn choose_file(&mut self, lead: &Lead, front: &mut dyn Frontend) -> Result<Option<Place>> {
        let mut files = lead.files.existing.clone();
        // The way to make a test pass is not to change it.
        let is_command =
            |file: &Place| lead.failing.as_ref().is_some_and(|command| command.contains(&file.name));
        for spared in [
            &(|file: &Place| lead.failing.is_some() && runner::is_test(file)) as &dyn Fn(&Place) -> bool,
            &is_command,
        ] {
            if !files.iter().all(spared) {
                files.retain(|file| !spared(file));
            }
        }
        let names: Vec<_> = files.iter().map(|file| file.name.as_str()).collect();
        Ok(Some(files[self.choose(instructions::WHICH_FILE, &names, front)?].clone()))
    }

    fn name_file(&mut self, lead: &Lead, front: &mut dyn Frontend) -> Result<Option<Place>> {
        if let Some(named) = lead.files.missing.first() {
            return Ok(Some(named.clone()));
        }
        let name = self.fill_in(instructions::WHICH_NAME, PATH_FORM, front)?;
        let file = self.workspace.locate(&name).ok().filter(|_| looks_like_a_file(&name));
        Ok(file.filter(|file| file.in_project && !file.real.exists()))
    }

    fn edit_step(&mut self, lead: &mut Lead, file: Place, front: &mut dyn Frontend) -> Result<Task> {
        let is_first = lead.taken.len() == 1 && lead.reports.is_empty();
        if self.workspace.has_file(&file) && self.workspace.read_if_given(&file).is_none() {
            self.show_files(std::slice::from_ref(&file), front)?;
        }
        let text = plain(self.workspace.read_if_given(&file).unwrap_or_default());
        let names = clues::code_names(&lead.request).into_iter().filter(|name| clues::mentions(&text, name));
        lead.names_before = names.filter(|_| lead.reports.is_empty()).map(String::from).collect();
        let task = self.retyping(file, lead.intent)?;
        let name = &task.target.as_ref().expect("a file is being retyped").name;
        let reminder = if is_first { String::new() } else { format!("{}\n\n", lead.request) };
        self.note(reminder + &instructions::retype(name));
        Ok(task)
    }

    fn run_step(&mut self, lead: &mut Lead, command: String, front: &mut dyn Frontend) -> Result<()> {
        lead.taken.push(Step::Run);
        let output = self.perform(&Action::run(command.clone()), front)?.report;
        let output = output.replace(&format!("{}/", self.workspace.root().display()), "");
        self.make_room(output.len(), Keep::RequestAndLastStep, front)?;
        self.note(format!("I ran `{command}`:\n{}", fence::block("", &output)));
        if !tool::succeeded(&output) {
            let mut files = Named::in_output(&format!("{command} {output}"), &self.workspace);
            let names = clues::code_names(&output);
            files.extend(
                clues::definitions(&self.workspace, &names, &names)?.into_iter().map(|found| found.file),
            );
            self.show_new_files(lead, files, front)?;
            lead.failing = Some(command);
        }
        Ok(())
    }

    fn show_clues(&mut self, lead: &mut Lead, words: &str, front: &mut dyn Frontend) -> Result<()> {
        let (files, lines) = self.look_for(words, lead.intent, front)?;
        if files.is_empty() {
            self.note(lines.unwrap_or(format!("{words} is not in the project.")));
        }
        self.show_new_files(lead, files, front)
    }

    fn show_new_files(&mut self, lead: &mut Lead, files: Vec<Place>, front: &mut dyn Frontend) -> Result<()> {
        let known = lead.files.existing.len();
        files.into_iter().for_each(|file| lead.files.add(file));
        self.show_files(&lead.files.existing[known..], front)
    }

    fn note(&mut self, text: String) {
        self.session.record(Record::Note { text });
    }

    fn choose(
        &mut self,
        [question, opening]: [&str; 2],
        options: &[&str],
        front: &mut dyn Frontend,
    ) -> Result<usize> {
        if options.len() == 1 {
            return Ok(0);
        }
        let chosen = self.ask_for_form(question, opening, &Grammar::one_of(options), front)?;
        Ok(options.iter().position(|&option| option == chosen).unwrap_or(0))
    }

    /// The opening ends in a backtick, and the form in another.
    fn fill_in(
        &mut self,
        [question, opening]: [&str; 2],
        form: &str,
        front: &mut dyn Frontend,
    ) -> Result<String> {
        let filled = self.ask_for_form(question, opening, &Grammar::new(form, &[]), front)?;
        let Some(filled) = filled.strip_suffix('`') else { bail!("the context has no room for the reply") };
        Ok(filled.to_owned())
    }
}
