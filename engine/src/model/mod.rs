//! A model's shape and weights, and the forward pass over them.

mod config;
mod forward;
mod limits;
mod state;
mod weights;

use std::path::Path;

use memmap2::Mmap;

pub use config::{Architecture, Config};
pub use limits::Limits;
pub use state::{Logits, MAX_BATCH, Options, State};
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
}

impl Model {
    /// Maps an MLF2 version 3 file.
    pub fn open(path: &Path) -> Result<Self> {
        Self::from_image(format::map(path)?.1, path)
    }

    pub(crate) fn from_image(image: Mmap, path: &Path) -> Result<Self> {
        let (header, vocabulary, data_start) = mlf2::read(&image).in_file(path)?;
        let tokenizer = Tokenizer::new(vocabulary, header.info.splitter);
        Ok(Self { weights: Weights::new(image, data_start, &header), header, tokenizer })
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
