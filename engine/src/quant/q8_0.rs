//! Q8_0: 32 signed bytes and a scale.

use bytemuck::{Pod, Zeroable};
use half::f16;

use super::{Block, Grid, Tile, extreme, fold_steps, for_cells, input::NarrowInput, inverse, nearest};
use crate::simd::{Halves, Isa, Words};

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

const _: () = assert!(size_of::<Q8>() == 34 && size_of::<Q8Tile>() == 16 * 34);

impl Block for Q8 {
    const WEIGHTS: usize = 32;
    const FIELDS: &[usize] = &[2, 32];

    fn quantize(weights: &[f32]) -> Self {
        let scale = f16::from_f32(extreme(weights).abs() / 127.0);
        let factor = inverse(scale.to_f32());
        Self { scale, levels: std::array::from_fn(|i| nearest(weights[i] * factor, -127, 127) as i8) }
    }

    fn dequantize(&self, weights: &mut [f32]) {
        let scale = self.scale.to_f32();
        for (weight, &level) in weights.iter_mut().zip(&self.levels) {
            *weight = scale * f32::from(level);
        }
    }
}

impl Tile for Q8Tile {
    type Input = NarrowInput;
    type Scales<I: Isa> = I::Floats;
    const STEPS: usize = 8;

    #[inline(always)]
    fn scales<I: Isa>(&self, isa: I) -> I::Floats {
        isa.load_f16(&self.scale)
    }

    #[inline(always)]
    fn weights<I: Isa>(&self, isa: I, step: usize) -> I::Ints {
        isa.load_words(&self.levels[step])
    }

    #[inline(always)]
    fn accumulate<I: Isa, const R: usize, const T: usize>(
        isa: I,
        scales: &[I::Floats; R],
        weights: impl Fn(usize, usize) -> I::Ints,
        inputs: &[NarrowInput; T],
        sums: &mut Grid<I::Floats, R, T>,
    ) {
        let mut dots: Grid<I::Ints, R, T> = Zeroable::zeroed();
        if I::SIGNED_BIAS != 0 {
            for_cells!(|r, t| dots[r][t] = isa.splat_int(inputs[t].unbias));
        }
        fold_steps!(dots, 0, [0 1 2 3 4 5 6 7], weights, |dot, weight, t, step| {
            isa.dot_signed(dot, weight, isa.splat_int(inputs[t].quads[step]))
        });
        for_cells!(|r, t| {
            let scale = isa.mul(scales[r], isa.splat(inputs[t].scale));
            sums[r][t] = isa.mul_add(isa.to_floats(dots[r][t]), scale, sums[r][t]);
        });
    }
}
