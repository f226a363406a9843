//! One thread's part of a matrix product: some strips of sixteen rows, times every token.

use bytemuck::{Zeroable, cast, cast_slice};

use crate::{
    quant::{Grid, Tile, for_cells},
    simd::{Isa, Lanes, prefetch, vectorized},
};

/// How much memory a thread asks for ahead of its arithmetic, over all its streams.
const PREFETCH_BYTES: usize = 8192;
/// Vectors of weights that a panel unpacks from each strip. A panel stays in the L1 cache.
const PANEL_STEPS: usize = 64;
/// The most tiles that `PANEL_STEPS` can cover.
const PANEL_TILES: usize = 8;

/// Sets `sums[strip][token]` from `tiles[strip][block]` and `inputs[block][token]`.
pub fn multiply<I: Isa, W: Tile>(
    isa: I,
    tiles: &[u8],
    inputs: &[W::Input],
    tokens: usize,
    sums: &mut [Lanes],
) {
    let tiles: &[W] = cast_slice(tiles);
    match (tokens, I::ROOMY) {
        (1, true) => stream::<I, W, 4>(isa, tiles, inputs, sums),
        (1, false) => stream::<I, W, 2>(isa, tiles, inputs, sums),
        (_, true) => panels::<I, W, 2, 6>(isa, tiles, inputs, tokens, sums),
        (_, false) => panels::<I, W, 1, 4>(isa, tiles, inputs, tokens, sums),
    }
}

/// One token is bound by memory, which is fastest read as `R` far-apart streams.
fn stream<I: Isa, W: Tile, const R: usize>(isa: I, tiles: &[W], inputs: &[W::Input], sums: &mut [Lanes]) {
    let apart = sums.len().div_ceil(R);
    vectorized!(isa, {
        for first in 0..apart {
            // Streams past the end repeat the last strip.
            let strips: [usize; R] = std::array::from_fn(|r| (first + r * apart).min(sums.len() - 1));
            let mut grid: Grid<I::Floats, R, 1> = Zeroable::zeroed();
            for (block, input) in inputs.iter().enumerate() {
                let tiles: [&W; R] = std::array::from_fn(|r| &tiles[strips[r] * inputs.len() + block]);
                let mut scales = [tiles[0].scales(isa); R];
                for r in 1..R {
                    scales[r] = tiles[r].scales(isa);
                }
                W::accumulate(
                    isa,
                    &scales,
                    #[inline(always)]
                    |r, step| {
                        prefetch(tiles[r], PREFETCH_BYTES / R + step * size_of::<W>().div_ceil(W::STEPS));
                        tiles[r].weights(isa, step)
                    },
                    std::array::from_ref(input),
                    &mut grid,
                );
            }
            for r in 0..R {
                sums[strips[r]] = isa.store(grid[r][0]);
            }
        }
    });
}

/// A few tiles from each of `R` strips, decoded once for all tokens.
struct Panel<I: Isa, W: Tile, const R: usize> {
    weights: [[Lanes; R]; PANEL_STEPS],
    scales: [[W::Scales<I>; R]; PANEL_TILES],
    strips: [usize; R],
}

/// Many tokens are bound by arithmetic, so weights are decoded once and used `T` tokens at a time.
fn panels<I: Isa, W: Tile, const R: usize, const T: usize>(
    isa: I,
    tiles: &[W],
    inputs: &[W::Input],
    tokens: usize,
    sums: &mut [Lanes],
) {
    let (blocks, strips) = (inputs.len() / tokens, sums.len() / tokens);
    let depth = PANEL_STEPS / W::STEPS;
    sums.fill(Lanes::default());
    let mut panel = Panel::<I, W, R> {
        weights: Zeroable::zeroed(),
        scales: [[vectorized!(isa, { tiles[0].scales(isa) }); R]; PANEL_TILES],
        strips: [0; R],
    };
    for (inputs, first_block) in inputs.chunks(depth * tokens).zip((0..).step_by(depth)) {
        for first_strip in (0..strips).step_by(R) {
            // Strips past the end repeat the last, and write the same sums.
            panel.strips = std::array::from_fn(|r| (first_strip + r).min(strips - 1));
            panel.unpack(isa, &tiles[first_block..], blocks, inputs.len() / tokens);
            let done = panel.apply::<T>(isa, inputs, 0..tokens, sums);
            let done = panel.apply::<2>(isa, inputs, done..tokens, sums);
            panel.apply::<1>(isa, inputs, done..tokens, sums);
        }
    }
}

impl<I: Isa, W: Tile, const R: usize> Panel<I, W, R> {
    fn unpack(&mut self, isa: I, tiles: &[W], strip_length: usize, depth: usize) {
        let ahead = depth * size_of::<W>();
        vectorized!(isa, {
            for r in 0..R {
                for (block, tile) in tiles[self.strips[r] * strip_length..][..depth].iter().enumerate() {
                    self.scales[block][r] = tile.scales(isa);
                    for (step, weights) in self.weights[block * W::STEPS..][..W::STEPS].iter_mut().enumerate()
                    {
                        prefetch(tile, ahead + step * size_of::<W>().div_ceil(W::STEPS));
                        weights[r] = cast(tile.weights(isa, step));
                    }
                }
            }
        });
    }

    /// Adds the panel's products for whole groups of `T` tokens, and returns the first token left.
    #[inline(never)]
    fn apply<const T: usize>(
        &self,
        isa: I,
        inputs: &[W::Input],
        tokens: std::ops::Range<usize>,
        sums: &mut [Lanes],
    ) -> usize {
        let (mut first, tokens) = (tokens.start, tokens.end);
        let depth = (inputs.len() / tokens).min(PANEL_STEPS / W::STEPS);
        vectorized!(isa, {
            while first + T <= tokens {
                let mut grid: Grid<I::Floats, R, T> = Zeroable::zeroed();
                for_cells!(|r, t| grid[r][t] = isa.load(&sums[self.strips[r] * tokens + first + t]));
                for block in 0..depth {
                    W::accumulate(
                        isa,
                        &self.scales[block],
                        #[inline(always)]
                        |r, step| cast(self.weights[block * W::STEPS + step][r]),
                        inputs[block * tokens + first..].first_chunk().expect("a whole group"),
                        &mut grid,
                    );
                }
                for_cells!(|r, t| sums[self.strips[r] * tokens + first + t] = isa.store(grid[r][t]));
                first += T;
            }
        });
        first
    }
}
