//! Q6_K: sixteen runs of 16 six-bit levels. A weight is `scale * step * (level - 32)`, with a signed
//! eight-bit `step` for each run.

use bytemuck::{Pod, Zeroable};
use half::f16;

use super::{Block, Grid, Tile, extreme, fit, fold_steps, for_cells, input::WideInput, inverse, nearest};
use crate::simd::{Halves, Isa, Words};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Q6K {
    nibbles: [u8; 128],
    top_bits: [u8; 64],
    steps: [i8; 16],
    scale: f16,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Q6KTile {
    nibbles: [Words; 32],
    top_bits: [Words; 16],
    steps: [Words; 4],
    scale: Halves,
}

const _: () = assert!(size_of::<Q6K>() == 210 && size_of::<Q6KTile>() == 16 * 210);

/// The byte and shift of a level's low four bits, and those of its top two.
#[inline(always)]
fn place(level: usize) -> [(usize, usize); 2] {
    let (half, quarter, offset) = (level / 128, level / 32 % 4, level % 32);
    [(half * 64 + quarter % 2 * 32 + offset, quarter / 2 * 4), (half * 32 + offset, quarter * 2)]
}

impl Block for Q6K {
    const WEIGHTS: usize = 256;
    const FIELDS: &[usize] = &[128, 64, 16, 2];

    fn quantize(weights: &[f32]) -> Self {
        let steps: [f32; 16] =
            bytemuck::cast([0, 128].map(|half| fit::Runs::<16>::new(&weights[half..]).fit_centred(32.0)));
        let scale = f16::from_f32(extreme(&steps) / -128.0);
        let steps = steps.map(|step| nearest(step * inverse(scale.to_f32()), -128, 127) as i8);
        let mut block = Self { steps, scale, ..Self::zeroed() };
        for (run, weights) in weights.chunks_exact(16).enumerate() {
            let factor = inverse(scale.to_f32() * f32::from(steps[run]));
            let [(low, low_shift), (top, top_shift)] = place(16 * run);
            for (i, weight) in weights.iter().enumerate() {
                let level = (nearest(weight * factor, -32, 31) + 32) as u8;
                block.nibbles[low + i] |= (level & 15) << low_shift;
                block.top_bits[top + i] |= level >> 4 << top_shift;
            }
        }
        block
    }

    fn dequantize(&self, weights: &mut [f32]) {
        let scale = self.scale.to_f32();
        for (i, weight) in weights.iter_mut().enumerate() {
            let [(low, low_shift), (top, top_shift)] = place(i);
            let level = self.nibbles[low] >> low_shift & 15 | (self.top_bits[top] >> top_shift & 3) << 4;
            *weight = scale * f32::from(self.steps[i / 16]) * (f32::from(level) - 32.0);
        }
    }
}

#[derive(Clone, Copy)]
pub struct Q6KScales<I: Isa> {
    steps: [I::Weighted; 16],
    scale: I::Floats,
}

impl Tile for Q6KTile {
    type Input = WideInput;
    type Scales<I: Isa> = Q6KScales<I>;
    const STEPS: usize = 64;

    #[inline(always)]
    fn scales<I: Isa>(&self, isa: I) -> Q6KScales<I> {
        let mut scales = Q6KScales { steps: Zeroable::zeroed(), scale: isa.load_f16(&self.scale) };
        for run in 0..16 {
            scales.steps[run] = isa.factor(isa.load_words(&self.steps[run / 4]), run % 4);
        }
        scales
    }

    #[inline(always)]
    fn weights<I: Isa>(&self, isa: I, step: usize) -> I::Ints {
        let [(low, low_shift), (top, top_shift)] = place(4 * step);
        let low = isa.bit_field(isa.load_words(&self.nibbles[low / 4]), low_shift, 15);
        let top = isa.bit_field(isa.load_words(&self.top_bits[top / 4]), top_shift, 3);
        isa.or(low, isa.shift_left(top, 4))
    }

    #[inline(always)]
    fn accumulate<I: Isa, const R: usize, const T: usize>(
        isa: I,
        scales: &[Q6KScales<I>; R],
        weights: impl Fn(usize, usize) -> I::Ints,
        inputs: &[WideInput; T],
        sums: &mut Grid<I::Floats, R, T>,
    ) {
        // Four runs, with their steps and multipliers, are as many as a 32-bit total can hold.
        for quarter in 0..4 {
            let mut totals: Grid<I::Weighted, R, T> = Zeroable::zeroed();
            for offset in 0..4 {
                let run = 4 * quarter + offset;
                // Centred, half a run ends within 8 * 32 * 127, which fits `i16`.
                let mut dots: Grid<I::Ints, R, T> = Zeroable::zeroed();
                for_cells!(|r, t| dots[r][t] = isa.splat_int(inputs[t].centres[run]));
                fold_steps!(dots, 4 * run, [0 1 2 3], weights, |dot, weight, t, step| {
                    isa.dot(dot, weight, isa.splat_int(inputs[t].quads[step]))
                });
                for_cells!(|r, t| {
                    let multiplier = inputs[t].multipliers[run / 2];
                    totals[r][t] = isa.weigh(totals[r][t], dots[r][t], scales[r].steps[run], multiplier);
                });
            }
            for_cells!(|r, t| {
                let scale = isa.mul(scales[r].scale, isa.splat(inputs[t].scale));
                sums[r][t] = isa.mul_add(isa.finish_weighted(totals[r][t]), scale, sums[r][t]);
            });
        }
    }
}
