//! Every instruction set that this CPU has, against plain scalar code.

use bytemuck::{cast_slice, cast_slice_mut};
use fastrand::Rng;
use half::f16;

use super::{
    attention,
    cache::{Heads, LayerCache, Projections},
    matmul::{Batch, Encoded, Matrix, Product},
    ops,
};
use crate::{
    Cpu, Quant,
    pool::Pool,
    simd::{Isa, LANES, Lanes, with_isa},
};

const READ_ONLY: [Quant; 6] =
    [Quant::Q4_0, Quant::Q4_1, Quant::Q5_1, Quant::Q5_K, Quant::IQ4_NL, Quant::IQ4_XS];
const WRITTEN: [Quant; 7] =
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
        Quant::Q4_K | Quant::Q5_K | Quant::Q4_1 | Quant::Q5_1 => &[0, 2],
        Quant::Q6_K => &[208],
        Quant::Q4_0 | Quant::Q5_0 | Quant::Q8_0 | Quant::IQ4_NL | Quant::IQ4_XS => &[0],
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

/// Activations that the kernels round without loss: bytes, times a whole number for each run.
fn exact_activations(rng: &mut Rng, quant: Quant, values: &mut [f32]) {
    let (run, peak) = match quant {
        Quant::Q4_K => (32, 120),
        Quant::Q5_K => (32, 112),
        Quant::Q6_K => (16, 96),
        _ => (32, 127),
    };
    for (index, values) in values.chunks_mut(run).enumerate() {
        let sets_the_scale = peak == 127 || index * run % 256 == 0;
        let (multiplier, peak) = if sets_the_scale { (32, peak) } else { (rng.i32(1..=32), peak - 1) };
        values.fill_with(|| (multiplier * rng.i32(-peak / 2..peak / 2)) as f32);
        values[rng.usize(..run)] = (multiplier * if rng.bool() { peak } else { -peak }) as f32;
    }
}

/// Checks tiling and the product at sizes around the edges of strips, panels and token groups.
fn check_products(
    byte: fn(&mut Rng) -> u8,
    activations: impl Fn(&mut Rng, Quant, &mut [f32]),
    tolerance: f64,
) {
    let (mut rng, mut pool) = (Rng::with_seed(1), Pool::new(2));
    for quant in WRITTEN.into_iter().chain(READ_ONLY) {
        for (rows, tokens) in [(16_usize, 1), (83, 1), (48, 3), (33, 7), (96, 13), (80, 35)] {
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

            let mut input = vec![Lanes::default(); tokens * columns / LANES];
            activations(&mut rng, quant, cast_slice_mut(&mut input));
            for cpu in Cpu::available() {
                let mut out = vec![Lanes::default(); tokens * matrix.strips()];
                let product = Product::Stacked(&[matrix]);
                with_isa!(cpu, |isa| product.compute(
                    isa,
                    &mut pool,
                    Batch::ByToken(&input),
                    &mut Encoded::default(),
                    &mut out
                ));
                for (got, input) in out.chunks(matrix.strips()).zip(floats(&input).chunks(columns)) {
                    for (&got, weights) in floats(got).iter().zip(weights.chunks(columns)) {
                        let size = (dot(weights, weights) * dot(input, input)).sqrt();
                        assert_near(got, dot(weights, input), tolerance * size, (cpu, quant, rows, tokens));
                    }
                }
            }
        }
    }
}

#[test]
fn products_match_scalar_code() {
    check_products(|rng| rng.u8(..), exact_activations, 5e-5);
    // A few huge values, as real activations have.
    let spiky = |rng: &mut Rng| (rng.f32() - 0.5) / (0.001 + rng.f32());
    check_products(|rng| rng.u8(..), |rng, _, values| values.fill_with(|| spiky(rng)), 4e-3);
}

#[test]
fn extreme_values_do_not_overflow() {
    for byte in [|_: &mut Rng| 0xFF, |_: &mut Rng| 0x80, |_: &mut Rng| 0x7F, |_: &mut Rng| 0x00] {
        for quad in [[1.0; 4], [-1.0; 4], [1.0, 1.0, -1.0, -1.0], [0.0; 4]] {
            check_products(byte, |_, _, values| cast_slice_mut(values).fill(quad), 0.016);
        }
    }
}

#[test]
fn quantizing_stays_within_each_formats_error() {
    let mut rng = Rng::with_seed(2);
    let bell: Vec<f32> = (0..8192).map(|_| (0..6).map(|_| rng.f32() - 0.5).sum()).collect();
    let bounds = [0.0, 0.0003, 0.002, 0.072, 0.043, 0.018, 0.0055];
    for (quant, bound) in WRITTEN.into_iter().zip(bounds) {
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
        [(4, 2, 16, 0, 70), (6, 1, 64, 255, 2), (3, 3, 80, 240, 37), (8, 2, 128, 530, 1)]
    {
        let heads = Heads { queries, shared, size };
        let mut all = random_lanes(&mut rng, (position + tokens) * heads.row_lanes() * LANES);
        for row in cast_slice_mut::<_, f32>(&mut all).chunks_mut(heads.row_lanes() * LANES) {
            let (keys, values) = row[queries * size..].split_at_mut(shared * size);
            keys.iter_mut().for_each(|key| *key *= 4.0);
            // Values that eight bits hold exactly.
            for head in values.chunks_mut(size) {
                let scale = rng.f32() / 127.0;
                head.fill_with(|| scale * f32::from(rng.i8(-127..)));
                head[0] = 127.0 * scale;
            }
        }
        let part =
            |head: usize| floats(&all).chunks(heads.row_lanes() * LANES).map(move |row| &row[head * size..]);
        let (keys, values): (Vec<_>, Vec<_>) = part(queries).zip(part(queries + shared)).unzip();
        let rows: Vec<f32> = part(0).skip(position).flat_map(|row| &row[..queries * size]).copied().collect();

        for cpu in Cpu::available() {
            let (mut cache, mut out) = (LayerCache::default(), vec![Lanes::default(); rows.len() / LANES]);
            with_isa!(cpu, |isa| {
                cache.store(isa, &mut pool, Projections { heads, rows: &all, position: 0 });
                let batch = Projections { heads, rows: &all[position * heads.row_lanes()..], position };
                attention::attend(isa, &mut pool, &cache, batch, &mut Vec::new(), &mut out);
            });
            for (index, (query, got)) in rows.chunks(size).zip(floats(&out).chunks(size)).enumerate() {
                let start = index % queries / (queries / shared) * size;
                let odds = |key: &&[f32]| (dot(query, &key[start..]) / (size as f64).sqrt()).exp();
                let odds: Vec<f64> = keys[..=position + index / queries].iter().map(odds).collect();
                for (at, &got) in (start..).zip(got) {
                    let sum: f64 =
                        odds.iter().zip(&values).map(|(odds, value)| odds * f64::from(value[at])).sum();
                    assert_near(got, sum / odds.iter().sum::<f64>(), 2e-4, (cpu, size, index));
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
            ops::swiglu(isa, &row, &other, &mut gated);
            ops::rms_norm(isa, &mut normed, &other, 0.5);
            assert_eq!(isa.store(ops::exp2(isa, isa.splat(f32::NEG_INFINITY))), Lanes::default());
        });
        for at in 0..256 {
            let (value, other) = (f64::from(floats(&row)[at]), f64::from(floats(&other)[at]));
            assert_near(floats(&gated)[at], value / (1.0 + (-value).exp()) * other, 1e-6 * value.abs(), cpu);
            assert_near(floats(&normed)[at], value / root_mean * other, 1e-5, cpu);
        }
    }
}
