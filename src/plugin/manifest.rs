//! `plugin.toml`, as `docs/plugins.md` describes it.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Result, anyhow, ensure};
use globset::Glob;
use serde::{Deserialize, Deserializer, Serialize};

const VERSION: u32 = 1;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Manifest {
    #[serde(rename = "version")]
    _version: u32,
    pub name: Option<String>,
    pub description: String,
    /// Seconds, for each of its programs.
    timeout: Option<u32>,
    pub rules: Vec<Rule>,
    pub modes: Vec<Mode>,
    pub analyzers: Vec<Analyzer>,
    pub commands: Vec<Command>,
    pub hooks: Vec<Hook>,
    pub sources: Vec<Source>,
    pub web: Vec<Web>,
    pub starters: Vec<Starter>,
    pub agents: Vec<Agent>,
}

/// Each list that is given must have a match. With none, it always holds.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Trigger {
    #[serde(deserialize_with = "one_or_many")]
    pub stack: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    pub dependency: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    pub files: Vec<String>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub name: String,
    pub text: String,
    #[serde(default)]
    pub when: Trigger,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mode {
    pub name: String,
    #[serde(default)]
    pub description: String,
    /// Without one, only the user switches it on.
    pub when: Option<Trigger>,
    #[serde(default, deserialize_with = "one_or_many")]
    pub rules: Vec<String>,
    /// Sources for the library.
    #[serde(default, deserialize_with = "one_or_many")]
    pub docs: Vec<String>,
    /// Commands by their purpose: `test`, `lint` or `typecheck`.
    #[serde(default)]
    pub checks: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Analyzer {
    /// It counts only if the project has one of these, and runs again when one changes.
    #[serde(deserialize_with = "one_or_many")]
    pub files: Vec<String>,
    #[serde(default, deserialize_with = "one_or_many")]
    pub stack: Vec<String>,
    pub run: Option<String>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Command {
    pub name: String,
    #[serde(default)]
    pub description: String,
    pub prompt: Option<String>,
    pub run: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Moment {
    Start,
    FileChanged,
    StackChanged,
    BeforeTool,
    AfterTool,
    AfterReply,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hook {
    pub on: Moment,
    pub run: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Source {
    pub prefix: String,
    pub run: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Web {
    pub name: String,
    #[serde(default)]
    pub description: String,
    pub run: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Starter {
    pub name: String,
    #[serde(default)]
    pub description: String,
    /// In the plugin's folder.
    pub folder: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Agent {
    pub name: String,
    #[serde(default)]
    pub description: String,
    pub prompt: String,
    /// A command that passes when the work is done.
    pub check: String,
}

fn one_or_many<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a string, or a list of strings")]
    enum Given {
        One(String),
        Many(Vec<String>),
    }
    Ok(match Given::deserialize(from)? {
        Given::One(one) => vec![one],
        Given::Many(many) => many,
    })
}

/// A name that can stand in a command, and as a file's name.
pub fn check_name(name: &str) -> Result<&str> {
    let is_plain = name.starts_with(char::is_alphanumeric)
        && name.len() <= 64
        && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    ensure!(is_plain, "{name:?} is no name: use up to 64 letters, digits, hyphens, underscores and dots");
    Ok(name)
}

impl Trigger {
    pub fn check(&self) -> Result<()> {
        Ok(self.files.iter().try_for_each(|pattern| Glob::new(pattern).map(drop))?)
    }
}

impl Manifest {
    pub fn parse(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        // Before the rest, which a later version may lay out differently.
        let version = toml_edit::de::from_str(text).map_or(VERSION, |head: Versioned| head.version);
        ensure!(version == VERSION, "this hako reads version {VERSION} of plugin.toml, not {version}");
        let manifest: Self = toml_edit::de::from_str(text).map_err(|error| {
            let line = error.span().map_or(1, |span| text[..span.start].matches('\n').count() + 1);
            anyhow!("line {line}: {}", error.message())
        })?;
        manifest.check().map(|()| manifest)
    }

    fn check(&self) -> Result<()> {
        self.names().try_for_each(|name| check_name(name).map(drop))?;
        self.rules.iter().try_for_each(|rule| rule.when.check())?;
        for Mode { name, when, rules, .. } in &self.modes {
            when.iter().try_for_each(Trigger::check)?;
            let missing = rules.iter().find(|name| self.rules.iter().all(|rule| rule.name != **name));
            missing
                .map_or(Ok(()), |rule| Err(anyhow!("the mode {name} lists {rule}, which is no rule here")))?;
        }
        for Command { name, prompt, run, .. } in &self.commands {
            ensure!(prompt.is_some() != run.is_some(), "the command {name} needs either `prompt` or `run`");
        }
        for Agent { name, prompt, check, .. } in &self.agents {
            ensure!(!prompt.is_empty() && !check.is_empty(), "the agent {name} needs a prompt and a check");
        }
        ensure!(
            self.sources.iter().all(|source| source.prefix.len() > 1),
            "a source needs a prefix such as rfc:"
        );
        ensure!(self.timeout != Some(0), "the timeout is in seconds, from 1");
        Ok(())
    }

    fn names(&self) -> impl Iterator<Item = &String> {
        (self.rules.iter().map(|rule| &rule.name))
            .chain(self.modes.iter().map(|mode| &mode.name))
            .chain(self.commands.iter().map(|command| &command.name))
            .chain(self.web.iter().map(|web| &web.name))
            .chain(self.starters.iter().map(|starter| &starter.name))
            .chain(self.agents.iter().map(|agent| &agent.name))
            .chain(&self.name)
    }

    /// All that it declares, a line each.
    pub fn contents(&self) -> Vec<String> {
        let row =
            |kind: &str, name: &str, about: &str| format!("{kind:9}{name:18} {about}").trim_end().into();
        let moment = |hook: &Hook| serde_json::json!(hook.on).as_str().unwrap_or_default().to_owned();
        (self.rules.iter().map(|rule| row("rule", &rule.name, "")))
            .chain(self.modes.iter().map(|mode| row("mode", &mode.name, &mode.description)))
            .chain(self.analyzers.iter().map(|analyzer| row("analyzer", &analyzer.files.join(" "), "")))
            .chain(self.commands.iter().map(|command| row("command", &command.name, &command.description)))
            .chain(self.hooks.iter().map(|hook| row("hook", &moment(hook), &hook.run)))
            .chain(self.sources.iter().map(|source| row("source", &source.prefix, &source.run)))
            .chain(self.web.iter().map(|web| row("web", &web.name, &web.description)))
            .chain(self.starters.iter().map(|starter| row("starter", &starter.name, &starter.description)))
            .chain(self.agents.iter().map(|agent| row("agent", &agent.name, &agent.description)))
            .collect()
    }

    pub fn timeout(&self) -> Duration {
        self.timeout.map_or(DEFAULT_TIMEOUT, |seconds| Duration::from_secs(seconds.into()))
    }
}
