//! The table of tools: what a model is told about each, and how its arguments become an action.
//!
//! Every word here is read on every request, so descriptions are as short as they can be.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value, json};

use super::Action;
use crate::{
    message::Call,
    workspace::{Place, Workspace},
};

const DEFAULT_TIMEOUT_SECONDS: usize = 120;

pub struct Spec {
    pub name: &'static str,
    description: &'static str,
    required: &'static [&'static str],
    /// Each with its JSON type. Required parameters are all strings.
    optional: &'static [(&'static str, &'static str)],
    action: fn(&Arguments) -> Result<Action>,
}

pub const SPECS: &[Spec] = &[
    Spec {
        name: "read_file",
        description: "Read a file, optionally limit lines from line offset",
        required: &["path"],
        optional: &[("offset", "integer"), ("limit", "integer")],
        action: |arguments| {
            let first_line = arguments.number("offset")?.unwrap_or(1);
            let most_lines = arguments.number("limit")?.unwrap_or(usize::MAX);
            Ok(Action::Read { file: arguments.path()?, first_line, most_lines })
        },
    },
    Spec {
        name: "list_dir",
        description: "List a folder",
        required: &["path"],
        optional: &[],
        action: |arguments| Ok(Action::List { folder: arguments.path_or_root()? }),
    },
    Spec {
        name: "search",
        description: "Find a regex in files",
        required: &["pattern"],
        optional: &[("path", "string")],
        action: |arguments| {
            Ok(Action::Search { pattern: arguments.text("pattern")?, within: arguments.path_or_root()? })
        },
    },
    Spec {
        name: "edit_file",
        description: "Replace exact text that occurs once",
        required: &["path", "old", "new"],
        optional: &[],
        action: |arguments| {
            Ok(Action::Edit {
                file: arguments.path()?,
                old: arguments.text("old")?,
                new: arguments.text("new")?,
            })
        },
    },
    Spec {
        name: "write_file",
        description: "Write a whole file",
        required: &["path", "content"],
        optional: &[],
        action: |arguments| {
            Ok(Action::Write { file: arguments.path()?, content: arguments.text("content")? })
        },
    },
    Spec {
        name: "run_shell",
        description: "Run a command; timeout is in seconds",
        required: &["cmd"],
        optional: &[("timeout", "integer")],
        action: |arguments| {
            let seconds = arguments.number("timeout")?.unwrap_or(DEFAULT_TIMEOUT_SECONDS);
            Ok(Action::Shell {
                command: arguments.text("cmd")?,
                timeout: Duration::from_secs(seconds as u64),
            })
        },
    },
];

impl Spec {
    pub fn named(name: &str) -> Option<&'static Self> {
        SPECS.iter().find(|spec| spec.name.eq_ignore_ascii_case(name))
    }

    /// The tool as OpenAI describes one, which is also what local models were trained on.
    pub fn schema(&self) -> Value {
        let parameters =
            self.required.iter().map(|&name| (name, "string")).chain(self.optional.iter().copied());
        let properties: Map<_, _> =
            parameters.map(|(name, kind)| (name.to_owned(), json!({ "type": kind }))).collect();
        let parameters = json!({ "type": "object", "properties": properties, "required": self.required });
        json!({ "type": "function", "function": { "name": self.name, "description": self.description, "parameters": parameters } })
    }
}

/// The error tells the model how to correct the call.
pub fn parse(call: &Call, workspace: &Workspace) -> Result<Action> {
    let Some(spec) = Spec::named(&call.name) else {
        let names: Vec<_> = SPECS.iter().map(|spec| spec.name).collect();
        bail!("there is no tool {:?}; the tools are {}", call.name, names.join(", "));
    };
    let json = if call.arguments.trim().is_empty() { "{}" } else { &call.arguments };
    let values = serde_json::from_str(json)
        .with_context(|| format!("the arguments of {} are not a JSON object", spec.name))?;
    (spec.action)(&Arguments { values, workspace })
        .with_context(|| format!("{}({})", spec.name, spec.required.join(", ")))
}

struct Arguments<'a> {
    values: Map<String, Value>,
    workspace: &'a Workspace,
}

impl Arguments<'_> {
    fn get(&self, name: &str) -> Option<&Value> {
        self.values.get(name).filter(|value| !value.is_null())
    }

    fn text(&self, name: &str) -> Result<String> {
        let value = self.get(name).with_context(|| format!("\"{name}\" is missing"))?;
        value.as_str().map(String::from).with_context(|| format!("\"{name}\" must be a string"))
    }

    /// Models often quote numbers, and write zero for "not set".
    fn number(&self, name: &str) -> Result<Option<usize>> {
        let Some(value) = self.get(name) else { return Ok(None) };
        let number = value.as_u64().map(|number| number as usize).or_else(|| value.as_str()?.parse().ok());
        Ok(Some(number.with_context(|| format!("\"{name}\" must be a whole number"))?)
            .filter(|&number| number > 0))
    }

    fn path(&self) -> Result<Place> {
        self.workspace.locate(&self.text("path")?)
    }

    fn path_or_root(&self) -> Result<Place> {
        if self.get("path").is_some() { self.path() } else { self.workspace.locate(".") }
    }
}
