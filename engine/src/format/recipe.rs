//! Which block format each matrix gets when a model is quantized.

use std::{fmt, str::FromStr};

use super::{Header, Tensor};
use crate::Quant;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(non_camel_case_types)]
pub enum Recipe {
    Q4_K_M,
    Q8_0,
}

impl Recipe {
    /// Matrices that are quantized already are left as they are.
    pub(super) fn quant_for(self, tensor: &Tensor, model: &Header) -> Quant {
        match (self, is_sensitive(tensor, model), tensor.columns.is_multiple_of(256)) {
            _ if tensor.quant.block_weights() > 1 => tensor.quant,
            (Self::Q8_0, ..) | (Self::Q4_K_M, true, false) => Quant::Q8_0,
            (Self::Q4_K_M, true, true) => Quant::Q6_K,
            (Self::Q4_K_M, false, true) => Quant::Q4_K,
            (Self::Q4_K_M, false, false) => Quant::Q5_0,
        }
    }
}

/// Q4_K_M spends more bits on the output, and on the values and down projections of the first and
/// last eighth of the layers and of every third layer between.
fn is_sensitive(tensor: &Tensor, model: &Header) -> bool {
    let layers = model.config.layers;
    match tensor.name.split('.').collect::<Vec<_>>()[..] {
        ["output", _] => true,
        ["token_embd", _] => !model.tensors.iter().any(|tensor| tensor.name == "output.weight"),
        ["blk", layer, "attn_v" | "ffn_down", _] => layer.parse().is_ok_and(|layer: usize| {
            layer < layers / 8 || layer >= 7 * layers / 8 || (layer - layers / 8) % 3 == 2
        }),
        _ => false,
    }
}

impl FromStr for Recipe {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let mut recipes = [Self::Q4_K_M, Self::Q8_0].into_iter();
        recipes
            .find(|recipe| recipe.to_string().eq_ignore_ascii_case(name))
            .ok_or("hako quantizes to Q4_K_M or Q8_0")
    }
}

impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
