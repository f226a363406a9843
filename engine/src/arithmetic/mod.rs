//! How decoded weights multiply activations. A few kinds of arithmetic serve every weight format, and
//! none knows how its weights were stored.
//!
//! Sixteen rows each have a lane, so no sum crosses lanes. A step is one vector of weights.

mod float;
mod scaled;
mod stepped;

use bytemuck::Pod;

pub use float::Floating;
pub use scaled::{Bytes, Centred, Line};
pub use stepped::{Stepped, Steps};

use crate::simd::{Isa, Lanes};

/// A block of one token's activations, in the form that an arithmetic takes.
pub trait Input: Pod + Send + Sync {
    const COLUMNS: usize;
    /// A number below [`FORMS`] that no other form has.
    const SLOT: usize;

    fn encode<I: Isa>(isa: I, values: &[Lanes]) -> Self;
}

/// How many forms of input there are.
pub const FORMS: usize = 5;

pub trait Arithmetic {
    type Input: Input;
    /// A block's scale factors.
    type Scales<I: Isa>: Copy;
    /// Steps in a block, a multiple of 8.
    const STEPS: usize;
    /// Whether there is a `FOLDED` way to the same sums, with more additions and fewer multiplications.
    /// It takes weights and scales that have been through [`Arithmetic::unpack`].
    const FOLDS: bool = false;

    /// Hands each of a block's steps to `keep`, to be used for many tokens.
    #[inline(always)]
    fn unpack<I: Isa, const FOLDED: bool>(
        _: I,
        _: &mut Self::Scales<I>,
        weights: impl Fn(usize) -> I::Ints,
        mut keep: impl FnMut(usize, I::Ints),
    ) {
        for first in (0..Self::STEPS).step_by(8) {
            unrolled!(offset in [0 1 2 3 4 5 6 7] { keep(first + offset, weights(first + offset)) });
        }
    }

    /// Adds the products of `R` blocks and `T` tokens to `sums`. No result depends on `R` or `T`.
    /// `weights(r, step)` is asked once for each step of each block.
    fn accumulate<I: Isa, const R: usize, const T: usize, const FOLDED: bool>(
        isa: I,
        scales: &[Self::Scales<I>; R],
        weights: impl FnMut(usize, usize) -> I::Ints,
        inputs: [&Self::Input; T],
        sums: &mut Grid<I::Floats, R, T>,
    );
}

/// A value for each of `R` strips and `T` tokens, kept in registers.
pub type Grid<V, const R: usize, const T: usize> = [[V; T]; R];

/// Runs a block for every cell of a [`Grid`]. Plain loops, because they always unroll and inline.
macro_rules! for_cells {
    (|$r:ident, $t:ident| $body:expr) => {
        #[allow(clippy::needless_range_loop)]
        for $t in 0..T {
            #[allow(clippy::needless_range_loop)]
            for $r in 0..R {
                $body;
            }
        }
    };
}
pub(crate) use for_cells;

/// Runs a block with `$name` bound to each of some numbers. The compiler would leave such a loop rolled.
macro_rules! unrolled {
    ($name:ident in [$($value:literal)+] $body:block) => {$({
        let $name: usize = $value;
        $body
    })+};
}
pub(crate) use unrolled;

/// One step of each of `R` blocks.
#[inline(always)]
fn load_step<I: Isa, const R: usize>(
    weights: &mut impl FnMut(usize, usize) -> I::Ints,
    step: usize,
) -> [I::Ints; R] {
    let mut loaded = [bytemuck::Zeroable::zeroed(); R];
    for (r, weight) in loaded.iter_mut().enumerate() {
        *weight = weights(r, step);
    }
    loaded
}

/// `1 / scale`, or zero for a block with nothing in it.
#[inline(always)]
pub fn inverse(scale: f32) -> f32 {
    if scale.is_normal() { 1.0 / scale } else { 0.0 }
}
