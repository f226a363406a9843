//! The forward pass. Prefill and decode are this one function at different batch sizes.

use bytemuck::cast_slice_mut;

use super::{
    Model,
    weights::{Layer, Vector},
};
use crate::{
    Error, Result, Token,
    kernels::{
        attention,
        cache::{LayerCache, Projections},
        matmul::{
            Batch::{ByStrip, ByToken},
            Encoded, Product,
        },
        ops::{self, sized},
    },
    pool::Pool,
    simd::{Isa, LANES, Lanes, vectorized},
};

/// Activations, with a row for each token of the batch.
#[derive(Default)]
pub struct Scratch {
    /// `[width]`: the residual stream.
    stream: Vec<Lanes>,
    /// `[width]`
    normed: Vec<Lanes>,
    /// `[heads + 2 * kv_heads][head_size]`
    query_key_value: Vec<Lanes>,
    /// `[heads][head_size]`
    attended: Vec<Lanes>,
    /// `[feed_forward]`, stored by strip.
    hidden: Vec<Lanes>,
    /// `[head_size]`: cosines, then sines.
    turns: Vec<f32>,
    encoded: Encoded,
    summaries: Vec<Lanes>,
    /// `[vocabulary]`, padded to whole vectors.
    pub logits: Vec<Lanes>,
}

pub struct Pass<'a, I> {
    pub isa: I,
    pub pool: &'a mut Pool,
    pub model: &'a Model,
    pub scratch: &'a mut Scratch,
    /// The position of the first row that is still being computed.
    pub position: usize,
}

impl<I: Isa> Pass<'_, I> {
    /// Adds `tokens` to the cache, and leaves logits for the last `wanted` of them in the scratch.
    /// `proceed` hears what share of the work is done, and can stop the rest.
    pub fn run(
        mut self,
        caches: &mut [LayerCache],
        tokens: &[Token],
        wanted: usize,
        proceed: &mut dyn FnMut(f32) -> bool,
    ) -> Result<()> {
        let weights = &self.model.weights;
        self.embed(tokens);
        let mut rows = tokens.len();
        for (index, (layer, cache)) in weights.layers.iter().zip(caches).enumerate() {
            if !proceed(index as f32 / weights.layers.len() as f32) {
                return Err(Error::Cancelled);
            }
            self.project(layer, cache, rows);
            // Of the last layer, later tokens need only the keys and values.
            if index + 1 == weights.layers.len() {
                if wanted == 0 {
                    return Ok(());
                }
                self.drop_rows(rows - wanted);
                rows = wanted;
            }
            self.attend(layer, cache, rows);
            self.feed_forward(layer, rows);
        }
        self.normalize(&weights.output_norm, rows);
        let output = weights.matrix(&weights.output);
        let Scratch { normed, encoded, logits, .. } = self.scratch;
        logits.resize(rows * output.strips(), Lanes::default());
        Product::Stacked(&[output]).compute(self.isa, self.pool, ByToken(normed), encoded, logits);
        Ok(())
    }

    fn embed(&mut self, tokens: &[Token]) {
        let (config, weights) = (&self.model.header.config, &self.model.weights);
        let Scratch { stream, turns, .. } = self.scratch;
        let embedding = weights.matrix(&weights.embedding);
        stream.resize(tokens.len() * config.width / LANES, Lanes::default());
        self.pool.rows(stream, config.width / LANES, |row, out| {
            embedding.read_row(tokens[row] as usize, cast_slice_mut(out));
        });
        self.pool.rows(sized(turns, tokens.len() * config.head_size), config.head_size, |row, turns| {
            let (cosines, sines) = turns.split_at_mut(config.head_size / 2);
            for ((cos, sin), rate) in cosines.iter_mut().zip(sines).zip(&weights.rope_rates) {
                let angle = (self.position + row) as f64 * rate;
                (*cos, *sin) = (angle.cos() as f32, angle.sin() as f32);
            }
        });
    }

    fn normalize(&mut self, norm: &Vector, rows: usize) {
        let (isa, epsilon) = (self.isa, self.model.header.config.rms_epsilon);
        let norm = self.model.weights.vector(norm);
        let Scratch { stream, normed, .. } = self.scratch;
        normed.resize(rows * norm.len(), Lanes::default());
        self.pool.rows(normed, norm.len(), |row, out| {
            out.copy_from_slice(&stream[row * norm.len()..][..norm.len()]);
            ops::rms_norm(isa, out, norm, epsilon);
        });
    }

    /// Computes queries, keys and values, and caches the keys and values.
    fn project(&mut self, layer: &Layer, cache: &mut LayerCache, rows: usize) {
        let (isa, config, weights) = (self.isa, &self.model.header.config, &self.model.weights);
        self.normalize(&layer.attention_norm, rows);
        let row_lanes = config.attention_heads().row_lanes();
        let Scratch { normed, query_key_value, turns, encoded, .. } = self.scratch;
        let projected = sized(query_key_value, rows * row_lanes);
        let matrices = layer.query_key_value.each_ref().map(|linear| weights.matrix(linear));
        Product::Stacked(&matrices).compute(isa, self.pool, ByToken(normed), encoded, projected);

        self.pool.rows(projected, row_lanes, |row, heads| {
            let turns = &turns[row * config.head_size..][..config.head_size];
            let turned = heads.chunks_mut(config.head_size / LANES).take(config.heads + config.kv_heads);
            for (index, head) in turned.enumerate() {
                if let Some(norm) = &layer.query_key_norms[usize::from(index >= config.heads)] {
                    ops::rms_norm(isa, head, weights.vector(norm), config.rms_epsilon);
                }
                vectorized!(isa, { ops::rope(cast_slice_mut(head), turns, config.rope_neighbours) });
            }
        });
        let heads = config.attention_heads();
        cache.store(isa, self.pool, Projections { heads, rows: projected, position: self.position });
    }

    fn attend(&mut self, layer: &Layer, cache: &LayerCache, rows: usize) {
        let heads = self.model.header.config.attention_heads();
        let Scratch { stream, query_key_value, attended, encoded, summaries, .. } = self.scratch;
        let batch = Projections {
            heads,
            rows: &query_key_value[..rows * heads.row_lanes()],
            position: self.position,
        };
        let attended = sized(attended, rows * heads.queries * heads.size / LANES);
        attention::attend(self.isa, self.pool, cache, batch, summaries, attended);
        let output = self.model.weights.matrix(&layer.attention_output);
        Product::Added(output).compute(self.isa, self.pool, ByToken(attended), encoded, stream);
    }

    fn feed_forward(&mut self, layer: &Layer, rows: usize) {
        let weights = &self.model.weights;
        self.normalize(&layer.feed_forward_norm, rows);
        let Scratch { stream, normed, hidden, encoded, .. } = self.scratch;
        let gate_up = layer.gate_up.each_ref().map(|linear| weights.matrix(linear));
        let hidden = sized(hidden, rows * gate_up[0].strips());
        Product::Gated(&gate_up).compute(self.isa, self.pool, ByToken(normed), encoded, hidden);
        Product::Added(weights.matrix(&layer.down)).compute(
            self.isa,
            self.pool,
            ByStrip(hidden),
            encoded,
            stream,
        );
    }

    fn drop_rows(&mut self, count: usize) {
        let row_lanes = self.model.header.config.attention_heads().row_lanes();
        self.scratch.stream.drain(..count * self.model.header.config.width / LANES);
        self.scratch.query_key_value.copy_within(count * row_lanes.., 0);
        self.position += count;
    }
}
