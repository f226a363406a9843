//! Q5_0: 32 five-bit levels around 16, and a scale. Q4_K_M uses it where a row is no multiple of 256.

use bytemuck::{Pod, Zeroable};
use half::f16;

use super::{Block, Grid, Tile, extreme, fold_steps, for_cells, input::NarrowInput, inverse, nearest};
use crate::simd::{Halves, Isa, Words};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub struct Q5 {
    scale: f16,
    /// Bit `i` is the top bit of level `i`.
    top_bits: u32,
    /// Byte `i` holds the rest of levels `i` and `i + 16`.
    nibbles: [u8; 16],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Q5Tile {
    scale: Halves,
    /// Bit `step` of byte `k` belongs to level `4 * step + k`, so one shift serves a step.
    top_bits: Words,
    nibbles: [Words; 4],
}

const _: () = assert!(size_of::<Q5>() == 22 && size_of::<Q5Tile>() == 16 * 22);

fn tiled_bit(level: usize) -> usize {
    level % 4 * 8 + level / 4
}

impl Block for Q5 {
    const WEIGHTS: usize = 32;
    const FIELDS: &[usize] = &[2, 4, 16];

    fn quantize(weights: &[f32]) -> Self {
        let mut block = Self { scale: f16::from_f32(extreme(weights) / -16.0), ..Self::zeroed() };
        let factor = inverse(block.scale.to_f32());
        for (i, weight) in weights.iter().enumerate() {
            let level = (nearest(weight * factor, -16, 15) + 16) as u8;
            block.nibbles[i % 16] |= (level & 15) << (i / 16 * 4);
            block.top_bits |= u32::from(level >> 4) << i;
        }
        block
    }

    fn dequantize(&self, weights: &mut [f32]) {
        let scale = self.scale.to_f32();
        for (i, weight) in weights.iter_mut().enumerate() {
            let level = (self.nibbles[i % 16] >> (i / 16 * 4) & 15) | ((self.top_bits >> i & 1) as u8) << 4;
            *weight = scale * (f32::from(level) - 16.0);
        }
    }

    fn to_tile_order(self) -> Self {
        Self { top_bits: (0..32).map(|i| (self.top_bits >> i & 1) << tiled_bit(i)).sum(), ..self }
    }

    fn to_gguf_order(self) -> Self {
        Self { top_bits: (0..32).map(|i| (self.top_bits >> tiled_bit(i) & 1) << i).sum(), ..self }
    }
}

impl Tile for Q5Tile {
    type Input = NarrowInput;
    type Scales<I: Isa> = I::Floats;
    const STEPS: usize = 8;

    #[inline(always)]
    fn scales<I: Isa>(&self, isa: I) -> I::Floats {
        isa.load_f16(&self.scale)
    }

    #[inline(always)]
    fn weights<I: Isa>(&self, isa: I, step: usize) -> I::Ints {
        let low = isa.bit_field(isa.load_words(&self.nibbles[step % 4]), step / 4 * 4, 15);
        isa.or(low, isa.shift_left(isa.bit_field(isa.load_words(&self.top_bits), step, 1), 4))
    }

    #[inline(always)]
    fn accumulate<I: Isa, const R: usize, const T: usize>(
        isa: I,
        scales: &[I::Floats; R],
        weights: impl Fn(usize, usize) -> I::Ints,
        inputs: &[NarrowInput; T],
        sums: &mut Grid<I::Floats, R, T>,
    ) {
        // Centred, half a block ends within 16 * 16 * 127, which fits `i16`.
        let mut dots: Grid<I::Ints, R, T> = Zeroable::zeroed();
        for_cells!(|r, t| dots[r][t] = isa.splat_int(inputs[t].centre));
        fold_steps!(dots, 0, [0 1 2 3 4 5 6 7], weights, |dot, weight, t, step| {
            isa.dot(dot, weight, isa.splat_int(inputs[t].quads[step]))
        });
        for_cells!(|r, t| {
            let scale = isa.mul(scales[r], isa.splat(inputs[t].scale));
            sums[r][t] = isa.mul_add(isa.finish(dots[r][t]), scale, sums[r][t]);
        });
    }
}
