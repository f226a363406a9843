//! Small operations on one row.

use bytemuck::cast;

use crate::simd::{Isa, LANES, Lanes, vectorized};

/// The first `length` items of a scratch buffer, which grows but never shrinks.
pub fn sized<T: Clone + Default>(buffer: &mut Vec<T>, length: usize) -> &mut [T] {
    if buffer.len() < length {
        buffer.resize(length, T::default());
    }
    &mut buffer[..length]
}

/// `e^x` to about one part in 10^7. Exactly 1 at zero and exactly 0 below -88, as masking needs.
#[inline(always)]
pub fn exp<I: Isa>(isa: I, x: I::Floats) -> I::Floats {
    // ln 2 in two parts; the first is short, so its multiples are exact.
    const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    let x = isa.min(isa.max(x, isa.splat(-88.0)), isa.splat(88.0));
    let power = isa.to_floats(isa.round(isa.mul(x, isa.splat(std::f32::consts::LOG2_E))));
    let rest = isa.mul_add(power, isa.splat(-LN_2[1]), isa.mul_add(power, isa.splat(-LN_2[0]), x));
    let mut series = isa.splat(1.0 / 720.0);
    for factorial in [120.0, 24.0, 6.0, 2.0, 1.0, 1.0] {
        series = isa.mul_add(series, rest, isa.splat(1.0 / factorial));
    }
    isa.mul(series, cast(isa.shift_left(isa.round(isa.add(power, isa.splat(127.0))), 23)))
}

/// `gates = silu(gates) * ups`.
pub fn swiglu<I: Isa>(isa: I, gates: &mut [Lanes], ups: &[Lanes]) {
    vectorized!(isa, {
        for (lanes, up) in gates.iter_mut().zip(ups) {
            let gate = isa.load(lanes);
            let divisor = isa.add(isa.splat(1.0), exp(isa, isa.sub(isa.splat(0.0), gate)));
            *lanes = isa.store(isa.mul(isa.div(gate, divisor), isa.load(up)));
        }
    });
}

/// Scales `row` to a root mean square of one, then by `weights`.
pub fn rms_norm<I: Isa>(isa: I, row: &mut [Lanes], weights: &[Lanes], epsilon: f32) {
    vectorized!(isa, {
        let mut squares = isa.splat(0.0);
        for lanes in &*row {
            squares = isa.mul_add(isa.load(lanes), isa.load(lanes), squares);
        }
        let mean = isa.sum_lanes(squares) / (row.len() * LANES) as f32;
        let factor = isa.splat(1.0 / (mean + epsilon).sqrt());
        for (lanes, weight) in row.iter_mut().zip(weights) {
            *lanes = isa.store(isa.mul(isa.mul(isa.load(lanes), factor), isa.load(weight)));
        }
    });
}

pub fn add_to_each<I: Isa>(isa: I, row: &mut [Lanes], addend: &Lanes) {
    vectorized!(isa, {
        for lanes in row {
            *lanes = isa.store(isa.add(isa.load(lanes), isa.load(addend)));
        }
    });
}

/// Turns each pair of a head's values. `turns` is the cosine of every angle, then the sine.
pub fn rope(head: &mut [f32], turns: &[f32], neighbours: bool) {
    let (cosines, sines) = turns.split_at(head.len() / 2);
    let turn = |((a, b), (&cos, &sin)): ((&mut f32, &mut f32), (&f32, &f32))| {
        (*a, *b) = (*a * cos - *b * sin, *a * sin + *b * cos);
    };
    let angles = cosines.iter().zip(sines);
    if neighbours {
        head.as_chunks_mut().0.iter_mut().map(|[a, b]| (a, b)).zip(angles).for_each(turn);
    } else {
        let (first, second) = head.split_at_mut(cosines.len());
        first.iter_mut().zip(second).zip(angles).for_each(turn);
    }
}
