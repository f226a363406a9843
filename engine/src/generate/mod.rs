//! Turns a prompt into a stream of text, reusing whatever part of it the state has already read.
//!
//! Each token is chosen in the same way, and with the same random number, whether or not a draft foresaw
//! it. A draft only decides how many tokens' logits come from one pass, so it never changes the output.

mod constraint;
mod disk;
mod draft;
mod perplexity;
mod sampler;

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use constraint::Mask;
pub use constraint::{Constraint, Forced, Unconstrained};
pub use disk::DiskCache;
use draft::Drafter;
pub use perplexity::perplexity;
use sampler::Sampler;
pub use sampler::Sampling;

use crate::{Error, Model, Result, State, Token, shared_length};

pub struct Generation<'a> {
    pub prompt: &'a [Token],
    pub sampling: &'a Sampling,
    pub seed: u64,
    pub max_tokens: usize,
    pub drafts: bool,
    /// Whether text that a constraint forces is fed as a batch, rather than chosen token by token.
    pub forces: bool,
}

pub enum Step<'a> {
    /// Progress through the part of the prompt that was not cached.
    Reading { done: usize, total: usize },
    /// What a token adds: whole characters only, so sometimes nothing.
    Text(&'a str),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stop {
    /// The model ended its turn.
    Finished,
    /// The token limit or the context ran out.
    #[default]
    Limit,
    Cancelled,
}

#[derive(Default)]
pub struct Outcome {
    /// What was written, without the stop token.
    pub tokens: Vec<Token>,
    pub stop: Stop,
    /// Prompt tokens that came from the cache.
    pub reused: usize,
    /// Forward passes after the prompt's.
    pub passes: usize,
    pub reading: Duration,
    pub writing: Duration,
    /// The part of `writing` that went on choosing tokens and following the constraint.
    pub choosing: Duration,
}

impl Generation<'_> {
    /// Runs until the model stops, a limit is reached, or `observe` returns false.
    pub fn run(
        &self,
        state: &mut State,
        constraint: &mut dyn Constraint,
        observe: &mut dyn FnMut(Step) -> bool,
    ) -> Result<Outcome> {
        let Some((_, known)) = self.prompt.split_last() else {
            return Err(Error::TooFewTokens { found: 0, needed: 1 });
        };
        let (began, model) = (Instant::now(), Arc::clone(state.model()));
        state.truncate(shared_length(known, state.tokens()));
        let mut writer = Writer {
            model: &model,
            limit: self.max_tokens.min((state.context() + 1).saturating_sub(self.prompt.len())),
            forces: self.forces,
            sampler: Sampler::new(self.sampling, self.seed, self.prompt),
            mask: Mask::new(&model),
            drafter: self.drafts.then(|| Drafter::new(self.prompt)),
            forced: VecDeque::new(),
            likely: Vec::new(),
            is_ending: false,
            text: TextStream::default(),
            outcome: Outcome { reused: state.tokens().len(), ..Outcome::default() },
            constraint,
            observe,
        };
        let stop = match writer.write(state, self.prompt) {
            Err(Error::Cancelled) => Stop::Cancelled,
            stop => stop?,
        };
        let Writer { mut text, outcome, observe, .. } = writer;
        let unfinished = text.push(&[], true);
        if !unfinished.is_empty() {
            observe(Step::Text(unfinished));
        }
        Ok(Outcome { stop, writing: began.elapsed().saturating_sub(outcome.reading), ..outcome })
    }
}

struct Writer<'a> {
    model: &'a Model,
    limit: usize,
    forces: bool,
    sampler: Sampler,
    mask: Mask<'a>,
    drafter: Option<Drafter>,
    /// Tokens that are certain to come next, and the draft of what the constraint forces after them.
    forced: VecDeque<Token>,
    likely: Vec<Token>,
    /// The reply ends after the forced tokens.
    is_ending: bool,
    text: TextStream,
    outcome: Outcome,
    constraint: &'a mut dyn Constraint,
    observe: &'a mut dyn FnMut(Step) -> bool,
}

impl Writer<'_> {
    fn write(&mut self, state: &mut State, prompt: &[Token]) -> Result<Stop> {
        let (began, unread) = (Instant::now(), &prompt[state.tokens().len()..]);
        let observe = &mut |done| (self.observe)(Step::Reading { done, total: unread.len() });
        let logits = state.feed(unread, 1, observe);
        self.outcome.reading = began.elapsed();
        let (mut logits, mut batch, mut drafted) = (logits?, Vec::new(), 0);
        self.look_ahead();
        loop {
            let (mut draft, mut accepted) = (batch[batch.len() - drafted..].iter(), 0);
            for row in logits.rows() {
                if let Some(stop) = self.take_token(row)? {
                    return Ok(stop);
                } else if draft.next() != self.outcome.tokens.last() {
                    break;
                }
                accepted += 1;
            }
            while !self.forced.is_empty() {
                if let Some(stop) = self.take_token(&[])? {
                    return Ok(stop);
                }
            }
            state.truncate(state.tokens().len() - (drafted - accepted));

            let unfed = &self.outcome.tokens[state.tokens().len() - prompt.len()..];
            let draft = match &self.drafter {
                Some(drafter) if self.likely.is_empty() => drafter.draft(unfed.len()),
                _ => &self.likely,
            };
            drafted = draft.len().min(self.limit - self.outcome.tokens.len() - 1);
            batch.clear();
            batch.extend(unfed.iter().chain(&draft[..drafted]));
            let began = Instant::now();
            // A long draft can take longer than an interrupt may wait.
            logits = state.feed(&batch, 1 + drafted, &mut |_| (self.observe)(Step::Text("")))?;
            self.drafter.iter_mut().for_each(|drafter| drafter.costs.observe(batch.len(), began.elapsed()));
            self.outcome.passes += 1;
        }
    }

    /// Adds the next token, which is forced or else chosen from `logits`. Says if the reply is over.
    fn take_token(&mut self, logits: &[f32]) -> Result<Option<Stop>> {
        if self.limit == 0 {
            return Ok(Some(Stop::Limit));
        }
        let began = Instant::now();
        let token = match self.forced.pop_front() {
            Some(token) => token,
            None => self.mask.choose(&mut self.sampler, logits, self.constraint)?,
        };
        if self.model.header().info.stop_tokens.contains(&token) {
            return Ok(Some(Stop::Finished));
        }
        let bytes = self.model.tokenizer().bytes(token);
        self.outcome.tokens.push(token);
        self.sampler.remember(token);
        self.constraint.advance(bytes);
        if self.forced.is_empty() && !self.is_ending {
            self.look_ahead();
        }
        self.outcome.choosing += began.elapsed();
        if let Some(drafter) = &mut self.drafter {
            drafter.push(token);
            if let Some(source) = self.constraint.take_source() {
                drafter.add_source(&self.model.tokenizer().encode(&source));
            }
        }
        if !(self.observe)(Step::Text(self.text.push(bytes, false))) {
            return Err(Error::Cancelled);
        }
        let is_finished = self.is_ending && self.forced.is_empty();
        Ok(is_finished
            .then_some(Stop::Finished)
            .or((self.outcome.tokens.len() == self.limit).then_some(Stop::Limit)))
    }

    /// The last word of forced text may merge with what follows, so the model chooses its tokens.
    fn look_ahead(&mut self) {
        if self.forces {
            let (tokenizer, Forced { text, tags, is_last }) =
                (self.model.tokenizer(), self.constraint.forced());
            let is_whole =
                is_last || tags.iter().any(|tag| text.ends_with(tag) && tokenizer.special(tag).is_some());
            let certain = if is_whole { &text } else { tokenizer.settled(&text) };
            let mut tokens = tokenizer.encode_tagged(&text, tags);
            let mut length = 0;
            let count = tokens.iter().take_while(|&&token| {
                length += tokenizer.bytes(token).len();
                length <= certain.len()
            });
            self.likely = tokens.split_off(count.count());
            (self.forced, self.is_ending) = (tokens.into(), is_last);
        }
    }
}

/// Holds back the bytes of a character until it is whole.
pub struct TextStream {
    decoder: encoding_rs::Decoder,
    text: String,
}

impl Default for TextStream {
    fn default() -> Self {
        Self { decoder: encoding_rs::UTF_8.new_decoder_without_bom_handling(), text: String::new() }
    }
}

impl TextStream {
    pub fn push(&mut self, bytes: &[u8], last: bool) -> &str {
        self.text.clear();
        self.text.reserve(self.decoder.max_utf8_buffer_length(bytes.len()).expect("a piece is short"));
        _ = self.decoder.decode_to_string(bytes, &mut self.text, last);
        &self.text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn characters_arrive_whole_and_a_cut_one_is_marked() {
        let mut stream = TextStream::default();
        let pieces: Vec<_> =
            "猫🦀é".bytes().chain([0xE7, 0x8C]).map(|byte| stream.push(&[byte], false).to_owned()).collect();
        assert_eq!(pieces, ["", "", "猫", "", "", "", "🦀", "", "é", "", ""]);
        assert_eq!(stream.push(&[], true), "\u{FFFD}");
    }
}
