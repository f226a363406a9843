//! The vector operations that kernels need, and their implementation on each instruction set.
//!
//! Every vector has sixteen 32-bit lanes, whatever the register width, so one kernel and one weight
//! layout serve all CPUs. Nothing here knows about weights or models.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;

use bytemuck::{Pod, Zeroable, cast};
use half::f16;
use wide::f32x4;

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

    /// Whether the registers hold 32 vectors, rather than 8 or fewer.
    const ROOMY: bool;
    /// Whether a partial sum is two wrapping `i16`, for the first two and the last two products of each
    /// step, rather than one `i32`.
    const SPLIT_SUMS: bool;
    /// What [`Isa::dot_signed`] expects to have been added to every weight.
    const SIGNED_BIAS: u8;

    /// Whether to tune for AMD's AVX-512 cores, which multiply in only two of four vector pipes. If so,
    /// [`Isa::dot`] takes weights up to 255.
    #[inline(always)]
    fn is_amd(self) -> bool {
        false
    }

    /// Runs `kernel` in a function compiled for this instruction set.
    fn vectorize<R>(self, kernel: impl FnOnce() -> R) -> R;

    fn splat_int(self, value: i32) -> Self::Ints;
    fn and(self, a: Self::Ints, b: Self::Ints) -> Self::Ints;
    fn or(self, a: Self::Ints, b: Self::Ints) -> Self::Ints;
    fn shift_left(self, a: Self::Ints, bits: usize) -> Self::Ints;
    fn shift_right(self, a: Self::Ints, bits: usize) -> Self::Ints;
    fn sub_ints(self, a: Self::Ints, b: Self::Ints) -> Self::Ints;
    fn add_bytes(self, a: Self::Ints, b: Self::Ints) -> Self::Ints;
    /// Replaces each byte, which is below 16, with that entry of `table`.
    fn look_up(self, table: [u8; 16], indices: Self::Ints) -> Self::Ints;

    /// Adds to each lane the dot product of its four unsigned 7-bit `weights` and four signed `inputs`.
    /// Both halves of a split sum must end within `i16`.
    fn dot(self, partial: Self::Ints, weights: Self::Ints, inputs: Self::Ints) -> Self::Ints;
    fn finish(self, partial: Self::Ints) -> Self::Floats;
    /// Signed byte `index` of each lane, ready for [`Isa::weigh`].
    fn factor(self, words: Self::Ints, index: usize) -> Self::Ints;
    /// `total + partial * factor * multiplier`. The partial sum and the product of the other two must
    /// be within `i16`. For split sums, `multiplier` is repeated in both halves.
    fn weigh(self, total: Self::Ints, partial: Self::Ints, factor: Self::Ints, multiplier: i32)
    -> Self::Ints;

    /// Like [`Isa::dot`] for 8-bit weights, into plain 32-bit sums. No input may be -128.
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
    /// Narrows lanes that are within `i16`.
    fn to_shorts(self, a: Self::Ints) -> [i16; LANES];
    /// The even lanes of `a` and then of `b`, and likewise the odd lanes.
    fn unzip(self, a: Self::Floats, b: Self::Floats) -> [Self::Floats; 2];
    /// Sign-extends each lane's two bytes to a pair of `i16`.
    fn load_byte_pairs(self, pairs: &[[i8; 2]; LANES]) -> Self::Ints;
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
    fn splat_byte(self, value: u8) -> Self::Ints {
        self.splat_int(cast([value; 4]))
    }

    /// `(words >> shift) & mask`, with `mask` repeated in every byte. A negative `shift` goes left.
    #[inline(always)]
    fn bit_field(self, words: Words, shift: isize, mask: u8) -> Self::Ints {
        let (words, bits) = (cast(words), shift.unsigned_abs());
        let moved = if shift < 0 { self.shift_left(words, bits) } else { self.shift_right(words, bits) };
        self.and(moved, self.splat_byte(mask))
    }

    #[inline(always)]
    fn abs(self, a: Self::Floats) -> Self::Floats {
        cast(self.and(cast(a), self.splat_int(i32::MAX)))
    }

    #[inline(always)]
    fn sum_lanes(self, a: Self::Floats) -> f32 {
        fold_lanes(cast(a), |a, b| a + b)
    }

    #[inline(always)]
    fn max_lane(self, a: Self::Floats) -> f32 {
        fold_lanes(cast(a), f32x4::fast_max)
    }
}

/// Defines [`Isa`] methods for vectors of several registers: one expression, with `$part` as the index.
macro_rules! by_parts {
    ($part:ident in $parts:tt; $(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        #[allow(unused_unsafe)]
        fn $name(self, $($argument: $type),*) -> $result {
            // SAFETY: `self` proves that the CPU has the instructions, and none takes a pointer.
            unsafe { by_parts!(@ $part, $parts, $body) }
        }
    )*};
    (@ $part:ident, [$($index:literal)+], $body:expr) => {
        [$({ let $part: usize = $index; _ = $part; $body }),+]
    };
}
use by_parts;

/// Folds by halves, in an order that is the same on every set.
#[inline(always)]
fn fold_lanes([a, b, c, d]: [f32x4; 4], combine: impl Fn(f32x4, f32x4) -> f32x4) -> f32 {
    let four = combine(combine(a, c), combine(b, d));
    let two = combine(four.interleave_low(four), four.interleave_high(four));
    combine(two, two.interleave_high(two)).to_array()[0]
}

/// Asks for the cache line `offset` bytes after `item`, which need not be valid memory.
#[inline(always)]
pub fn prefetch<T>(item: *const T, offset: usize) {
    let address = item.cast::<i8>().wrapping_add(offset);
    // SAFETY: the instruction is part of the base architecture, and never faults.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address);
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(readonly, nostack, preserves_flags));
    }
}

/// An instruction set that this CPU has.
#[derive(Clone, Copy, Debug)]
pub enum Cpu {
    #[cfg(target_arch = "x86_64")]
    Avx512(avx512::Avx512),
    #[cfg(target_arch = "x86_64")]
    AvxVnni(avx2::Avx2<true>),
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Avx2<false>),
    #[cfg(target_arch = "aarch64")]
    Neon(neon::Neon),
    Portable(portable::Portable),
}

impl Cpu {
    /// Every usable set, fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        [
            #[cfg(target_arch = "x86_64")]
            avx512::Avx512::detect().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            avx512::Avx512::detect().map(|isa| Self::Avx512(isa.other_tuning())),
            #[cfg(target_arch = "x86_64")]
            avx2::Avx2::detect().map(Self::AvxVnni),
            #[cfg(target_arch = "x86_64")]
            avx2::Avx2::detect().map(Self::Avx2),
            #[cfg(target_arch = "aarch64")]
            neon::Neon::detect().map(Self::Neon),
            Some(Self::Portable(portable::Portable)),
        ]
        .into_iter()
        .flatten()
    }

    pub fn best() -> Self {
        Self::available().next().expect("the portable set runs anywhere")
    }

    /// The set with this name, or the fastest of the family that the part before a dash names.
    pub fn named(name: &str) -> Result<Self> {
        let matches = |cpu: &Self| {
            cpu.name().split('-').take(1).chain([cpu.name()]).any(|own| own.eq_ignore_ascii_case(name))
        };
        Self::available().find(matches).ok_or_else(|| Error::NoSuchIsa {
            wanted: name.to_owned(),
            available: Self::available().map(Self::name).collect::<Vec<_>>().join(", "),
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(isa) if isa.is_amd() => "avx512-amd",
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512-intel",
            #[cfg(target_arch = "x86_64")]
            Self::AvxVnni(_) => "avx2-vnni",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2-plain",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => "neon",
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
            $crate::simd::Cpu::AvxVnni($isa) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Cpu::Avx2($isa) => $body,
            #[cfg(target_arch = "aarch64")]
            $crate::simd::Cpu::Neon($isa) => $body,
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
