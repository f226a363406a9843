//! Q4_K: eight runs of 32 four-bit levels. A weight is `scale * step * level - min_scale * min`,
//! with a six-bit `step` and `min` for each run.

use bytemuck::{Pod, Zeroable};
use half::f16;

use super::{Block, Grid, Tile, extreme, fit, fold_steps, for_cells, input::WideInput, inverse, nearest};
use crate::simd::{Halves, Isa, Words};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Q4K {
    scale: f16,
    min_scale: f16,
    /// Steps 0 to 3, mins 0 to 3, then the low nibbles of steps and mins 4 to 7, whose top two bits
    /// are the top two of the first eight bytes.
    runs: [u8; 12],
    /// Each 32 bytes hold two runs: one in the low nibbles, the next in the high.
    nibbles: [u8; 128],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Q4KTile {
    scale: Halves,
    min_scale: Halves,
    runs: [Words; 3],
    nibbles: [Words; 32],
}

const _: () = assert!(size_of::<Q4K>() == 144 && size_of::<Q4KTile>() == 16 * 144);

impl Q4K {
    /// What a level of this run is multiplied by, and what is then subtracted.
    fn line(&self, run: usize) -> (f32, f32) {
        let bytes = &self.runs;
        let (step, min) = match run {
            0..4 => (bytes[run] & 63, bytes[run + 4] & 63),
            _ => (bytes[run + 4] & 15 | bytes[run - 4] >> 6 << 4, bytes[run + 4] >> 4 | bytes[run] >> 6 << 4),
        };
        (self.scale.to_f32() * f32::from(step), self.min_scale.to_f32() * f32::from(min))
    }
}

impl Block for Q4K {
    const WEIGHTS: usize = 256;
    const FIELDS: &[usize] = &[2, 2, 12, 128];

    fn quantize(weights: &[f32]) -> Self {
        let runs = fit::Runs::<32>::new(weights);
        let (steps, mins) = runs.fit_offset(15.0);
        let [scale, min_scale] = [steps, mins].map(|values| f16::from_f32(extreme(&values) / 63.0));
        let (steps, mins) =
            runs.round_offset(15.0, (steps, scale.to_f32()), (mins, min_scale.to_f32()), 63.0);

        let mut block = Self { scale, min_scale, ..Self::zeroed() };
        for run in 0..4 {
            block.runs[run] = steps[run] | steps[run + 4] >> 4 << 6;
            block.runs[run + 4] = mins[run] | mins[run + 4] >> 4 << 6;
            block.runs[run + 8] = steps[run + 4] & 15 | mins[run + 4] << 4;
        }
        for (run, weights) in weights.chunks_exact(32).enumerate() {
            let (step, min) = block.line(run);
            let factor = inverse(step);
            for (byte, weight) in block.nibbles[run / 2 * 32..].iter_mut().zip(weights) {
                *byte |= (nearest((weight + min) * factor, 0, 15) as u8) << (run % 2 * 4);
            }
        }
        block
    }

    fn dequantize(&self, weights: &mut [f32]) {
        for (run, weights) in weights.chunks_exact_mut(32).enumerate() {
            let (step, min) = self.line(run);
            for (weight, byte) in weights.iter_mut().zip(&self.nibbles[run / 2 * 32..]) {
                *weight = step * f32::from(byte >> (run % 2 * 4) & 15) - min;
            }
        }
    }
}

#[derive(Clone, Copy)]
pub struct Q4KScales<I: Isa> {
    steps: [I::Weighted; 8],
    /// Paired like [`WideInput::sums`].
    mins: [I::Ints; 4],
    scale: I::Floats,
    negative_min_scale: I::Floats,
}

impl Tile for Q4KTile {
    type Input = WideInput;
    type Scales<I: Isa> = Q4KScales<I>;
    const STEPS: usize = 64;

    #[inline(always)]
    fn scales<I: Isa>(&self, isa: I) -> Q4KScales<I> {
        let [steps, mins, nibbles]: [I::Ints; 3] = bytemuck::cast(self.runs);
        let steps = [
            isa.bit_field(steps, 0, 63),
            isa.or(isa.bit_field(nibbles, 0, 15), isa.bit_field(steps, 2, 0x30)),
        ];
        let mins =
            [isa.bit_field(mins, 0, 63), isa.or(isa.bit_field(nibbles, 4, 15), isa.bit_field(mins, 2, 0x30))];
        let mut scales = Q4KScales {
            steps: Zeroable::zeroed(),
            mins: Zeroable::zeroed(),
            scale: isa.load_f16(&self.scale),
            negative_min_scale: isa.sub(isa.splat(0.0), isa.load_f16(&self.min_scale)),
        };
        for run in 0..8 {
            scales.steps[run] = isa.factor(steps[run / 4], run % 4);
        }
        for pair in 0..4 {
            scales.mins[pair] =
                isa.and(isa.shift_right(mins[pair / 2], pair % 2 * 8), isa.splat_int(0x00FF_00FF));
        }
        scales
    }

    #[inline(always)]
    fn weights<I: Isa>(&self, isa: I, step: usize) -> I::Ints {
        let run = step / 8;
        isa.bit_field(isa.load_words(&self.nibbles[run / 2 * 8 + step % 8]), run % 2 * 4, 15)
    }

    #[inline(always)]
    fn accumulate<I: Isa, const R: usize, const T: usize>(
        isa: I,
        scales: &[Q4KScales<I>; R],
        weights: impl Fn(usize, usize) -> I::Ints,
        inputs: &[WideInput; T],
        sums: &mut Grid<I::Floats, R, T>,
    ) {
        let mut totals: Grid<I::Weighted, R, T> = Zeroable::zeroed();
        for run in 0..8 {
            // Half a run ends within 16 * 15 * 127, which fits `i16`.
            let mut dots: Grid<I::Ints, R, T> = Zeroable::zeroed();
            fold_steps!(dots, 8 * run, [0 1 2 3 4 5 6 7], weights, |dot, weight, t, step| {
                isa.dot(dot, weight, isa.splat_int(inputs[t].quads[step]))
            });
            for_cells!(|r, t| {
                totals[r][t] =
                    isa.weigh(totals[r][t], dots[r][t], scales[r].steps[run], inputs[t].multipliers[run]);
            });
        }
        for_cells!(|r, t| {
            let mut mins = isa.splat_int(0);
            for (&min, &sum) in scales[r].mins.iter().zip(&inputs[t].sums) {
                mins = isa.dot_pairs(mins, min, isa.splat_int(sum));
            }
            let min_scale = isa.mul(scales[r].negative_min_scale, isa.splat(inputs[t].sum_scale));
            let scale = isa.mul(scales[r].scale, isa.splat(inputs[t].scale));
            let sum = isa.mul_add(isa.finish_weighted(totals[r][t]), scale, sums[r][t]);
            sums[r][t] = isa.mul_add(isa.to_floats(mins), min_scale, sum);
        });
    }
}
