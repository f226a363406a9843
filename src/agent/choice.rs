//! The short questions that a led model is asked. They stay out of the conversation.

use anyhow::{Context, Result};

use super::{
    Agent,
    constraint::Grammar,
    instructions::{self, Question},
    intent::Task,
};
use crate::{
    event::{Event, Frontend},
    workspace::Place,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Answer,
    Find,
    Edit,
    Create,
    Run,
}

/// Asked to pick a step from a list, a small model does little better than chance. But it can say in its own
/// words what the user wants, and the verb tells the step.
const VERBS: [(Step, &str); 5] = [
    (
        Step::Answer,
        "explain describe tell provide answer name compare review check read say give list remind show \
        summarize thank greet identify",
    ),
    (Step::Find, "find search locate look"),
    (
        Step::Edit,
        "change add update modify fix make set replace remove rename translate implement correct handle",
    ),
    (Step::Create, "create write generate"),
    (Step::Run, "run execute install build start"),
];

impl Agent {
    pub(super) fn choose_step(&mut self, front: &mut dyn Frontend) -> Result<Step> {
        let pairs = VERBS.iter().flat_map(|&(step, verbs)| verbs.split(' ').map(move |verb| (step, verb)));
        let (steps, verbs): (Vec<_>, Vec<_>) = pairs.unzip();
        Ok(steps[self.choose(&instructions::WHICH_STEP, &verbs, front)?])
    }

    pub(super) fn choose_file(&mut self, files: &[&Place], front: &mut dyn Frontend) -> Result<Place> {
        let names: Vec<_> = files.iter().map(|file| file.name.as_str()).collect();
        let chosen =
            if files.len() == 1 { 0 } else { self.choose(&instructions::WHICH_FILE, &names, front)? };
        Ok(files[chosen].clone())
    }

    /// A model that has retyped a file unchanged often manages once it has said what must change.
    pub(super) fn with_plan(&mut self, task: &Task, front: &mut dyn Frontend) -> Result<Task> {
        front.show(Event::Notice("that changed nothing, so the model is asked again"));
        let question = &instructions::WHAT_CHANGE;
        let plan = self.ask_for_form(question, &Grammar::new(question.form, &[]), front)?;
        let opening = task.opening.as_ref().map(|file| {
            format!(
                "{}{}\n\n{file}",
                question.opening,
                plan.split(". ").next().unwrap_or_default().trim_end()
            )
        });
        Ok(Task { opening, may_plan: false, ..task.clone() })
    }

    /// For a question whose reply ends in a backtick.
    pub(super) fn fill_in(&mut self, question: &Question, front: &mut dyn Frontend) -> Result<String> {
        let filled = self.ask_for_form(question, &Grammar::new(question.form, &[]), front)?;
        Ok(filled.strip_suffix('`').context(UNFINISHED)?.to_owned())
    }

    fn choose(&mut self, question: &Question, options: &[&str], front: &mut dyn Frontend) -> Result<usize> {
        let escaped: Vec<_> = options.iter().map(|option| regex::escape(option)).collect();
        let form = Grammar::new(&format!("{}(?:{})", question.form, escaped.join("|")), &[]);
        let chosen = self.ask_for_form(question, &form, front)?;
        options
            .iter()
            .position(|&option| Some(option) == chosen.strip_prefix(question.form))
            .context(UNFINISHED)
    }
}

const UNFINISHED: &str = "the model did not finish saying what to do next";
