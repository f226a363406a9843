//! A model's hyperparameters, and the tensors that they call for.

use std::{collections::HashSet, fmt};

use serde::{Deserialize, Serialize};

use crate::{
    error::{Checked, require},
    format::Tensor,
    kernels::cache::{Heads, MAX_HEAD_SIZE},
    simd::LANES,
    tokenizer::MAX_TOKENS,
};

const MAX_DIMENSION: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Architecture {
    Qwen2,
    Qwen3,
    Llama,
}

impl Architecture {
    pub(crate) fn named(name: &str) -> Checked<Self> {
        serde_json::from_value(name.into()).map_err(|_| {
            format!("architecture {name:.40?} is not supported; hako runs qwen2, qwen3 and llama")
        })
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Config {
    pub architecture: Architecture,
    pub layers: usize,
    pub width: usize,
    pub heads: usize,
    pub kv_heads: usize,
    pub head_size: usize,
    pub feed_forward: usize,
    pub context: usize,
    pub vocabulary: usize,
    pub rope_base: f32,
    /// RoPE turns neighbouring pairs, rather than `i` with `i + head_size / 2`.
    pub rope_neighbours: bool,
    pub rms_epsilon: f32,
}

const MODEL_TENSORS: [&str; 2] = ["token_embd", "output_norm"];
const LAYER_TENSORS: [&str; 9] =
    ["attn_norm", "attn_q", "attn_k", "attn_v", "attn_output", "ffn_norm", "ffn_gate", "ffn_up", "ffn_down"];
const HEAD_NORMS: [&str; 2] = ["attn_q_norm", "attn_k_norm"];

impl Config {
    pub(crate) fn attention_heads(&self) -> Heads {
        Heads { queries: self.heads, shared: self.kv_heads, size: self.head_size }
    }

    /// What the KV cache grows by for each token.
    pub fn cache_bytes_per_token(&self) -> usize {
        self.layers * self.kv_heads * self.attention_heads().cached_bytes()
    }

    /// Checks that the kernels can run this shape, and that `tensors` are exactly its tensors.
    pub(crate) fn check<'a>(&self, tensors: impl Iterator<Item = &'a Tensor>) -> Checked<()> {
        self.check_numbers()?;
        let mut names = HashSet::new();
        for Tensor { name, quant, rows, columns, .. } in tensors {
            require!(names.insert(name.as_str()), "tensor {name} appears twice");
            let (wanted_rows, wanted_columns) = self
                .shape_of(name)
                .ok_or_else(|| format!("tensor {name:.80?} is no part of a model that hako runs"))?;
            require!(
                (*rows, *columns) == (wanted_rows, wanted_columns),
                "tensor {name} is {rows} x {columns}, but the model's settings make it {wanted_rows} x {wanted_columns}"
            );
            require!(
                columns % quant.block_weights() == 0,
                "tensor {name} is no whole number of {quant} blocks wide"
            );
        }
        let head_norms = HEAD_NORMS.iter().filter(|_| self.architecture == Architecture::Qwen3);
        let roles = LAYER_TENSORS.iter().chain(head_norms);
        let in_layers =
            (0..self.layers).flat_map(|layer| roles.clone().map(move |role| format!("blk.{layer}.{role}")));
        for stem in MODEL_TENSORS.map(String::from).into_iter().chain(in_layers) {
            require!(names.contains(format!("{stem}.weight").as_str()), "tensor {stem}.weight is missing");
        }
        Ok(())
    }

    fn check_numbers(&self) -> Checked<()> {
        let sizes = [
            ("layer count", self.layers, 1, MAX_DIMENSION),
            ("width", self.width, 32, MAX_DIMENSION),
            ("head count", self.heads, 1, MAX_DIMENSION),
            ("KV head count", self.kv_heads, 1, self.heads),
            ("head size", self.head_size, LANES, MAX_HEAD_SIZE),
            ("attention width", self.heads.saturating_mul(self.head_size), 32, MAX_DIMENSION),
            ("feed-forward size", self.feed_forward, 32, MAX_DIMENSION),
            ("context", self.context, 1, u32::MAX as usize),
            ("vocabulary size", self.vocabulary, 1, MAX_TOKENS),
        ];
        for (name, size, unit, most) in sizes {
            require!((1..=most).contains(&size), "the {name} is {size}, outside 1 to {most}");
            require!(size % unit == 0, "the {name} is {size}, and hako needs a multiple of {unit}");
        }
        require!(self.vocabulary > 1, "the vocabulary has only one token");
        require!(
            self.heads.is_multiple_of(self.kv_heads),
            "{} heads cannot share {} KV heads",
            self.heads,
            self.kv_heads
        );
        for (name, value) in [("RoPE base", self.rope_base), ("RMS epsilon", self.rms_epsilon)] {
            require!(value.is_finite() && value > 0.0, "the {name} is {value}");
        }
        Ok(())
    }

    /// Rows and columns of the tensor with this GGUF name. A vector is one row.
    fn shape_of(&self, name: &str) -> Option<(usize, usize)> {
        let (query_width, kv_width) = (self.heads * self.head_size, self.kv_heads * self.head_size);
        let (stem, part) = name.rsplit_once('.')?;
        let shape = match stem.split('.').collect::<Vec<_>>()[..] {
            ["token_embd" | "output"] => (self.vocabulary, self.width),
            ["output_norm"] => (1, self.width),
            ["rope_freqs"] => (1, self.head_size / 2),
            ["blk", layer, role] if layer.parse().is_ok_and(|layer: usize| layer < self.layers) => match role
            {
                "attn_norm" | "ffn_norm" => (1, self.width),
                "attn_q_norm" | "attn_k_norm" => (1, self.head_size),
                "attn_q" => (query_width, self.width),
                "attn_k" | "attn_v" => (kv_width, self.width),
                "attn_output" => (self.width, query_width),
                "ffn_gate" | "ffn_up" => (self.feed_forward, self.width),
                "ffn_down" => (self.width, self.feed_forward),
                _ => return None,
            },
            _ => return None,
        };
        match part {
            "weight" => Some(shape),
            "bias" if shape.0 > 1 && stem.starts_with("blk.") => Some((1, shape.0)),
            _ => None,
        }
    }
}
