//! Causal attention over a paged half-float cache, with an online softmax.
//!
//! Keys are stored transposed, so scores and outputs are the same small product: rows of halves,
//! weighted by floats. Each row that is read serves several queries, from any heads of its group.

use std::{cell::RefCell, ops::Range};

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};
use half::{f16, slice::HalfFloatSliceExt};

use super::ops::{exp, sized};
use crate::{
    pool::Pool,
    quant::{Grid, for_cells},
    simd::{Halves, Isa, LANES, Lanes, prefetch, vectorized},
};

pub const MAX_HEAD_SIZE: usize = 256;
/// Positions in a page. The softmax advances by whole pages, wherever a batch starts.
const PAGE: usize = 64;
const PAGE_LANES: usize = PAGE / LANES;
/// Queries that go through the pages together.
const QUERY_BLOCK: usize = 32;

#[derive(Clone, Copy)]
pub struct Heads {
    pub queries: usize,
    pub shared: usize,
    pub size: usize,
}

/// One layer's keys and values. For each shared head, a page holds `keys[size][PAGE]` and then
/// `values[PAGE][size]`. Pages are allocated as they are reached.
#[derive(Default)]
pub struct LayerCache {
    pages: Vec<Box<[f16]>>,
}

impl LayerCache {
    pub fn store(&mut self, heads: Heads, position: usize, keys: &[f32], values: &[f32]) {
        let head_length = 2 * PAGE * heads.size;
        if position / PAGE == self.pages.len() {
            self.pages.push(bytemuck::zeroed_slice_box(heads.shared * head_length));
        }
        let slot = position % PAGE;
        let stored = self.pages[position / PAGE].chunks_exact_mut(head_length);
        for ((stored, key), value) in stored.zip(keys.chunks(heads.size)).zip(values.chunks(heads.size)) {
            let (stored_keys, stored_values) = stored.split_at_mut(PAGE * heads.size);
            narrow(value, &mut stored_values[slot * heads.size..][..heads.size]);
            let narrowed = &mut [f16::ZERO; MAX_HEAD_SIZE][..heads.size];
            narrow(key, narrowed);
            for (row, &half) in stored_keys.chunks_exact_mut(PAGE).zip(&*narrowed) {
                row[slot] = half;
            }
        }
    }

    fn keys_and_values(&self, heads: Heads, page: usize, head: usize) -> (&[Halves], &[Halves]) {
        let length = PAGE_LANES * heads.size;
        cast_slice(&self.pages[page])[2 * head * length..][..2 * length].split_at(length)
    }
}

/// Saturates, because a masked position is multiplied by zero and so must be finite.
fn narrow(values: &[f32], halves: &mut [f16]) {
    halves.convert_from_f32_slice(values);
    for half in halves {
        let bits = half.to_bits();
        *half = f16::from_bits(bits & 0x8000 | (bits & 0x7FFF).min(f16::MAX.to_bits()));
    }
}

/// A batch's queries: the start of each row of `rows`, the first at `position`.
pub struct Queries<'a> {
    pub rows: &'a [Lanes],
    pub row_lanes: usize,
    pub position: usize,
}

/// A block of queries on its way through the pages.
#[derive(Default)]
struct Block {
    /// The token and head of each query, by token.
    members: Vec<(usize, usize)>,
    queries: Vec<Lanes>,
    scores: Vec<Lanes>,
    outputs: Vec<Lanes>,
    /// For each query, the highest score so far and the sum of the weights relative to it.
    softmax: Vec<(f32, Lanes)>,
}

thread_local! {
    static BLOCK: RefCell<Block> = RefCell::default();
}

/// Writes `out[token][head]`. The cache already holds the batch's own keys and values.
pub fn attend<I: Isa>(
    isa: I,
    pool: &mut Pool,
    heads: Heads,
    cache: &LayerCache,
    queries: &Queries,
    out: &mut [Lanes],
) {
    let (head_lanes, group) = (heads.size / LANES, heads.queries / heads.shared);
    let tokens = queries.rows.len() / queries.row_lanes;
    // A lone token has only its other heads to share reads with.
    let together = (1..=4).rev().find(|&count| tokens < 4 && group % count == 0).unwrap_or(1);
    pool.bands(out, heads.queries * head_lanes, together * head_lanes, |columns, mut band| {
        let own = columns.start / head_lanes..columns.end / head_lanes;
        BLOCK.with_borrow_mut(|block| {
            for shared in own.start / group..own.end.div_ceil(group) {
                let own_in_group = own.start.max(shared * group)..own.end.min((shared + 1) * group);
                let mut members =
                    (0..tokens).flat_map(|token| own_in_group.clone().map(move |head| (token, head)));
                loop {
                    block.members.clear();
                    block.members.extend(members.by_ref().take(QUERY_BLOCK));
                    if block.members.is_empty() {
                        break;
                    }
                    block.attend(isa, heads, cache, shared, queries);
                    for (&(token, head), output) in block.members.iter().zip(block.outputs.chunks(head_lanes))
                    {
                        band.row(token)[(head - own.start) * head_lanes..][..head_lanes]
                            .copy_from_slice(output);
                    }
                }
            }
        });
    });
}

impl Block {
    fn attend<I: Isa>(&mut self, isa: I, heads: Heads, cache: &LayerCache, shared: usize, batch: &Queries) {
        let (count, head_lanes) = (self.members.len(), heads.size / LANES);
        let queries = sized(&mut self.queries, count * head_lanes);
        for (query, &(token, head)) in queries.chunks_mut(head_lanes).zip(&self.members) {
            query.copy_from_slice(&batch.rows[token * batch.row_lanes + head * head_lanes..][..head_lanes]);
            scale(isa, query, 1.0 / (heads.size as f32).sqrt());
        }
        let scores = sized(&mut self.scores, count * PAGE_LANES);
        let outputs = sized(&mut self.outputs, count * head_lanes);
        let softmax = sized(&mut self.softmax, count);
        outputs.fill(Lanes::default());
        softmax.fill((f32::NEG_INFINITY, Lanes::default()));

        let end = batch.position + self.members[count - 1].0 + 1;
        for (page, start) in (0..end).step_by(PAGE).enumerate() {
            let (keys, values) = cache.keys_and_values(heads, page, shared);
            scores.fill(Lanes::default());
            add_weighted(isa, keys, cast_slice(queries), scores, count);
            let rows = scores.chunks_exact_mut(PAGE_LANES).zip(outputs.chunks_exact_mut(head_lanes));
            for (((scores, output), softmax), (token, _)) in rows.zip(&mut *softmax).zip(&self.members) {
                let visible = (batch.position + token + 1).saturating_sub(start).min(PAGE);
                cast_slice_mut(scores)[visible..].fill(f32::NEG_INFINITY);
                advance_softmax(isa, scores, softmax, output);
            }
            let values = &values[..(end - start).min(PAGE) * head_lanes];
            add_weighted(isa, values, cast_slice(scores), outputs, count);
        }
        for (output, (_, weights)) in outputs.chunks_mut(head_lanes).zip(softmax) {
            scale(isa, output, 1.0 / isa.sum_lanes(isa.load(weights)));
        }
    }
}

fn scale<I: Isa>(isa: I, row: &mut [Lanes], factor: f32) {
    vectorized!(isa, {
        for lanes in row {
            *lanes = isa.store(isa.mul(isa.load(lanes), isa.splat(factor)));
        }
    });
}

/// Turns a page's scores into weights, and rescales what came before if one is a new highest.
fn advance_softmax<I: Isa>(
    isa: I,
    scores: &mut [Lanes],
    (highest, sum): &mut (f32, Lanes),
    output: &mut [Lanes],
) {
    vectorized!(isa, {
        let mut tops = isa.splat(*highest);
        for lanes in &*scores {
            tops = isa.max(tops, isa.load(lanes));
        }
        let top = isa.max_lane(tops);
        if top > *highest {
            let factor = isa.store(exp(isa, isa.splat(*highest - top))).0[0];
            scale(isa, output, factor);
            scale(isa, std::slice::from_mut(sum), factor);
            *highest = top;
        }
        for lanes in scores {
            let weights = exp(isa, isa.sub(isa.load(lanes), isa.splat(top)));
            *sum = isa.store(isa.add(isa.load(sum), weights));
            *lanes = isa.store(weights);
        }
    });
}

/// `out[query] += factors[query][k] * rows[k]`, for every row `k`.
fn add_weighted<I: Isa>(isa: I, rows: &[Halves], factors: &[f32], out: &mut [Lanes], queries: usize) {
    let sum = WeightedSum { rows, factors, width: out.len() / queries, stride: factors.len() / queries };
    let done = match (I::ROOMY, sum.width.is_multiple_of(4)) {
        (true, true) => sum.add::<I, 4, 4>(isa, 0..queries, out),
        _ => sum.add::<I, 1, 4>(isa, 0..queries, out),
    };
    if sum.width.is_multiple_of(4) {
        sum.add::<I, 4, 1>(isa, done..queries, out);
    } else {
        sum.add::<I, 1, 1>(isa, done..queries, out);
    }
}

struct WeightedSum<'a> {
    rows: &'a [Halves],
    factors: &'a [f32],
    /// Vectors in a row.
    width: usize,
    /// Factors for each query.
    stride: usize,
}

impl WeightedSum<'_> {
    /// Works on `R` vectors of `T` queries at a time, and returns the first query left.
    fn add<I: Isa, const R: usize, const T: usize>(
        &self,
        isa: I,
        queries: Range<usize>,
        out: &mut [Lanes],
    ) -> usize {
        let &Self { rows, width, stride, .. } = self;
        let depth = rows.len() / width;
        let mut first = queries.start;
        vectorized!(isa, {
            while first + T <= queries.end {
                let factors: [&[f32]; T] =
                    std::array::from_fn(|t| &self.factors[(first + t) * stride..][..depth]);
                for column in (0..width).step_by(R) {
                    let mut grid: Grid<I::Floats, R, T> = Zeroable::zeroed();
                    for_cells!(|r, t| grid[r][t] = isa.load(&out[(first + t) * width + column + r]));
                    for k in 0..depth {
                        let row = &rows[k * width + column..][..R];
                        for pair in row.chunks(2) {
                            prefetch(&pair[0], 2048);
                        }
                        for_cells!(|r, t| {
                            grid[r][t] =
                                isa.mul_add(isa.load_f16(&row[r]), isa.splat(factors[t][k]), grid[r][t]);
                        });
                    }
                    for_cells!(|r, t| out[(first + t) * width + column + r] = isa.store(grid[r][t]));
                }
                first += T;
            }
        });
        first
    }
}
