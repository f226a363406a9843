//! One token's activations, in the forms that tiles multiply with.

use bytemuck::{Pod, Zeroable, cast};

use super::inverse;
use crate::simd::{Isa, LANES, Lanes};

pub trait Input: Pod + Send + Sync {
    const COLUMNS: usize;
    /// A number below [`FORMS`] that no other form has.
    const SLOT: usize;

    fn encode<I: Isa>(isa: I, values: &[Lanes]) -> Self;
}

/// How many forms of input there are.
pub const FORMS: usize = 3;

/// 256 values with one scale, for the k-quants.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct WideInput {
    /// Four `i8` to a word.
    pub quads: [i32; 64],
    /// For each run of 16, -32 times its sum, as an [`Isa::partial`].
    pub centres: [i32; 16],
    /// The sums of the runs of 32, as pairs of `i16`: 0 and 2, 1 and 3, 4 and 6, 5 and 7.
    pub sums: [i32; 4],
    pub scale: f32,
}

/// 32 values with one scale.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct NarrowInput {
    pub quads: [i32; 8],
    /// -16 times the sum, as an [`Isa::partial`].
    pub centre: i32,
    /// What cancels [`Isa::SIGNED_BIAS`].
    pub unbias: i32,
    pub scale: f32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct FloatInput(pub [f32; 32]);

impl Input for WideInput {
    const COLUMNS: usize = 256;
    const SLOT: usize = 0;

    #[inline(always)]
    fn encode<I: Isa>(isa: I, values: &[Lanes]) -> Self {
        let (runs, scale) = round_to_bytes::<I, 16>(isa, values);
        let (mut centres, mut sums) = ([0; 16], [0_i16; 8]);
        for (index, &run) in runs.iter().enumerate() {
            let (first, last) = half_sums(run);
            centres[index] = I::partial(-32 * first, -32 * last);
            sums[[0, 2, 1, 3, 4, 6, 5, 7][index / 2]] += (first + last) as i16;
        }
        Self { quads: cast(runs), centres, sums: cast(sums), scale }
    }
}

impl Input for NarrowInput {
    const COLUMNS: usize = 32;
    const SLOT: usize = 1;

    #[inline(always)]
    fn encode<I: Isa>(isa: I, values: &[Lanes]) -> Self {
        let (runs, scale) = round_to_bytes::<I, 2>(isa, values);
        let (a, b) = (half_sums(runs[0]), half_sums(runs[1]));
        let (first, last) = (a.0 + b.0, a.1 + b.1);
        let centre = I::partial(-16 * first, -16 * last);
        Self { quads: cast(runs), centre, unbias: -I::SIGNED_BIAS * (first + last), scale }
    }
}

impl Input for FloatInput {
    const COLUMNS: usize = 32;
    const SLOT: usize = 2;

    #[inline(always)]
    fn encode<I: Isa>(_: I, values: &[Lanes]) -> Self {
        cast([values[0], values[1]])
    }
}

/// `N` vectors as bytes within ±127, and the scale that restores them.
#[inline(always)]
fn round_to_bytes<I: Isa, const N: usize>(isa: I, values: &[Lanes]) -> ([[i8; LANES]; N], f32) {
    let mut largest = isa.splat(0.0);
    for lanes in &values[..N] {
        largest = isa.max(largest, cast(isa.and(cast(*lanes), isa.splat_int(i32::MAX))));
    }
    let scale = isa.max_lane(largest) / 127.0;
    let factor = isa.splat(inverse(scale));
    let mut runs = [[0; LANES]; N];
    for (run, lanes) in runs.iter_mut().zip(values) {
        *run = isa.to_bytes(isa.round(isa.mul(isa.load(lanes), factor)));
    }
    (runs, scale)
}

/// Over four quads, the sum of the first two bytes of each and the sum of the last two.
#[inline(always)]
fn half_sums(run: [i8; LANES]) -> (i32, i32) {
    // Made unsigned, the bytes add up in the 16-bit fields of one integer.
    const LOW_BYTES: u64 = 0x00FF_00FF_00FF_00FF;
    let mut fields = 0;
    for bytes in cast::<_, [u64; 2]>(run) {
        let unsigned = bytes ^ 0x8080_8080_8080_8080;
        fields += (unsigned & LOW_BYTES) + (unsigned >> 8 & LOW_BYTES);
    }
    let [first, last, ..]: [u16; 4] = cast(fields + (fields >> 32));
    (i32::from(first) - 8 * 128, i32::from(last) - 8 * 128)
}
