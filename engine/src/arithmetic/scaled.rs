//! Blocks of 32 whole-number levels with a float scale, times activations rounded to bytes.

use bytemuck::{Pod, Zeroable, cast};

use super::{Arithmetic, Grid, Input, for_cells, inverse, load_step, unrolled};
use crate::simd::{Isa, LANES, Lanes};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct ScaledInput {
    /// Four `i8` to a word.
    quads: [i32; 8],
    /// -16 times their sum, as a partial sum.
    centre: i32,
    /// What cancels [`Isa::SIGNED_BIAS`].
    unbias: i32,
    scale: f32,
    /// The sum of the rounded activations.
    sum: f32,
}

impl Input for ScaledInput {
    const COLUMNS: usize = 32;
    const SLOT: usize = 1;

    #[inline(always)]
    fn encode<I: Isa>(isa: I, values: &[Lanes]) -> Self {
        let (low, high) = (isa.load(&values[0]), isa.load(&values[1]));
        let scale = isa.max_lane(isa.max(isa.abs(low), isa.abs(high))) / 127.0;
        let factor = isa.splat(inverse(scale));
        let bytes =
            [isa.to_bytes(isa.round(isa.mul(low, factor))), isa.to_bytes(isa.round(isa.mul(high, factor)))];
        let (first, last) = half_sums(bytes);
        let sum = first + last;
        Self {
            quads: cast(bytes),
            centre: if I::SPLIT_SUMS { cast([-16 * first as i16, -16 * last as i16]) } else { -16 * sum },
            unbias: -i32::from(I::SIGNED_BIAS) * sum,
            scale,
            sum: scale * sum as f32,
        }
    }
}

/// Over eight quads, the sum of the first two bytes of each and the sum of the last two.
#[inline(always)]
fn half_sums(bytes: [[i8; LANES]; 2]) -> (i32, i32) {
    // Made unsigned, the bytes add up in the 16-bit fields of one integer.
    const LOW_BYTES: u64 = 0x00FF_00FF_00FF_00FF;
    let mut fields = 0;
    for word in cast::<_, [u64; 4]>(bytes) {
        let unsigned = word ^ 0x8080_8080_8080_8080;
        fields += (unsigned & LOW_BYTES) + (unsigned >> 8 & LOW_BYTES);
    }
    let [first, last, ..]: [u16; 4] = cast(fields + (fields >> 32));
    (i32::from(first) - 16 * 128, i32::from(last) - 16 * 128)
}

/// A weight is `scale * (level - 16)`, plus `centre` if `OFFSETS` is 1. Levels are below 32.
pub struct Centred<const OFFSETS: usize>;

#[derive(Clone, Copy)]
pub struct Line<I: Isa, const OFFSETS: usize> {
    pub scale: I::Floats,
    pub centre: [I::Floats; OFFSETS],
}

impl<const OFFSETS: usize> Arithmetic for Centred<OFFSETS> {
    type Input = ScaledInput;
    type Scales<I: Isa> = Line<I, OFFSETS>;
    const STEPS: usize = 8;

    #[inline(always)]
    fn accumulate<I: Isa, const R: usize, const T: usize, const FOLDED: bool>(
        isa: I,
        lines: &[Line<I, OFFSETS>; R],
        mut weights: impl FnMut(usize, usize) -> I::Ints,
        inputs: [&ScaledInput; T],
        sums: &mut Grid<I::Floats, R, T>,
    ) {
        // Centred, half a block ends within 16 * 16 * 127, which fits `i16`.
        let mut dots: Grid<I::Ints, R, T> = Zeroable::zeroed();
        for_cells!(|r, t| dots[r][t] = isa.splat_int(inputs[t].centre));
        unrolled!(step in [0 1 2 3 4 5 6 7] {
            let loaded = load_step::<I, R>(&mut weights, step);
            for_cells!(|r, t| dots[r][t] = isa.dot(dots[r][t], loaded[r], isa.splat_int(inputs[t].quads[step])));
        });
        for_cells!(|r, t| {
            let scale = isa.mul(lines[r].scale, isa.splat(inputs[t].scale));
            sums[r][t] = isa.mul_add(isa.finish(dots[r][t]), scale, sums[r][t]);
            if let Some(&centre) = lines[r].centre.first() {
                sums[r][t] = isa.mul_add(centre, isa.splat(inputs[t].sum), sums[r][t]);
            }
        });
    }
}

/// A weight is `scale * level`. Levels are signed bytes, given with [`Isa::SIGNED_BIAS`] added.
pub struct Bytes;

impl Arithmetic for Bytes {
    type Input = ScaledInput;
    type Scales<I: Isa> = I::Floats;
    const STEPS: usize = 8;

    #[inline(always)]
    fn accumulate<I: Isa, const R: usize, const T: usize, const FOLDED: bool>(
        isa: I,
        scales: &[I::Floats; R],
        mut weights: impl FnMut(usize, usize) -> I::Ints,
        inputs: [&ScaledInput; T],
        sums: &mut Grid<I::Floats, R, T>,
    ) {
        let mut dots: Grid<I::Ints, R, T> = Zeroable::zeroed();
        if I::SIGNED_BIAS != 0 {
            for_cells!(|r, t| dots[r][t] = isa.splat_int(inputs[t].unbias));
        }
        unrolled!(step in [0 1 2 3 4 5 6 7] {
            let loaded = load_step::<I, R>(&mut weights, step);
            for_cells!(|r, t| {
                dots[r][t] = isa.dot_signed(dots[r][t], loaded[r], isa.splat_int(inputs[t].quads[step]));
            });
        });
        for_cells!(|r, t| {
            let scale = isa.mul(scales[r], isa.splat(inputs[t].scale));
            sums[r][t] = isa.mul_add(isa.to_floats(dots[r][t]), scale, sums[r][t]);
        });
    }
}
