//! Commands about guides, rules and modes.

use anyhow::{Context as _, Result, ensure};

use super::{Context, Response, Usage, on_or_off, one_line, say, say_lines};
use crate::{
    agent::Agent,
    context::{
        rules::{Rule, conditions},
        sources,
    },
    event::{Event, Frontend},
    plugin::manifest::{Mode, Trigger},
    session::part::Kind,
};

fn describe(when: &Trigger) -> Vec<String> {
    conditions(when).map(|(key, list)| format!("{key} {}", list.join(" or "))).collect()
}

pub fn stack(context: Context, _: &str) -> Result<Response> {
    let stack = context.agent.around.stack.to_string();
    say(if stack.is_empty() {
        "No stack is known; hako reads the manifests of a trusted project."
    } else {
        &stack
    })
}

pub fn modes(Context { agent, .. }: Context, _: &str) -> Result<Response> {
    let now = agent.situation();
    let row = |(mode, _): &(Mode, _)| {
        let when = mode.when.as_ref().map_or_default(describe).join(", ");
        let when = if when.is_empty() { when } else { format!(" ({when})") };
        format!("{:4}{:11} {}{when}", on_or_off(now.mode(mode).is_some()), mode.name, mode.description)
    };
    say_lines(agent.around.rules.modes.iter().map(row), "")
}

pub fn mode(Context { agent, front, .. }: Context, argument: &str) -> Result<Response> {
    let (name, is_on) = match argument.split_whitespace().collect::<Vec<_>>()[..] {
        [name] | ["on", name] | [name, "on"] => (name, true),
        ["off", name] | [name, "off"] => (name, false),
        _ => return Err(Usage.into()),
    };
    let found = agent.around.rules.modes.iter().find(|(mode, _)| mode.name.eq_ignore_ascii_case(name));
    let (mode, plugin) = found.cloned().with_context(|| format!("there is no mode {name}; see :modes"))?;
    if is_on {
        agent.restore(Kind::Mode.key(&mode.name), front);
        for source in &mode.docs {
            let is_a_path = !sources::is_source(source, &agent.around.plugins);
            let outcome = match is_a_path {
                true => agent.own_docs(&plugin, source, front),
                false => offer_docs(agent, source, front),
            };
            outcome.unwrap_or_else(|error| {
                front.show(Event::Warning(&format!("{source} is not imported: {error:#}")))
            });
        }
    } else {
        agent.drop_part(Kind::Mode.key(&mode.name));
    }
    say(format!("The mode {} is {}.", mode.name, on_or_off(is_on)))
}

/// hako connects to nothing unasked. A package is taken at the project's own version.
fn offer_docs(agent: &mut Agent, source: &str, front: &mut dyn Frontend) -> Result<()> {
    let version = source.split_once(':').and_then(|(_, package)| agent.around.stack.version_of(package));
    let source = version.map_or(source.into(), |version| format!("{source}@{version}"));
    if !agent.is_in_library(&source)? && front.confirm(&format!("Fetch {source} into the library?"))? {
        let count = agent.import(&source, front)?.len();
        front.show(Event::Notice(&format!("the library has {count} sections of {source}")));
    }
    Ok(())
}

pub fn rules(Context { agent, .. }: Context, _: &str) -> Result<Response> {
    let row = |Rule { declared, modes }: &Rule| {
        let is_on = agent.stock.sizes.iter().any(|(key, _)| *key == Kind::Rule.key(&declared.name));
        let mut when = describe(&declared.when);
        when.extend((!modes.is_empty()).then(|| format!("mode {}", modes.join(" or "))));
        let when = if when.is_empty() { "always".into() } else { when.join(", ") };
        let text = if is_on { format!("\n      {}", one_line(&declared.text)) } else { String::new() };
        (!is_on, format!("{:4}{} ({when}){text}", on_or_off(is_on), declared.name))
    };
    let mut rows: Vec<_> = agent.around.rules.rules.iter().map(row).collect();
    rows.sort_by_key(|&(is_off, _)| is_off);
    say_lines(rows.into_iter().map(|(_, row)| row), "")
}

pub fn generate_rule(Context { agent, front, .. }: Context, wish: &str) -> Result<Response> {
    ensure!(!wish.is_empty(), Usage);
    say(agent.write_rule(wish, front)?)
}

pub fn generate_guide(Context { agent, front, .. }: Context, _: &str) -> Result<Response> {
    say(agent.write_guide(false, front)?)
}

pub fn update_guide(Context { agent, front, .. }: Context, _: &str) -> Result<Response> {
    say(agent.write_guide(true, front)?)
}

pub fn generate_docs(Context { agent, front, .. }: Context, topic: &str) -> Result<Response> {
    say(agent.write_docs(topic, front)?)
}
