//! Rules, and the modes that bundle them.

use std::{collections::HashSet, path::Path, sync::Arc};

use anyhow::{Context, Result};

use super::Stack;
use crate::{
    markup::Fields,
    plugin::{
        Plugin,
        manifest::{self, Mode, Trigger},
    },
    session::{
        History,
        part::{Kind, Part},
    },
    workspace::{
        self,
        shelf::{self, Shelf},
    },
};

pub const FOLDER: &str = ".hako/rules";

pub struct Rule {
    pub declared: manifest::Rule,
    /// If there are any, one must be on.
    pub modes: Vec<String>,
}

#[derive(Default)]
pub struct Rules {
    pub rules: Vec<Rule>,
    pub modes: Vec<(Mode, Arc<Plugin>)>,
}

/// What triggers are held against.
pub struct Situation<'a> {
    pub stack: &'a Stack,
    /// The project's files that have been added, read or changed.
    pub touched: Vec<&'a str>,
    pub history: &'a History,
}

/// A trigger holds, perhaps because of this file.
type Cause = Option<String>;

impl Situation<'_> {
    fn meets(&self, Trigger { stack, dependency, files }: &Trigger) -> Option<Cause> {
        let fits_the_stack = (stack.is_empty() || stack.iter().any(|name| self.stack.has(name)))
            && (dependency.is_empty() || dependency.iter().any(|name| self.stack.depends_on(name)));
        if !fits_the_stack || files.is_empty() {
            return fits_the_stack.then_some(None);
        }
        // As in an ignore file, a pattern without a slash is for a name at any depth.
        let matcher = |pattern: &String| {
            let depth = if pattern.contains('/') { "" } else { "**/" };
            let pattern = format!("{depth}{}", pattern.trim_prefix("./").trim_prefix('/'));
            workspace::glob(&pattern).ok()
        };
        let touched = |pattern| {
            let matcher = self.touched.first().and_then(|_| matcher(pattern))?;
            self.touched.iter().find(|name| matcher.is_match(name))
        };
        files.iter().find_map(touched).map(|name| Some(name.to_string()))
    }

    /// `None` while it is off.
    pub fn mode(&self, mode: &Mode) -> Option<Cause> {
        let key = Kind::Mode.key(&mode.name);
        match self.history.pins.iter().any(|pin| pin.key() == key) {
            true => Some(None),
            false if self.history.dropped.contains(&key) => None,
            false => self.meets(mode.when.as_ref()?),
        }
    }
}

impl Rules {
    /// Of two with one name, the first stays: a project's before the user's, and a file before a plugin.
    pub fn load(shelves: &[Shelf], plugins: &[Arc<Plugin>], problems: &mut Vec<String>) -> Self {
        let mut all = Self::default();
        for shelf in shelves {
            for path in shelf::entries(&shelf.root.join(FOLDER)) {
                match shelf::markdown_stem(&path).map(|name| read(shelf, &path, name)) {
                    Some(Ok(declared)) => all.rules.push(Rule { declared, modes: Vec::new() }),
                    Some(Err(error)) => problems.push(format!("a rule is left out: {error:#}")),
                    None => {}
                }
            }
        }
        for plugin in plugins {
            let manifest = &plugin.manifest;
            for rule in &manifest.rules {
                let modes = manifest.modes.iter().filter(|mode| mode.rules.contains(&rule.name));
                all.rules.push(Rule {
                    declared: rule.clone(),
                    modes: modes.map(|mode| mode.name.clone()).collect(),
                });
            }
            all.modes.extend(manifest.modes.iter().map(|mode| (mode.clone(), Arc::clone(plugin))));
        }
        let [mut rule_names, mut mode_names] = [HashSet::new(), HashSet::new()];
        all.rules.retain(|rule| rule_names.insert(rule.declared.name.clone()));
        all.modes.retain(|(mode, _)| mode_names.insert(mode.name.clone()));
        all
    }

    pub fn modes_on<'a>(&'a self, now: &Situation) -> Vec<(&'a Mode, Cause)> {
        self.modes.iter().filter_map(|(mode, _)| Some((mode, now.mode(mode)?))).collect()
    }

    pub fn parts(&self, now: &Situation) -> Vec<Part> {
        let on = self.modes_on(now);
        let mode = |(mode, cause): &(&Mode, Cause)| {
            let checks: Vec<_> =
                mode.checks.iter().map(|(purpose, line)| format!("{purpose} `{line}`")).collect();
            let text = format!("Usual checks for {}: {}.", mode.name, checks.join(", "));
            (!checks.is_empty())
                .then(|| Part { cause: cause.clone(), ..Part::new(Kind::Mode.key(&mode.name), text) })
        };
        let rule = |Rule { declared, modes }: &Rule| {
            let by_mode =
                on.iter().find(|(mode, _)| modes.contains(&mode.name) && mode.rules.contains(&declared.name));
            let by_mode = if modes.is_empty() { None } else { by_mode?.1.clone() };
            let cause = now.meets(&declared.when)?.or(by_mode);
            Some(Part { cause, ..Part::new(Kind::Rule.key(&declared.name), declared.text.trim()) })
        };
        on.iter().filter_map(mode).chain(self.rules.iter().filter_map(rule)).collect()
    }
}

fn read(shelf: &Shelf, path: &Path, name: &str) -> Result<manifest::Rule> {
    let text = shelf.read(path)?;
    let parse = || {
        let (fields, body) = Fields::of(&text)?;
        let list = |keys: &[&str]| keys.iter().flat_map(|key| fields.list(key)).collect();
        let when = Trigger {
            stack: list(&["stack"]),
            dependency: list(&["dependency", "dependencies"]),
            files: list(&["files", "globs", "paths"]),
        };
        when.check().map(|()| manifest::Rule { name: name.into(), text: body.into(), when })
    };
    parse().with_context(|| shelf.name(path))
}

/// Each list that a trigger has, under its key.
pub fn conditions(Trigger { stack, dependency, files }: &Trigger) -> impl Iterator<Item = (&str, &[String])> {
    let lists = [("stack", &stack[..]), ("dependency", dependency), ("files", files)];
    lists.into_iter().filter(|(_, list)| !list.is_empty())
}

/// A rule as [`read`] takes it.
pub fn file_text(when: &Trigger, text: &str) -> String {
    let fields: String =
        conditions(when).map(|(key, list)| format!("{key}: {}\n", serde_json::json!(list))).collect();
    format!("---\n{fields}---\n{}\n", text.trim())
}
