//! Commands about trust and permission.

use anyhow::{Result, bail, ensure};

use super::{Context, Response, Usage, say, say_lines};
use crate::{
    agent::setup,
    config::Settings,
    event::Warnings,
    permit::{
        rules::{Rule, Rules},
        trust,
    },
};

pub fn trust(Context { agent, front, .. }: Context, argument: &str) -> Result<Response> {
    let folder = agent.workspace().root().to_owned();
    if argument == "revoke" {
        trust::revoke(&folder)?;
        agent.permissions.trusted = false;
        agent.reload(front);
        return say("This folder is no longer trusted.");
    }
    ensure!(argument.is_empty(), Usage);
    if !agent.permissions.trusted {
        // The project's limits must hold from the moment that its tools do.
        let mut settings = Settings::default();
        settings.policy = agent.permissions.policy.clone();
        setup::add_project(&mut settings, &folder, front)?;
        agent.permissions.policy = settings.policy;
        // And after a `:reset`.
        settings.policy = agent.at_launch.policy.clone();
        setup::add_project(&mut settings, &folder, &mut Warnings::default())?;
        agent.at_launch.policy = settings.policy;
    }
    trust::grant(&folder)?;
    agent.permissions.trusted = true;
    agent.reload(front);
    say("This folder is trusted.")
}

pub fn level(context: Context, name: &str) -> Result<Response> {
    let level = &mut context.agent.permissions.policy.level;
    if !name.is_empty() {
        *level = name.parse()?;
    }
    say(format!("The level is {level}: {}.", level.meaning()))
}

pub fn allow(context: Context, start: &str) -> Result<Response> {
    add(context, start, Rule::Allow)
}

pub fn deny(context: Context, start: &str) -> Result<Response> {
    add(context, start, Rule::Deny)
}

fn add(context: Context, start: &str, kind: fn(String) -> Rule) -> Result<Response> {
    // Quotes around the whole rule are not part of the command.
    let whole = shlex::split(start).filter(|words| words.len() == 1).map(|mut words| words.remove(0));
    let start = whole.unwrap_or_else(|| start.into());
    ensure!(!start.is_empty(), Usage);
    Rules::add(context.agent.workspace().root(), kind(start))?;
    permissions(context, "")
}

pub fn permissions(Context { agent, .. }: Context, argument: &str) -> Result<Response> {
    match argument {
        "" => {}
        "log" => {
            return say_lines(agent.permissions.log.clone(), "Nothing has needed permission in this run.");
        }
        "clear" => Rules::clear(agent.workspace().root())?,
        "reset" => {
            Rules::clear(agent.workspace().root())?;
            agent.permissions.policy.level = agent.at_launch.policy.level;
            agent.permissions.log.clear();
        }
        _ => bail!(Usage),
    }
    let (permissions, policy) = (&agent.permissions, &agent.permissions.policy);
    let flags = [
        (permissions.yes, ", with --yes"),
        (!policy.sandbox, ", with no sandbox"),
        (!permissions.trusted, ", but not trusted"),
    ];
    let flags: String = flags.into_iter().filter_map(|(holds, words)| holds.then_some(words)).collect();
    let configured =
        policy.allow.iter().cloned().map(Rule::Allow).chain(policy.deny.iter().cloned().map(Rule::Deny));
    let lines = [format!("level   {}{flags}", policy.level)]
        .into_iter()
        .chain(configured.map(|rule| format!("{rule}  (settings)")))
        .chain(Rules::load(agent.workspace().root())?.rules.into_iter().map(|rule| rule.to_string()));
    say_lines(lines, "")
}
