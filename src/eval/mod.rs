//! `hako eval`: small tasks in scratch folders, each judged by its outcome.

pub mod report;
mod task;

use std::{
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};

use crate::{
    agent::{Agent, setup},
    config::{Policy, Settings},
    event::{Event, Frontend, Usage},
    interrupt, map,
    permit::{Permissions, seal},
    process::{self, Job, Until},
    session::Session,
    workspace::Workspace,
};
pub use task::Task;

const MAX_ANSWER_BYTES: usize = 100_000;

pub enum Solver<'a> {
    Hako(Box<Settings>),
    /// A shell command. It finds the request in `$REQUEST`, and prints its answer.
    Command(&'a str),
}

pub struct Evaluation<'a> {
    solver: Solver<'a>,
    time_limit: Duration,
    scratch: tempfile::TempDir,
}

pub struct Attempt {
    pub name: String,
    pub set: &'static str,
    /// Why the task is not solved.
    pub failure: Option<String>,
    pub time: Duration,
    pub usage: Usage,
}

/// The tasks with any of `words` as their name, kind or set, or else all of them.
pub fn tasks(words: &[String]) -> Result<Vec<Task>> {
    let mut tasks = task::all();
    let means = |word: &String, task: &Task| {
        [&*task.name, task.name.split('-').next().unwrap_or_default(), task.set].contains(&word.as_str())
    };
    for word in words {
        ensure!(tasks.iter().any(|task| means(word, task)), "there is no task, kind or set named {word}");
    }
    tasks.retain(|task| words.is_empty() || words.iter().any(|word| means(word, task)));
    Ok(tasks)
}

impl<'a> Evaluation<'a> {
    pub fn new(mut solver: Solver<'a>, time_limit: Duration, front: &mut dyn Frontend) -> Result<Self> {
        which::which(task::PYTHON).ok().context("the tasks need python3, which is not on the PATH")?;
        let scratch = tempfile::Builder::new().prefix("hako-eval-").tempdir()?;
        if let Solver::Hako(settings) = &mut solver {
            // Prompts left by an earlier run would flatter this one.
            settings.prompt_cache = Some(scratch.path().join("prompts"));
            // A download or a conversion is no part of the first task's time.
            setup::connect(settings, front)?;
        }
        Ok(Self { solver, time_limit, scratch })
    }

    /// `watcher` is shown the work.
    pub fn attempt(&self, task: &Task, watcher: Option<&mut dyn Frontend>) -> Result<Attempt> {
        let folder = &self.scratch.path().canonicalize()?.join(&task.name);
        task.lay_out(folder)?;
        let (began, mut front) = (Instant::now(), Unattended { watcher, usage: Usage::default() });
        let answer = interrupt::after(self.time_limit, || match &self.solver {
            Solver::Hako(settings) => self.ask_hako(settings, task, folder, &mut front),
            Solver::Command(line) => ask_command(line, task, folder, &mut front),
        });
        let time = began.elapsed();
        seal::discard_all(folder);
        map::discard(folder);
        interrupt::check()?;
        let failure = match answer {
            None => Some(format!("it took more than {} s", self.time_limit.as_secs())),
            Some(answer) => {
                let verdict = task.judge(folder, answer.as_deref().unwrap_or_default());
                verdict.err().map(|wrong| format!("{:#}", answer.err().unwrap_or(wrong)))
            }
        };
        interrupt::check()?;
        Ok(Attempt { name: task.name.clone(), set: task.set, failure, time, usage: front.usage })
    }

    /// As `hako --trust --yes -p` would, but with the default permissions, none of the user's guides or plugins,
    /// and no trace in the user's sessions.
    fn ask_hako(
        &self,
        settings: &Settings,
        task: &Task,
        folder: &Path,
        front: &mut dyn Frontend,
    ) -> Result<String> {
        let Policy { think, tool_mode, max_cost, .. } = settings.policy;
        let policy = Policy { think, tool_mode, max_cost, ..Policy::default() };
        let permissions = Permissions { trusted: true, yes: true, policy, log: Vec::new() };
        let session = Session::stored_in(self.scratch.path(), folder);
        let mut agent =
            Agent::new(setup::connect(settings, front)?, Workspace::new(folder)?, permissions, session);
        agent.at_launch.without = settings.without.clone();
        agent.settle(None, front);
        agent.turn(&task.request, front)
    }
}

fn ask_command(line: &str, task: &Task, folder: &Path, front: &mut dyn Frontend) -> Result<String> {
    let mut shell = process::command("sh", folder);
    shell.args(["-c", line]).env("REQUEST", &task.request);
    let mut job = Job::start(&shell, None)?;
    job.watch(Until::CommandEnds, Duration::MAX, &mut |text| front.show(Event::Output(text)))?;
    Ok(job.report(MAX_ANSWER_BYTES))
}

/// Answers no question, and keeps the figures.
struct Unattended<'a> {
    watcher: Option<&'a mut dyn Frontend>,
    usage: Usage,
}

impl Frontend for Unattended<'_> {
    fn show(&mut self, event: Event) {
        if let Event::Usage(usage) = event {
            self.usage += usage;
        }
        if let Some(watcher) = &mut self.watcher {
            watcher.show(event);
        }
    }
}
