//! A model's shape and weights, and the forward pass over them.

mod config;
mod forward;
mod limits;
mod state;
mod weights;

use std::{os::unix::fs::MetadataExt, path::Path, sync::OnceLock};

use memmap2::Mmap;

pub use config::{Architecture, Config};
pub use limits::Limits;
pub use state::{Logits, MAX_BATCH, Options, State, shared_length};
use weights::Weights;

use crate::{
    Header, Result, Token, Tokenizer,
    error::InFile,
    format::{self, mlf2},
};

/// A checked, tiled model. Its weights are used where they are mapped.
pub struct Model {
    header: Header,
    tokenizer: Tokenizer,
    weights: Weights,
    stamp: Option<String>,
    /// Each token's first two bytes, once a constraint has needed them.
    pub(crate) token_heads: OnceLock<Vec<u16>>,
}

impl Model {
    /// Maps an MLF2 version 3 file.
    pub fn open(path: &Path) -> Result<Self> {
        let (file, image) = format::map(path)?;
        let file = file.metadata().in_file(path)?;
        let stamp = format!("{:?}", (file.dev(), file.ino(), file.len(), file.ctime(), file.ctime_nsec()));
        Ok(Self { stamp: Some(stamp), ..Self::from_image(image, path)? })
    }

    pub(crate) fn from_image(image: Mmap, path: &Path) -> Result<Self> {
        let (header, vocabulary, data_start) = mlf2::read(&image).in_file(path)?;
        let tokenizer = Tokenizer::new(vocabulary, header.info.splitter);
        Ok(Self {
            weights: Weights::new(image, data_start, &header),
            header,
            tokenizer,
            stamp: None,
            token_heads: OnceLock::new(),
        })
    }

    /// Changes whenever the model's file does. A model that was tiled in memory has none.
    pub(crate) fn stamp(&self) -> Option<&str> {
        self.stamp.as_deref()
    }

    pub(crate) fn image(&self) -> &[u8] {
        self.weights.image()
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Plain text as a whole sequence: with the start token, if the model has one.
    pub fn encode_raw(&self, text: &str) -> Vec<Token> {
        [self.header.info.start_token.as_slice(), &self.tokenizer.encode(text)].concat()
    }

    pub fn tokenizer(&self) -> &Tokenizer {
        &self.tokenizer
    }
}
