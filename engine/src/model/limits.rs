//! What the hardware allows: how fast its threads can read a model, and how fast they multiply bytes.

use std::{hint::black_box, thread, time::Instant};

use bytemuck::{Zeroable, cast, cast_slice};

use super::{Model, Options};
use crate::simd::{Isa, LANES, Lanes, prefetch, vectorized, with_isa};

const RUNS: usize = 5;
const ROUNDS: usize = 10_000_000;

/// Upper bounds in tokens a second.
pub struct Limits {
    /// If the layers' multiply-adds were all the work.
    pub prefill: f64,
    /// If reading the weights and the KV cache were all the work.
    pub decode: f64,
}

impl Limits {
    /// Takes a second or two. `depth` is how many tokens the cache holds.
    pub fn measure(model: &Model, Options { cpu, threads }: Options, depth: usize) -> Self {
        let weights = &model.weights;
        let in_layers = weights.layers.iter().flat_map(|layer| {
            let others = layer.gate_up.iter().chain([&layer.attention_output, &layer.down]);
            layer.query_key_value.iter().chain(others).map(|linear| weights.matrix(linear))
        });
        let products: usize = in_layers.clone().map(|matrix| matrix.strips() * LANES * matrix.columns).sum();
        let read = in_layers.chain([weights.matrix(&weights.output)]).map(|matrix| matrix.tiles.len());
        let bytes = read.sum::<usize>() + depth * model.header.config.cache_bytes_per_token();

        let lines = cast_slice(weights.image().as_chunks::<{ size_of::<Lanes>() }>().0);
        with_isa!(cpu, |isa| {
            let reading = [1, 2, 4].map(|streams| {
                best_rate(threads, |thread| {
                    let share = lines.len() / threads;
                    read_lines(isa, &lines[thread * share..][..share], streams)
                })
            });
            Self {
                prefill: best_rate(threads, |_| multiply(isa)) / products as f64,
                decode: reading.into_iter().fold(0.0, f64::max) / bytes as f64,
            }
        })
    }
}

/// Runs `job` on every thread at once. It returns how much work it did.
fn best_rate(threads: usize, job: impl Fn(usize) -> usize + Sync) -> f64 {
    let run = |_| {
        let (began, job) = (Instant::now(), &job);
        let work: usize = thread::scope(|scope| {
            let started: Vec<_> = (0..threads).map(|thread| scope.spawn(move || job(thread))).collect();
            started.into_iter().map(|thread| thread.join().expect("a probe does not panic")).sum()
        });
        work as f64 / began.elapsed().as_secs_f64()
    };
    (0..RUNS).map(run).fold(0.0, f64::max)
}

fn read_lines<I: Isa>(isa: I, lines: &[Lanes], streams: usize) -> usize {
    vectorized!(isa, {
        let (length, mut seen) = (lines.len() / streams, isa.splat_int(0));
        for at in 0..length {
            for stream in 0..streams {
                let line = &lines[stream * length + at];
                prefetch(line, 4096 / streams);
                seen = isa.or(seen, cast(*line));
            }
        }
        black_box(seen);
    });
    size_of_val(lines)
}

fn multiply<I: Isa>(isa: I) -> usize {
    vectorized!(isa, {
        // Enough independent sums to hide the latency, and few enough to stay in registers.
        let count = if I::ROOMY { 16 } else { 6 };
        let (input, mut sums): (I::Ints, [I::Ints; 16]) = black_box(Zeroable::zeroed());
        for _ in 0..ROUNDS {
            for sum in &mut sums[..count] {
                *sum = isa.dot(*sum, *sum, input);
            }
        }
        black_box(sums);
        ROUNDS * count * 4 * LANES
    })
}
