//! The settings that say what the agent may do, and how.

use std::{fmt, str::FromStr};

use anyhow::{Result, bail};

use super::{count, dollars, file::Value, one_of};

#[derive(Clone)]
pub struct Policy {
    pub level: Level,
    /// The starts of commands.
    pub allow: Vec<String>,
    pub deny: Vec<String>,
    pub shell: Option<String>,
    pub sandbox: bool,
    pub sandbox_network: bool,
    pub sandbox_writable: Vec<String>,
    /// When off, changes are staged.
    pub autowrite: bool,
    pub autocommit: bool,
    /// Sections of the library are attached to the requests that they bear on.
    pub auto_docs: bool,
    pub max_steps: usize,
    pub tools: bool,
    /// Small talk gets no tool calls.
    pub tool_gate: bool,
    /// Whether a local model that can think before it replies may do so.
    pub think: bool,
    /// When off, a reply is fetched and shown only when it is whole.
    pub stream: bool,
    /// In place of the model's own.
    pub tool_mode: Option<ToolMode>,
    /// Dollars for the whole run.
    pub max_cost: Option<f64>,
}

/// How a model is told of the tools, and calls them.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum ToolMode {
    #[default]
    Native,
    /// In tags within the text.
    React,
}

impl ToolMode {
    /// `None` leaves it to the model. The original hako writes 0 unasked.
    pub fn named(name: &str) -> Result<Option<Self>> {
        let modes = [("auto", None), ("native", Some(Self::Native)), ("react", Some(Self::React))];
        match name {
            "0" => Ok(None),
            "1" => Ok(Some(Self::React)),
            _ => one_of(&modes, "tool mode", name),
        }
    }
}

/// From the narrowest to the widest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    ReadOnly,
    Ask,
    Default,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            level: Level::Default,
            allow: Vec::new(),
            deny: Vec::new(),
            shell: None,
            sandbox: true,
            sandbox_network: false,
            sandbox_writable: Vec::new(),
            autowrite: true,
            autocommit: false,
            auto_docs: false,
            max_steps: 50,
            tools: true,
            tool_gate: true,
            think: false,
            stream: true,
            tool_mode: None,
            max_cost: None,
        }
    }
}

impl Policy {
    /// Returns whether the key is a setting. Lists add to those of earlier layers.
    pub(super) fn set(&mut self, key: &str, value: &Value) -> Result<bool> {
        match key {
            "permissions.level" => self.level = value.text()?.parse()?,
            "permissions.allow" => self.allow.extend_from_slice(value.list()?),
            "permissions.deny" => self.deny.extend_from_slice(value.list()?),
            "shell" => self.shell = Some(value.text()?.into()),
            "sandbox.enabled" => self.sandbox = value.switch()?,
            "sandbox.network" => self.sandbox_network = value.switch()?,
            "sandbox.writable" => self.sandbox_writable.extend_from_slice(value.list()?),
            "ai_autowrite" => self.autowrite = value.switch()?,
            "git.autocommit" => self.autocommit = value.switch()?,
            "auto.docs" => self.auto_docs = value.switch()?,
            "max_steps" => self.max_steps = count(value.text()?)?,
            "ai_tools_enabled" => self.tools = value.switch()?,
            "ai_tool_gate" => self.tool_gate = value.switch()?,
            "think" => self.think = value.switch()?,
            "ai_stream" => self.stream = value.switch()?,
            "ai_toolmode" => self.tool_mode = ToolMode::named(value.text()?)?,
            "max_cost" => self.max_cost = Some(dollars(value.text()?)?),
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Whether this lets something happen that `earlier` did not.
    pub(super) fn is_wider_than(&self, earlier: &Self) -> bool {
        self.level > earlier.level
            || self.allow != earlier.allow
            || self.shell != earlier.shell
            || self.sandbox_writable != earlier.sandbox_writable
            || (!self.sandbox && earlier.sandbox)
            || (self.sandbox_network && !earlier.sandbox_network)
            || (self.autowrite && !earlier.autowrite)
            || (self.auto_docs && !earlier.auto_docs)
            || (self.tools && !earlier.tools)
            || earlier.max_cost.is_some_and(|most| self.max_cost > Some(most))
    }
}

impl Level {
    /// The next narrower one, and after the narrowest the widest.
    pub fn next(self) -> Self {
        match self {
            Self::Default => Self::Ask,
            Self::Ask => Self::ReadOnly,
            Self::ReadOnly => Self::Default,
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::ReadOnly => "no edits and no commands",
            Self::Ask => "each edit and command needs approval",
            Self::Default => "edits in the project go ahead, and commands need approval",
        }
    }
}

impl FromStr for Level {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> Result<Self> {
        Ok(match name.to_lowercase().replace(['-', '_', ' '], "").as_str() {
            "readonly" => Self::ReadOnly,
            "ask" => Self::Ask,
            "default" => Self::Default,
            _ => bail!("the levels are read-only, ask and default"),
        })
    }
}

impl fmt::Display for Level {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::ReadOnly => "read-only",
            Self::Ask => "ask",
            Self::Default => "default",
        })
    }
}
