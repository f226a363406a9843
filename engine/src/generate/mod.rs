//! Turns a prompt into a stream of text, reusing whatever part of it the state has already read.

mod perplexity;
mod sampler;

use std::sync::Arc;

pub use perplexity::perplexity;
use sampler::Sampler;
pub use sampler::Sampling;

use crate::{Error, Result, State, Token};

pub struct Generation<'a> {
    pub prompt: &'a [Token],
    pub sampling: &'a Sampling,
    pub seed: u64,
    pub max_tokens: usize,
}

pub enum Step<'a> {
    /// Progress through the part of the prompt that was not cached.
    Reading { done: usize, total: usize },
    /// What a token adds: whole characters only, so sometimes nothing.
    Text(&'a str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The model ended its turn.
    Finished,
    /// The token limit or the context ran out.
    Limit,
    Cancelled,
}

pub struct Outcome {
    /// What was written, without the stop token.
    pub tokens: Vec<Token>,
    pub stop: Stop,
    /// Prompt tokens that came from the cache.
    pub reused: usize,
}

impl Generation<'_> {
    /// Runs until the model stops, a limit is reached, or `observe` returns false.
    pub fn run(&self, state: &mut State, observe: &mut dyn FnMut(Step) -> bool) -> Result<Outcome> {
        let Some((_, known)) = self.prompt.split_last() else {
            return Err(Error::TooFewTokens { found: 0, needed: 1 });
        };
        let reused = known.iter().zip(state.tokens()).take_while(|(a, b)| a == b).count();
        state.truncate(reused);
        let mut outcome = Outcome { tokens: Vec::new(), stop: Stop::Limit, reused };
        let mut text = TextStream::default();
        match self.write(state, &mut outcome, &mut text, observe) {
            Err(Error::Cancelled) => outcome.stop = Stop::Cancelled,
            other => other?,
        }
        let unfinished = text.push(&[], true);
        if !unfinished.is_empty() {
            observe(Step::Text(unfinished));
        }
        Ok(outcome)
    }

    fn write(
        &self,
        state: &mut State,
        outcome: &mut Outcome,
        text: &mut TextStream,
        observe: &mut dyn FnMut(Step) -> bool,
    ) -> Result<()> {
        let model = Arc::clone(state.model());
        let limit = self.max_tokens.min((state.context() + 1).saturating_sub(self.prompt.len()));
        let mut sampler = Sampler::new(self.sampling, self.seed, self.prompt);
        let unread = &self.prompt[outcome.reused..];
        let mut logits =
            state.feed(unread, 1, &mut |done| observe(Step::Reading { done, total: unread.len() }))?;
        while outcome.tokens.len() < limit {
            let token = sampler.choose(logits.rows().next().expect("one row was wanted"))?;
            if model.header().info.stop_tokens.contains(&token) {
                outcome.stop = Stop::Finished;
                break;
            }
            outcome.tokens.push(token);
            if !observe(Step::Text(text.push(model.tokenizer().bytes(token), false))) {
                return Err(Error::Cancelled);
            }
            if outcome.tokens.len() < limit {
                logits = state.feed(&[token], 1, &mut |_| true)?;
            }
        }
        Ok(())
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
