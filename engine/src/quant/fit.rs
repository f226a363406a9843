//! Chooses the grid of levels for runs of weights: round on a trial grid, refit the grid to those
//! levels by weighted least squares, and keep the trial with the least error.

use wide::f32x8;

use crate::arithmetic::inverse;

/// Eight runs of `N` weights, one run in each lane.
pub struct Runs<const N: usize> {
    values: [f32x8; N],
    /// How much each value's error counts. Large weights matter more to the model's output.
    importance: [f32x8; N],
}

/// The best candidate so far in each lane.
struct Best<const K: usize> {
    error: f32x8,
    choice: [f32x8; K],
}

impl<const K: usize> Best<K> {
    fn new() -> Self {
        Self { error: f32x8::splat(f32::INFINITY), choice: [f32x8::ZERO; K] }
    }

    /// A NaN error, from a degenerate fit, never wins.
    fn offer(&mut self, error: f32x8, choice: [f32x8; K]) {
        let better = error.simd_lt(self.error);
        self.error = better.select(error, self.error);
        for (kept, offered) in self.choice.iter_mut().zip(choice) {
            *kept = better.select(offered, *kept);
        }
    }
}

/// Importance-weighted sums over a run, for levels `l` and values `x`.
#[derive(Default)]
struct Moments {
    l: f32x8,
    ll: f32x8,
    lx: f32x8,
}

impl<const N: usize> Runs<N> {
    pub fn new(weights: &[f32]) -> Self {
        let values: [f32x8; N] =
            std::array::from_fn(|i| std::array::from_fn::<_, 8, _>(|run| weights[run * N + i]).into());
        let spread = (values.iter().map(|&x| x * x).sum::<f32x8>() / N as f32).sqrt();
        Self { values, importance: values.map(|x| spread + x.abs()) }
    }

    /// Steps for `x = step * level`, with levels in `-reach..reach`.
    pub fn fit_centred(&self, reach: f32) -> [f32; 8] {
        let (low, high) = self.range();
        let extreme = high.simd_gt(-low).select(high, low);
        let mut best = Best::new();
        for trial in -8..=8 {
            let step = extreme / -(reach + 0.125 * trial as f32);
            let m = self.moments(step, f32x8::ZERO, -reach, reach - 1.0);
            best.offer(-(m.lx * m.lx) / m.ll, [m.lx / m.ll]);
        }
        best.choice[0].to_array()
    }

    /// Steps and mins, neither negative, for `x = step * level - min` with levels in `0..=top`.
    pub fn fit_offset(&self, top: f32) -> ([f32; 8], [f32; 8]) {
        let (low, high) = self.range();
        let low = low.fast_min(f32x8::ZERO);
        let (count, sum) = self.totals();
        let mut best = Best { choice: [(high - low) / top, -low], ..Best::new() };
        for trial in -6..=9 {
            let step = (high - low) / (top + 0.15 * trial as f32);
            let m = self.moments(step, -low, 0.0, top);
            let min = ((m.l * m.lx - m.ll * sum) / (count * m.ll - m.l * m.l)).max(f32x8::ZERO);
            let step = (m.lx + min * m.l) / m.ll;
            best.offer(m.error(step, min, count, sum), [step, min]);
        }
        (best.choice[0].to_array(), best.choice[1].to_array())
    }

    /// The multiples, up to `most`, of each unit that best stand in for fitted steps and mins.
    /// Their errors can cancel, so both roundings of each are tried together.
    pub fn round_offset(
        &self,
        top: f32,
        (steps, step_unit): ([f32; 8], f32),
        (mins, min_unit): ([f32; 8], f32),
        most: f32,
    ) -> ([u8; 8], [u8; 8]) {
        let around = |values: [f32; 8], unit: f32| {
            let exact = f32x8::from(values) * inverse(unit);
            [exact - 0.5, exact + 0.5].map(|value| nearest(value, 0.0, most))
        };
        let (count, sum) = self.totals();
        let mut best = Best::new();
        for steps in around(steps, step_unit) {
            for mins in around(mins, min_unit) {
                let (step, min) = (steps * step_unit, mins * min_unit);
                best.offer(self.moments(step, min, 0.0, top).error(step, min, count, sum), [steps, mins]);
            }
        }
        best.choice.map(|multiples| multiples.to_array().map(|multiple| multiple as u8)).into()
    }

    fn range(&self) -> (f32x8, f32x8) {
        let first = self.values[0];
        self.values.iter().fold((first, first), |(low, high), &x| (low.fast_min(x), high.fast_max(x)))
    }

    /// The total importance, and the weighted sum of the values.
    fn totals(&self) -> (f32x8, f32x8) {
        (self.importance.iter().sum(), self.values.iter().zip(&self.importance).map(|(&x, &w)| x * w).sum())
    }

    fn moments(&self, step: f32x8, min: f32x8, low: f32, high: f32) -> Moments {
        let factor = step.simd_eq(f32x8::ZERO).select(f32x8::ZERO, f32x8::ONE / step);
        let mut sums = Moments::default();
        for (&x, &importance) in self.values.iter().zip(&self.importance) {
            let level = nearest((x + min) * factor, low, high);
            let weighted = importance * level;
            sums.l += weighted;
            sums.ll += weighted * level;
            sums.lx += weighted * x;
        }
        sums
    }
}

impl Moments {
    /// The squared error of `step * l - min`, less a term that is the same for every grid.
    fn error(&self, step: f32x8, min: f32x8, count: f32x8, sum: f32x8) -> f32x8 {
        step * (step * self.ll - 2.0 * (self.lx + min * self.l)) + min * (min * count + 2.0 * sum)
    }
}

#[inline(always)]
fn nearest(value: f32x8, low: f32, high: f32) -> f32x8 {
    value.fast_max(low.into()).fast_min(high.into()) + super::ROUNDING_SHIFT - super::ROUNDING_SHIFT
}
