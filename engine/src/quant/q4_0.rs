//! Q4_0, Q4_1, Q5_0 and Q5_1: 32 levels of four or five bits, and a scale. Levels count from the middle
//! of their range, or in the `_1` formats from a stored minimum.

use bytemuck::{Pod, Zeroable, cast};
use half::f16;

use super::{Block, Quantize, Tile, extreme, nearest};
use crate::{
    arithmetic::{Centred, Line, inverse},
    simd::{Halves, Isa, Words},
};

/// `MINS` and `FIFTHS` are 1 where the format has that field, and otherwise 0.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub struct Q4<const MINS: usize, const FIFTHS: usize> {
    scale: f16,
    min: [f16; MINS],
    /// Bit `i` is the top bit of level `i`.
    fifths: [u32; FIFTHS],
    /// Byte `i` holds the rest of levels `i` and `i + 16`.
    nibbles: [u8; 16],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub struct Q4Tile<const MINS: usize, const FIFTHS: usize> {
    scale: Halves,
    min: [Halves; MINS],
    /// Bit `step` of byte `k` belongs to level `4 * step + k`, so one shift serves a step.
    fifths: [Words; FIFTHS],
    nibbles: [Words; 4],
}

fn tiled_bit(level: usize) -> usize {
    level % 4 * 8 + level / 4
}

impl<const MINS: usize, const FIFTHS: usize> Block for Q4<MINS, FIFTHS> {
    type Tile = Q4Tile<MINS, FIFTHS>;
    const WEIGHTS: usize = 32;
    const FIELDS: &[usize] = &[2, 2 * MINS, 4 * FIFTHS, 16];

    fn dequantize(&self, weights: &mut [f32]) {
        let Self { scale, min, fifths, nibbles } = *self;
        let scale = scale.to_f32();
        let lowest = min.first().map_or(-scale * f32::from(8_u8 << FIFTHS), |min| min.to_f32());
        for (i, weight) in weights.iter_mut().enumerate() {
            let fifth = fifths.first().map_or(0, |bits| (bits >> i & 1) as u8);
            *weight = scale * f32::from(nibbles[i % 16] >> (i / 16 * 4) & 15 | fifth << 4) + lowest;
        }
    }

    fn to_tile_order(self) -> Self {
        Self {
            fifths: self.fifths.map(|bits| (0..32).map(|i| (bits >> i & 1) << tiled_bit(i)).sum()),
            ..self
        }
    }

    fn to_gguf_order(self) -> Self {
        Self {
            fifths: self.fifths.map(|bits| (0..32).map(|i| (bits >> tiled_bit(i) & 1) << i).sum()),
            ..self
        }
    }
}

impl Quantize for Q4<0, 1> {
    fn quantize(weights: &[f32]) -> Self {
        let mut block = Self { scale: f16::from_f32(extreme(weights) / -16.0), ..Self::zeroed() };
        let factor = inverse(block.scale.to_f32());
        for (i, weight) in weights.iter().enumerate() {
            let level = (nearest(weight * factor, -16, 15) + 16) as u8;
            block.nibbles[i % 16] |= (level & 15) << (i / 16 * 4);
            block.fifths[0] |= u32::from(level >> 4) << i;
        }
        block
    }
}

/// Four-bit levels are doubled, to share the arithmetic of five-bit ones.
impl<const MINS: usize, const FIFTHS: usize> Tile for Q4Tile<MINS, FIFTHS> {
    type Arithmetic = Centred<MINS>;

    #[inline(always)]
    fn scales<I: Isa>(&self, isa: I, _: usize) -> Line<I, MINS> {
        let scale = isa.mul(isa.load_f16(&{ self.scale }), isa.splat([0.5, 1.0][FIFTHS]));
        let mut centre = [cast(isa.splat_int(0)); MINS];
        for (centre, min) in centre.iter_mut().zip(&{ self.min }) {
            *centre = isa.mul_add(scale, isa.splat(16.0), isa.load_f16(min));
        }
        Line { scale, centre }
    }

    #[inline(always)]
    fn weights<I: Isa>(&self, isa: I, step: usize) -> I::Ints {
        let (nibbles, shift) = (self.nibbles[step % 4], step as isize / 4 * 4);
        if FIFTHS == 0 {
            return isa.bit_field(nibbles, shift - 1, 30);
        }
        isa.or(isa.bit_field(nibbles, shift, 15), isa.bit_field(self.fifths[0], step as isize - 4, 16))
    }
}
