//! The table of tools: what a model is told about each, and how its arguments become an action.
//!
//! Every word here is read on every request, so descriptions are as short as they can be.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};

use super::{Action, Change, Look, Window, aliases, shell};
use crate::{
    message::Call,
    workspace::{Place, Workspace},
};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const JOB_PATIENCE: Duration = Duration::from_secs(2);

pub struct Spec {
    pub name: &'static str,
    pub description: &'static str,
    pub required: &'static [&'static str],
    /// Each with its JSON type. Required parameters are all strings.
    pub optional: &'static [(&'static str, &'static str)],
    action: fn(&mut Arguments) -> Result<Action>,
}

pub const SPECS: &[Spec] = &[
    Spec {
        name: "read_file",
        description: "Read a file or URL, optionally limit lines from line offset",
        required: &["path"],
        optional: &[("offset", "integer"), ("limit", "integer")],
        action: |arguments| {
            let (path, window) = (arguments.text("path")?, arguments.window()?);
            if ["http://", "https://"].iter().any(|scheme| path.starts_with(scheme)) {
                return Ok(Action::Browse { address: path, window });
            }
            let place = arguments.workspace.locate(&path)?;
            let look = if place.real.is_dir() { Look::List } else { Look::Read(window) };
            Ok(Action::Look(place, look))
        },
    },
    Spec {
        name: "list_dir",
        description: "List a folder",
        required: &["path"],
        optional: &[],
        action: |arguments| Ok(Action::Look(arguments.path_or_root()?, Look::List)),
    },
    Spec {
        name: "search",
        description: "Find a regex in files",
        required: &["pattern"],
        optional: &[("path", "string")],
        action: |arguments| {
            Ok(Action::Look(arguments.path_or_root()?, Look::Search { pattern: arguments.text("pattern")? }))
        },
    },
    Spec {
        name: "edit_file",
        description: "Replace exact text that occurs once",
        required: &["path", "old", "new"],
        optional: &[],
        action: |arguments| {
            let file = arguments.path()?;
            let change = match arguments.whole_number("insert_line")? {
                Some(after_line) => Change::Insert { after_line, new: arguments.text("new")? },
                None => Change::Edit {
                    old: arguments.text("old")?,
                    new: arguments.text("new")?,
                    whole_lines: false,
                },
            };
            Ok(Action::Change(file, change))
        },
    },
    Spec {
        name: "write_file",
        description: "Write a whole file",
        required: &["path", "content"],
        optional: &[],
        action: |arguments| {
            Ok(Action::Change(arguments.path()?, Change::Write { content: arguments.text("content")? }))
        },
    },
    Spec {
        name: "run_shell",
        description: "Run a command, with & for the background; timeout is in seconds",
        required: &["cmd"],
        optional: &[("timeout", "integer")],
        action: |arguments| {
            let command = arguments.command()?;
            let timeout = arguments.timeout()?;
            let background = arguments.take("background").is_some_and(|value| is_set(&value));
            Ok(match shell::job_request(&command) {
                Some((number, stop)) => {
                    Action::Job { number, patience: timeout.unwrap_or(JOB_PATIENCE), stop }
                }
                None => Action::Run { command, timeout: timeout.unwrap_or(DEFAULT_TIMEOUT), background },
            })
        },
    },
    Spec {
        name: "read_skill",
        description: "Read a skill, or a path in its folder",
        required: &["skill"],
        optional: &[("path", "string"), ("offset", "integer")],
        action: |arguments| {
            let file = arguments.values.contains_key("path").then(|| arguments.text("path")).transpose()?;
            Ok(Action::Skill { name: arguments.text("skill")?, file, window: arguments.window()? })
        },
    },
];

impl Spec {
    pub fn offered(for_the_project: bool, for_skills: bool) -> &'static [Self] {
        let skills_at = SPECS.len() - 1;
        &SPECS[if for_the_project { 0 } else { skills_at }..skills_at + usize::from(for_skills)]
    }

    /// Whether models call any tool by this name.
    pub fn exists(name: &str) -> bool {
        aliases::is_editor(name) || Self::named(name).is_some()
    }

    fn named(name: &str) -> Option<&'static Self> {
        SPECS.iter().find(|spec| Some(spec.name) == aliases::canonical(aliases::TOOLS, name))
    }

    /// As a JSON Schema.
    pub fn parameters(&self) -> Value {
        let parameters =
            self.required.iter().map(|&name| (name, "string")).chain(self.optional.iter().copied());
        let properties: Map<_, _> =
            parameters.map(|(name, kind)| (name.to_owned(), json!({ "type": kind }))).collect();
        json!({ "type": "object", "properties": properties, "required": self.required })
    }

    /// The tool as OpenAI describes one, which is also what local models were trained on.
    pub fn schema(&self) -> Value {
        let function =
            json!({ "name": self.name, "description": self.description, "parameters": self.parameters() });
        json!({ "type": "function", "function": function })
    }
}

/// The error tells the model how to correct the call.
pub fn parse(call: &Call, workspace: &Workspace) -> Result<Action> {
    let json = if call.arguments.trim().is_empty() { "{}" } else { &call.arguments };
    let mut given: Map<_, _> = serde_json::from_str(json)
        .with_context(|| format!("the arguments of {} are not a JSON object", call.name))?;
    let operation = aliases::is_editor(&call.name).then(|| given.remove("command")).flatten();
    let name = operation.as_ref().and_then(Value::as_str).unwrap_or(&call.name);
    let Some(spec) = Spec::named(name) else {
        let names: Vec<_> = SPECS.iter().map(|spec| spec.name).collect();
        bail!("there is no tool {name:?}; the tools are {}", names.join(", "));
    };
    let build = || {
        let mut arguments = Arguments::new(given, workspace)?;
        let action = (spec.action)(&mut arguments)?;
        // To pass over `append` or `cwd` would be to do something other than what was asked.
        if let Some((name, _)) = arguments.values.iter().find(|(_, value)| is_set(value)) {
            ensure!(
                matches!(action, Action::Look(..) | Action::Browse { .. } | Action::Skill { .. }),
                "there is no parameter {name:?}"
            );
        }
        Ok(action)
    };
    build().with_context(|| format!("{}({})", spec.name, spec.required.join(", ")))
}

fn is_set(value: &Value) -> bool {
    !matches!(value.to_string().to_lowercase().trim_matches('"'), "false" | "" | "0" | "[]")
}

/// What is left of a call's arguments, under hako's names.
struct Arguments<'a> {
    values: Map<String, Value>,
    workspace: &'a Workspace,
}

impl<'a> Arguments<'a> {
    fn new(given: Map<String, Value>, workspace: &'a Workspace) -> Result<Self> {
        let mut values = Map::new();
        for (name, value) in given.into_iter().filter(|(_, value)| !value.is_null()) {
            let name = aliases::canonical(aliases::PARAMETERS, &name).unwrap_or(&name);
            if name != aliases::IGNORED {
                let known = values.entry(name).or_insert_with(|| value.clone());
                ensure!(*known == value, "\"{name}\" is given twice");
            }
        }
        Ok(Self { values, workspace })
    }

    fn take(&mut self, name: &str) -> Option<Value> {
        self.values.remove(name)
    }

    fn text(&mut self, name: &str) -> Result<String> {
        let value = self.take(name).with_context(|| format!("\"{name}\" is missing"))?;
        serde_json::from_value(value).ok().with_context(|| format!("\"{name}\" must be a string"))
    }

    /// Some models give a command as its words.
    fn command(&mut self) -> Result<String> {
        if !self.values.get("cmd").is_some_and(Value::is_array) {
            return self.text("cmd");
        }
        let words: Vec<String> = serde_json::from_value(self.take("cmd").unwrap_or_default())?;
        Ok(shlex::try_join(words.iter().map(String::as_str))?)
    }

    /// Models often quote numbers.
    fn whole_number(&mut self, name: &str) -> Result<Option<usize>> {
        let number = |value: Value| value.as_f64().or_else(|| value.as_str()?.parse().ok());
        let whole = |value| number(value).filter(|number| *number >= 0.0 && number.fract() == 0.0);
        let checked = |value| whole(value).with_context(|| format!("\"{name}\" must be a whole number"));
        self.take(name).map(|value| Ok(checked(value)? as usize)).transpose()
    }

    /// They also write zero for "not set".
    fn number(&mut self, name: &str) -> Result<Option<usize>> {
        Ok(self.whole_number(name)?.filter(|&number| number > 0))
    }

    fn timeout(&mut self) -> Result<Option<Duration>> {
        Ok(match (self.number("timeout")?, self.number("timeout_ms")?) {
            // Some models learned this parameter in milliseconds, and none means 120000 seconds.
            (Some(number), _) if number < 5000 || number % 1000 != 0 => {
                Some(Duration::from_secs(number as u64))
            }
            (long, short) => long.or(short).map(|number| Duration::from_secs(number.div_ceil(1000) as u64)),
        })
    }

    fn window(&mut self) -> Result<Window> {
        if let Some(Value::Array(range)) = self.take("view_range") {
            let lines = range.into_iter().filter(|line| line.as_u64().is_some());
            self.values.extend(["offset", "end_line"].map(String::from).into_iter().zip(lines));
        }
        let first_line = self.number("offset")?.unwrap_or(1);
        let to_last = self.number("end_line")?.map(|last| last.saturating_sub(first_line) + 1);
        Ok(Window { first_line, most_lines: self.number("limit")?.or(to_last).unwrap_or(usize::MAX) })
    }

    fn path(&mut self) -> Result<Place> {
        self.workspace.locate(&self.text("path")?)
    }

    fn path_or_root(&mut self) -> Result<Place> {
        if self.values.contains_key("path") { self.path() } else { self.workspace.locate(".") }
    }
}
