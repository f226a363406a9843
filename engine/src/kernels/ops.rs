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

/// `2^x` for `x` up to 127, to about two parts in 10^7. Exactly 1 at zero and exactly 0 from -127 down, as masking needs.
#[inline(always)]
pub fn exp2<I: Isa>(isa: I, x: I::Floats) -> I::Floats {
    // Adding this rounds `x`, and leaves its power's exponent field in the low bits.
    const SHIFT: f32 = 12_582_912.0 + 127.0;
    const SERIES: [f32; 6] = [0.0013264735, 0.009671518, 0.05550734, 0.24022242, std::f32::consts::LN_2, 1.0];
    let x = isa.max(isa.splat(-127.0), x);
    let shifted = isa.add(x, isa.splat(SHIFT));
    let rest = isa.sub(x, isa.sub(shifted, isa.splat(SHIFT)));
    let mut series = isa.splat(SERIES[0]);
    for &coefficient in &SERIES[1..] {
        series = isa.mul_add(series, rest, isa.splat(coefficient));
    }
    isa.mul(series, cast(isa.shift_left(cast(shifted), 23)))
}

/// `out = silu(gates) * ups`.
pub fn swiglu<I: Isa>(isa: I, gates: &[Lanes], ups: &[Lanes], out: &mut [Lanes]) {
    vectorized!(isa, {
        for ((lanes, gate), up) in out.iter_mut().zip(gates).zip(ups) {
            let gate = isa.load(gate);
            let power = isa.min(isa.splat(127.0), isa.mul(gate, isa.splat(-std::f32::consts::LOG2_E)));
            let divisor = isa.add(isa.splat(1.0), exp2(isa, power));
            *lanes = isa.store(isa.mul(isa.div(gate, divisor), isa.load(up)));
        }
    });
}

#[inline(always)]
pub fn sum_of_squares<I: Isa>(isa: I, row: &[Lanes]) -> f32 {
    let mut squares = isa.splat(0.0);
    for lanes in row {
        squares = isa.mul_add(isa.load(lanes), isa.load(lanes), squares);
    }
    isa.sum_lanes(squares)
}

/// Scales `row` to a root mean square of one, then by `weights`.
pub fn rms_norm<I: Isa>(isa: I, row: &mut [Lanes], weights: &[Lanes], epsilon: f32) {
    vectorized!(isa, {
        let mean = sum_of_squares(isa, row) / (row.len() * LANES) as f32;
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
#[inline(always)]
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
