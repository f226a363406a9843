//! The user's own commands: Markdown files, and what plugins declare.

use std::{collections::HashSet, path::Path, sync::Arc};

use anyhow::{Context, Result};
use regex::{Captures, Regex};

use crate::{
    markup::Fields,
    plugin::Plugin,
    workspace::shelf::{self, Shelf},
};

const FOLDERS: [&str; 2] = [".hako/commands", ".claude/commands"];

#[derive(Clone)]
pub struct Command {
    pub name: String,
    pub description: String,
    pub body: Body,
}

#[derive(Clone)]
pub enum Body {
    Prompt(String),
    Program(Arc<Plugin>, String),
}

/// Of two with one name, the first stays.
pub fn load(shelves: &[Shelf], plugins: &[Arc<Plugin>], problems: &mut Vec<String>) -> Vec<Command> {
    let mut commands = Vec::new();
    for shelf in shelves {
        let entries = FOLDERS.iter().flat_map(|folder| shelf::entries(&shelf.root.join(folder)));
        // A subfolder only sorts them.
        for path in entries.flat_map(|entry| [shelf::entries(&entry), vec![entry]].concat()) {
            match shelf::markdown_stem(&path).map(|name| read(shelf, &path, name)) {
                Some(Ok(command)) => commands.push(command),
                Some(Err(error)) => problems.push(format!("a command is left out: {error:#}")),
                None => {}
            }
        }
    }
    for plugin in plugins {
        commands.extend(plugin.manifest.commands.iter().map(|declared| Command {
            name: declared.name.to_lowercase(),
            description: declared.description.clone(),
            body: match &declared.run {
                Some(line) => Body::Program(Arc::clone(plugin), line.clone()),
                None => Body::Prompt(declared.prompt.clone().unwrap_or_default()),
            },
        }));
    }
    let mut names = HashSet::new();
    commands.retain(|command| names.insert(command.name.clone()));
    commands
}

fn read(shelf: &Shelf, path: &Path, name: &str) -> Result<Command> {
    let text = shelf.read(path)?;
    let (fields, body) = Fields::of(&text).with_context(|| shelf.name(path))?;
    Ok(Command {
        name: name.to_lowercase().replace(char::is_whitespace, "-"),
        description: fields.text("description").or(body.trim().lines().next()).unwrap_or_default().into(),
        body: Body::Prompt(body.into()),
    })
}

/// Puts what was typed in place of `$ARGUMENTS`, and its words in place of `$1` to `$9`, or else at the end.
/// It is one pass, so nothing that was typed is expanded.
pub fn expand(template: &str, typed: &str) -> String {
    let placeholder = Regex::new(r"\$(?:ARGUMENTS|([1-9]))(?-u:\b)").expect("a valid pattern");
    if !placeholder.is_match(template) {
        return format!("{}\n\n{typed}", template.trim()).trim().into();
    }
    let words = shlex::split(typed).unwrap_or_else(|| typed.split_whitespace().map(String::from).collect());
    let value = |found: &Captures| match found.get(1).and_then(|digit| digit.as_str().parse::<usize>().ok()) {
        Some(number) => words.get(number - 1).cloned().unwrap_or_default(),
        None => typed.into(),
    };
    placeholder.replace_all(template, value).trim().into()
}
