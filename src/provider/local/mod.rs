//! The `mithraeum` provider: the built-in engine.

mod background;
mod dialect;
mod prompt;
mod trace;

use std::sync::Arc;

use anyhow::{Result, ensure};
use hako_engine::{Constraint, DiskCache, Generation, Header, Model, Sampling, State, Step, Stop, Token};

use super::{Completion, Delta, MAX_DEFAULT_CONTEXT, Overflow, Provider, Request, Traits};
use crate::{
    config::{self, EditForm, Price, Settings, Technique, ToolMode},
    event::Usage,
    machine,
    message::{Message, Transcript},
};
use background::{Background, Engine};
#[cfg(test)]
pub use dialect::DIALECTS;
use dialect::Dialect;
use prompt::Prompt;

const DEFAULT_PROMPT_CACHE_BYTES: u64 = 4_000_000_000;
const MIN_DEFAULT_CONTEXT: usize = 2048;
/// While reading a prompt, which passes each token through all the weights.
const WEIGHT_BYTES_PER_THREAD_SECOND: usize = 150_000_000_000;
const MAX_MAP_TOKENS: usize = 1024;
/// A prompt must leave at least this many tokens for the reply.
const MIN_REPLY_TOKENS: usize = 64;

pub struct Local {
    traits: Traits,
    model: Arc<Model>,
    dialect: &'static Dialect,
    engine: Background,
    /// Marks this model's transcripts.
    writer: String,
    sampling: Sampling,
    seeds: fastrand::Rng,
    drafts: bool,
    forces: bool,
    reply_limit: usize,
}

impl Local {
    pub fn new(model: Arc<Model>, name: &str, settings: &Settings) -> Result<Self> {
        let dialect = Dialect::of(&model.header().info)?;
        let state = new_state(Arc::clone(&model), settings)?;
        let edit_form = settings.edit_form.unwrap_or(dialect.edit_form);
        let is_given = |&aid: &Technique| edit_form == EditForm::WholeFile && settings.uses(aid);
        let traits = Traits {
            name: name.to_owned(),
            context: Some(state.context()),
            edit_form,
            tool_mode: ToolMode::Native,
            sees: false,
            price: Some(Price::default()),
            can_be_led: true,
            reads_ahead: true,
            call_syntax: settings.uses(Technique::Constraints).then_some(&dialect.calls),
            map_tokens: map_tokens(model.header(), settings)?,
            aids: [Technique::Search, Technique::Steps, Technique::Excerpts, Technique::Plans]
                .into_iter()
                .filter(is_given)
                .collect(),
        };
        let mut sampling = model.header().info.sampling;
        sampling.temperature = settings.temperature.or(dialect.temperature).unwrap_or(sampling.temperature);
        Ok(Self {
            traits,
            dialect,
            engine: Background::new(Engine { state, disk: disk_cache(settings)?, holds_a_draft: false }),
            writer: format!("{:016x}", model.tokenizer().fingerprint()),
            sampling,
            seeds: settings.seed.map_or_else(fastrand::Rng::new, fastrand::Rng::with_seed),
            drafts: settings.uses(Technique::Drafts),
            forces: settings.uses(Technique::ForcedText),
            reply_limit: settings.reply_limit.unwrap_or(usize::MAX),
            model,
        })
    }

    fn render(&self, request: &Request) -> Prompt<'_> {
        Prompt::new(&self.model, self.dialect, request, &self.writer)
    }
}

/// About a second's reading. It is worked out and not timed, since the prompt must be the same in each run.
fn map_tokens(model: &Header, settings: &Settings) -> Result<usize> {
    let per_second =
        WEIGHT_BYTES_PER_THREAD_SECOND * settings.engine_options()?.threads / model.weight_bytes();
    Ok(per_second.min(MAX_MAP_TOKENS))
}

/// The cache never takes more than half of the room that is left, whatever its cap.
fn disk_cache(settings: &Settings) -> Result<Option<DiskCache>> {
    let folder = settings.prompt_cache.clone().unwrap_or(config::home()?.join("cache/prompts"));
    let room = folder.ancestors().find_map(|place| machine::free_space(place).ok()).unwrap_or(0) / 2;
    let most_bytes = settings.prompt_cache_bytes.unwrap_or(DEFAULT_PROMPT_CACHE_BYTES);
    Ok((most_bytes > 0 && settings.uses(Technique::DiskCache))
        .then(|| DiskCache::new(folder, most_bytes.min(room))))
}

pub fn new_state(model: Arc<Model>, settings: &Settings) -> Result<State> {
    let context = context_for(model.header(), settings)?;
    Ok(State::new(model, context, settings.engine_options()?))
}

pub fn context_for(model: &Header, settings: &Settings) -> Result<usize> {
    let most = model.config.context;
    let context = match settings.context {
        Some(context) => context,
        None => default_context(model, machine::memory()?),
    };
    ensure!(context <= most, "a context of {context} tokens is more than this model's {most}");
    Ok(context)
}

/// The model's own context, up to a limit and to half of the memory that its weights leave.
fn default_context(model: &Header, memory: u64) -> usize {
    let affordable =
        (memory as usize).saturating_sub(model.weight_bytes()) / 2 / model.config.cache_bytes_per_token();
    affordable.clamp(MIN_DEFAULT_CONTEXT, MAX_DEFAULT_CONTEXT).min(model.config.context)
}

/// Whether the agent can talk to a model.
pub fn check_dialect(model: &Header) -> Result<()> {
    Dialect::of(&model.info).map(drop)
}

/// One user message in the model's chat format, with no agent around it.
pub fn plain_chat(model: &Model, text: String) -> Result<Vec<Token>> {
    let request = Request { messages: &[Message::User(text)], ..Request::default() };
    Ok(Prompt::new(model, Dialect::of(&model.header().info)?, &request, "").for_reply())
}

impl Provider for Local {
    fn traits(&self) -> &Traits {
        &self.traits
    }

    fn measure(&self, request: &Request) -> usize {
        self.render(request).for_reply().len()
    }

    fn prepare(&self, request: &Request, draft: &str) {
        let tokens = self.render(request).for_draft(draft);
        if Some(tokens.len()) < self.traits.context {
            self.engine.prepare(&tokens, !draft.is_empty());
        }
    }

    fn rest(&self) {
        self.engine.rest();
    }

    fn complete(
        &mut self,
        request: &Request,
        constraint: &mut dyn Constraint,
        observe: &mut dyn FnMut(Delta) -> bool,
    ) -> Result<Completion> {
        let opening = self.model.tokenizer().encode(request.opening);
        let prompt = &[self.render(request).for_reply(), opening.clone()].concat();
        let mut engine = self.engine.claim(prompt);
        let context = engine.state.context();
        ensure!(
            prompt.len() + MIN_REPLY_TOKENS <= context,
            Overflow(format!(
                "the conversation has {} tokens, which leaves no room to reply in a context of {context}; \
                 shorten the request or raise --ctx",
                prompt.len()
            ))
        );
        engine.restore(&prompt[..prompt.len() - 1], &mut |done, total| {
            observe(Delta::Restoring { done, total })
        });
        let generation = Generation {
            prompt,
            sampling: &self.sampling,
            seed: self.seeds.u64(..),
            max_tokens: self.reply_limit,
            drafts: self.drafts,
            forces: self.forces,
        };
        let mut unsent = request.opening;
        let outcome = generation.run(&mut engine.state, constraint, &mut |step| match step {
            Step::Reading { done, total } => observe(Delta::Reading { done, total }),
            Step::Text(text) => {
                observe(Delta::Text(std::mem::take(&mut unsent))) && observe(Delta::Text(text))
            }
        })?;
        trace::record(&self.model, prompt, &outcome)?;
        observe(Delta::Spent(Usage {
            read: engine.state.tokens().len().min(prompt.len()) - outcome.reused,
            cached: outcome.reused,
            written: outcome.tokens.len(),
            reading: outcome.reading,
            writing: outcome.writing,
            ..Usage::default()
        }));
        let transcript =
            Some(Transcript { writer: self.writer.clone(), tokens: [opening, outcome.tokens].concat() });
        Ok(Completion { cut_off: outcome.stop == Stop::Limit, transcript, ..Completion::default() })
    }
}
