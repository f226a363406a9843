//! One thread's part of a matrix product: some strips of sixteen rows, times every token.

use std::ops::Range;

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
struct Panel<'a, I: Isa, W: Tile, const R: usize> {
    weights: [[Lanes; R]; PANEL_STEPS],
    scales: [[W::Scales<I>; R]; PANEL_TILES],
    strips: [usize; R],
    /// The tiles that were decoded.
    sources: [&'a [W]; R],
    /// How much of the tiles after those has been asked for.
    prefetched: usize,
    /// How much more to ask for with each token, so that the wait hides behind the arithmetic.
    prefetch_pace: usize,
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
        sources: [&[]; R],
        prefetched: 0,
        prefetch_pace: (depth * size_of::<W>()).div_ceil(tokens),
    };
    for (inputs, first_block) in inputs.chunks(depth * tokens).zip((0..).step_by(depth)) {
        for first_strip in (0..strips).step_by(R) {
            // Strips past the end repeat the last, and write the same sums.
            panel.strips = std::array::from_fn(|r| (first_strip + r).min(strips - 1));
            panel.sources =
                panel.strips.map(|strip| &tiles[strip * blocks + first_block..][..inputs.len() / tokens]);
            panel.unpack(isa);
            let done = panel.apply::<T>(isa, inputs, 0..tokens, sums);
            let done = panel.apply::<2>(isa, inputs, done..tokens, sums);
            panel.apply::<1>(isa, inputs, done..tokens, sums);
        }
    }
}

impl<I: Isa, W: Tile, const R: usize> Panel<'_, I, W, R> {
    fn unpack(&mut self, isa: I) {
        self.prefetched = 0;
        vectorized!(isa, {
            for (r, tiles) in self.sources.iter().enumerate() {
                for (block, tile) in tiles.iter().enumerate() {
                    self.scales[block][r] = tile.scales(isa);
                    let steps = &mut self.weights[block * W::STEPS..][..W::STEPS];
                    for run in 0..W::STEPS / 8 {
                        for offset in 0..8 {
                            steps[8 * run + offset][r] = cast(tile.weights(isa, 8 * run + offset));
                        }
                    }
                }
            }
        });
    }

    /// Adds the panel's products for whole groups of `T` tokens, and returns the first token left.
    fn apply<const T: usize>(
        &mut self,
        isa: I,
        inputs: &[W::Input],
        tokens: Range<usize>,
        sums: &mut [Lanes],
    ) -> usize {
        vectorized!(isa, {
            let (mut first, tokens) = (tokens.start, tokens.end);
            let depth = self.sources[0].len().min(PANEL_STEPS / W::STEPS);
            while first + T <= tokens {
                self.prefetch_until((first + T) * self.prefetch_pace);
                let rows = self.strips.map(|strip| strip * tokens + first);
                let mut grid: Grid<I::Floats, R, T> = Zeroable::zeroed();
                for_cells!(|r, t| grid[r][t] = isa.load(&sums[rows[r]..][..T][t]));
                for block in 0..depth {
                    let group: &[_; T] =
                        inputs[block * tokens + first..].first_chunk().expect("a whole group");
                    W::accumulate(
                        isa,
                        &self.scales[block],
                        #[inline(always)]
                        |r, step| {
                            // Inputs are read in an order that the hardware does not prefetch.
                            if r == 0 && step % 2 == 0 {
                                prefetch(
                                    group,
                                    size_of_val(group) + step * size_of_val(group).div_ceil(W::STEPS),
                                );
                            }
                            cast(self.weights[block * W::STEPS + step][r])
                        },
                        group,
                        &mut grid,
                    );
                }
                for_cells!(|r, t| sums[rows[r]..][..T][t] = isa.store(grid[r][t]));
                first += T;
            }
            first
        })
    }

    #[inline(always)]
    fn prefetch_until(&mut self, bytes: usize) {
        while self.prefetched < bytes {
            for tiles in self.sources {
                prefetch(&tiles[0], size_of_val(tiles) + self.prefetched);
            }
            self.prefetched += size_of::<Lanes>();
        }
    }
}
