//! Weight formats. Each has a block as GGUF stores it, a tile of sixteen such blocks as MLF2
//! stores them, and the arithmetic on a tile. Nothing here knows about files or threads.

mod fit;
pub mod float;
pub mod input;
pub mod q4_k;
pub mod q5_0;
pub mod q6_k;
pub mod q8_0;

use std::fmt;

use bytemuck::{Pod, bytes_of, pod_read_unaligned};
use serde::{Deserialize, Serialize};

use crate::simd::{Isa, LANES};
use input::Input;

/// A run of one row's weights.
pub trait Block: Pod {
    const WEIGHTS: usize;
    /// The size in bytes of each field, in order.
    const FIELDS: &[usize];

    fn quantize(weights: &[f32]) -> Self;
    fn dequantize(&self, weights: &mut [f32]);

    /// Reorders bits within fields, where the kernel wants another order than GGUF's.
    fn to_tile_order(self) -> Self {
        self
    }

    fn to_gguf_order(self) -> Self {
        self
    }
}

/// Sixteen rows' weights for one [`Input`], with each row in its own lane.
pub trait Tile: Pod {
    type Input: Input;
    /// The tile's scale factors, decoded.
    type Scales<I: Isa>: Copy;
    /// How many vectors of weights the tile holds.
    const STEPS: usize;

    fn scales<I: Isa>(&self, isa: I) -> Self::Scales<I>;
    fn weights<I: Isa>(&self, isa: I, step: usize) -> I::Ints;

    /// Adds the products of `R` tiles and `T` tokens to `sums`. No result depends on `R` or `T`.
    /// `weights(r, step)` gives tile `r`'s [`Tile::weights`], decoded now or earlier.
    fn accumulate<I: Isa, const R: usize, const T: usize>(
        isa: I,
        scales: &[Self::Scales<I>; R],
        weights: impl Fn(usize, usize) -> I::Ints,
        inputs: &[Self::Input; T],
        sums: &mut Grid<I::Floats, R, T>,
    );
}

/// A value for each of `R` tiles and `T` tokens, kept in registers.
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

/// Takes the steps at some offsets from `$first`: loads every tile's weights once, and sets each cell
/// of a [`Grid`] to `$dot`. Written out, because the compiler leaves such a loop rolled.
macro_rules! fold_steps {
    ($grid:ident, $first:expr, [$($offset:literal)+], $weights:ident,
     |$cell:ident, $weight:ident, $t:ident, $step:ident| $dot:expr) => {$(
        let $step = $first + $offset;
        let mut loaded = [bytemuck::Zeroable::zeroed(); R];
        for (r, weight) in loaded.iter_mut().enumerate() {
            *weight = $weights(r, $step);
        }
        $crate::quant::for_cells!(|r, $t| {
            let ($cell, $weight) = ($grid[r][$t], loaded[r]);
            $grid[r][$t] = $dot;
        });
    )+};
}
pub(crate) use fold_steps;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(non_camel_case_types)]
pub enum Quant {
    F32,
    F16,
    BF16,
    Q4_K,
    Q5_0,
    Q6_K,
    Q8_0,
}

/// Evaluates an expression with two names bound to a [`Quant`]'s [`Block`] and [`Tile`] types.
macro_rules! with_format {
    ($quant:expr, |$block:ident, $tile:ident| $body:expr) => {
        $crate::quant::with_format!(@ $quant, $block, $tile, $body;
            F32: f32, $crate::quant::float::FloatTile<f32>;
            F16: half::f16, $crate::quant::float::FloatTile<half::f16>;
            BF16: half::bf16, $crate::quant::float::FloatTile<half::bf16>;
            Q4_K: $crate::quant::q4_k::Q4K, $crate::quant::q4_k::Q4KTile;
            Q5_0: $crate::quant::q5_0::Q5, $crate::quant::q5_0::Q5Tile;
            Q6_K: $crate::quant::q6_k::Q6K, $crate::quant::q6_k::Q6KTile;
            Q8_0: $crate::quant::q8_0::Q8, $crate::quant::q8_0::Q8Tile;
        )
    };
    (@ $quant:expr, $block:ident, $tile:ident, $body:expr; $($name:ident: $b:ty, $t:ty;)*) => {
        match $quant {$(
            $crate::quant::Quant::$name => {
                #[allow(dead_code)]
                type $block = $b;
                #[allow(dead_code)]
                type $tile = $t;
                $body
            }
        )*}
    };
}
pub(crate) use with_format;

impl Quant {
    pub fn block_weights(self) -> usize {
        with_format!(self, |B, _T| B::WEIGHTS)
    }

    /// The size of `columns` weights, a whole number of blocks.
    pub fn row_bytes(self, columns: usize) -> usize {
        with_format!(self, |B, _T| (columns / B::WEIGHTS).saturating_mul(size_of::<B>()))
    }

    pub fn quantize(self, weights: &[f32], blocks: &mut [u8]) {
        with_format!(self, |B, _T| {
            for (weights, block) in
                weights.chunks_exact(B::WEIGHTS).zip(blocks.chunks_exact_mut(size_of::<B>()))
            {
                block.copy_from_slice(bytes_of(&B::quantize(weights)));
            }
        });
    }

    pub fn dequantize(self, blocks: &[u8], weights: &mut [f32]) {
        with_format!(self, |B, _T| {
            for (block, weights) in
                blocks.chunks_exact(size_of::<B>()).zip(weights.chunks_exact_mut(B::WEIGHTS))
            {
                pod_read_unaligned::<B>(block).dequantize(weights);
            }
        });
    }

    /// Writes a row of GGUF blocks into lane `lane` of a strip of tiles.
    pub fn tile_row(self, row: &[u8], lane: usize, strip: &mut [u8]) {
        with_format!(self, |B, _T| {
            let tiles = strip.chunks_exact_mut(LANES * size_of::<B>());
            for (block, tile) in row.chunks_exact(size_of::<B>()).zip(tiles) {
                let block = pod_read_unaligned::<B>(block).to_tile_order();
                for_units::<B>(lane, |in_block, in_tile| {
                    tile[in_tile].copy_from_slice(&bytes_of(&block)[in_block])
                });
            }
        });
    }

    /// The weights of the row in lane `lane` of a strip of tiles.
    pub fn dequantize_lane(self, strip: &[u8], lane: usize, weights: &mut [f32]) {
        with_format!(self, |B, _T| {
            let tiles = strip.chunks_exact(LANES * size_of::<B>());
            for (tile, weights) in tiles.zip(weights.chunks_exact_mut(B::WEIGHTS)) {
                let mut block: B = bytemuck::Zeroable::zeroed();
                let bytes = bytemuck::bytes_of_mut(&mut block);
                for_units::<B>(lane, |in_block, in_tile| bytes[in_block].copy_from_slice(&tile[in_tile]));
                block.to_gguf_order().dequantize(weights);
            }
        });
    }
}

impl fmt::Display for Quant {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// Tiling cuts a block's fields into units of four bytes (two for a half float) and puts the sixteen
/// rows' copies of each unit side by side. Calls `visit` with each unit's place in the block and tile.
#[inline(always)]
fn for_units<B: Block>(lane: usize, mut visit: impl FnMut(std::ops::Range<usize>, std::ops::Range<usize>)) {
    let mut start = 0;
    for &size in B::FIELDS {
        let mut unit = |at: usize, size: usize| {
            visit(at..at + size, at * LANES + lane * size..at * LANES + (lane + 1) * size)
        };
        if size == 2 {
            unit(start, 2);
        } else {
            (0..size / 4).for_each(|word| unit(start + 4 * word, 4));
        }
        start += size;
    }
}

/// `1 / scale`, or zero for a block with nothing in it.
fn inverse(scale: f32) -> f32 {
    if scale.is_normal() { 1.0 / scale } else { 0.0 }
}

/// The value furthest from zero, with its sign.
fn extreme(values: &[f32]) -> f32 {
    values.iter().fold(0.0, |best: f32, &value| if value.abs() > best.abs() { value } else { best })
}

/// Adding 1.5 * 2^23 to a small float rounds it, with no call into libm.
const ROUNDING_SHIFT: f32 = 12_582_912.0;

/// `value` rounded into `low..=high`.
#[inline(always)]
fn nearest(value: f32, low: i32, high: i32) -> i32 {
    let shifted = value.clamp(low as f32, high as f32) + ROUNDING_SHIFT;
    shifted.to_bits().wrapping_sub(ROUNDING_SHIFT.to_bits()) as i32
}
