//! Matrix products on the pool: encodes the input once, and shares out the output's strips.

use std::{cell::RefCell, ops::Range};

use bytemuck::{cast_slice, cast_slice_mut};

use super::{ops, panel, stream};
use crate::{
    arithmetic::{FORMS, Input},
    pool::{Band, Pool},
    quant::{Block, InputOf, Quant, with_format},
    simd::{Isa, LANES, Lanes, prefetch, vectorized},
};

/// Threads take strips in multiples of this, the most that a kernel reads at once, while there are enough.
const GRAIN: usize = 4;
/// Sums that a thread keeps before it writes them out.
const PIECE_SUMS: usize = 4096;
/// Tokens to prefetch ahead by, as their activations lie too far apart for the hardware to do it.
const AHEAD: usize = 4;

thread_local! {
    static SUMS: RefCell<[Vec<Lanes>; 2]> = RefCell::default();
}

/// Tiled weights: `strips[rows / 16][blocks]`, the last strip padded with zeros.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    pub quant: Quant,
    pub columns: usize,
    pub tiles: &'a [u8],
    pub bias: Option<&'a [Lanes]>,
}

impl Matrix<'_> {
    fn strip_bytes(&self) -> usize {
        LANES * self.quant.row_bytes(self.columns)
    }

    pub fn strips(&self) -> usize {
        self.tiles.len() / self.strip_bytes()
    }

    fn tiles_of(&self, strips: Range<usize>) -> &[u8] {
        &self.tiles[strips.start * self.strip_bytes()..strips.end * self.strip_bytes()]
    }

    pub fn read_row(&self, row: usize, weights: &mut [f32]) {
        let strip = row / LANES;
        self.quant.dequantize_lane(self.tiles_of(strip..strip + 1), row % LANES, weights);
    }
}

/// What to compute from one input.
#[derive(Clone, Copy)]
pub enum Product<'a> {
    /// `out = [A x, B x, ...]`
    Stacked(&'a [Matrix<'a>]),
    /// `out += A x`
    Added(Matrix<'a>),
    /// `out = silu(A x) * (B x)`, left as [`Batch::ByStrip`], because it is large and only feeds a product.
    Gated(&'a [Matrix<'a>; 2]),
}

/// Activations for some tokens.
#[derive(Clone, Copy)]
pub enum Batch<'a> {
    /// `[token][strip]`
    ByToken(&'a [Lanes]),
    /// `[strip][token]`, the order in which kernels write.
    ByStrip(&'a [Lanes]),
}

/// A batch of input rows, in each form that a product needs: `[block][token]`.
#[derive(Default)]
pub struct Encoded {
    forms: [Vec<u32>; FORMS],
    /// How much of each form belongs to this batch.
    lengths: [usize; FORMS],
    tokens: usize,
}

impl Product<'_> {
    /// Computes a row of `out` for each token of `input`. `encoded` is working space.
    pub fn compute<I: Isa>(
        self,
        isa: I,
        pool: &mut Pool,
        input: Batch,
        encoded: &mut Encoded,
        out: &mut [Lanes],
    ) {
        let matrices = match &self {
            Self::Stacked(matrices) => *matrices,
            Self::Added(matrix) => std::slice::from_ref(matrix),
            Self::Gated(matrices) => *matrices,
        };
        encoded.fill(isa, pool, input, matrices);
        let (encoded, tokens) = (&*encoded, encoded.tokens);
        let strips = out.len() / tokens;
        let grain = if strips < 2 * GRAIN * pool.threads() { GRAIN / 2 } else { GRAIN };
        if let Self::Gated([gate, up]) = self {
            return pool.bands(out, out.len(), grain * tokens, |span, mut band| {
                let strips = span.start / tokens..span.end / tokens;
                in_pieces(strips, tokens, |piece, offset, [gates, ups]| {
                    encoded.multiply(isa, gate, piece.clone(), gates);
                    encoded.multiply(isa, up, piece, ups);
                    ops::swiglu(isa, gates, ups, &mut band.row(0)[offset * tokens..]);
                });
            });
        }
        pool.bands(out, strips, grain, |strips, mut band| {
            in_pieces(strips, tokens, |piece, offset, [sums, _]| {
                encoded.multiply_stack(isa, matrices, piece.clone(), sums);
                write_rows(
                    isa,
                    sums,
                    matches!(self, Self::Added(_)),
                    &mut band,
                    offset..offset + piece.len(),
                );
            });
        });
    }
}

/// Calls `work` with each piece of `strips`, its offset among them, and room for its sums twice over.
fn in_pieces(
    strips: Range<usize>,
    tokens: usize,
    mut work: impl FnMut(Range<usize>, usize, [&mut [Lanes]; 2]),
) {
    let length = (PIECE_SUMS / tokens).next_multiple_of(GRAIN).max(GRAIN);
    SUMS.with_borrow_mut(|sums| {
        for first in strips.clone().step_by(length) {
            let piece = first..strips.end.min(first + length);
            let room = sums.each_mut().map(|sums| ops::sized(sums, piece.len() * tokens));
            work(piece, first - strips.start, room);
        }
    });
}

/// Stores `sums[strip][token]` in some `columns` of each token's row, or adds them to it.
fn write_rows<I: Isa>(isa: I, sums: &[Lanes], adds: bool, band: &mut Band<Lanes>, columns: Range<usize>) {
    vectorized!(isa, {
        let (tokens, ahead) = (sums.len() / columns.len(), AHEAD * band.row_bytes());
        for token in 0..tokens {
            for (strip, out) in band.row(token)[columns.clone()].iter_mut().enumerate() {
                prefetch(out, ahead);
                let sum = &sums[strip * tokens + token];
                *out = if adds { isa.store(isa.add(isa.load(out), isa.load(sum))) } else { *sum };
            }
        }
    });
}

impl Encoded {
    fn fill<I: Isa>(&mut self, isa: I, pool: &mut Pool, input: Batch, matrices: &[Matrix]) {
        let (Batch::ByToken(lanes) | Batch::ByStrip(lanes)) = input;
        self.tokens = lanes.len() * LANES / matrices[0].columns;
        self.lengths = [0; FORMS];
        for matrix in matrices {
            with_format!(matrix.quant, |B| self.encode::<I, InputOf<<B as Block>::Tile>>(isa, pool, input));
        }
    }

    fn encode<I: Isa, X: Input>(&mut self, isa: I, pool: &mut Pool, input: Batch) {
        if self.lengths[X::SLOT] > 0 {
            return;
        }
        let tokens = self.tokens;
        let (lanes, token_stride, strip_stride) = match input {
            Batch::ByToken(lanes) => (lanes, lanes.len() / tokens, 1),
            Batch::ByStrip(lanes) => (lanes, 1, tokens),
        };
        let blocks = lanes.len() * LANES / (tokens * X::COLUMNS);
        let spare = if tokens <= stream::max_tokens::<I>() { stream::max_tokens::<I>() } else { 0 };
        self.lengths[X::SLOT] = (blocks * tokens + spare) * size_of::<X>() / size_of::<u32>();
        let form = ops::sized(&mut self.forms[X::SLOT], self.lengths[X::SLOT]);
        pool.bands(
            &mut cast_slice_mut::<_, X>(form)[..blocks * tokens],
            blocks * tokens,
            2 * GRAIN,
            |span, mut band| {
                vectorized!(isa, {
                    let (mut block, mut token) = (span.start / tokens, span.start % tokens);
                    for encoded in band.row(0) {
                        let first = token * token_stride + block * X::COLUMNS / LANES * strip_stride;
                        let mut values = [Lanes::default(); LANES];
                        for (strip, value) in values[..X::COLUMNS / LANES].iter_mut().enumerate() {
                            let source = &lanes[first + strip * strip_stride];
                            prefetch(source, AHEAD * token_stride * size_of::<Lanes>());
                            *value = *source;
                        }
                        *encoded = X::encode(isa, &values);
                        (block, token) = if token + 1 < tokens { (block, token + 1) } else { (block + 1, 0) };
                    }
                });
            },
        );
    }

    /// `strips` count on from one matrix to the next.
    fn multiply_stack<I: Isa>(&self, isa: I, matrices: &[Matrix], strips: Range<usize>, sums: &mut [Lanes]) {
        let mut start = 0;
        for matrix in matrices {
            let end = start + matrix.strips();
            let (first, last) = (strips.start.max(start), strips.end.min(end));
            if first < last {
                let own = (first - strips.start) * self.tokens..(last - strips.start) * self.tokens;
                self.multiply(isa, matrix, first - start..last - start, &mut sums[own]);
            }
            start = end;
        }
    }

    fn multiply<I: Isa>(&self, isa: I, matrix: &Matrix, strips: Range<usize>, sums: &mut [Lanes]) {
        with_format!(matrix.quant, |B| {
            type W = <B as Block>::Tile;
            let slot = InputOf::<W>::SLOT;
            let inputs = cast_slice(&self.forms[slot][..self.lengths[slot]]);
            let tiles = cast_slice(matrix.tiles_of(strips.clone()));
            if self.tokens <= stream::max_tokens::<I>() {
                stream::multiply::<I, W>(isa, tiles, inputs, self.tokens, sums);
            } else {
                panel::multiply::<I, W>(isa, tiles, inputs, self.tokens, sums);
            }
        });
        if let Some(bias) = matrix.bias {
            for (sums, bias) in sums.chunks_mut(self.tokens).zip(&bias[strips]) {
                ops::add_to_each(isa, sums, bias);
            }
        }
    }
}
