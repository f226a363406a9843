//! Tells plugins' hooks what happens, and acts on their answers.

use std::sync::Arc;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Agent;
use crate::{
    event::{Event, Frontend},
    interrupt,
    permit::Refusal,
    plugin::{Moment, Plugin, Setting},
    tool::Action,
    words::clip,
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    /// For the user.
    say: Option<String>,
    /// For the model.
    context: Option<String>,
    deny: Option<String>,
}

impl Agent {
    /// Returns each hook's objection. One that fails has an error in its place.
    fn run_hooks(
        &mut self,
        moment: Moment,
        details: impl FnOnce(&Self) -> Value,
        front: &mut dyn Frontend,
    ) -> Vec<Result<String>> {
        let own = |plugin: &Arc<Plugin>| {
            let hooks = plugin.manifest.hooks.iter().filter(|hook| hook.on == moment);
            hooks.map(|hook| (Arc::clone(plugin), hook.run.clone())).collect::<Vec<_>>()
        };
        let (hooks, mut objections): (Vec<_>, _) =
            (self.around.plugins.iter().flat_map(own).collect(), Vec::new());
        if hooks.is_empty() {
            return objections;
        }
        let (mut input, sandbox) = (details(self), self.sandbox());
        (input["event"], input["trusted"]) = (json!(moment), self.permissions.trusted.into());
        for (plugin, line) in hooks {
            let setting = Setting { project: self.workspace.root(), sandbox: sandbox.as_ref() };
            match plugin.run(&line, input.clone(), setting, front) {
                Ok(Answer { say, context, deny }) => {
                    say.iter()
                        .for_each(|words| front.show(Event::Notice(&format!("{}: {words}", plugin.name))));
                    let most_bytes = self.report_bytes();
                    self.asides
                        .extend(context.map(|text| clip(&text, most_bytes, " [the rest is left out]")));
                    objections.extend(
                        deny.map(|why| Ok(format!("the plugin {} refuses this: {why}", plugin.name))),
                    );
                }
                Err(error) => objections.push(Err(error)),
            }
        }
        objections
    }

    /// `details` is worked out only if a hook listens.
    pub(super) fn announce(
        &mut self,
        moment: Moment,
        details: impl FnOnce(&Self) -> Value,
        front: &mut dyn Frontend,
    ) {
        let failures = self.run_hooks(moment, details, front).into_iter().filter_map(Result::err);
        failures
            .filter(|_| !interrupt::requested())
            .for_each(|error| front.show(Event::Warning(&format!("{error:#}"))));
    }

    pub(super) fn announce_change(&mut self, path: &str, front: &mut dyn Frontend) {
        self.announce(Moment::FileChanged, |_| json!({ "path": path }), front);
    }

    /// A hook that fails may be a guard, so it refuses too.
    pub(super) fn consult_hooks(&mut self, action: &Action, front: &mut dyn Frontend) -> Result<()> {
        match self.run_hooks(Moment::BeforeTool, |_| action.as_call(), front).into_iter().next() {
            Some(objection) => {
                Err(Refusal::from(objection.unwrap_or_else(|error| format!("{error:#}"))).into())
            }
            None => Ok(()),
        }
    }

    /// Records what the hooks have for the model.
    pub(super) fn record_asides(&mut self) {
        std::mem::take(&mut self.asides).into_iter().for_each(|text| self.note(text));
    }
}
