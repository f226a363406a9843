//! One thread's part of a product with a few tokens. That is bound by memory, so weights are decoded
//! in registers as they arrive. Intel's cores read fastest from several far-apart streams, AMD's from one.

use std::array::from_fn;

use bytemuck::Zeroable;

use crate::{
    arithmetic::{Arithmetic, Grid, for_cells},
    quant::{InputOf, Tile},
    simd::{Isa, Lanes, prefetch, vectorized},
};

/// How much memory a thread asks for ahead of its arithmetic, over all its streams.
const PREFETCH_BYTES: usize = 8192;

/// The most tokens whose sums fit the registers.
pub const fn max_tokens<I: Isa>() -> usize {
    if I::ROOMY { 8 } else { 4 }
}

/// Sets `sums[strip][token]` from `tiles[strip][tile]` and `inputs[block][token]`, after which come
/// [`max_tokens`] spare inputs.
pub fn multiply<I: Isa, W: Tile>(
    isa: I,
    tiles: &[W],
    inputs: &[InputOf<W>],
    tokens: usize,
    sums: &mut [Lanes],
) {
    let kernel = match (I::ROOMY, isa.is_amd(), tokens) {
        (true, true, 1) => streams::<I, W, 1, 1>,
        (true, true, ..=4) => streams::<I, W, 1, 4>,
        (true, true, _) => streams::<I, W, 1, 8>,
        (true, false, 1) => streams::<I, W, 4, 1>,
        (true, false, ..=4) => streams::<I, W, 2, 4>,
        (true, false, _) => streams::<I, W, 2, 8>,
        (false, _, 1) => streams::<I, W, 2, 1>,
        (false, _, _) => streams::<I, W, 1, 4>,
    };
    kernel(isa, tiles, inputs, tokens, sums);
}

/// Reads `R` streams for up to `T` tokens. Streams past the end repeat the last, and tokens past the end
/// are computed from whatever lies there.
fn streams<I: Isa, W: Tile, const R: usize, const T: usize>(
    isa: I,
    tiles: &[W],
    inputs: &[InputOf<W>],
    tokens: usize,
    sums: &mut [Lanes],
) {
    let strips = sums.len() / tokens;
    let (apart, length) = (strips.div_ceil(R), tiles.len() / strips);
    vectorized!(isa, {
        // A batch takes its weights in bursts, so it looks further.
        let ahead = T.min(2) * PREFETCH_BYTES / R;
        let tokens = if T == 1 { 1 } else { tokens };
        for first in 0..apart {
            let own_strips: [usize; R] = from_fn(|r| (first + r * apart).min(strips - 1));
            let mut grid: Grid<I::Floats, R, T> = Zeroable::zeroed();
            for index in 0..length {
                let tiles: [&W; R] = from_fn(|r| &tiles[own_strips[r] * length + index]);
                for block in 0..W::BLOCKS {
                    let group: &[_; T] =
                        inputs[(index * W::BLOCKS + block) * tokens..].first_chunk().expect("spare inputs");
                    let mut scales = [tiles[0].scales(isa, block); R];
                    for r in 1..R {
                        scales[r] = tiles[r].scales(isa, block);
                    }
                    <W::Arithmetic>::accumulate::<I, R, T, false>(
                        isa,
                        &scales,
                        #[inline(always)]
                        |r, step| {
                            let steps = <W::Arithmetic>::STEPS;
                            let (step, pace) =
                                (block * steps + step, size_of::<W>().div_ceil(W::BLOCKS * steps));
                            prefetch(tiles[r], ahead + step * pace);
                            tiles[r].weights(isa, step)
                        },
                        group.each_ref(),
                        &mut grid,
                    );
                }
            }
            for_cells!(|r, t| if t < tokens {
                sums[own_strips[r] * tokens + t] = isa.store(grid[r][t])
            });
        }
    });
}
