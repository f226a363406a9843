//! The `mithraeum` provider: the built-in engine.

mod dialect;
mod prompt;

use std::sync::Arc;

use anyhow::{Result, ensure};
use hako_engine::{Generation, Header, Model, State, Step, Stop, Token};

use super::{Completion, Delta, Overflow, Provider, Request, Traits};
use crate::{
    config::Settings,
    machine,
    message::{Message, Transcript},
};
use dialect::Dialect;
use prompt::Prompt;

const MAX_DEFAULT_CONTEXT: usize = 32_768;
const MIN_DEFAULT_CONTEXT: usize = 2048;
/// A prompt must leave at least this many tokens for the reply.
const MIN_REPLY_TOKENS: usize = 64;

pub struct Local {
    traits: Traits,
    dialect: &'static Dialect,
    state: State,
    /// Marks this model's transcripts.
    writer: u64,
}

impl Local {
    pub fn new(model: Arc<Model>, name: &str, settings: &Settings) -> Result<Self> {
        let dialect = Dialect::of(&model.header().info)?;
        let state = new_state(model, settings)?;
        let edit_form = settings.edit_form.unwrap_or(dialect.edit_form);
        let traits =
            Traits { name: name.to_owned(), context: Some(state.context()), edit_form, can_be_led: true };
        Ok(Self { traits, dialect, state, writer: fastrand::u64(..) })
    }
}

pub fn new_state(model: Arc<Model>, settings: &Settings) -> Result<State> {
    let most = model.header().config.context;
    let context = match settings.context {
        Some(context) => context,
        None => default_context(model.header(), machine::memory()?),
    };
    ensure!(context <= most, "a context of {context} tokens is more than this model's {most}");
    Ok(State::new(model, context, settings.engine_options()?))
}

/// The model's own context, up to a limit and to half of the memory that its weights leave.
fn default_context(model: &Header, memory: u64) -> usize {
    let affordable =
        (memory as usize).saturating_sub(model.weight_bytes()) / 2 / model.config.cache_bytes_per_token();
    affordable.clamp(MIN_DEFAULT_CONTEXT, MAX_DEFAULT_CONTEXT).min(model.config.context)
}

/// One user message in the model's chat format, with no agent around it.
pub fn plain_chat(model: &Model, text: String) -> Result<Vec<Token>> {
    let request = Request { system: "", tools: &[], messages: &[Message::User(text)], opening: "" };
    Ok(Prompt::render(model, Dialect::of(&model.header().info)?, &request, 0))
}

impl Provider for Local {
    fn traits(&self) -> &Traits {
        &self.traits
    }

    fn measure(&self, request: &Request) -> usize {
        Prompt::render(self.state.model(), self.dialect, request, self.writer).len()
    }

    fn complete(&mut self, request: &Request, observe: &mut dyn FnMut(Delta) -> bool) -> Result<Completion> {
        let model = Arc::clone(self.state.model());
        let opening = model.tokenizer().encode(request.opening);
        let prompt = &[Prompt::render(&model, self.dialect, request, self.writer), opening.clone()].concat();
        let context = self.state.context();
        ensure!(
            prompt.len() + MIN_REPLY_TOKENS <= context,
            Overflow(format!(
                "the conversation has {} tokens, which leaves no room to reply in a context of {context}; \
                 shorten the request or raise --ctx",
                prompt.len()
            ))
        );
        let sampling = &model.header().info.sampling;
        let mut unsent = request.opening;
        let generation = Generation { prompt, sampling, seed: fastrand::u64(..), max_tokens: usize::MAX };
        let outcome = generation.run(&mut self.state, &mut |step| match step {
            Step::Reading { done, total } => observe(Delta::Reading { done, total }),
            Step::Text(text) => {
                observe(Delta::Text(std::mem::take(&mut unsent))) && observe(Delta::Text(text))
            }
        })?;
        let transcript = Some(Transcript { writer: self.writer, tokens: [opening, outcome.tokens].concat() });
        Ok(Completion { calls: Vec::new(), cut_off: outcome.stop == Stop::Limit, transcript })
    }
}
