//! One thread's part of a product with many tokens. That is bound by arithmetic, so a panel of weights
//! is decoded once into the L1 cache and used for every token, while the next is fetched.

use std::array::from_fn;

use arrayvec::ArrayVec;
use bytemuck::{Zeroable, cast};

use crate::{
    arithmetic::{Arithmetic, Grid, for_cells},
    quant::{InputOf, Tile},
    simd::{Isa, Lanes, prefetch, vectorized},
};

/// Vectors of weights that a panel holds of each strip.
const PANEL_STEPS: usize = 128;
/// The most blocks that `PANEL_STEPS` can cover.
const PANEL_BLOCKS: usize = PANEL_STEPS / 8;
/// With more tokens than this, reading the inputs costs more than reading the weights.
const FEW_TOKENS: usize = 64;

/// Sets `sums[strip][token]` from `tiles[strip][tile]` and `inputs[block][token]`.
pub fn multiply<I: Isa, W: Tile>(
    isa: I,
    tiles: &[W],
    inputs: &[InputOf<W>],
    tokens: usize,
    sums: &mut [Lanes],
) {
    if !I::ROOMY {
        panels::<I, W, 1, 4, false>(isa, tiles, inputs, tokens, sums);
    } else if <W::Arithmetic>::FOLDS && isa.is_amd() {
        panels::<I, W, 2, 4, true>(isa, tiles, inputs, tokens, sums);
    } else {
        panels::<I, W, 2, 6, false>(isa, tiles, inputs, tokens, sums);
    }
}

/// Goes through panels of `R` far-apart strips, `T` tokens at a time.
fn panels<I: Isa, W: Tile, const R: usize, const T: usize, const FOLDED: bool>(
    isa: I,
    tiles: &[W],
    inputs: &[InputOf<W>],
    tokens: usize,
    sums: &mut [Lanes],
) {
    let strips = sums.len() / tokens;
    let (apart, length) = (strips.div_ceil(R), tiles.len() / strips);
    let depth = PANEL_STEPS / (W::BLOCKS * <W::Arithmetic>::STEPS);
    // Few tokens follow each stream to its end. Many share each part of their inputs among all strips.
    let together = if tokens <= FEW_TOKENS { 1 } else { apart };
    let mut panel = Panel::<I, W::Arithmetic, R, FOLDED> {
        weights: Zeroable::zeroed(),
        scales: ArrayVec::new(),
        rows: [0; R],
        leads: true,
        next: [std::ptr::null(); R],
        pace: (depth * size_of::<W>() * PACE_UNIT).div_ceil(tokens * LINE),
    };
    for group in (0..apart).step_by(together) {
        for (inputs, start) in inputs.chunks(depth * W::BLOCKS * tokens).zip((0..).step_by(depth)) {
            // After its last tile, each strip gives way to one that the caller is likely to bring next.
            let next = match (together, start + depth < length) {
                (1, _) => 2 * depth,
                (_, true) => depth,
                (_, false) => tiles.len() - start,
            };
            panel.leads = start == 0;
            for first in group..group + together {
                // A strip past the end repeats the panel's first, and writes the same sums.
                let own_strips: [usize; R] =
                    from_fn(|r| Some(first + r * apart).filter(|&strip| strip < strips).unwrap_or(first));
                let sources =
                    own_strips.map(|strip| &tiles[strip * length..][start..length.min(start + depth)]);
                panel.rows = own_strips.map(|strip| strip * tokens);
                panel.next = sources.map(|tiles| tiles.as_ptr().wrapping_add(next).cast());
                panel.unpack(isa, sources);
                let done = panel.apply::<T>(isa, inputs, tokens, 0, sums);
                let done = panel.apply::<2>(isa, inputs, tokens, done, sums);
                panel.apply::<1>(isa, inputs, tokens, done, sums);
            }
        }
    }
}

const LINE: usize = 64;
const PACE_UNIT: usize = 256;

struct Panel<I: Isa, A: Arithmetic, const R: usize, const FOLDED: bool> {
    weights: [[Lanes; R]; PANEL_STEPS],
    scales: ArrayVec<[A::Scales<I>; R], PANEL_BLOCKS>,
    /// Where each strip's sums start.
    rows: [usize; R],
    /// Whether this is the start of the strips, so that there are no sums yet.
    leads: bool,
    /// The tiles to fetch meanwhile.
    next: [*const u8; R],
    /// How much of those to ask for with each token, in 256ths of a line.
    pace: usize,
}

impl<I: Isa, A: Arithmetic, const R: usize, const FOLDED: bool> Panel<I, A, R, FOLDED> {
    fn unpack<W: Tile<Arithmetic = A>>(&mut self, isa: I, sources: [&[W]; R]) {
        vectorized!(isa, {
            for (r, tiles) in sources.iter().enumerate() {
                for (index, tile) in tiles.iter().enumerate() {
                    for block in 0..W::BLOCKS {
                        let at = index * W::BLOCKS + block;
                        if at == self.scales.len() {
                            self.scales.push([tile.scales(isa, block); R]);
                        }
                        let (scales, kept) =
                            (&mut self.scales[at][r], &mut self.weights[at * A::STEPS..][..A::STEPS]);
                        *scales = tile.scales(isa, block);
                        A::unpack::<I, FOLDED>(
                            isa,
                            scales,
                            #[inline(always)]
                            |step| tile.weights(isa, block * A::STEPS + step),
                            #[inline(always)]
                            |step, weights| kept[step][r] = cast(weights),
                        );
                    }
                }
            }
        });
    }

    /// Adds the products for whole groups of `T` tokens from `first`, and returns the first token left.
    #[inline(never)]
    fn apply<const T: usize>(
        &self,
        isa: I,
        inputs: &[A::Input],
        tokens: usize,
        mut first: usize,
        sums: &mut [Lanes],
    ) -> usize {
        if first + T > tokens {
            return first;
        }
        vectorized!(isa, {
            let depth = (inputs.len() as u32 / tokens as u32).min((PANEL_STEPS / A::STEPS) as u32) as usize;
            // The inner loop has room for this many prefetches, for each strip in each eight steps.
            let slots = (8 * T * size_of::<A::Input>()).div_ceil(R * A::STEPS * LINE);
            let share = slots * A::STEPS / 8 * LINE;
            while first + T <= tokens {
                let mut lines = first * self.pace / PACE_UNIT..(first + T) * self.pace / PACE_UNIT;
                // They go to the next weights if the inputs are few enough to stay cached, and otherwise
                // to the next inputs, which are read in an order that the hardware does not foresee.
                let (ahead, block_stride): ([*const u8; R], _) = if tokens <= FEW_TOKENS {
                    let ahead = self.next.map(|next| next.wrapping_add(lines.start * LINE));
                    lines.start += depth * share / LINE;
                    (ahead, share)
                } else {
                    let next = inputs.as_ptr().wrapping_add(first + T).cast::<u8>();
                    (from_fn(|r| next.wrapping_add(r * share)), tokens * size_of::<A::Input>())
                };
                for line in lines {
                    self.next.iter().for_each(|&next| prefetch(next, line * LINE));
                }
                let mut grid: Grid<I::Floats, R, T> = Zeroable::zeroed();
                if !self.leads {
                    for_cells!(|r, t| grid[r][t] = isa.load(&sums[self.rows[r] + first..][..T][t]));
                }
                for block in 0..depth {
                    let group: &[_; T] =
                        inputs[block * tokens + first..].first_chunk().expect("a whole group");
                    A::accumulate::<I, R, T, FOLDED>(
                        isa,
                        &self.scales[block],
                        #[inline(always)]
                        |r, step| {
                            if step % 8 < slots {
                                prefetch(
                                    ahead[r],
                                    block * block_stride + (step / 8 * slots + step % 8) * LINE,
                                );
                            }
                            cast(self.weights[block * A::STEPS + step][r])
                        },
                        group.each_ref(),
                        &mut grid,
                    );
                }
                for_cells!(|r, t| sums[self.rows[r] + first..][..T][t] = isa.store(grid[r][t]));
                first += T;
            }
            first
        })
    }
}
