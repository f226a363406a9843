//! `:skills` and `:skill`, which are also `hako skill`.

use anyhow::{Result, bail, ensure};

use super::{Context, Response, Usage, context::say_added, one_line, say};
use crate::{
    context::{
        self,
        skills::{self, Skill, install},
    },
    session::part::{Kind, Part, Pin},
    workspace::expand_home,
};

pub fn in_session(Context { agent, front, .. }: Context, argument: &str) -> Result<Response> {
    let (verb, operand) = argument.split_once(char::is_whitespace).unwrap_or((argument, ""));
    let (verb, operand) = (&*verb.to_lowercase(), operand.trim().trim_matches(['"', '\'', '`']));
    if verb == "load" && !operand.is_empty() {
        let skill = skills::find(&agent.around.skills, operand)?;
        let (key, text) = (Kind::Skill.key(&skill.name), skill.read(None)?);
        let added = if skill.is_flat {
            agent.restore(key, front)
        } else {
            vec![agent.pin(Pin::Text(Part::new(key, text)))?]
        };
        return say_added(agent, added, "That does not fit; see :context.");
    }
    if verb == "reload" {
        agent.reload(front);
    }
    let report = run(if verb == "reload" { "list" } else { verb }, operand, &agent.around.skills)?;
    let key = Kind::Skill.key(operand);
    if verb == "uninstall" && agent.session().history.pins.iter().any(|pin| pin.key() == key) {
        agent.drop_part(key);
    }
    if verb.ends_with("install") {
        agent.reload(front);
    }
    say(report)
}

/// Returns what to print.
pub fn run(verb: &str, operand: &str, all: &[Skill]) -> Result<String> {
    Ok(match (verb, operand) {
        ("" | "list", "") => list(all.iter(), "There are no skills; see `hako skill install`."),
        (_, "") => bail!(Usage),
        ("search", words) => {
            let found = all.iter().filter(|skill| words.split_whitespace().all(|word| skill.mentions(word)));
            list(found, "No skill has those words.")
        }
        ("doc" | "load", name) => skills::find(all, name)?.read(None)?.trim_end().into(),
        ("install", source) => {
            format!("Installed {}", install::install(&context::home()?, source)?.join(", "))
        }
        ("uninstall", name) => {
            install::uninstall(&context::home()?, name).map(|()| format!("Uninstalled {name}"))?
        }
        ("validate", name) => match expand_home(name).canonicalize() {
            Ok(path) => validate(&install::find_all(&path)?.1)?,
            Err(_) => validate(std::slice::from_ref(skills::find(all, name)?))?,
        },
        _ => bail!(Usage),
    })
}

fn list<'a>(skills: impl Iterator<Item = &'a Skill>, if_none: &str) -> String {
    let row = |skill: &Skill| {
        let use_of = if skill.is_flat { ", always in the prompt" } else { "" };
        format!(
            "{} ({}{use_of})\n    {}",
            skill.name,
            skill.shelf.name(&skill.path),
            one_line(&skill.description)
        )
    };
    let rows: Vec<_> = skills.map(row).collect();
    if rows.is_empty() { if_none.into() } else { rows.join("\n") }
}

fn validate(skills: &[Skill]) -> Result<String> {
    let flaws = skills
        .iter()
        .flat_map(|skill| skill.flaws().into_iter().map(|flaw| format!("{}: {flaw}", skill.name)));
    let flaws: Vec<_> = flaws.collect();
    ensure!(flaws.is_empty(), "{}", flaws.join("\n"));
    Ok(skills.iter().map(|skill| format!("{} is valid.", skill.name)).collect::<Vec<_>>().join("\n"))
}
