//! Commands that show and steer what the model reads.

use anyhow::{Context as _, Result, ensure};

use super::{Context, Response, Usage, one_line, say, say_lines, switch};
use crate::{
    agent::Agent,
    event::{Event, Frontend},
    interrupt,
    session::part::{Key, Kind, Pin},
};

/// As in a shell, unless all of it is one path.
fn items(agent: &Agent, argument: &str) -> Vec<String> {
    let is_one =
        !argument.is_empty() && agent.workspace().locate(argument).is_ok_and(|place| place.real.exists());
    let quoted =
        || shlex::split(&argument.replace('`', "'")).filter(|_| argument.contains(['"', '\'', '`', '\\']));
    let words = if is_one { Some(vec![argument.into()]) } else { quoted() };
    let words = words.unwrap_or_else(|| argument.split_whitespace().map(String::from).collect());
    let bare = |word: String| match agent.workspace().locate(&word) {
        Ok(place) if place.real.exists() => word,
        _ => word.trim_prefix('@').into(),
    };
    words.into_iter().map(bare).collect()
}

/// One item's failure does not stop the others. It is the command's only if nothing came of any.
fn for_each<T>(
    items: Vec<String>,
    front: &mut dyn Frontend,
    mut work: impl FnMut(&str, &mut dyn Frontend) -> Result<Vec<T>>,
) -> Result<Vec<T>> {
    let (mut done, mut failures) = (Vec::new(), Vec::new());
    for item in items {
        interrupt::check()?;
        work(&item, front).map_or_else(|error| failures.push(error), |more| done.extend(more));
    }
    let last = failures.pop_if(|_| done.is_empty());
    failures.iter().for_each(|error| front.show(Event::Warning(&format!("{error:#}"))));
    last.map_or(Ok(done), Err)
}

/// A doc's name is only a number.
fn label(agent: &Agent, key: &Key) -> String {
    let title = agent.session().history.pins.iter().find_map(|pin| match pin {
        Pin::Text(part) if part.key == *key && key.kind == Kind::Doc => part.text.lines().next(),
        _ => None,
    });
    title
        .filter(|title| *title != key.name)
        .map_or(key.name.clone(), |title| one_line(&format!("{}, {title}", key.name)))
}

pub fn say_added(agent: &Agent, added: Vec<(Key, usize)>, if_none: &str) -> Result<Response> {
    say_lines(
        added.iter().map(|(key, tokens)| format!("Added {} ({tokens} tokens)", label(agent, key))),
        if_none,
    )
}

fn say_dropped(keys: Vec<Key>) -> Result<Response> {
    say_lines(keys.iter().map(|key| format!("Dropped {}", key.name)), "There is nothing to drop.")
}

pub fn add(Context { agent, front, .. }: Context, argument: &str) -> Result<Response> {
    ensure!(!argument.is_empty(), Usage);
    let added = for_each(items(agent, argument), front, |item, front| agent.add(item, front))?;
    say_added(agent, added, "That is empty, or does not apply now.")
}

pub fn drop(Context { agent, front, .. }: Context, argument: &str) -> Result<Response> {
    say_dropped(match argument {
        "" => agent.drop_all(&[Kind::File, Kind::Doc, Kind::Skill]),
        _ => for_each(items(agent, argument), front, |item, _| agent.drop_matching(item))?,
    })
}

/// Sections' numbers are several items, and any other words one.
fn doc_items(argument: &str) -> Vec<String> {
    let number =
        |word: &str| Some(format!("doc:{}", word.trim_prefix("doc:").trim_prefix('#').parse::<u64>().ok()?));
    argument.split_whitespace().map(number).collect::<Option<_>>().unwrap_or(vec![argument.into()])
}

pub fn add_docs(Context { agent, front, .. }: Context, argument: &str) -> Result<Response> {
    ensure!(!argument.is_empty(), Usage);
    let added = for_each(doc_items(argument), front, |item, front| Ok(vec![agent.add_docs(item, front)?]))?;
    say_added(agent, added, "")
}

pub fn drop_docs(Context { agent, front, .. }: Context, argument: &str) -> Result<Response> {
    let mut drop_one = |item: &str, _: &mut dyn Frontend| {
        let docs = agent.stock.sizes.iter().map(|(key, _)| key).filter(|key| key.kind == Kind::Doc);
        let is_meant = |key: &&Key| {
            key.name == item
                || (!item.starts_with("doc:")
                    && label(agent, key).to_lowercase().contains(&item.to_lowercase()))
        };
        let keys: Vec<_> = docs.filter(is_meant).cloned().collect();
        ensure!(!keys.is_empty(), "no doc in the context is called {item}; see :context");
        keys.iter().for_each(|key| agent.drop_part(key.clone()));
        Ok(keys)
    };
    say_dropped(match argument {
        "" => agent.drop_all(&[Kind::Doc]),
        _ => for_each(doc_items(argument), front, &mut drop_one)?,
    })
}

pub fn guess_docs(Context { agent, front, .. }: Context, text: &str) -> Result<Response> {
    let last = agent.session().history.turns.last().map(|turn| turn.prompt());
    let text = Some(text).filter(|text| !text.is_empty()).or(last).context(Usage)?.to_owned();
    let added = agent.guess_docs(&text, front)?;
    say_added(agent, added, "Nothing in the library clearly bears on that.")
}

pub fn auto_docs(context: Context, argument: &str) -> Result<Response> {
    say(format!("Automatic docs are {}.", switch(&mut context.agent.permissions.policy.auto_docs, argument)?))
}

pub fn show(Context { agent, .. }: Context, _: &str) -> Result<Response> {
    let ([fixed, tools, all], traits) = (agent.context_sizes(), agent.provider.traits());
    let row = |tokens: &dyn std::fmt::Display, kind: &str, name: &str| format!("{tokens:>7}  {kind:7}{name}");
    let parts =
        agent.stock.sizes.iter().map(|(key, tokens)| row(tokens, &key.kind.name(), &label(agent, key)));
    let rest =
        all.saturating_sub(fixed + tools + agent.stock.sizes.iter().map(|(_, tokens)| tokens).sum::<usize>());
    let has_talk = !agent.session().history.turns.is_empty() || !agent.material.is_empty();
    let left_out = agent
        .stock
        .left_out
        .iter()
        .map(|(key, why)| row(&"-", &key.kind.name(), &format!("{} is left out: {why}", key.name)));
    let most = traits.context.map_or_default(|most| format!(" of {most}"));
    let rows = [row(&fixed, "system", "prompt")]
        .into_iter()
        .chain((tools > 0).then(|| row(&tools, "system", "tools")))
        .chain(parts)
        .chain(has_talk.then(|| row(&rest, "talk", "the conversation")))
        .chain(left_out)
        .chain([format!("{all:>7}  tokens{most}{}", if traits.can_be_led { "" } else { ", estimated" })]);
    say_lines(rows, "")
}
