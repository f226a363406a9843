//! Every instruction set that this CPU has, against plain scalar code.

use bytemuck::{cast_slice, cast_slice_mut};
use fastrand::Rng;
use half::f16;

use super::{
    attention::{self, Heads, LayerCache, Queries},
    matmul::{Encoded, Matrix, Product},
    ops,
};
use crate::{
    Cpu, Quant,
    pool::Pool,
    simd::{Isa, LANES, Lanes, with_isa},
};

const QUANTS: [Quant; 7] =
    [Quant::F32, Quant::F16, Quant::BF16, Quant::Q4_K, Quant::Q5_0, Quant::Q6_K, Quant::Q8_0];

fn random_lanes(rng: &mut Rng, values: usize) -> Vec<Lanes> {
    (0..values / LANES).map(|_| Lanes(std::array::from_fn(|_| 2.0 * rng.f32() - 1.0))).collect()
}

fn floats(lanes: &[Lanes]) -> &[f32] {
    cast_slice(lanes)
}

fn dot(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
}

#[track_caller]
fn assert_near(got: f32, want: f64, tolerance: f64, case: impl std::fmt::Debug) {
    assert!((f64::from(got) - want).abs() <= tolerance, "{case:?}: {got} is not {want}");
}

/// A row of GGUF blocks whose bytes come from `byte`, apart from their half-float scales.
fn raw_row(quant: Quant, columns: usize, rng: &mut Rng, byte: fn(&mut Rng) -> u8) -> Vec<u8> {
    let mut row: Vec<u8> = (0..quant.row_bytes(columns)).map(|_| byte(rng)).collect();
    let scales: &[usize] = match quant {
        Quant::Q4_K => &[0, 2],
        Quant::Q6_K => &[208],
        Quant::Q5_0 | Quant::Q8_0 => &[0],
        Quant::F32 | Quant::F16 | Quant::BF16 => {
            quant.quantize(floats(&random_lanes(rng, columns)), &mut row);
            &[]
        }
    };
    for block in row.chunks_mut(quant.row_bytes(quant.block_weights())) {
        for &at in scales {
            block[at..at + 2].copy_from_slice(&f16::from_f32(rng.f32() / 64.0).to_le_bytes());
        }
    }
    row
}

/// The input as the kernels round it: to bytes, with a scale for each run of 32. Within a block of
/// 256, scales are multiples of a 64th of the largest.
fn rounded(input: &[f32], block: usize) -> Vec<f32> {
    let least_scale =
        |values: &[f32]| values.iter().fold(0.0, |top: f32, value| top.max(value.abs())) / 127.0;
    let round_run = |(index, run): (usize, &[f32])| {
        let mut scale = least_scale(run);
        if block == 256 {
            let unit = least_scale(&input[index / 8 * 256..][..256]) / 64.0;
            scale = unit * ((scale * unit.recip()).floor() + 1.0).min(64.0);
        }
        run.iter().map(|value| (value * scale.recip()).round_ties_even() * scale).collect::<Vec<_>>()
    };
    if block == 1 { input.to_vec() } else { input.chunks(32).enumerate().flat_map(round_run).collect() }
}

/// Checks tiling and the product at sizes around the edges of strips, panels and token groups.
fn check_products(byte: fn(&mut Rng) -> u8, activation: fn(f32) -> f32) {
    let (mut rng, mut pool) = (Rng::with_seed(1), Pool::new(2));
    for quant in QUANTS {
        for (rows, tokens) in [(16_usize, 1), (83, 1), (48, 2), (33, 7), (96, 13)] {
            let columns = if quant.block_weights() == 256 { 512 } else { 352 };
            let strip_bytes = LANES * quant.row_bytes(columns);
            let mut storage = vec![0_u32; rows.div_ceil(LANES) * strip_bytes / 4];
            let mut weights = vec![0.0; rows * columns];
            for (row, weights) in weights.chunks_mut(columns).enumerate() {
                let blocks = raw_row(quant, columns, &mut rng, byte);
                quant.dequantize(&blocks, weights);
                quant.tile_row(
                    &blocks,
                    row % LANES,
                    &mut cast_slice_mut(&mut storage)[row / LANES * strip_bytes..],
                );
            }
            let matrix = Matrix { quant, columns, tiles: cast_slice(&storage), bias: None };
            for (row, weights) in weights.chunks(columns).enumerate() {
                let mut read_back = vec![0.0; columns];
                matrix.read_row(row, &mut read_back);
                assert_eq!(read_back, weights, "tiling changed a {quant} row");
            }

            let mut input = random_lanes(&mut rng, tokens * columns);
            cast_slice_mut(&mut input).iter_mut().for_each(|value| *value = activation(*value));
            let seen = rounded(floats(&input), quant.block_weights());
            for cpu in Cpu::available() {
                let mut out = vec![Lanes::default(); tokens * matrix.strips()];
                let product = Product::Stacked(&[matrix]);
                with_isa!(cpu, |isa| product.compute(
                    isa,
                    &mut pool,
                    &input,
                    &mut Encoded::default(),
                    &mut out
                ));
                for (got, input) in out.chunks(matrix.strips()).zip(seen.chunks(columns)) {
                    for (&got, weights) in floats(got).iter().zip(weights.chunks(columns)) {
                        let size = (dot(weights, weights) * dot(input, input)).sqrt();
                        assert_near(got, dot(weights, input), 1e-5 * size, (cpu, quant, rows, tokens));
                    }
                }
            }
        }
    }
}

#[test]
fn products_match_scalar_code() {
    check_products(|rng| rng.u8(..), |value| value);
    // A few huge values, as real activations have.
    check_products(|rng| rng.u8(..), |value| value / (1.001 - value));
}

#[test]
fn extreme_values_do_not_overflow() {
    for byte in [|_: &mut Rng| 0xFF, |_: &mut Rng| 0x80, |_: &mut Rng| 0x7F, |_: &mut Rng| 0x00] {
        check_products(byte, |_| 1.0);
        check_products(byte, |_| -1.0);
    }
}

#[test]
fn quantizing_stays_within_each_formats_error() {
    let mut rng = Rng::with_seed(2);
    let bell: Vec<f32> = (0..8192).map(|_| (0..6).map(|_| rng.f32() - 0.5).sum()).collect();
    let bounds = [0.0, 0.0003, 0.002, 0.072, 0.043, 0.018, 0.0055];
    for (quant, bound) in QUANTS.into_iter().zip(bounds) {
        for weights in [&bell[..], &[0.0; 256], &[0.25; 256], &[-3.0; 256]] {
            let (mut blocks, mut restored) =
                (vec![0; quant.row_bytes(weights.len())], vec![0.0; weights.len()]);
            quant.quantize(weights, &mut blocks);
            quant.dequantize(&blocks, &mut restored);
            let errors: Vec<f32> =
                weights.iter().zip(restored).map(|(weight, restored)| weight - restored).collect();
            let (error, size) = (dot(&errors, &errors).sqrt(), dot(weights, weights).sqrt());
            assert!(error <= bound * size, "{quant}: relative error {}", error / size);
        }
    }
}

#[test]
fn attention_matches_scalar_code() {
    let (mut rng, mut pool) = (Rng::with_seed(3), Pool::new(3));
    for (queries, shared, size, position, tokens) in
        [(4, 2, 16, 0, 70), (6, 1, 64, 63, 2), (8, 2, 128, 130, 1)]
    {
        let heads = Heads { queries, shared, size };
        let mut exact_halves = || -> Vec<Vec<f32>> {
            let mut row = || {
                floats(&random_lanes(&mut rng, shared * size))
                    .iter()
                    .map(|&v| f16::from_f32(4.0 * v).to_f32())
                    .collect()
            };
            (0..position + tokens).map(|_| row()).collect()
        };
        let (keys, values) = (exact_halves(), exact_halves());
        let mut cache = LayerCache::default();
        (0..position + tokens).for_each(|at| cache.store(heads, at, &keys[at], &values[at]));
        let rows = random_lanes(&mut rng, tokens * queries * size);
        let batch = Queries { rows: &rows, row_lanes: queries * size / LANES, position };

        for cpu in Cpu::available() {
            let mut out = vec![Lanes::default(); rows.len()];
            with_isa!(cpu, |isa| attention::attend(isa, &mut pool, heads, &cache, &batch, &mut out));
            for (index, (query, got)) in floats(&rows).chunks(size).zip(floats(&out).chunks(size)).enumerate()
            {
                let start = index % queries / (queries / shared) * size;
                let odds = |key: &Vec<f32>| (dot(query, &key[start..]) / (size as f64).sqrt()).exp();
                let odds: Vec<f64> = keys[..=position + index / queries].iter().map(odds).collect();
                for (at, &got) in (start..).zip(got) {
                    let sum: f64 =
                        odds.iter().zip(&values).map(|(odds, value)| odds * f64::from(value[at])).sum();
                    assert_near(got, sum / odds.iter().sum::<f64>(), 2e-5, (cpu, size, index));
                }
            }
        }
    }
}

#[test]
fn small_operations_match_scalar_code() {
    let mut rng = Rng::with_seed(4);
    let (mut row, other) = (random_lanes(&mut rng, 256), random_lanes(&mut rng, 256));
    cast_slice_mut::<_, f32>(&mut row).iter_mut().for_each(|value| *value = 120.0 * value.powi(3));
    let root_mean = (dot(floats(&row), floats(&row)) / 256.0 + 0.5).sqrt();
    for cpu in Cpu::available() {
        let (mut gated, mut normed) = (row.clone(), row.clone());
        with_isa!(cpu, |isa| {
            ops::swiglu(isa, &mut gated, &other);
            ops::rms_norm(isa, &mut normed, &other, 0.5);
            assert_eq!(isa.store(ops::exp(isa, isa.splat(f32::NEG_INFINITY))), Lanes::default());
        });
        for at in 0..256 {
            let (value, other) = (f64::from(floats(&row)[at]), f64::from(floats(&other)[at]));
            assert_near(floats(&gated)[at], value / (1.0 + (-value).exp()) * other, 1e-6 * value.abs(), cpu);
            assert_near(floats(&normed)[at], value / root_mean * other, 1e-5, cpu);
        }
    }
}
