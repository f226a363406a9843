//! AVX2 with FMA and F16C, with or without AVX-VNNI. A vector is two registers.

use std::arch::{asm, x86_64::*};

use bytemuck::cast;

use super::{Halves, Isa, LANES, by_parts};

#[derive(Clone, Copy, Debug)]
pub struct Avx2<const VNNI: bool>(());

impl<const VNNI: bool> Avx2<VNNI> {
    pub fn detect() -> Option<Self> {
        let present = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("f16c")
            && (!VNNI || is_x86_feature_detected!("avxvnni"));
        present.then_some(Self(()))
    }
}

type Ints = [__m256i; 2];
type Floats = [__m256; 2];

impl<const VNNI: bool> Isa for Avx2<VNNI> {
    type Ints = Ints;
    type Floats = Floats;

    const ROOMY: bool = false;
    const SPLIT_SUMS: bool = !VNNI;
    const SIGNED_BIAS: u8 = if VNNI { 128 } else { 0 };

    #[inline(always)]
    fn vectorize<R>(self, kernel: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,fma,f16c")]
        fn enter<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }
        #[target_feature(enable = "avx2,fma,f16c,avxvnni")]
        fn enter_with_vnni<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }
        // SAFETY: `self` proves that the CPU has these features.
        unsafe { if VNNI { enter_with_vnni(kernel) } else { enter(kernel) } }
    }

    by_parts! { h in [0 1];
        fn splat_int(value: i32) -> Ints = _mm256_set1_epi32(value);
        fn and(a: Ints, b: Ints) -> Ints = _mm256_and_si256(a[h], b[h]);
        fn or(a: Ints, b: Ints) -> Ints = _mm256_or_si256(a[h], b[h]);
        fn shift_left(a: Ints, bits: usize) -> Ints = _mm256_sllv_epi32(a[h], _mm256_set1_epi32(bits as i32));
        fn shift_right(a: Ints, bits: usize) -> Ints = _mm256_srlv_epi32(a[h], _mm256_set1_epi32(bits as i32));
        fn sub_ints(a: Ints, b: Ints) -> Ints = _mm256_sub_epi32(a[h], b[h]);
        fn add_bytes(a: Ints, b: Ints) -> Ints = _mm256_add_epi8(a[h], b[h]);
        fn look_up(table: [u8; 16], indices: Ints) -> Ints = _mm256_shuffle_epi8(cast([table; 2]), indices[h]);

        fn dot(partial: Ints, weights: Ints, inputs: Ints) -> Ints = if VNNI {
            _mm256_dpbusd_avx_epi32(partial[h], weights[h], inputs[h])
        } else {
            in_order(_mm256_add_epi16(partial[h], _mm256_maddubs_epi16(weights[h], inputs[h])))
        };
        fn finish(partial: Ints) -> Floats =
            _mm256_cvtepi32_ps(if VNNI { partial[h] } else { _mm256_madd_epi16(partial[h], _mm256_set1_epi16(1)) });
        fn factor(words: Ints, index: usize) -> Ints =
            _mm256_srai_epi16::<8>(_mm256_shuffle_epi8(words[h], cast(REPEAT_BYTE[index])));
        fn weigh(total: Ints, partial: Ints, factor: Ints, multiplier: i32) -> Ints =
            add_pairs::<VNNI>(total[h], partial[h], _mm256_mullo_epi16(factor[h], _mm256_set1_epi32(multiplier)));
        fn dot_signed(sums: Ints, weights: Ints, inputs: Ints) -> Ints = if VNNI {
            _mm256_dpbusd_avx_epi32(sums[h], weights[h], inputs[h])
        } else {
            let pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(weights[h]), _mm256_sign_epi8(inputs[h], weights[h]));
            add_pairs::<false>(sums[h], pairs, _mm256_set1_epi16(1))
        };
        fn dot_pairs(sums: Ints, a: Ints, b: Ints) -> Ints = add_pairs::<VNNI>(sums[h], a[h], b[h]);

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
        fn unzip(a: Floats, b: Floats) -> [Floats; 2] = [unzip(a, h), unzip(b, h)];
        fn load_byte_pairs(pairs: &[[i8; 2]; LANES]) -> Ints = _mm256_cvtepi8_epi16(cast::<_, [__m128i; 2]>(*pairs)[h]);
        fn load_f16(halves: &Halves) -> Floats = _mm256_cvtph_ps(cast::<_, [__m128i; 2]>(*halves)[h]);
        fn load_u16(halves: &[u16; LANES]) -> Ints = _mm256_cvtepu16_epi32(cast::<_, [__m128i; 2]>(*halves)[h]);
    }

    #[inline(always)]
    fn to_bytes(self, a: Ints) -> [i8; LANES] {
        let [a, b, c, d]: [__m128i; 4] = cast(a);
        // SAFETY: SSE2 is part of x86-64.
        cast(unsafe { _mm_packs_epi16(_mm_packs_epi32(a, b), _mm_packs_epi32(c, d)) })
    }

    #[inline(always)]
    fn to_shorts(self, [a, b]: Ints) -> [i16; LANES] {
        // SAFETY: `self` proves that the CPU has AVX2.
        cast(unsafe { _mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_packs_epi32(a, b)) })
    }
}

/// # Safety
/// The CPU must have AVX2, and AVX-VNNI if `VNNI`.
#[inline(always)]
unsafe fn add_pairs<const VNNI: bool>(sums: __m256i, a: __m256i, b: __m256i) -> __m256i {
    // SAFETY: the caller vouches for the instructions.
    unsafe {
        if VNNI {
            _mm256_dpwssd_avx_epi32(sums, a, b)
        } else {
            in_order(_mm256_add_epi32(sums, _mm256_madd_epi16(a, b)))
        }
    }
}

/// The even lanes of a vector, or for `parity` 1 the odd ones.
#[inline]
#[target_feature(enable = "avx2")]
fn unzip([a, b]: Floats, parity: usize) -> __m256 {
    let pairs = [_mm256_shuffle_ps::<0b10_00_10_00>(a, b), _mm256_shuffle_ps::<0b11_01_11_01>(a, b)][parity];
    cast(_mm256_permute4x64_pd::<0b11_01_10_00>(cast(pairs)))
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
