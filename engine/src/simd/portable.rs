//! Any CPU, through `wide`. A vector is four 128-bit parts, and partial sums are pairs of `i16`.

use bytemuck::cast;
use wide::{f32x4, i8x16, i16x8, i32x4, u16x8, u32x4};

use super::{Halves, Isa, LANES, by_parts};

#[derive(Clone, Copy, Debug)]
pub struct Portable;

type Ints = [i32x4; 4];
type Floats = [f32x4; 4];

#[inline(always)]
fn shorts(a: i32x4) -> i16x8 {
    cast(a)
}

/// The signed low and high byte of each `i16`.
#[inline(always)]
fn signed_bytes(a: i32x4) -> (i16x8, i16x8) {
    ((shorts(a) << 8) >> 8, shorts(a) >> 8)
}

impl Isa for Portable {
    type Ints = Ints;
    type Floats = Floats;

    const ROOMY: bool = false;
    const SPLIT_SUMS: bool = true;
    const SIGNED_BIAS: u8 = 0;

    #[inline(always)]
    fn vectorize<R>(self, kernel: impl FnOnce() -> R) -> R {
        kernel()
    }

    by_parts! { p in [0 1 2 3];
        fn splat_int(value: i32) -> Ints = i32x4::splat(value);
        fn and(a: Ints, b: Ints) -> Ints = a[p] & b[p];
        fn or(a: Ints, b: Ints) -> Ints = a[p] | b[p];
        fn shift_left(a: Ints, bits: usize) -> Ints = a[p] << bits as u32;
        fn shift_right(a: Ints, bits: usize) -> Ints = cast(cast::<_, u32x4>(a[p]) >> bits as u32);
        fn sub_ints(a: Ints, b: Ints) -> Ints = a[p] - b[p];
        fn add_bytes(a: Ints, b: Ints) -> Ints = cast(cast::<_, i8x16>(a[p]) + cast::<_, i8x16>(b[p]));
        fn look_up(table: [u8; 16], indices: Ints) -> Ints = cast(cast::<_, i8x16>(table).shuffle(cast(indices[p])));

        fn dot(partial: Ints, weights: Ints, inputs: Ints) -> Ints = {
            let (low, high) = signed_bytes(inputs[p]);
            let high_weights: i16x8 = cast(cast::<_, u16x8>(weights[p]) >> 8);
            cast(shorts(partial[p]) + (shorts(weights[p]) & i16x8::splat(0xFF)) * low + high_weights * high)
        };
        fn finish(partial: Ints) -> Floats = shorts(partial[p]).dot(i16x8::splat(1)).round_float();
        fn factor(words: Ints, index: usize) -> Ints = {
            let byte: i32x4 = (words[p] << (24 - 8 * index as u32)) >> 24;
            (byte & i32x4::splat(0xFFFF)) | (byte << 16)
        };
        fn weigh(total: Ints, partial: Ints, factor: Ints, multiplier: i32) -> Ints =
            total[p] + shorts(partial[p]).dot(shorts(factor[p]) * shorts(i32x4::splat(multiplier)));
        fn dot_signed(sums: Ints, weights: Ints, inputs: Ints) -> Ints = {
            let (weights, inputs) = (signed_bytes(weights[p]), signed_bytes(inputs[p]));
            sums[p] + weights.0.dot(inputs.0) + weights.1.dot(inputs.1)
        };
        fn dot_pairs(sums: Ints, a: Ints, b: Ints) -> Ints = sums[p] + shorts(a[p]).dot(shorts(b[p]));

        fn splat(value: f32) -> Floats = f32x4::splat(value);
        fn add(a: Floats, b: Floats) -> Floats = a[p] + b[p];
        fn sub(a: Floats, b: Floats) -> Floats = a[p] - b[p];
        fn mul(a: Floats, b: Floats) -> Floats = a[p] * b[p];
        fn div(a: Floats, b: Floats) -> Floats = a[p] / b[p];
        fn min(a: Floats, b: Floats) -> Floats = a[p].fast_min(b[p]);
        fn max(a: Floats, b: Floats) -> Floats = a[p].fast_max(b[p]);
        fn mul_add(a: Floats, b: Floats, c: Floats) -> Floats = a[p].mul_add(b[p], c[p]);

        fn to_floats(a: Ints) -> Floats = a[p].round_float();
        fn round(a: Floats) -> Ints = a[p].fast_round_int();
    }

    #[inline(always)]
    fn to_bytes(self, a: Ints) -> [i8; LANES] {
        cast::<_, [i32; LANES]>(a).map(|lane| lane as i8)
    }

    #[inline(always)]
    fn to_shorts(self, a: Ints) -> [i16; LANES] {
        cast::<_, [i32; LANES]>(a).map(|lane| lane as i16)
    }

    #[inline(always)]
    fn unzip(self, a: Floats, b: Floats) -> [Floats; 2] {
        let pairs: [[f32; 2]; LANES] = cast([a, b]);
        cast([pairs.map(|pair| pair[0]), pairs.map(|pair| pair[1])])
    }

    #[inline(always)]
    fn load_byte_pairs(self, pairs: &[[i8; 2]; LANES]) -> Ints {
        cast(cast::<_, [i8; 2 * LANES]>(*pairs).map(i16::from))
    }

    /// Moves the fields into place and rescales the exponent. Exact for every finite value.
    #[inline(always)]
    fn load_f16(self, halves: &Halves) -> Floats {
        let bits = self.load_u16(&cast(*halves));
        let sign = self.shift_left(self.and(bits, self.splat_int(0x8000)), 16);
        let magnitude = self.shift_left(self.and(bits, self.splat_int(0x7FFF)), 13);
        self.mul(cast(self.or(sign, magnitude)), self.splat(f32::from_bits((127 + 112) << 23)))
    }

    #[inline(always)]
    fn load_u16(self, halves: &[u16; LANES]) -> Ints {
        cast(halves.map(i32::from))
    }
}
