//! Finds each tensor of a checked model in its mapped file.

use std::{collections::HashMap, ops::Range};

use bytemuck::cast_slice;
use memmap2::{Advice, Mmap};

use crate::{Header, Quant, kernels::matmul::Matrix, simd::Lanes};

/// Where a vector of floats lies in the file.
pub struct Vector(Range<usize>);

/// Where a matrix and its bias lie in the file.
pub struct Linear {
    quant: Quant,
    columns: usize,
    tiles: Range<usize>,
    bias: Option<Vector>,
}

pub struct Layer {
    pub attention_norm: Vector,
    pub query_key_value: [Linear; 3],
    pub query_key_norms: [Option<Vector>; 2],
    pub attention_output: Linear,
    pub feed_forward_norm: Vector,
    pub gate_up: [Linear; 2],
    pub down: Linear,
}

pub struct Weights {
    image: Mmap,
    pub embedding: Linear,
    pub layers: Vec<Layer>,
    pub output_norm: Vector,
    pub output: Linear,
    /// Radians that each pair of a head turns by from one position to the next.
    pub rope_rates: Vec<f64>,
}

impl Weights {
    pub fn new(image: Mmap, data_start: usize, header: &Header) -> Self {
        const CHECKED: &str = "the header was checked for this tensor";
        let tensors: HashMap<_, _> =
            header.tensors.iter().map(|tensor| (tensor.name.as_str(), tensor)).collect();
        let find = |stem: &str, part: &str| {
            let tensor = *tensors.get(format!("{stem}.{part}").as_str())?;
            let start = data_start + tensor.offset;
            Some((tensor, start..start + tensor.tiled_bytes()))
        };
        let vector = |stem: &str, part| find(stem, part).map(|(_, bytes)| Vector(bytes));
        let linear = |stem: &str| {
            let (tensor, tiles) = find(stem, "weight")?;
            Some(Linear { quant: tensor.quant, columns: tensor.columns, tiles, bias: vector(stem, "bias") })
        };
        let layer = |index| {
            let norm = |role: &str| vector(&format!("blk.{index}.{role}"), "weight");
            let linear = |role: &str| linear(&format!("blk.{index}.{role}")).expect(CHECKED);
            Layer {
                attention_norm: norm("attn_norm").expect(CHECKED),
                query_key_value: ["attn_q", "attn_k", "attn_v"].map(linear),
                query_key_norms: ["attn_q_norm", "attn_k_norm"].map(norm),
                attention_output: linear("attn_output"),
                feed_forward_norm: norm("ffn_norm").expect(CHECKED),
                gate_up: ["ffn_gate", "ffn_up"].map(linear),
                down: linear("ffn_down"),
            }
        };

        let config = &header.config;
        let pairs = config.head_size / 2;
        let slowdowns = vector("rope_freqs", "weight").map(|vector| cast_slice::<_, f32>(&image[vector.0]));
        let rope_rate = |pair: usize| {
            let slowdown = slowdowns.map_or(1.0, |slowdowns| f64::from(slowdowns[pair]));
            f64::from(config.rope_base).powf(-(pair as f64) / pairs as f64) / slowdown
        };
        Self {
            embedding: linear("token_embd").expect(CHECKED),
            layers: (0..config.layers).map(layer).collect(),
            output_norm: vector("output_norm", "weight").expect(CHECKED),
            output: linear("output").or_else(|| linear("token_embd")).expect(CHECKED),
            rope_rates: (0..pairs).map(rope_rate).collect(),
            image,
        }
    }

    /// Starts reading the file from disk. Only a hint, so a refusal does not matter.
    pub fn read_ahead(&self) {
        // Huge pages bring their own read-ahead, and spare a page fault for every few kilobytes.
        #[cfg(target_os = "linux")]
        if self.image.advise(Advice::HugePage).is_ok() {
            return;
        }
        _ = self.image.advise(Advice::WillNeed);
    }

    pub fn image(&self) -> &[u8] {
        &self.image
    }

    pub fn vector(&self, vector: &Vector) -> &[Lanes] {
        cast_slice(&self.image[vector.0.clone()])
    }

    pub fn matrix(&self, linear: &Linear) -> Matrix<'_> {
        let bias = linear.bias.as_ref().map(|bias| self.vector(bias));
        Matrix {
            quant: linear.quant,
            columns: linear.columns,
            tiles: &self.image[linear.tiles.clone()],
            bias,
        }
    }
}
