//! A model behind an HTTP endpoint.

mod embed;
mod events;
mod exchange;
mod fault;
mod history;
mod listing;
mod probe;
mod server;
mod wire;

use std::collections::HashSet;

use anyhow::{Context, Result};
use hako_engine::Constraint;

pub use listing::Listed;
pub use server::Server;

use super::{BYTES_PER_TOKEN, Completion, Delta, Provider, Request, ToolsRejected, Traits};
use crate::{
    config::{Facts, Settings, ToolMode, Vendor, Wire},
    interrupt,
    message::Message,
    net::Unreachable,
};
use fault::{Fault, Kind};
use history::History;
use listing::{ANY_MODEL, Rank};

/// Vendors scale an image down to about this.
const TOKENS_PER_IMAGE: usize = 1600;
/// For a server that may well be a CPU, and for a vendor's.
const MAP_TOKENS: [usize; 2] = [512, 2048];
const FRAMING_BYTES: usize = 30;
/// Fields that a request can do without, each with how an error names it.
const OPTIONAL_FIELDS: [(&str, &str); 4] = [
    ("stream_options", "stream_options"),
    ("prompt_cache_key", "prompt_cache_key"),
    ("tool_choice", "tool_choice"),
    ("include", "\"include\""),
];

pub struct Remote {
    traits: Traits,
    server: Server,
    model: String,
    facts: Facts,
    /// The server is yet to be asked for the facts that no row gives.
    is_unexplored: bool,
    /// What the server has refused: fields, and the digests of images and reasoning.
    rejected_fields: Vec<&'static str>,
    rejected: HashSet<u64>,
}

impl Remote {
    /// Asks the server only if no model is named, and the vendor has no default.
    pub fn new(vendor: &'static Vendor, settings: &Settings) -> Result<Self> {
        let server = Server::new(vendor, settings)?;
        server.access.key()?.iter().for_each(|key| key.withhold());
        let named = settings.model.clone().or(vendor.default_model.clone());
        let model = named.map_or_else(|| first_model(&server), Ok)?;
        let given = Facts {
            context: settings.context,
            max_tokens: settings.reply_limit,
            edit_form: settings.edit_form,
            ..Facts::default()
        };
        Ok(Self::with(server, model, given))
    }

    fn with(server: Server, model: String, given: Facts) -> Self {
        let row = server.vendor().facts(&model);
        let is_unexplored = row.context.is_none() || matches!(row.wire, None | Some(Wire::Ollama));
        let (traits, rejected_fields, rejected) = Default::default();
        let mut remote =
            Self { traits, server, model, facts: given, is_unexplored, rejected_fields, rejected };
        remote.learn(&row);
        remote
    }

    /// What is known already counts first.
    fn learn(&mut self, more: &Facts) {
        self.facts = std::mem::take(&mut self.facts).or(more);
        self.server.wire = self.facts.wire.unwrap_or_default();
        self.traits = Traits {
            name: format!("{}/{}", self.server.vendor().name, self.model),
            context: self.facts.context,
            edit_form: self.facts.edit_form.unwrap_or_default(),
            tool_mode: self.facts.tool_mode.unwrap_or_default(),
            sees: self.facts.vision != Some(false),
            price: self.facts.price,
            map_tokens: MAP_TOKENS[usize::from(self.facts.price.is_some_and(|price| !price.is_free()))],
            ..Traits::default()
        };
    }

    /// Leaves out what the server objects to, and returns what to tell the user. `None` if nothing can go.
    fn give_way(&mut self, fault: &Fault, history: &History) -> Option<String> {
        let field = OPTIONAL_FIELDS
            .iter()
            .find(|(field, sign)| !self.rejected_fields.contains(field) && fault.blames(&[sign]));
        let what = if let Some((field, _)) = field {
            self.rejected_fields.push(field);
            field
        } else if !history.images.is_empty() && fault.blames(&["image", "multimodal", "vision"]) {
            self.rejected.extend(&history.images);
            "the images"
        } else if !history.reasonings.is_empty()
            && fault.blames(&["thinking", "reasoning", "signature", "encrypted"])
        {
            self.rejected.extend(&history.reasonings);
            "the earlier reasoning"
        } else {
            return None;
        };
        Some(format!("{}; going on without {what}", fault.report.trim_end_matches('.')))
    }
}

fn first_model(server: &Server) -> Result<String> {
    let listed = server.list().map_err(|error| server.advise(error))?;
    let best = listed.into_iter().filter(|model| model.rank != Rank::Unfit).min_by_key(|model| model.rank);
    let name = &server.vendor().name;
    let get_one = if server.wire == Wire::Ollama { "get one with `ollama pull`, or " } else { "" };
    Ok(best
        .with_context(|| format!("{name} lists no model to talk to; {get_one}name one, as in {name}/MODEL"))?
        .name)
}

impl Provider for Remote {
    fn traits(&self) -> &Traits {
        &self.traits
    }

    /// A failure here shows again in the request that follows, which can explain it.
    fn explore(&mut self) {
        if !self.is_unexplored {
            return;
        }
        let described = self.server.describe(&self.model);
        self.is_unexplored = described.as_ref().is_err_and(|error| {
            let kind = error.downcast_ref::<Fault>().map(|fault| fault.kind);
            let is_curable = matches!(kind, Some(Kind::Key | Kind::Passing));
            let is_unpulled = kind.is_some() && self.server.wire == Wire::Ollama;
            is_curable || is_unpulled || error.is::<Unreachable>() || interrupt::requested()
        });
        if let Ok(Some(Listed { name, facts, .. })) = described {
            if self.model == ANY_MODEL {
                self.model = name;
            }
            self.learn(&facts);
        }
    }

    fn measure(&self, request: &Request) -> usize {
        let bytes = |message: &Message| match message {
            Message::User(text) => text.len(),
            Message::Image(_) if self.traits.sees => TOKENS_PER_IMAGE * BYTES_PER_TOKEN,
            Message::Image(_) => message.text().len(),
            Message::Assistant(reply) => {
                let calls = reply.calls.iter().map(|call| call.arguments.len() + 3 * FRAMING_BYTES);
                reply.text.len() + calls.sum::<usize>()
            }
            Message::Results(results) => results.iter().map(|result| result.text.len() + FRAMING_BYTES).sum(),
        };
        let tools = request.tools.iter().map(|tool| tool.schema().to_string().len());
        let messages = request.messages.iter().map(|message| bytes(message) + FRAMING_BYTES);
        (request.system.len() + tools.chain(messages).sum::<usize>()) / BYTES_PER_TOKEN
    }

    fn complete(
        &mut self,
        request: &Request,
        _: &mut dyn Constraint,
        observe: &mut dyn FnMut(Delta) -> bool,
    ) -> Result<Completion> {
        let (mut failures, known) = (0u8, (self.rejected_fields.clone(), self.rejected.clone()));
        loop {
            let history = self.history(request);
            let error = match self.exchange(request, &history, observe) {
                Ok(completion) => return Ok(completion),
                Err(error) => error,
            };
            let mut tell = |warning: &str| _ = observe(Delta::Warning(warning));
            if let Some(fault) = error.downcast_ref::<Fault>() {
                if fault.kind == Kind::NoTools && !request.tools.is_empty() {
                    self.facts.tool_mode = Some(ToolMode::React);
                    self.learn(&Facts::default());
                    return Err(ToolsRejected(self.server.advise(error)).into());
                } else if let Some(warning) = self.give_way(fault, &history) {
                    tell(&warning);
                    continue;
                }
            }
            failures = failures.saturating_add(1);
            if !self.server.back_off(&error, failures, &mut tell)? {
                // What was left out was not the cause.
                (self.rejected_fields, self.rejected) = known;
                return Err(self.server.advise(error));
            }
        }
    }
}
