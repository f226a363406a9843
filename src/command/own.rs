//! Runs the commands that the user and their plugins have made.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use serde::Deserialize;
use serde_json::json;

use super::{Context, Response, table};
use crate::{
    agent::Agent,
    context::commands::{Body, Command, expand},
    event::Event,
    plugin::Setting,
};

/// Their names, for the line editor's thread.
#[derive(Clone, Default)]
pub struct OwnNames(Arc<Mutex<Vec<String>>>);

impl OwnNames {
    pub fn follow(&self, agent: &Agent) {
        *self.0.lock().expect("a list does not panic") = names(agent);
    }

    pub fn get(&self) -> Vec<String> {
        self.0.lock().expect("a list does not panic").clone()
    }
}

/// hako's own commands keep their names.
pub fn all(agent: &Agent) -> impl Iterator<Item = &Command> {
    agent.around.commands.iter().filter(|own| table::Command::named(&own.name).is_none())
}

pub fn names(agent: &Agent) -> Vec<String> {
    all(agent).map(|own| own.name.clone()).collect()
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    say: Option<String>,
    /// Goes with the next message.
    context: Option<String>,
    send: Option<String>,
}

pub fn run(Context { agent, front, .. }: Context, name: &str, argument: &str) -> Result<Response> {
    let command = all(agent).find(|own| own.name == name).cloned().expect("one of `names`");
    let (plugin, line) = match command.body {
        Body::Prompt(template) => return Ok(Response::Send(expand(&template, argument))),
        Body::Program(plugin, line) => (plugin, line),
    };
    let input = json!({ "event": "command", "name": command.name, "arguments": argument });
    let setting = Setting { project: agent.workspace().root(), sandbox: None };
    let Answer { say, context, send } = plugin.run(&line, input, setting, front)?;
    agent.material.extend(context.map(|text| text + "\n"));
    Ok(match send {
        Some(message) => {
            say.iter().for_each(|words| front.show(Event::Notice(words)));
            Response::Send(message)
        }
        None => say.map_or(Response::Nothing, Response::Say),
    })
}
