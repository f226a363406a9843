//! AVX2 with FMA and F16C. A vector is two registers, and partial sums are pairs of `i16`.

use std::arch::{asm, x86_64::*};

use bytemuck::cast;

use super::{Halves, Isa, LANES};

#[derive(Clone, Copy, Debug)]
pub struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Self> {
        let present = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("f16c");
        present.then_some(Self(()))
    }
}

type Ints = [__m256i; 2];
type Floats = [__m256; 2];

/// Defines methods that compute one expression for each register, with `$half` as its index.
macro_rules! per_register {
    ($half:ident; $(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: $type),*) -> $result {
            // SAFETY: `self` proves that the CPU has these instructions, and none takes a pointer.
            unsafe { [{ let $half = 0; _ = $half; $body }, { let $half = 1; _ = $half; $body }] }
        }
    )*};
}

impl Isa for Avx2 {
    type Ints = Ints;
    type Floats = Floats;
    type Weighted = Ints;

    const ROOMY: bool = false;
    const SIGNED_BIAS: i32 = 0;

    #[inline(always)]
    fn vectorize<R>(self, kernel: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,fma,f16c")]
        fn enter<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }
        // SAFETY: `self` proves that the CPU has these features.
        unsafe { enter(kernel) }
    }

    per_register! { h;
        fn splat_int(value: i32) -> Ints = _mm256_set1_epi32(value);
        fn and(a: Ints, b: Ints) -> Ints = _mm256_and_si256(a[h], b[h]);
        fn or(a: Ints, b: Ints) -> Ints = _mm256_or_si256(a[h], b[h]);
        fn shift_left(a: Ints, bits: usize) -> Ints = _mm256_sllv_epi32(a[h], _mm256_set1_epi32(bits as i32));
        fn shift_right(a: Ints, bits: usize) -> Ints = _mm256_srlv_epi32(a[h], _mm256_set1_epi32(bits as i32));

        fn dot(partial: Ints, weights: Ints, inputs: Ints) -> Ints =
            in_order(_mm256_add_epi16(partial[h], _mm256_maddubs_epi16(weights[h], inputs[h])));
        fn finish(partial: Ints) -> Floats = _mm256_cvtepi32_ps(_mm256_madd_epi16(partial[h], _mm256_set1_epi16(1)));
        fn factor(words: Ints, index: usize) -> Ints =
            _mm256_srai_epi16::<8>(_mm256_shuffle_epi8(words[h], cast(REPEAT_BYTE[index])));
        fn weigh(total: Ints, partial: Ints, factor: Ints, multiplier: i32) -> Ints = {
            let factor = _mm256_mullo_epi16(factor[h], _mm256_set1_epi32(multiplier));
            _mm256_add_epi32(total[h], _mm256_madd_epi16(partial[h], factor))
        };
        fn finish_weighted(total: Ints) -> Floats = _mm256_cvtepi32_ps(total[h]);
        fn dot_signed(sums: Ints, weights: Ints, inputs: Ints) -> Ints = {
            let pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(weights[h]), _mm256_sign_epi8(inputs[h], weights[h]));
            in_order(_mm256_add_epi32(sums[h], _mm256_madd_epi16(pairs, _mm256_set1_epi16(1))))
        };
        fn dot_pairs(sums: Ints, a: Ints, b: Ints) -> Ints = _mm256_add_epi32(sums[h], _mm256_madd_epi16(a[h], b[h]));

        fn splat(value: f32) -> Floats = _mm256_set1_ps(value);
        fn add(a: Floats, b: Floats) -> Floats = _mm256_add_ps(a[h], b[h]);
        fn sub(a: Floats, b: Floats) -> Floats = _mm256_sub_ps(a[h], b[h]);
        fn mul(a: Floats, b: Floats) -> Floats = _mm256_mul_ps(a[h], b[h]);
        fn div(a: Floats, b: Floats) -> Floats = _mm256_div_ps(a[h], b[h]);
        fn min(a: Floats, b: Floats) -> Floats = _mm256_min_ps(a[h], b[h]);
        fn max(a: Floats, b: Floats) -> Floats = _mm256_max_ps(a[h], b[h]);
        fn mul_add(a: Floats, b: Floats, c: Floats) -> Floats = _mm256_fmadd_ps(a[h], b[h], c[h]);

        fn to_floats(a: Ints) -> Floats = _mm256_cvtepi32_ps(a[h]);
        fn round(a: Floats) -> Ints = _mm256_cvtps_epi32(a[h]);
        fn load_f16(halves: &Halves) -> Floats = _mm256_cvtph_ps(cast::<_, [__m128i; 2]>(*halves)[h]);
        fn load_u16(halves: &[u16; LANES]) -> Ints = _mm256_cvtepu16_epi32(cast::<_, [__m128i; 2]>(*halves)[h]);
    }

    #[inline(always)]
    fn to_bytes(self, a: Ints) -> [i8; LANES] {
        let [a, b, c, d]: [__m128i; 4] = cast(a);
        // SAFETY: SSE2 is part of x86-64.
        cast(unsafe { _mm_packs_epi16(_mm_packs_epi32(a, b), _mm_packs_epi32(c, d)) })
    }
}

/// Shuffles that fill each lane with one of its own four bytes.
const REPEAT_BYTE: [[u32; 8]; 4] = {
    let mut shuffles = [[0; 8]; 4];
    let mut at = 0;
    while at < 32 {
        let (index, lane) = (at / 8, at % 8);
        shuffles[index][lane] = 0x0101_0101 * (4 * (lane % 4) + index) as u32;
        at += 1;
    }
    shuffles
};

/// Hides a running sum from the optimiser, which would regroup the additions and run out of registers.
#[inline]
#[target_feature(enable = "avx2")]
fn in_order(mut sum: __m256i) -> __m256i {
    // SAFETY: the template holds no instruction.
    unsafe { asm!("/* {0} */", inout(ymm_reg) sum, options(nomem, nostack, preserves_flags)) };
    sum
}
