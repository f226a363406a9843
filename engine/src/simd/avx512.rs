//! AVX-512 with VNNI. A vector is one register, and partial sums are plain `i32`.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Halves, Isa, LANES};

#[derive(Clone, Copy, Debug)]
pub struct Avx512(());

impl Avx512 {
    pub fn detect() -> Option<Self> {
        let present = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512vnni");
        present.then_some(Self(()))
    }
}

type Ints = __m512i;
type Floats = __m512;

macro_rules! intrinsics {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: $type),*) -> $result {
            // SAFETY: `self` proves that the CPU has these instructions, and none takes a pointer.
            unsafe { $body }
        }
    )*};
}

impl Isa for Avx512 {
    type Ints = Ints;
    type Floats = Floats;
    // Converting and fusing is one micro-operation fewer than an integer multiply and add on Intel.
    type Weighted = Floats;

    const ROOMY: bool = true;
    const SIGNED_BIAS: i32 = 128;

    #[inline(always)]
    fn vectorize<R>(self, kernel: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vnni")]
        fn enter<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }
        // SAFETY: `self` proves that the CPU has these features.
        unsafe { enter(kernel) }
    }

    intrinsics! {
        fn splat_int(value: i32) -> Ints = _mm512_set1_epi32(value);
        fn and(a: Ints, b: Ints) -> Ints = _mm512_and_si512(a, b);
        fn or(a: Ints, b: Ints) -> Ints = _mm512_or_si512(a, b);
        fn shift_left(a: Ints, bits: usize) -> Ints = _mm512_sllv_epi32(a, _mm512_set1_epi32(bits as i32));
        fn shift_right(a: Ints, bits: usize) -> Ints = _mm512_srlv_epi32(a, _mm512_set1_epi32(bits as i32));

        fn dot(partial: Ints, weights: Ints, inputs: Ints) -> Ints = _mm512_dpbusd_epi32(partial, weights, inputs);
        fn finish(partial: Ints) -> Floats = _mm512_cvtepi32_ps(partial);
        fn factor(words: Ints, index: usize) -> Floats = {
            let on_top = _mm512_sllv_epi32(words, _mm512_set1_epi32(24 - 8 * index as i32));
            _mm512_cvtepi32_ps(_mm512_srai_epi32::<24>(on_top))
        };
        fn weigh(total: Floats, partial: Ints, factor: Floats, multiplier: i32) -> Floats = {
            let factor = _mm512_mul_ps(factor, _mm512_set1_ps(cast(multiplier)));
            _mm512_fmadd_ps(_mm512_cvtepi32_ps(partial), factor, total)
        };
        fn dot_signed(sums: Ints, weights: Ints, inputs: Ints) -> Ints =
            _mm512_dpbusd_epi32(sums, _mm512_xor_si512(weights, _mm512_set1_epi8(i8::MIN)), inputs);
        fn dot_pairs(sums: Ints, a: Ints, b: Ints) -> Ints = _mm512_dpwssd_epi32(sums, a, b);

        fn splat(value: f32) -> Floats = _mm512_set1_ps(value);
        fn add(a: Floats, b: Floats) -> Floats = _mm512_add_ps(a, b);
        fn sub(a: Floats, b: Floats) -> Floats = _mm512_sub_ps(a, b);
        fn mul(a: Floats, b: Floats) -> Floats = _mm512_mul_ps(a, b);
        fn div(a: Floats, b: Floats) -> Floats = _mm512_div_ps(a, b);
        fn min(a: Floats, b: Floats) -> Floats = _mm512_min_ps(a, b);
        fn max(a: Floats, b: Floats) -> Floats = _mm512_max_ps(a, b);
        fn mul_add(a: Floats, b: Floats, c: Floats) -> Floats = _mm512_fmadd_ps(a, b, c);

        fn to_floats(a: Ints) -> Floats = _mm512_cvtepi32_ps(a);
        fn round(a: Floats) -> Ints = _mm512_cvtps_epi32(a);
        fn to_bytes(a: Ints) -> [i8; LANES] = cast(_mm512_cvtsepi32_epi8(a));
        fn load_f16(halves: &Halves) -> Floats = _mm512_cvtph_ps(cast(*halves));
        fn load_u16(halves: &[u16; LANES]) -> Ints = _mm512_cvtepu16_epi32(cast(*halves));
    }

    #[inline(always)]
    fn partial(first: i32, last: i32) -> i32 {
        first + last
    }

    #[inline(always)]
    fn multiplier(value: i32) -> i32 {
        cast(value as f32)
    }

    #[inline(always)]
    fn finish_weighted(self, total: Floats) -> Floats {
        total
    }
}
