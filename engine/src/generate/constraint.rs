//! Limits on what a model may write, and how they bear on the choice of a token.

use super::sampler::Sampler;
use crate::{Model, Result, Token};

/// How much less likely than its first choice a token may be, for the model to be steered to it.
/// A model that is surer than this of something else means something else.
const LEEWAY: f32 = 5.0;

/// Follows a reply byte by byte, and says what may come next. The defaults allow anything.
pub trait Constraint {
    fn advance(&mut self, _bytes: &[u8]) {}

    /// Whether anything is ruled out here.
    fn binds(&self) -> bool {
        false
    }

    /// What is admitted has every start of it admitted too.
    fn admits(&self, _bytes: &[u8]) -> bool {
        true
    }

    fn may_end(&self) -> bool {
        true
    }

    fn forced(&self) -> Forced {
        Forced::default()
    }

    /// Whether some admitted text is not preferred here.
    fn steers(&self) -> bool {
        false
    }

    /// Unlike a rule, a preference gives way to a model that is sure of something else.
    fn prefers(&self, _bytes: &[u8]) -> bool {
        true
    }

    /// The model has overruled the preference.
    fn back_out(&mut self) {}

    /// Text that the model is about to copy from, spelled as it will write it. It is given once.
    fn take_source(&mut self) -> Option<String> {
        None
    }
}

pub struct Unconstrained;

impl Constraint for Unconstrained {}

/// The only text that can come next.
#[derive(Default)]
pub struct Forced {
    pub text: String,
    /// The parts of it that the model would write as special tokens, if it has them.
    pub tags: &'static [&'static str],
    /// Nothing can follow it.
    pub is_last: bool,
}

/// Chooses tokens under a constraint. Only a token likely enough to be a candidate is looked at.
pub struct Mask<'a> {
    model: &'a Model,
    heads: &'a [u16],
    /// Whether a head is admitted at this step, once that has been asked. Where few tokens are valid,
    /// this rules out the rest without the constraint seeing them.
    verdicts: Vec<Option<bool>>,
}

impl<'a> Mask<'a> {
    pub fn new(model: &'a Model) -> Self {
        Self { model, heads: &[], verdicts: Vec::new() }
    }

    pub fn choose(
        &mut self,
        sampler: &mut Sampler,
        logits: &[f32],
        constraint: &mut dyn Constraint,
    ) -> Result<Token> {
        if !constraint.binds() {
            return sampler.choose(logits);
        }
        self.reset(logits.len());
        sampler.read(logits)?;
        let top = sampler.rank(f32::NEG_INFINITY, |token| self.admits(constraint, token));
        let top = top.ok_or(crate::Error::NoValidToken)?;
        let (tokenizer, bar) = (self.model.tokenizer(), top - LEEWAY.ln());
        let is_preferred = |token| constraint.prefers(tokenizer.bytes(token));
        // What is preferred may be likely enough and yet not among the candidates.
        if constraint.steers()
            && !sampler.keep(bar, is_preferred)
            && sampler.rank(bar, |token| self.admits(constraint, token) && is_preferred(token)).is_none()
        {
            constraint.back_out();
            sampler.rank(f32::NEG_INFINITY, |token| self.admits(constraint, token));
        }
        Ok(sampler.pick())
    }

    fn reset(&mut self, vocabulary: usize) {
        let model = self.model;
        let head = |token| match *model.tokenizer().bytes(token) {
            [first, second, ..] if !model.header().info.stop_tokens.contains(&token) => {
                u16::from_le_bytes([first, second])
            }
            _ => UNHEADED,
        };
        self.heads = model.token_heads.get_or_init(|| (0..vocabulary as Token).map(head).collect());
        self.verdicts.clear();
        self.verdicts.resize(1 << u16::BITS, None);
        self.verdicts[usize::from(UNHEADED)] = Some(true);
    }

    #[inline(always)]
    fn admits(&mut self, constraint: &dyn Constraint, token: Token) -> bool {
        self.verdicts[usize::from(self.heads[token as usize])] != Some(false) && self.ask(constraint, token)
    }

    #[cold]
    fn ask(&mut self, constraint: &dyn Constraint, token: Token) -> bool {
        let head = self.heads[token as usize];
        if !*self.verdicts[usize::from(head)].get_or_insert_with(|| constraint.admits(&head.to_le_bytes())) {
            return false;
        }
        if self.model.header().info.stop_tokens.contains(&token) {
            return constraint.may_end();
        }
        let bytes = self.model.tokenizer().bytes(token);
        !bytes.is_empty() && constraint.admits(bytes)
    }
}

/// The head of the tokens that are judged one by one: the shortest, and those that end a reply.
const UNHEADED: u16 = u16::MAX;
