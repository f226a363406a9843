//! One token's activations, in the forms that tiles multiply with.
//!
//! Every run of 32 values is rounded to bytes with its own scale. One scale for 256 would be a little
//! faster, but models have a few huge channels, and each would then blur 255 neighbours.

use bytemuck::{Pod, Zeroable, cast};

use super::{extreme, inverse, nearest};
use crate::simd::{Isa, LANES, Lanes};

pub trait Input: Pod + Send + Sync {
    const COLUMNS: usize;
    /// A number below [`FORMS`] that no other form has.
    const SLOT: usize;

    fn encode<I: Isa>(isa: I, values: &[Lanes]) -> Self;
}

/// How many forms of input there are.
pub const FORMS: usize = 3;

/// The largest multiplier with which no kernel's 32-bit total can overflow.
const MAX_MULTIPLIER: i32 = 64;

/// Eight runs, for the k-quants.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct WideInput {
    /// Four `i8` to a word.
    pub quads: [i32; 64],
    /// For each half of a run, -32 times its sum, as an [`Isa::partial`].
    pub centres: [i32; 16],
    /// Each run's scale in units of `scale`, as an [`Isa::multiplier`], so that runs add up as integers.
    pub multipliers: [i32; 8],
    pub scale: f32,
    /// The runs' sums in units of `sum_scale`, as pairs of `i16`: 0 and 2, 1 and 3, 4 and 6, 5 and 7.
    pub sums: [i32; 4],
    pub sum_scale: f32,
}

/// One run.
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
        let (mut input, mut sums) = (Self::zeroed(), [0.0; 8]);
        let mut least_scales = [0.0; 8];
        for (scale, values) in least_scales.iter_mut().zip(values[..16].chunks_exact(2)) {
            *scale = least_scale(isa, values);
        }
        input.scale = extreme(&least_scales) / MAX_MULTIPLIER as f32;
        let units = inverse(input.scale);
        for (run, values) in values[..16].chunks_exact(2).enumerate() {
            let multiplier = ((least_scales[run] * units) as i32).clamp(0, MAX_MULTIPLIER - 1) + 1;
            let scale = input.scale * multiplier as f32;
            let halves = round_to_bytes(isa, values, scale);
            input.quads[8 * run..][..8].copy_from_slice(&cast::<_, [i32; 8]>(halves));
            input.multipliers[run] = I::multiplier(multiplier);
            for (centre, half) in input.centres[2 * run..].iter_mut().zip(halves) {
                let (first, last) = half_sums(half);
                *centre = I::partial(-32 * first, -32 * last);
                sums[run] += scale * (first + last) as f32;
            }
        }
        input.sum_scale = extreme(&sums) / 32767.0;
        let factor = inverse(input.sum_scale);
        input.sums =
            cast([0, 2, 1, 3, 4, 6, 5, 7].map(|run| nearest(sums[run] * factor, -32767, 32767) as i16));
        input
    }
}

impl Input for NarrowInput {
    const COLUMNS: usize = 32;
    const SLOT: usize = 1;

    #[inline(always)]
    fn encode<I: Isa>(isa: I, values: &[Lanes]) -> Self {
        let scale = least_scale(isa, values);
        let halves = round_to_bytes(isa, values, scale);
        let (a, b) = (half_sums(halves[0]), half_sums(halves[1]));
        let (first, last) = (a.0 + b.0, a.1 + b.1);
        let centre = I::partial(-16 * first, -16 * last);
        Self { quads: cast(halves), centre, unbias: -I::SIGNED_BIAS * (first + last), scale }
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

/// The smallest scale that brings a run within ±127.
#[inline(always)]
fn least_scale<I: Isa>(isa: I, values: &[Lanes]) -> f32 {
    let mut largest = isa.splat(0.0);
    for lanes in &values[..2] {
        largest = isa.max(largest, cast(isa.and(cast(*lanes), isa.splat_int(i32::MAX))));
    }
    isa.max_lane(largest) / 127.0
}

#[inline(always)]
fn round_to_bytes<I: Isa>(isa: I, values: &[Lanes], scale: f32) -> [[i8; LANES]; 2] {
    let factor = isa.splat(inverse(scale));
    let mut halves = [[0; LANES]; 2];
    for (half, lanes) in halves.iter_mut().zip(values) {
        *half = isa.to_bytes(isa.round(isa.mul(isa.load(lanes), factor)));
    }
    halves
}

/// Over four quads, the sum of the first two bytes of each and the sum of the last two.
#[inline(always)]
fn half_sums(bytes: [i8; LANES]) -> (i32, i32) {
    // Made unsigned, the bytes add up in the 16-bit fields of one integer.
    const LOW_BYTES: u64 = 0x00FF_00FF_00FF_00FF;
    let mut fields = 0;
    for word in cast::<_, [u64; 2]>(bytes) {
        let unsigned = word ^ 0x8080_8080_8080_8080;
        fields += (unsigned & LOW_BYTES) + (unsigned >> 8 & LOW_BYTES);
    }
    let [first, last, ..]: [u16; 4] = cast(fields + (fields >> 32));
    (i32::from(first) - 8 * 128, i32::from(last) - 8 * 128)
}
