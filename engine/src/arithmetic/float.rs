//! Weights and activations as floats, 32 columns to a block.

use bytemuck::cast;

use super::{Arithmetic, Grid, Input, for_cells, load_step, unrolled};
use crate::simd::{Isa, Lanes};

pub struct Floating;

impl Input for [f32; 32] {
    const COLUMNS: usize = 32;
    const SLOT: usize = 0;

    #[inline(always)]
    fn encode<I: Isa>(_: I, values: &[Lanes]) -> Self {
        cast([values[0], values[1]])
    }
}

impl Arithmetic for Floating {
    type Input = [f32; 32];
    type Scales<I: Isa> = ();
    const STEPS: usize = 32;

    #[inline(always)]
    fn accumulate<I: Isa, const R: usize, const T: usize, const FOLDED: bool>(
        isa: I,
        _: &[(); R],
        mut weights: impl FnMut(usize, usize) -> I::Ints,
        inputs: [&[f32; 32]; T],
        sums: &mut Grid<I::Floats, R, T>,
    ) {
        for first in (0..32).step_by(4) {
            unrolled!(offset in [0 1 2 3] {
                let loaded = load_step::<I, R>(&mut weights, first + offset);
                for_cells!(|r, t| {
                    sums[r][t] = isa.mul_add(cast(loaded[r]), isa.splat(inputs[t][first + offset]), sums[r][t]);
                });
            });
        }
    }
}
