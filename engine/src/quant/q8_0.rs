//! Q8_0: 32 signed bytes and a scale.

use bytemuck::{Pod, Zeroable, cast};
use half::f16;

use super::{Block, Quantize, Tile, extreme, nearest};
use crate::{
    arithmetic::{Bytes, inverse},
    simd::{Halves, Isa, Words},
};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Q8 {
    scale: f16,
    levels: [i8; 32],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Q8Tile {
    scale: Halves,
    levels: [Words; 8],
}

impl Block for Q8 {
    type Tile = Q8Tile;
    const WEIGHTS: usize = 32;
    const FIELDS: &[usize] = &[2, 32];

    fn dequantize(&self, weights: &mut [f32]) {
        let scale = self.scale.to_f32();
        for (weight, &level) in weights.iter_mut().zip(&self.levels) {
            *weight = scale * f32::from(level);
        }
    }
}

impl Quantize for Q8 {
    fn quantize(weights: &[f32]) -> Self {
        let scale = f16::from_f32(extreme(weights).abs() / 127.0);
        let factor = inverse(scale.to_f32());
        Self { scale, levels: std::array::from_fn(|i| nearest(weights[i] * factor, -127, 127) as i8) }
    }
}

impl Tile for Q8Tile {
    type Arithmetic = Bytes;

    #[inline(always)]
    fn scales<I: Isa>(&self, isa: I, _: usize) -> I::Floats {
        isa.load_f16(&self.scale)
    }

    #[inline(always)]
    fn weights<I: Isa>(&self, isa: I, step: usize) -> I::Ints {
        isa.add_bytes(cast(self.levels[step]), isa.splat_byte(I::SIGNED_BIAS))
    }
}
