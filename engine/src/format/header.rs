//! Everything about a model except its tokens and weights.

use serde::{Deserialize, Serialize};

use crate::{
    Architecture, Config, Quant, Sampling, Token,
    error::{Checked, require},
    simd::{LANES, Lanes},
    tokenizer::{Splitter, Vocabulary},
};

/// Control tokens that end a turn, whether or not a file says so.
const END_OF_TURN: [&str; 5] = ["<|im_end|>", "<|endoftext|>", "<|eot_id|>", "<|eom_id|>", "<|end_of_text|>"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    pub config: Config,
    pub info: Info,
    pub tensors: Vec<Tensor>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Info {
    pub name: String,
    /// Where the weights came from.
    pub source: String,
    pub licence: Option<String>,
    /// The name of the way that conversations are laid out for this model.
    pub chat_format: Option<String>,
    #[serde(rename = "pre_tokenizer")]
    pub splitter: Splitter,
    /// The token that must open every sequence.
    pub start_token: Option<Token>,
    pub stop_tokens: Vec<Token>,
    pub sampling: Sampling,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tensor {
    pub name: String,
    #[serde(rename = "type")]
    pub quant: Quant,
    /// One for a vector.
    pub rows: usize,
    pub columns: usize,
    pub offset: usize,
}

impl Tensor {
    /// Takes dimensions fastest first, as GGUF lists them.
    pub(super) fn new(name: &str, quant: Quant, dimensions: &[usize], offset: usize) -> Checked<Self> {
        let (&columns, rest) =
            dimensions.split_first().ok_or_else(|| format!("tensor {name:.80?} has no shape"))?;
        let rows = rest.iter().fold(1, |rows: usize, &size| rows.saturating_mul(size));
        Ok(Self { name: name.to_owned(), quant, rows, columns, offset })
    }

    pub(super) fn source_bytes(&self) -> usize {
        self.quant.row_bytes(self.columns).saturating_mul(self.rows)
    }

    /// Matrices are padded to whole strips, and vectors to whole [`Lanes`].
    pub(crate) fn tiled_bytes(&self) -> usize {
        match self.rows {
            1 => self.source_bytes().next_multiple_of(size_of::<Lanes>()),
            rows => rows.next_multiple_of(LANES) * self.quant.row_bytes(self.columns),
        }
    }
}

impl Header {
    pub fn parameters(&self) -> usize {
        self.tensors.iter().map(|tensor| tensor.rows * tensor.columns).sum()
    }

    pub fn weight_bytes(&self) -> usize {
        self.tensors.iter().map(Tensor::tiled_bytes).sum()
    }

    pub(super) fn check(&self) -> Checked<()> {
        self.config.check(self.tensors.iter())?;
        for &token in self.info.stop_tokens.iter().chain(&self.info.start_token) {
            require!(
                (token as usize) < self.config.vocabulary,
                "special token {token} is not in the vocabulary"
            );
        }
        Ok(())
    }
}

impl Info {
    /// Works out from the control tokens what not every format records. Readers add the rest.
    pub(super) fn infer(
        architecture: Architecture,
        vocabulary: &Vocabulary,
        splitter: Option<Splitter>,
    ) -> Self {
        let has = |spelling| vocabulary.control(spelling).is_some();
        let splitter = splitter.unwrap_or(match architecture {
            _ if has("<|begin_of_text|>") => Splitter::Llama3,
            _ if has("<reponame>") => Splitter::Smollm,
            Architecture::Llama => Splitter::Smollm,
            Architecture::Qwen2 | Architecture::Qwen3 => Splitter::Qwen2,
        });
        let chat_format = match (splitter, architecture) {
            _ if !has("<|im_start|>") => has("<|start_header_id|>").then_some("llama3"),
            (Splitter::Smollm, _) => Some("smollm2"),
            (_, Architecture::Qwen3) => Some("qwen3"),
            _ => Some("qwen2.5"),
        };
        Self {
            name: String::new(),
            source: String::new(),
            licence: None,
            chat_format: chat_format.map(String::from),
            splitter,
            start_token: vocabulary.control("<|begin_of_text|>"),
            stop_tokens: END_OF_TURN.iter().filter_map(|spelling| vocabulary.control(spelling)).collect(),
            sampling: Sampling::default(),
        }
    }

    pub(super) fn stop_at(&mut self, token: Token) {
        if !self.stop_tokens.contains(&token) {
            self.stop_tokens.push(token);
        }
    }
}
