//! F32, F16 and BF16: a block is one weight, and a tile is 32 columns of them.

use bytemuck::{Pod, Zeroable, cast};
use half::{bf16, f16};

use super::{Block, Quantize, Tile};
use crate::{
    arithmetic::Floating,
    simd::{Isa, LANES},
};

pub trait Float: Pod {
    fn narrow(value: f32) -> Self;
    fn widen(self) -> f32;
    fn load<I: Isa>(isa: I, column: &[Self; LANES]) -> I::Floats;
}

impl Float for f32 {
    fn narrow(value: f32) -> Self {
        value
    }

    fn widen(self) -> f32 {
        self
    }

    #[inline(always)]
    fn load<I: Isa>(_: I, column: &[Self; LANES]) -> I::Floats {
        cast(*column)
    }
}

impl Float for f16 {
    fn narrow(value: f32) -> Self {
        Self::from_f32(value)
    }

    fn widen(self) -> f32 {
        self.to_f32()
    }

    #[inline(always)]
    fn load<I: Isa>(isa: I, column: &[Self; LANES]) -> I::Floats {
        isa.load_f16(column)
    }
}

impl Float for bf16 {
    fn narrow(value: f32) -> Self {
        Self::from_f32(value)
    }

    fn widen(self) -> f32 {
        self.to_f32()
    }

    #[inline(always)]
    fn load<I: Isa>(isa: I, column: &[Self; LANES]) -> I::Floats {
        cast(isa.shift_left(isa.load_u16(&cast(*column)), 16))
    }
}

impl<F: Float> Block for F {
    type Tile = FloatTile<F>;
    const WEIGHTS: usize = 1;
    const FIELDS: &[usize] = &[size_of::<F>()];

    fn dequantize(&self, weights: &mut [f32]) {
        weights[0] = self.widen();
    }
}

impl<F: Float> Quantize for F {
    fn quantize(weights: &[f32]) -> Self {
        F::narrow(weights[0])
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct FloatTile<F>([[F; LANES]; 32]);

impl<F: Float> Tile for FloatTile<F> {
    type Arithmetic = Floating;

    fn scales<I: Isa>(&self, _: I, _: usize) {}

    #[inline(always)]
    fn weights<I: Isa>(&self, isa: I, step: usize) -> I::Ints {
        cast(F::load(isa, &self.0[step]))
    }
}
