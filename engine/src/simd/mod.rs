//! The vector operations that kernels need, and their implementation on each instruction set.
//!
//! Every vector has sixteen 32-bit lanes, whatever the register width, so one kernel and one weight
//! layout serve all CPUs. Nothing here knows about weights or models.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod portable;

use bytemuck::{Pod, Zeroable, cast};
use half::f16;

use crate::{Error, Result};

pub const LANES: usize = 16;

/// A vector of floats in memory, on its own cache line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Lanes(pub [f32; LANES]);

pub type Words = [u32; LANES];
pub type Halves = [f16; LANES];

/// An instruction set. Only a successful CPU check creates a value, so its methods are safe to call.
///
/// They are fast only inside [`Isa::vectorize`], with every function in between `#[inline(always)]`.
pub trait Isa: Copy + Send + Sync {
    type Ints: Pod;
    type Floats: Pod;
    /// A factor or a total for [`Isa::weigh`].
    type Weighted: Pod;

    /// Whether the registers hold 32 vectors, rather than 8 or fewer.
    const ROOMY: bool;
    /// What [`Isa::dot_signed`] adds to every weight.
    const SIGNED_BIAS: i32;

    /// Runs `kernel` in a function compiled for this instruction set.
    fn vectorize<R>(self, kernel: impl FnOnce() -> R) -> R;

    fn splat_int(self, value: i32) -> Self::Ints;
    fn and(self, a: Self::Ints, b: Self::Ints) -> Self::Ints;
    fn or(self, a: Self::Ints, b: Self::Ints) -> Self::Ints;
    fn shift_left(self, a: Self::Ints, bits: usize) -> Self::Ints;
    fn shift_right(self, a: Self::Ints, bits: usize) -> Self::Ints;

    /// Adds to each lane the dot product of its four unsigned 7-bit `weights` and four signed `inputs`.
    ///
    /// `partial` is in the set's own form. It may keep the first two and the last two products of
    /// each step in wrapping 16-bit sums, so each of those sums must end within `i16`.
    fn dot(self, partial: Self::Ints, weights: Self::Ints, inputs: Self::Ints) -> Self::Ints;
    /// One lane of a partial sum, from its two halves.
    #[inline(always)]
    fn partial(first: i32, last: i32) -> i32 {
        (first & 0xFFFF) | (last << 16)
    }
    fn finish(self, partial: Self::Ints) -> Self::Floats;
    /// Signed byte `index` of each lane, ready for [`Isa::weigh`].
    fn factor(self, words: Self::Ints, index: usize) -> Self::Weighted;
    /// A small whole number, ready for [`Isa::weigh`].
    #[inline(always)]
    fn multiplier(value: i32) -> i32 {
        Self::partial(value, value)
    }
    /// `total + partial * factor * multiplier`. The last two must multiply within `i16`.
    fn weigh(
        self,
        total: Self::Weighted,
        partial: Self::Ints,
        factor: Self::Weighted,
        multiplier: i32,
    ) -> Self::Weighted;
    fn finish_weighted(self, total: Self::Weighted) -> Self::Floats;

    /// Like [`Isa::dot`] for signed 8-bit weights, into plain 32-bit sums. No input may be -128.
    fn dot_signed(self, sums: Self::Ints, weights: Self::Ints, inputs: Self::Ints) -> Self::Ints;
    /// Adds to each lane the dot product of two pairs of `i16`.
    fn dot_pairs(self, sums: Self::Ints, a: Self::Ints, b: Self::Ints) -> Self::Ints;

    fn splat(self, value: f32) -> Self::Floats;
    fn add(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    fn sub(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    fn mul(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    fn div(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    fn min(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    fn max(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    /// `a * b + c`.
    fn mul_add(self, a: Self::Floats, b: Self::Floats, c: Self::Floats) -> Self::Floats;

    fn to_floats(self, a: Self::Ints) -> Self::Floats;
    /// Rounds to the nearest integer, ties to even.
    fn round(self, a: Self::Floats) -> Self::Ints;
    /// Narrows lanes that are within `i8`.
    fn to_bytes(self, a: Self::Ints) -> [i8; LANES];
    fn load_f16(self, halves: &Halves) -> Self::Floats;
    /// Zero-extends sixteen `u16`.
    fn load_u16(self, halves: &[u16; LANES]) -> Self::Ints;

    #[inline(always)]
    fn load(self, lanes: &Lanes) -> Self::Floats {
        cast(*lanes)
    }

    #[inline(always)]
    fn store(self, a: Self::Floats) -> Lanes {
        cast(a)
    }

    #[inline(always)]
    fn load_words(self, words: &Words) -> Self::Ints {
        cast(*words)
    }

    /// `(a >> shift) & mask`, with `mask` repeated in every byte.
    #[inline(always)]
    fn bit_field(self, a: Self::Ints, shift: usize, mask: u8) -> Self::Ints {
        self.and(self.shift_right(a, shift), self.splat_int(cast([mask; 4])))
    }

    #[inline(always)]
    fn sum_lanes(self, a: Self::Floats) -> f32 {
        fold_lanes(cast(a), |a, b| a + b)
    }

    #[inline(always)]
    fn max_lane(self, a: Self::Floats) -> f32 {
        fold_lanes(cast(a), |a, b| if a > b { a } else { b })
    }
}

/// Folds by halves, an order that the compiler can keep in vector registers.
#[inline(always)]
fn fold_lanes(mut lanes: [f32; LANES], combine: impl Fn(f32, f32) -> f32) -> f32 {
    for half in [8, 4, 2, 1] {
        for lane in 0..half {
            lanes[lane] = combine(lanes[lane], lanes[lane + half]);
        }
    }
    lanes[0]
}

/// Asks for the cache line `offset` bytes after `item`, which need not be valid memory.
#[inline(always)]
pub fn prefetch<T>(item: &T, offset: usize) {
    let address = std::ptr::from_ref(item).cast::<i8>().wrapping_add(offset);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// An instruction set that this CPU has.
#[derive(Clone, Copy, Debug)]
pub enum Cpu {
    #[cfg(target_arch = "x86_64")]
    Avx512(avx512::Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Avx2),
    Portable(portable::Portable),
}

impl Cpu {
    /// Every usable set, fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        [
            #[cfg(target_arch = "x86_64")]
            avx512::Avx512::detect().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            avx2::Avx2::detect().map(Self::Avx2),
            Some(Self::Portable(portable::Portable)),
        ]
        .into_iter()
        .flatten()
    }

    pub fn best() -> Self {
        Self::available().next().expect("the portable set runs anywhere")
    }

    pub fn named(name: &str) -> Result<Self> {
        Self::available().find(|cpu| cpu.name().eq_ignore_ascii_case(name)).ok_or_else(|| Error::NoSuchIsa {
            wanted: name.to_owned(),
            available: Self::available().map(Self::name).collect::<Vec<_>>().join(", "),
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            Self::Portable(_) => "portable",
        }
    }
}

/// Evaluates an expression with a name bound to the [`Isa`] inside a [`Cpu`].
macro_rules! with_isa {
    ($cpu:expr, |$isa:ident| $body:expr) => {
        match $cpu {
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Cpu::Avx512($isa) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Cpu::Avx2($isa) => $body,
            $crate::simd::Cpu::Portable($isa) => $body,
        }
    };
}
pub(crate) use with_isa;

/// Runs a block through [`Isa::vectorize`].
macro_rules! vectorized {
    ($isa:expr, $body:block) => {
        $isa.vectorize(
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use vectorized;
