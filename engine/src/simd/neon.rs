//! NEON with the dot product extension. A vector is four registers.

use std::arch::{aarch64::*, asm, is_aarch64_feature_detected};

use bytemuck::cast;

use super::{Halves, Isa, LANES, by_parts};

#[derive(Clone, Copy, Debug)]
pub struct Neon(());

impl Neon {
    pub fn detect() -> Option<Self> {
        is_aarch64_feature_detected!("dotprod").then_some(Self(()))
    }
}

type Ints = [int32x4_t; 4];
type Floats = [float32x4_t; 4];

impl Isa for Neon {
    type Ints = Ints;
    type Floats = Floats;

    const ROOMY: bool = false;
    const SPLIT_SUMS: bool = false;
    const SIGNED_BIAS: u8 = 0;

    #[inline(always)]
    fn vectorize<R>(self, kernel: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "dotprod")]
        fn enter<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }
        // SAFETY: `self` proves that the CPU has this feature.
        unsafe { enter(kernel) }
    }

    by_parts! { p in [0 1 2 3];
        fn splat_int(value: i32) -> Ints = vdupq_n_s32(value);
        fn and(a: Ints, b: Ints) -> Ints = vandq_s32(a[p], b[p]);
        fn or(a: Ints, b: Ints) -> Ints = vorrq_s32(a[p], b[p]);
        fn shift_left(a: Ints, bits: usize) -> Ints = vshlq_s32(a[p], vdupq_n_s32(bits as i32));
        fn shift_right(a: Ints, bits: usize) -> Ints = cast(vshlq_u32(cast(a[p]), vdupq_n_s32(-(bits as i32))));
        fn sub_ints(a: Ints, b: Ints) -> Ints = vsubq_s32(a[p], b[p]);
        fn add_bytes(a: Ints, b: Ints) -> Ints = cast(vaddq_s8(cast(a[p]), cast(b[p])));
        fn look_up(table: [u8; 16], indices: Ints) -> Ints = cast(vqtbl1q_u8(cast(table), cast(indices[p])));

        fn dot(partial: Ints, weights: Ints, inputs: Ints) -> Ints = sdot(partial[p], weights[p], inputs[p]);
        fn finish(partial: Ints) -> Floats = vcvtq_f32_s32(partial[p]);
        fn factor(words: Ints, index: usize) -> Ints =
            vshrq_n_s32::<24>(vshlq_s32(words[p], vdupq_n_s32(24 - 8 * index as i32)));
        fn weigh(total: Ints, partial: Ints, factor: Ints, multiplier: i32) -> Ints =
            vmlaq_s32(total[p], partial[p], vmulq_n_s32(factor[p], multiplier));
        fn dot_signed(sums: Ints, weights: Ints, inputs: Ints) -> Ints = sdot(sums[p], weights[p], inputs[p]);
        fn dot_pairs(sums: Ints, a: Ints, b: Ints) -> Ints = {
            let firsts = vmlal_s16(sums[p], vmovn_s32(a[p]), vmovn_s32(b[p]));
            vmlal_s16(firsts, vshrn_n_s32::<16>(a[p]), vshrn_n_s32::<16>(b[p]))
        };

        fn splat(value: f32) -> Floats = vdupq_n_f32(value);
        fn add(a: Floats, b: Floats) -> Floats = vaddq_f32(a[p], b[p]);
        fn sub(a: Floats, b: Floats) -> Floats = vsubq_f32(a[p], b[p]);
        fn mul(a: Floats, b: Floats) -> Floats = vmulq_f32(a[p], b[p]);
        fn div(a: Floats, b: Floats) -> Floats = vdivq_f32(a[p], b[p]);
        fn min(a: Floats, b: Floats) -> Floats = vminq_f32(a[p], b[p]);
        fn max(a: Floats, b: Floats) -> Floats = vmaxq_f32(a[p], b[p]);
        fn mul_add(a: Floats, b: Floats, c: Floats) -> Floats = vfmaq_f32(c[p], a[p], b[p]);

        fn to_floats(a: Ints) -> Floats = vcvtq_f32_s32(a[p]);
        fn round(a: Floats) -> Ints = vcvtnq_s32_f32(a[p]);
        fn load_byte_pairs(pairs: &[[i8; 2]; LANES]) -> Ints = cast(vmovl_s8(cast::<_, [int8x8_t; 4]>(*pairs)[p]));
        fn load_f16(halves: &Halves) -> Floats = widen_halves(cast::<_, [uint16x4_t; 4]>(*halves)[p]);
        fn load_u16(halves: &[u16; LANES]) -> Ints = cast(vmovl_u16(cast::<_, [uint16x4_t; 4]>(*halves)[p]));
    }

    #[inline(always)]
    fn to_bytes(self, a: Ints) -> [i8; LANES] {
        let [a, b]: [int8x16_t; 2] = cast(self.to_shorts(a));
        // SAFETY: NEON is part of AArch64.
        cast(unsafe { vuzp1q_s8(a, b) })
    }

    #[inline(always)]
    fn to_shorts(self, a: Ints) -> [i16; LANES] {
        let [a, b, c, d]: [int16x8_t; 4] = cast(a);
        // SAFETY: NEON is part of AArch64.
        cast(unsafe { [vuzp1q_s16(a, b), vuzp1q_s16(c, d)] })
    }

    #[inline(always)]
    fn unzip(self, a: Floats, b: Floats) -> [Floats; 2] {
        let pairs: [[float32x4_t; 2]; 4] = cast([a, b]);
        // SAFETY: NEON is part of AArch64.
        unsafe { [pairs.map(|[a, b]| vuzp1q_f32(a, b)), pairs.map(|[a, b]| vuzp2q_f32(a, b))] }
    }
}

// Stable Rust has no intrinsics for these two instructions.

#[inline]
#[target_feature(enable = "dotprod")]
fn sdot(mut sums: int32x4_t, a: int32x4_t, b: int32x4_t) -> int32x4_t {
    // SAFETY: the instruction touches only these registers.
    unsafe {
        asm!(
            "sdot {0:v}.4s, {1:v}.16b, {2:v}.16b",
            inout(vreg) sums, in(vreg) a, in(vreg) b,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sums
}

#[inline(always)]
fn widen_halves(halves: uint16x4_t) -> float32x4_t {
    let floats;
    // SAFETY: the instruction is part of AArch64, and touches only these registers.
    unsafe {
        asm!("fcvtl {0:v}.4s, {1:v}.4h", lateout(vreg) floats, in(vreg) halves, options(pure, nomem, nostack))
    };
    floats
}
