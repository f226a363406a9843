//! One thread's part of a product with a few tokens. That is bound by memory, so weights are decoded
//! in registers as they arrive. Intel's cores read fastest from several far-apart streams, AMD's from one.

use std::array::from_fn;

use bytemuck::Zeroable;

use crate::{
    arithmetic::{Arithmetic, Grid, for_cells},
    quant::{InputOf, Tile},
    simd::{Isa, Lanes, prefetch, vectorized},
};

pub const MAX_TOKENS: usize = 4;
/// How much memory a thread asks for ahead of its arithmetic, over all its streams.
const PREFETCH_BYTES: usize = 6144;

/// Sets `sums[strip][token]` from `tiles[strip][tile]` and `inputs[block][token]`.
pub fn multiply<I: Isa, W: Tile>(
    isa: I,
    tiles: &[W],
    inputs: &[InputOf<W>],
    tokens: usize,
    sums: &mut [Lanes],
) {
    match (tokens, I::ROOMY) {
        (1, true) if isa.is_amd() => streams::<I, W, 1, 1>(isa, tiles, inputs, 1, sums),
        (1, true) => streams::<I, W, 4, 1>(isa, tiles, inputs, 1, sums),
        (_, true) => streams::<I, W, 2, MAX_TOKENS>(isa, tiles, inputs, tokens, sums),
        (1, false) => streams::<I, W, 2, 1>(isa, tiles, inputs, 1, sums),
        (_, false) => streams::<I, W, 1, MAX_TOKENS>(isa, tiles, inputs, tokens, sums),
    }
}

/// Reads `R` streams for up to `T` tokens. Streams and tokens past the end repeat the last.
fn streams<I: Isa, W: Tile, const R: usize, const T: usize>(
    isa: I,
    tiles: &[W],
    inputs: &[InputOf<W>],
    tokens: usize,
    sums: &mut [Lanes],
) {
    let strips = sums.len() / tokens;
    let (apart, length) = (strips.div_ceil(R), tiles.len() / strips);
    let steps = <W::Arithmetic>::STEPS;
    vectorized!(isa, {
        let tokens = if T == 1 { 1 } else { tokens };
        let own_tokens: [usize; T] = from_fn(|t| t.min(tokens - 1));
        for first in 0..apart {
            let own_strips: [usize; R] = from_fn(|r| (first + r * apart).min(strips - 1));
            let mut grid: Grid<I::Floats, R, T> = Zeroable::zeroed();
            for (index, inputs) in inputs.chunks_exact(W::BLOCKS * tokens).enumerate() {
                let tiles: [&W; R] = from_fn(|r| &tiles[own_strips[r] * length + index]);
                for block in 0..W::BLOCKS {
                    let mut scales = [tiles[0].scales(isa, block); R];
                    for r in 1..R {
                        scales[r] = tiles[r].scales(isa, block);
                    }
                    <W::Arithmetic>::accumulate::<I, R, T, false>(
                        isa,
                        &scales,
                        #[inline(always)]
                        |r, step| {
                            let (step, pace) =
                                (block * steps + step, size_of::<W>().div_ceil(W::BLOCKS * steps));
                            prefetch(tiles[r], PREFETCH_BYTES / R + step * pace);
                            tiles[r].weights(isa, step)
                        },
                        from_fn(|t| &inputs[block * tokens + own_tokens[t]]),
                        &mut grid,
                    );
                }
            }
            for_cells!(|r, t| sums[own_strips[r] * tokens + own_tokens[t]] = isa.store(grid[r][t]));
        }
    });
}
