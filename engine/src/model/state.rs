//! One sequence being run through a model: its tokens, KV cache and threads.

use std::{
    io,
    sync::{Arc, OnceLock},
};

use bytemuck::cast_slice;

use super::{
    Model,
    forward::{Pass, Scratch},
};
use crate::{
    Cpu, Error, Result, Token, cores,
    kernels::cache::LayerCache,
    pool::Pool,
    simd::{LANES, with_isa},
};

/// The most tokens in one forward pass. More would only grow the scratch space.
pub const MAX_BATCH: usize = 256;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub cpu: Cpu,
    pub threads: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { cpu: Cpu::best(), threads: cores::default_threads() }
    }
}

pub struct State {
    model: Arc<Model>,
    cpu: Cpu,
    pool: Pool,
    context: usize,
    tokens: Vec<Token>,
    caches: Vec<LayerCache>,
    scratch: Scratch,
}

/// The logits of the last tokens of a batch.
pub struct Logits<'a> {
    padded: &'a [f32],
    vocabulary: usize,
}

impl<'a> Logits<'a> {
    pub fn rows(&self) -> impl Iterator<Item = &'a [f32]> + use<'a> {
        let vocabulary = self.vocabulary;
        self.padded.chunks(vocabulary.next_multiple_of(LANES)).map(move |row| &row[..vocabulary])
    }
}

impl State {
    /// An empty sequence of at most `context` tokens. Memory is taken only as it fills.
    pub fn new(model: Arc<Model>, context: usize, options: Options) -> Self {
        model.weights.read_ahead();
        Self {
            cpu: options.cpu,
            pool: Pool::new(options.threads),
            context,
            tokens: Vec::new(),
            caches: model.weights.layers.iter().map(|_| LayerCache::default()).collect(),
            scratch: Scratch::default(),
            model,
        }
    }

    pub fn model(&self) -> &Arc<Model> {
        &self.model
    }

    pub fn context(&self) -> usize {
        self.context
    }

    /// The tokens whose keys and values are cached.
    pub fn tokens(&self) -> &[Token] {
        &self.tokens
    }

    pub fn truncate(&mut self, length: usize) {
        self.tokens.truncate(length);
    }

    pub(crate) fn cpu(&self) -> Cpu {
        self.cpu
    }

    pub(crate) fn caches(&self) -> &[LayerCache] {
        &self.caches
    }

    /// Appends tokens whose keys and values `fill` puts into each layer's cache.
    pub(crate) fn adopt(
        &mut self,
        tokens: &[Token],
        fill: impl Fn(usize, &mut LayerCache) -> io::Result<()> + Sync,
    ) -> io::Result<()> {
        let failure = OnceLock::new();
        self.pool.rows(&mut self.caches, 1, |layer, cache| {
            if let Err(error) = fill(layer, &mut cache[0]) {
                _ = failure.set(error);
            }
        });
        failure.into_inner().map_or(Ok(()), Err).inspect(|()| self.tokens.extend(tokens))
    }

    /// Appends `tokens`, and returns logits for the last `wanted` of them, at most [`MAX_BATCH`].
    /// A token's logits do not depend on how the sequence was divided, or on the thread count.
    ///
    /// `proceed` is told how many of `tokens` are done, several times a batch. If it returns false,
    /// the batch under way is dropped and those before it are kept.
    pub fn feed(
        &mut self,
        tokens: &[Token],
        wanted: usize,
        proceed: &mut dyn FnMut(usize) -> bool,
    ) -> Result<Logits<'_>> {
        assert!(wanted <= tokens.len().min(MAX_BATCH), "more logits wanted than one batch has");
        let needed = self.tokens.len() + tokens.len();
        if needed > self.context {
            return Err(Error::ContextFull { needed, context: self.context });
        }
        // The short batch goes first, so that every wanted token is in the last.
        let mut done = 0;
        for batch in tokens.rchunks(MAX_BATCH).rev() {
            let wanted = if done + batch.len() == tokens.len() { wanted } else { 0 };
            let proceed = &mut |share: f32| proceed(done + (share * batch.len() as f32) as usize);
            let Self { model, pool, scratch, caches, .. } = self;
            let position = self.tokens.len();
            with_isa!(self.cpu, |isa| Pass { isa, pool, model, scratch, position }
                .run(caches, batch, wanted, proceed))?;
            self.tokens.extend(batch);
            done += batch.len();
        }
        let vocabulary = self.model.header.config.vocabulary;
        Ok(Logits {
            padded: cast_slice(&self.scratch.logits[..wanted * vocabulary.div_ceil(LANES)]),
            vocabulary,
        })
    }
}

/// How many tokens two sequences start alike with.
pub fn shared_length(a: &[Token], b: &[Token]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}
