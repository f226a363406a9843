//! hako's inference engine: model files in, tokens out. It knows nothing of agents, networks or
//! terminals.
//!
//! A [`Source`] is a model in someone else's format, and a [`Conversion`] tiles it into a [`Model`].
//! A [`State`] runs a model over one sequence of tokens.

#[cfg(target_endian = "big")]
compile_error!("model files are mapped as little-endian");

mod arithmetic;
mod cores;
mod error;
mod format;
mod generate;
mod kernels;
mod model;
mod pool;
mod quant;
mod simd;
mod tokenizer;

pub use error::{Error, Result};
pub use format::{Conversion, Header, Info, Recipe, Source, is_tiled, split_part};
pub use generate::{
    Constraint, DiskCache, Forced, Generation, Outcome, Sampling, Step, Stop, TextStream, Unconstrained,
    perplexity,
};
pub use model::{Architecture, Config, Limits, Logits, MAX_BATCH, Model, Options, State, shared_length};
pub use quant::Quant;
pub use simd::Cpu;
pub use tokenizer::{Token, Tokenizer};
