//! `hako eval`

use std::time::Duration;

use anyhow::Result;

use super::{
    Arguments,
    agent::with_model,
    bad_usage,
    table::{CONTEXT, Flag, MODEL},
};
use crate::{
    config,
    eval::{self, Evaluation, Solver, report},
    event::Frontend,
    term::{Prose, Terminal},
};

pub const FLAGS: &[Flag] = &[
    MODEL,
    CONTEXT,
    Flag("--agent", "COMMAND", "Judge another agent, which is given $REQUEST"),
    Flag("--limit", "SECONDS", "The time for each task (120)"),
    Flag("--watch", "", "Show the work"),
    Flag("--json", "", "Print a JSON line for each task"),
];
const DEFAULT_SECONDS: usize = 120;

pub fn eval(arguments: &Arguments, terminal: &mut Terminal) -> Result<()> {
    let words: Vec<_> = arguments.operands.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let tasks = eval::tasks(&words).map_err(bad_usage)?;
    let seconds = arguments.read("--limit", config::count)?.unwrap_or(DEFAULT_SECONDS);
    let solver = match arguments.text("--agent") {
        Some(command) => Solver::Command(command),
        None => Solver::Hako(Box::new(with_model(arguments)?.settings(None, terminal)?)),
    };
    let evaluation = Evaluation::new(solver, Duration::from_secs(seconds as u64), terminal)?;
    let as_json = arguments.has("--json");
    terminal.prose = if as_json { Prose::Stderr } else { Prose::Stdout };
    let mut attempts = Vec::new();
    for task in &tasks {
        let watcher = arguments.has("--watch").then_some(&mut *terminal as &mut dyn Frontend);
        let attempt = evaluation.attempt(task, watcher)?;
        terminal.print_line(&if as_json { report::json_line(&attempt) } else { report::line(&attempt) })?;
        attempts.push(attempt);
    }
    if !as_json {
        terminal.print_line(&report::totals(&attempts))?;
    }
    Ok(())
}
