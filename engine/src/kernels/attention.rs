//! Causal attention over the paged cache.
//!
//! What a query takes from one page is worked out alone, as a summary, and summaries are merged in page
//! order. So threads can share out pages as well as queries, and the result stays the same.

use std::{array::from_fn, cell::RefCell, f32::consts::LOG2_E, ops::Range};

use bytemuck::{Zeroable, cast, cast_slice_mut};

use super::{
    cache::{HeadPage, LayerCache, PAGE, PAGE_LANES, Pairs, Projections, ValuePairs, in_units, to_pairs},
    ops::{exp2, sized},
};
use crate::{
    arithmetic::{Grid, for_cells},
    pool::Pool,
    simd::{Isa, LANES, Lanes, Words, prefetch, vectorized},
};

/// Queries that go through the pages together, so that each page is fetched once for all of them.
const QUERY_BLOCK: usize = 128;
/// The most queries that share a read of the registers.
const QUERY_GROUP: usize = 8;
/// Pages are shared out while a summary for each fits in this many vectors.
const SPLIT_LANES: usize = 1 << 16;

/// Writes `out[token][head]`. The cache already holds the batch's own keys and values.
/// `summaries` is working space.
pub fn attend<I: Isa>(
    isa: I,
    pool: &mut Pool,
    cache: &LayerCache,
    batch: Projections,
    summaries: &mut Vec<Lanes>,
    out: &mut [Lanes],
) {
    let (heads, tokens) = (batch.heads, batch.tokens());
    let (length, group) = (heads.size / LANES + 1, heads.queries / heads.shared);
    let (pages, sharing) = ((batch.position + tokens).div_ceil(PAGE), tokens * group);
    let split = tokens <= 16 && pages * tokens * heads.queries * length <= SPLIT_LANES;
    let (pieces, piece_pages) = if split { (pages, 1) } else { (1, pages) };

    // `[piece][shared head][token][head of its group]`
    let summaries = sized(summaries, pieces * heads.shared * sharing * length);
    let grain = sharing.min(2 * QUERY_GROUP) * length;
    pool.bands(summaries, summaries.len(), grain, |span, mut band| {
        let (mut at, mut summaries) = (span.start / length, band.row(0));
        while !summaries.is_empty() {
            let (unit, first) = (at / sharing, at % sharing);
            let count = (summaries.len() / length).min(sharing - first).min(QUERY_BLOCK);
            let own = summaries.split_off_mut(..count * length).expect("whole summaries");
            let (piece, shared) = (unit / heads.shared, unit % heads.shared);
            BLOCK.with_borrow_mut(|block| {
                block.load(isa, batch, shared, first..first + count);
                own.chunks_exact_mut(length).for_each(clear);
                for page in piece * piece_pages..(piece + 1) * piece_pages {
                    block.read(isa, &cache.head_page(heads, page, shared), page * PAGE, own);
                }
            });
            at += count;
        }
    });

    let summaries = &*summaries;
    pool.rows(out, group * (length - 1), |index, out| {
        let first = index % heads.shared * sharing + index / heads.shared * group;
        vectorized!(isa, {
            let total = &mut [Lanes::default(); MAX_SUMMARY][..length];
            for (head, out) in out.chunks_exact_mut(length - 1).enumerate() {
                clear(total);
                for piece in summaries.chunks_exact(heads.shared * sharing * length) {
                    merge(isa, total, &piece[(first + head) * length..][..length], 1.0);
                }
                let factor = isa.splat(1.0 / total[length - 1].0[SUM]);
                for (out, lanes) in out.iter_mut().zip(&*total) {
                    *out = isa.store(isa.mul(isa.load(lanes), factor));
                }
            }
        });
    });
}

// A summary is a weighted sum of values, and then one vector with these two numbers.
/// A whole number near the highest score. A position's weight is `2^(score - top)`.
const TOP: usize = 0;
/// The sum of the weights.
const SUM: usize = 1;
const MAX_SUMMARY: usize = super::cache::MAX_HEAD_SIZE / LANES + 1;

#[inline(always)]
fn clear(summary: &mut [Lanes]) {
    summary.fill(Lanes::default());
    summary[summary.len() - 1].0[TOP] = f32::MIN;
}

/// Merges a later summary, whose values are in units of `scale`. Merging into a cleared one is exact.
#[inline(always)]
fn merge<I: Isa>(isa: I, total: &mut [Lanes], later: &[Lanes], scale: f32) {
    let (Lanes(numbers), total) = total.split_last_mut().expect("a summary");
    let Lanes(later_numbers) = &later[total.len()];
    let top = numbers[TOP].max(later_numbers[TOP]);
    let power = |own: f32| f32::from_bits((((own - top).max(-127.0) + 127.0) as u32) << 23);
    let (keep, take) = (power(numbers[TOP]), power(later_numbers[TOP]));
    (numbers[TOP], numbers[SUM]) = (top, numbers[SUM] * keep + later_numbers[SUM] * take);
    for (lanes, later) in total.iter_mut().zip(later) {
        let later = isa.mul(isa.mul(isa.load(later), isa.splat(scale)), isa.splat(take));
        *lanes = isa.store(isa.mul_add(isa.load(lanes), isa.splat(keep), later));
    }
}

/// Some queries of one shared head, and room for a group of them to work on a page.
#[derive(Default)]
struct Block {
    head_lanes: usize,
    /// For each query, its scale and how many positions it sees. Later queries see no fewer.
    members: Vec<(f32, usize)>,
    queries: Vec<Pairs>,
    scores: Vec<Lanes>,
    weights: Vec<Pairs>,
    summaries: Vec<Lanes>,
}

thread_local! {
    static BLOCK: RefCell<Block> = RefCell::default();
}

impl Block {
    fn load<I: Isa>(&mut self, isa: I, batch: Projections, shared: usize, members: Range<usize>) {
        let (group, lanes) = (batch.heads.queries / batch.heads.shared, batch.heads.size / LANES);
        let unit = LOG2_E / (batch.heads.size as f32).sqrt();
        self.head_lanes = lanes;
        self.members.clear();
        // A group that is not full computes the missing queries from whatever lies there.
        let queries = sized(&mut self.queries, (members.len() + QUERY_GROUP) * lanes);
        vectorized!(isa, {
            for (member, pairs) in members.zip(queries.chunks_exact_mut(lanes)) {
                let scale = to_pairs(isa, batch.head(member / group, shared * group + member % group), pairs);
                self.members.push((scale * unit, batch.position + member / group + 1));
            }
        });
    }

    /// Merges what each query takes from the page at position `start` into its summary.
    fn read<I: Isa>(&mut self, isa: I, page: &HeadPage, start: usize, totals: &mut [Lanes]) {
        let mut first = self.members.partition_point(|&(_, seen)| seen <= start);
        // Few queries are bound by memory, which AMD's cores read fastest in one stream.
        let one_stream = isa.is_amd() && self.members.len() <= QUERY_GROUP;
        while first < self.members.len() {
            let read_group = match (self.members.len() - first, I::ROOMY, one_stream) {
                (1, _, true) => Self::read_group::<I, 1, 1>,
                (..=4, _, true) => Self::read_group::<I, 1, 4>,
                (_, _, true) => Self::read_group::<I, 1, QUERY_GROUP>,
                (1, _, _) => Self::read_group::<I, 4, 1>,
                (..=4, true, _) => Self::read_group::<I, 4, 4>,
                (_, true, _) => Self::read_group::<I, 2, QUERY_GROUP>,
                (_, false, _) => Self::read_group::<I, 1, 4>,
            };
            first += read_group(self, isa, page, start, first, totals);
        }
    }

    /// Serves up to `T` queries from `first`, and returns how many.
    fn read_group<I: Isa, const R: usize, const T: usize>(
        &mut self,
        isa: I,
        page: &HeadPage,
        start: usize,
        first: usize,
        totals: &mut [Lanes],
    ) -> usize {
        let (lanes, length) = (self.head_lanes, self.head_lanes + 1);
        let members = &self.members[first..self.members.len().min(first + T)];
        let seen = (members[members.len() - 1].1 - start).min(PAGE);
        let strips = seen.div_ceil(LANES);
        let scores = sized(&mut self.scores, T * PAGE_LANES);
        let weights = sized(&mut self.weights, T * PAGE_LANES);
        let summaries = sized(&mut self.summaries, T * length);

        let (queries, steps) = (self.queries[first * lanes..][..T * lanes].as_flattened(), lanes * LANES / 2);
        multiply::<I, _, R, T>(isa, &page.keys[..strips * steps], steps, queries, scores);
        let mut units = [0.0; T];
        vectorized!(isa, {
            for (t, &(scale, seen)) in members.iter().enumerate() {
                let scores = &mut scores[t * PAGE_LANES..][..strips];
                let Lanes(numbers) = &mut summaries[t * length + lanes];
                (numbers[TOP], numbers[SUM], units[t]) =
                    weigh(isa, page, scale, seen - start, scores, &mut weights[t * PAGE_LANES..]);
            }
        });
        multiply::<I, _, R, T>(isa, page.values, seen.div_ceil(2), weights.as_flattened(), summaries);
        vectorized!(isa, {
            let totals = totals[first * length..][..members.len() * length].chunks_exact_mut(length);
            for ((total, summary), unit) in totals.zip(summaries.chunks_exact(length)).zip(units) {
                merge(isa, total, summary, unit);
            }
        });
        members.len()
    }
}

/// Turns one query's raw `scores` into `weights` for the stored values, zero past the `seen` positions.
/// Returns the summary's top and sum, and the weights' unit.
#[inline(always)]
fn weigh<I: Isa>(
    isa: I,
    page: &HeadPage,
    scale: f32,
    seen: usize,
    scores: &mut [Lanes],
    weights: &mut [Pairs],
) -> (f32, f32, f32) {
    for (lanes, key_scales) in scores.iter_mut().zip(page.key_scales) {
        *lanes = isa.store(isa.mul(isa.load(lanes), isa.load(key_scales)));
    }
    if let Some(masked) = cast_slice_mut::<_, f32>(scores).get_mut(seen..) {
        masked.fill(f32::NEG_INFINITY);
    }
    let mut tops = isa.splat(f32::MIN);
    for lanes in &*scores {
        tops = isa.max(tops, isa.load(lanes));
    }
    // A query of zeros must still turn a masked score into minus infinity.
    let scale = scale + f32::MIN_POSITIVE;
    let top = (isa.max_lane(tops) * scale).round_ties_even();

    let (mut sum, mut largest) = (isa.splat(0.0), isa.splat(0.0));
    for (lanes, value_scales) in scores.iter_mut().zip(page.value_scales) {
        let weight = exp2(isa, isa.mul_add(isa.load(lanes), isa.splat(scale), isa.splat(-top)));
        let scaled = isa.mul(weight, isa.load(value_scales));
        (sum, largest) = (isa.add(sum, weight), isa.max(largest, scaled));
        *lanes = isa.store(scaled);
    }
    let unit = isa.max_lane(largest) / f32::from(i16::MAX);
    for (pairs, lanes) in weights.iter_mut().zip(&*scores) {
        *pairs = cast(in_units(isa, lanes, unit));
    }
    (top, isa.sum_lanes(sum), unit)
}

/// A step of a strip of the cache: a pair of numbers for each lane.
trait Step: Sized {
    /// Steps from one strip to the next, if more than are read.
    const STRIDE: Option<usize>;

    fn load<I: Isa>(&self, isa: I) -> I::Ints;
}

impl Step for Words {
    const STRIDE: Option<usize> = None;

    #[inline(always)]
    fn load<I: Isa>(&self, _: I) -> I::Ints {
        cast(*self)
    }
}

impl Step for ValuePairs {
    const STRIDE: Option<usize> = Some(PAGE / 2);

    #[inline(always)]
    fn load<I: Isa>(&self, isa: I) -> I::Ints {
        isa.load_byte_pairs(self)
    }
}

/// Sets `out[t][strip]` to the product of `factors[t]` and the first `depth` steps of each strip.
fn multiply<I: Isa, S: Step, const R: usize, const T: usize>(
    isa: I,
    steps: &[S],
    depth: usize,
    factors: &[i32],
    out: &mut [Lanes],
) {
    let stride = S::STRIDE.unwrap_or(depth);
    let (strips, out_stride) = (steps.len() / stride, out.len() / T);
    vectorized!(isa, {
        let factors: [&[i32]; T] = from_fn(|t| &factors[t * stride..][..depth]);
        for first in (0..strips).step_by(R) {
            // Strips past the end repeat the last.
            let own: [usize; R] = from_fn(|r| (first + r).min(strips - 1));
            let rows: [&[S]; R] = from_fn(|r| &steps[own[r] * stride..][..depth]);
            let mut grid: Grid<I::Ints, R, T> = Zeroable::zeroed();
            for step in 0..depth {
                let mut loaded = [isa.splat_int(0); R];
                for r in 0..R {
                    prefetch(&rows[r][step], (R * stride * size_of::<S>()).max(8192));
                    loaded[r] = rows[r][step].load(isa);
                }
                for_cells!(
                    |r, t| grid[r][t] = isa.dot_pairs(grid[r][t], loaded[r], isa.splat_int(factors[t][step]))
                );
            }
            for_cells!(|r, t| out[t * out_stride + own[r]] = isa.store(isa.to_floats(grid[r][t])));
        }
    });
}
