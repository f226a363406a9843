//! Commands about tools, and those that run one by hand.

use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use serde_json::{Map, Value};

use super::{Context, Response, Usage, on_or_off, one_line, say, say_lines, switch};
use crate::{
    message::Call,
    tool::{SPECS, Spec},
};

pub const CALL: &str = "tool-call";

pub fn tools(Context { agent, .. }: Context, argument: &str) -> Result<Response> {
    let permissions = &mut agent.permissions;
    if !argument.is_empty() {
        switch(&mut permissions.policy.tools, argument)?;
    }
    let untrusted = if permissions.trusted { "" } else { ", but this folder is not trusted" };
    let state = format!("The tools are {}{untrusted}.", on_or_off(permissions.policy.tools));
    let row = |spec: &Spec| {
        let optional = spec.optional.iter().map(|(name, _)| format!(" [{name}]"));
        format!(
            "{:11}{}{}\n    {}",
            spec.name,
            spec.required.join(" "),
            optional.collect::<String>(),
            spec.description
        )
    };
    say_lines(SPECS.iter().filter(|_| argument.is_empty()).map(row).chain([state]), "")
}

pub fn gate(context: Context, argument: &str) -> Result<Response> {
    say(format!("The tool gate is {}.", switch(&mut context.agent.permissions.policy.tool_gate, argument)?))
}

pub fn call(Context { agent, front, .. }: Context, argument: &str) -> Result<Response> {
    let words = shlex::split(argument).context("a quote is not closed")?;
    let (name, pairs) = words.split_first().context(Usage)?;
    let pair = |word: &String| word.split_once('=').map(|(key, value)| (key.to_owned(), value.into()));
    let arguments: Map<_, _> = pairs.iter().map(pair).collect::<Option<_>>().context(Usage)?;
    let call =
        Call { name: name.clone(), arguments: Value::Object(arguments).to_string(), ..Call::default() };
    let report = agent.call_by_hand(&format!(":{CALL} {argument}"), call, front)?;
    Ok(report.map_or(Response::Nothing, |report| Response::Say(report.trim_end().into())))
}

pub fn shell(Context { agent, front, .. }: Context, command: &str) -> Result<Response> {
    ensure!(!command.is_empty(), "usage: !COMMAND");
    let report = agent.run_by_hand(command, front)?;
    // A report's last line is hako's own.
    let has_output = report.lines().count() > 1;
    if has_output && agent.permissions.confirm("Send this output with your next message?", front)? {
        agent.material += &format!("$ {command}\n{report}\n");
    }
    Ok(Response::Nothing)
}

pub fn jobs(context: Context, argument: &str) -> Result<Response> {
    if !argument.is_empty() {
        let number =
            argument.strip_prefix("stop").and_then(|number| number.trim().parse().ok()).context(Usage)?;
        context.agent.attend_job(number, Duration::ZERO, true, context.front)?;
    }
    let jobs = context.agent.shell.running().map(|(number, line)| format!("{number}  {}", one_line(line)));
    say_lines(jobs, "No command is running.")
}
