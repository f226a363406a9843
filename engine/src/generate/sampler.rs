//! Chooses a token from logits: penalty, top-k, top-p, min-p, then temperature.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::{Error, Result, Token};

/// How many recent tokens the repetition penalty covers.
const PENALTY_WINDOW: usize = 64;
/// Logits that are compared with the bar at once.
const RUN: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sampling {
    /// Zero always takes the likeliest token.
    pub temperature: f32,
    /// Zero keeps every token.
    pub top_k: usize,
    pub top_p: f32,
    pub min_p: f32,
    /// One is no penalty.
    pub repetition_penalty: f32,
}

impl Default for Sampling {
    /// Cautious, because code is mostly copied and has few right continuations.
    fn default() -> Self {
        Self { temperature: 0.2, top_k: 40, top_p: 0.95, min_p: 0.05, repetition_penalty: 1.0 }
    }
}

pub struct Sampler {
    settings: Sampling,
    random: fastrand::Rng,
    recent: VecDeque<Token>,
    penalized: Vec<f32>,
    /// Tokens with their logits.
    candidates: Vec<(Token, f32)>,
}

impl Sampler {
    pub fn new(settings: &Sampling, seed: u64, prompt: &[Token]) -> Self {
        let recent = prompt[prompt.len().saturating_sub(PENALTY_WINDOW)..].iter().copied().collect();
        let random = fastrand::Rng::with_seed(seed);
        Self { settings: *settings, random, recent, penalized: Vec::new(), candidates: Vec::new() }
    }

    pub fn choose(&mut self, logits: &[f32]) -> Result<Token> {
        self.read(logits)?;
        self.rank(f32::NEG_INFINITY, |_| true);
        Ok(self.pick())
    }

    /// The reply has another token.
    pub fn remember(&mut self, token: Token) {
        if self.recent.len() == PENALTY_WINDOW {
            self.recent.pop_front();
        }
        self.recent.push_back(token);
    }

    pub fn read(&mut self, logits: &[f32]) -> Result<()> {
        // Folded without an early exit, so that it vectorizes.
        if !logits.iter().fold(true, |finite, logit| finite & logit.is_finite()) {
            return Err(Error::NotFinite);
        }
        let penalty = self.settings.repetition_penalty;
        logits.clone_into(&mut self.penalized);
        for &token in &self.recent {
            let logit = logits[token as usize];
            let penalized = if logit > 0.0 { logit / penalty } else { logit * penalty };
            self.penalized[token as usize] = penalized.max(f32::MIN);
        }
        Ok(())
    }

    /// Leaves as candidates the top-k admitted tokens above `bar`, likeliest first, and returns its logit.
    pub fn rank(&mut self, mut bar: f32, mut admits: impl FnMut(Token) -> bool) -> Option<f32> {
        let (Sampling { temperature, top_k, .. }, logits) = (self.settings, &self.penalized);
        let keep = match top_k {
            _ if temperature <= 0.0 => 1,
            0 => logits.len(),
            _ => top_k.min(logits.len()),
        };
        let cut = |candidates: &mut Vec<(Token, f32)>| {
            candidates.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
            candidates.truncate(keep);
        };
        // After the first few cuts, hardly a token passes the bar.
        self.candidates.clear();
        for (first, run) in (0..).step_by(RUN).zip(logits.chunks(RUN)) {
            if !run.iter().fold(false, |passes, &logit| passes | (logit > bar)) {
                continue;
            }
            for (token, &logit) in (first..).zip(run) {
                if logit > bar && admits(token) {
                    self.candidates.push((token, logit));
                    if self.candidates.len() == 2 * keep {
                        cut(&mut self.candidates);
                        bar = self.candidates[keep - 1].1;
                    }
                }
            }
        }
        cut(&mut self.candidates);
        self.candidates.first().map(|&(_, logit)| logit)
    }

    /// Drops the other candidates, and says whether any is left.
    pub fn keep(&mut self, bar: f32, is_kept: impl Fn(Token) -> bool) -> bool {
        self.candidates.retain(|&(token, logit)| logit > bar && is_kept(token));
        !self.candidates.is_empty()
    }

    /// One of the candidates.
    pub fn pick(&mut self) -> Token {
        self.narrow();
        self.draw()
    }

    fn narrow(&mut self) {
        let Sampling { top_p, min_p, .. } = self.settings;
        let top = self.candidates[0].1;
        let odds = self.candidates.iter().map(|(_, logit)| (logit - top).exp());
        let mut needed = top_p * odds.clone().sum::<f32>();
        let kept = odds.take_while(|&odds| {
            let keep = (needed > 0.0 || top_p >= 1.0) && odds >= min_p;
            needed -= odds;
            keep
        });
        self.candidates.truncate(kept.count().max(1));
    }

    fn draw(&mut self) -> Token {
        let (likeliest, top) = self.candidates[0];
        let odds = |logit: f32| f64::from((logit - top) / self.settings.temperature).exp();
        let mut left = self.random.f64() * self.candidates.iter().map(|&(_, logit)| odds(logit)).sum::<f64>();
        let drawn = self.candidates.iter().find(|&&(_, logit)| {
            left -= odds(logit);
            left < 0.0
        });
        drawn.map_or(likeliest, |&(token, _)| token)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OPEN: Sampling =
        Sampling { temperature: 1.0, top_k: 0, top_p: 1.0, min_p: 0.0, repetition_penalty: 1.0 };

    #[test]
    fn each_setting_shapes_the_distribution() {
        let logits = [0.1_f32, 0.4, 0.2, 0.3].map(f32::ln);
        let cases = [
            (OPEN, [1.0, 4.0, 2.0, 3.0]),
            (Sampling { temperature: 0.0, ..OPEN }, [0.0, 1.0, 0.0, 0.0]),
            (Sampling { temperature: 0.5, ..OPEN }, [1.0, 16.0, 4.0, 9.0]),
            (Sampling { top_k: 2, ..OPEN }, [0.0, 4.0, 0.0, 3.0]),
            (Sampling { top_p: 0.8, ..OPEN }, [0.0, 4.0, 2.0, 3.0]),
            (Sampling { min_p: 0.6, ..OPEN }, [0.0, 4.0, 0.0, 3.0]),
            (Sampling { repetition_penalty: 2.0, ..OPEN }, [1.0, 1.6, 2.0, 3.0]),
        ];
        for (settings, odds) in cases {
            let mut counts = [0.0; 4];
            for seed in 0..20_000 {
                counts[Sampler::new(&settings, seed, &[1, 1]).choose(&logits).unwrap() as usize] += 1.0;
            }
            for (count, expected) in counts.iter().zip(odds) {
                let difference: f64 = count / 20_000.0 - expected / odds.iter().sum::<f64>();
                assert!(
                    difference.abs() < if expected == 0.0 { 1e-9 } else { 0.015 },
                    "{settings:?}: {counts:?}"
                );
            }
        }
    }

    #[test]
    fn a_damaged_model_is_an_error() {
        assert!(matches!(Sampler::new(&OPEN, 0, &[]).choose(&[0.0, f32::NAN]), Err(Error::NotFinite)));
    }
}
