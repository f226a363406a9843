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
/// Rows of activations are too far apart for the hardware to prefetch.
const ROWS_AHEAD: usize = 4;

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
    /// `out = silu(A x) * (B x)`
    Gated(&'a [Matrix<'a>; 2]),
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
    /// Computes a row of `out` for each row of `input`. `encoded` is working space.
    pub fn compute<I: Isa>(
        self,
        isa: I,
        pool: &mut Pool,
        input: &[Lanes],
        encoded: &mut Encoded,
        out: &mut [Lanes],
    ) {
        let matrices = match &self {
            Self::Stacked(matrices) => *matrices,
            Self::Added(matrix) => std::slice::from_ref(matrix),
            Self::Gated(matrices) => *matrices,
        };
        encoded.fill(isa, pool, input, matrices);
        let encoded = &*encoded;
        let strips = out.len() / encoded.tokens;
        let grain = if strips < 2 * GRAIN * pool.threads() { GRAIN / 2 } else { GRAIN };
        pool.bands(out, strips, grain, |strips, mut band| {
            let piece = (PIECE_SUMS / encoded.tokens).next_multiple_of(GRAIN).max(GRAIN);
            SUMS.with_borrow_mut(|sums| {
                for first in strips.clone().step_by(piece) {
                    let piece = first..strips.end.min(first + piece);
                    self.compute_piece(isa, encoded, piece, sums, &mut band, first - strips.start);
                }
            });
        });
    }

    fn compute_piece<I: Isa>(
        self,
        isa: I,
        encoded: &Encoded,
        strips: Range<usize>,
        [sums, more_sums]: &mut [Vec<Lanes>; 2],
        band: &mut Band<Lanes>,
        offset: usize,
    ) {
        let tokens = encoded.tokens;
        let sums = ops::sized(sums, strips.len() * tokens);
        match self {
            Self::Stacked(matrices) => {
                let mut start = 0;
                for matrix in matrices {
                    let end = start + matrix.strips();
                    let (first, last) = (strips.start.max(start), strips.end.min(end));
                    if first < last {
                        let sums = &mut sums[(first - strips.start) * tokens..(last - strips.start) * tokens];
                        encoded.multiply(isa, matrix, first - start..last - start, sums);
                    }
                    start = end;
                }
            }
            Self::Added(matrix) => encoded.multiply(isa, &matrix, strips.clone(), sums),
            Self::Gated([gate, up]) => {
                let ups = ops::sized(more_sums, sums.len());
                encoded.multiply(isa, gate, strips.clone(), sums);
                encoded.multiply(isa, up, strips.clone(), ups);
                ops::swiglu(isa, sums, ups);
            }
        }
        let (adds, row_bytes) = (matches!(self, Self::Added(_)), band.row_bytes());
        vectorized!(isa, {
            for token in 0..tokens {
                for (strip, out) in band.row(token)[offset..][..strips.len()].iter_mut().enumerate() {
                    prefetch(out, ROWS_AHEAD * row_bytes);
                    let sum = &sums[strip * tokens + token];
                    *out = if adds { isa.store(isa.add(isa.load(out), isa.load(sum))) } else { *sum };
                }
            }
        });
    }
}

impl Encoded {
    fn fill<I: Isa>(&mut self, isa: I, pool: &mut Pool, input: &[Lanes], matrices: &[Matrix]) {
        self.tokens = input.len() * LANES / matrices[0].columns;
        self.lengths = [0; FORMS];
        for matrix in matrices {
            with_format!(matrix.quant, |B| self.encode::<I, InputOf<<B as Block>::Tile>>(isa, pool, input));
        }
    }

    fn encode<I: Isa, X: Input>(&mut self, isa: I, pool: &mut Pool, input: &[Lanes]) {
        if self.lengths[X::SLOT] > 0 {
            return;
        }
        let (tokens, block_lanes) = (self.tokens, X::COLUMNS / LANES);
        self.lengths[X::SLOT] = input.len() / block_lanes * size_of::<X>() / size_of::<u32>();
        let form = ops::sized(&mut self.forms[X::SLOT], self.lengths[X::SLOT]);
        pool.bands(cast_slice_mut::<_, X>(form), tokens, GRAIN, |span, mut band| {
            let row_lanes = input.len() / tokens;
            vectorized!(isa, {
                for block in 0..row_lanes / block_lanes {
                    for (encoded, token) in band.row(block).iter_mut().zip(span.clone()) {
                        let values = &input[token * row_lanes + block * block_lanes..][..block_lanes];
                        values
                            .iter()
                            .for_each(|lanes| prefetch(lanes, ROWS_AHEAD * row_lanes * size_of::<Lanes>()));
                        *encoded = X::encode(isa, values);
                    }
                }
            });
        });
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
