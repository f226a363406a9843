//! Commands about what a session has changed.

use anyhow::{Context as _, Result};

use super::{Context, Response, Usage, one_line, say, say_lines, switch, tools};
use crate::{agent::Agent, config, event::Frontend};

pub fn undo(context: Context, count: &str) -> Result<Response> {
    repeat(context, count, Agent::undo, "Undone", "There is nothing to undo.")
}

pub fn redo(context: Context, count: &str) -> Result<Response> {
    repeat(context, count, Agent::redo, "Redone", "There is nothing to redo.")
}

pub fn retry(context: Context, _: &str) -> Result<Response> {
    let message = context.agent.take_back(context.front).context("there is no turn to retry")?;
    match message.strip_prefix(&format!(":{} ", tools::CALL)) {
        Some(call) => tools::call(context, call),
        None => Ok(Response::Send(message)),
    }
}

pub fn edit(context: Context, _: &str) -> Result<Response> {
    context.agent.take_back(context.front).map(Response::Edit).context("there is no turn to edit")
}

fn repeat(
    Context { agent, front, .. }: Context,
    count: &str,
    step: fn(&mut Agent, &mut dyn Frontend) -> Option<String>,
    done: &str,
    if_none: &str,
) -> Result<Response> {
    let count = if count.is_empty() { 1 } else { config::count(count).ok().context(Usage)? };
    let requests = (0..count).map_while(|_| step(agent, front));
    say_lines(requests.map(|request| format!("{done}: {}", one_line(&request))), if_none)
}

pub fn diff(context: Context, _: &str) -> Result<Response> {
    let patch = context.agent.diff(context.front)?;
    if patch.is_empty() {
        say("hako has changed no file in this session.")
    } else {
        Ok(Response::Patch(patch))
    }
}

pub fn apply(context: Context, file: &str) -> Result<Response> {
    say(format!("Applied: {}", context.agent.apply(file, context.front)?))
}

pub fn discard(context: Context, file: &str) -> Result<Response> {
    say(format!("Discarded: {}", context.agent.discard(file)?))
}

pub fn commit(context: Context, message: &str) -> Result<Response> {
    say(context.agent.commit(message, context.front)?)
}

pub fn autocommit(context: Context, argument: &str) -> Result<Response> {
    say(format!("Autocommit is {}.", switch(&mut context.agent.permissions.policy.autocommit, argument)?))
}
