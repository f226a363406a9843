//! AVX-512 with VNNI. A vector is one register, and partial sums are plain `i32`.

use std::arch::{asm, x86_64::*};

use bytemuck::cast;

use super::{Halves, Isa, LANES};

#[derive(Clone, Copy, Debug)]
pub struct Avx512 {
    amd: bool,
}

impl Avx512 {
    pub fn detect() -> Option<Self> {
        let present = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512vnni");
        present.then(|| Self { amd: __cpuid(0).ebx.to_le_bytes() == *b"Auth" })
    }

    /// As tuned for the other maker's cores. The results are the same.
    pub fn other_tuning(self) -> Self {
        Self { amd: !self.amd }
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

    const ROOMY: bool = true;
    const SPLIT_SUMS: bool = false;
    const SIGNED_BIAS: u8 = 128;

    #[inline(always)]
    fn is_amd(self) -> bool {
        self.amd
    }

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
        fn sub_ints(a: Ints, b: Ints) -> Ints = _mm512_sub_epi32(a, b);
        fn add_bytes(a: Ints, b: Ints) -> Ints = _mm512_add_epi8(a, b);
        fn look_up(table: [u8; 16], indices: Ints) -> Ints = _mm512_shuffle_epi8(cast([table; 4]), indices);

        fn dot(partial: Ints, weights: Ints, inputs: Ints) -> Ints = in_order(_mm512_dpbusd_epi32(partial, weights, inputs));
        fn finish(partial: Ints) -> Floats = _mm512_cvtepi32_ps(partial);
        fn factor(words: Ints, index: usize) -> Ints =
            _mm512_srai_epi32::<24>(_mm512_sllv_epi32(words, _mm512_set1_epi32(24 - 8 * index as i32)));
        fn weigh(total: Ints, partial: Ints, factor: Ints, multiplier: i32) -> Ints =
            _mm512_dpwssd_epi32(total, partial, _mm512_mullo_epi16(factor, _mm512_set1_epi32(multiplier)));
        fn dot_signed(sums: Ints, weights: Ints, inputs: Ints) -> Ints = _mm512_dpbusd_epi32(sums, weights, inputs);
        fn dot_pairs(sums: Ints, a: Ints, b: Ints) -> Ints = dpwssd(sums, a, b);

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
        fn to_shorts(a: Ints) -> [i16; LANES] = cast(_mm512_cvtepi32_epi16(a));
        fn unzip(a: Floats, b: Floats) -> [Floats; 2] = {
            let evens = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
            let odds = _mm512_add_epi32(evens, _mm512_set1_epi32(1));
            [_mm512_permutex2var_ps(a, evens, b), _mm512_permutex2var_ps(a, odds, b)]
        };
        fn load_byte_pairs(pairs: &[[i8; 2]; LANES]) -> Ints = _mm512_cvtepi8_epi16(cast(*pairs));
        fn load_f16(halves: &Halves) -> Floats = _mm512_cvtph_ps(cast(*halves));
        fn load_u16(halves: &[u16; LANES]) -> Ints = _mm512_cvtepu16_epi32(cast(*halves));
    }
}

/// Given the intrinsic, the optimiser splits this into a multiplication and an addition.
#[inline]
#[target_feature(enable = "avx512f,avx512vnni")]
fn dpwssd(mut sums: Ints, a: Ints, b: Ints) -> Ints {
    // SAFETY: the instruction touches only these registers.
    unsafe {
        asm!("vpdpwssd {}, {}, {}", inout(zmm_reg) sums, in(zmm_reg) a, in(zmm_reg) b, options(pure, nomem, nostack, preserves_flags))
    };
    sums
}

/// Keeps the scheduler from regrouping a kernel's steps, which are ordered to keep every pipe busy.
#[inline]
#[target_feature(enable = "avx512f")]
fn in_order(mut sum: Ints) -> Ints {
    // SAFETY: the template holds no instruction.
    unsafe { asm!("/* {0} */", inout(zmm_reg) sum, options(nomem, nostack, preserves_flags)) };
    sum
}
