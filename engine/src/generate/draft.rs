//! Guesses the next tokens from text that the model may be copying, and how many are worth checking.

use std::{cmp::Reverse, time::Duration};

use crate::Token;

const MAX_DRAFT: usize = 63;
/// How much of the prompt's end is matched against the rest.
const LEAD_IN: usize = 32;
/// A match this long is a copy, and after a change the copy most likely goes on within the window.
const COPYING: u32 = 6;
const WINDOW: usize = 48;
const WINDOW_BONUS: u32 = 2;
/// The chance that a match goes on, for lengths of 1, 2 to 3, 4 to 7 and so on, until more is known.
const FIRST_ODDS: [f32; 6] = [0.15, 0.4, 0.7, 0.88, 0.95, 0.98];
/// What share of its past an estimate of the odds keeps at each token.
const MEMORY: [f32; 6] = [0.92, 0.92, 0.92, 0.95, 0.98, 0.99];
/// What one token's arithmetic costs beside reading the weights, until it has been timed.
const FIRST_SHARE: f32 = 1.0 / 7.0;

pub struct Drafter {
    text: Vec<Token>,
    /// For each place in `text`, how many tokens before it are also the reply's latest.
    runs: Vec<u32>,
    /// The likeliest place to be copying from, and the strength of that match.
    best: Option<(usize, u32)>,
    /// Where the last copy had got to.
    anchor: usize,
    odds: [f32; 6],
    pub costs: Costs,
}

impl Drafter {
    pub fn new(prompt: &[Token]) -> Self {
        let mut drafter = Self {
            text: Vec::new(),
            runs: Vec::new(),
            best: None,
            anchor: usize::MAX,
            odds: FIRST_ODDS,
            costs: Costs { single: None, share_squared: FIRST_SHARE * FIRST_SHARE },
        };
        let (earlier, lead_in) = prompt.split_at(prompt.len().saturating_sub(LEAD_IN));
        drafter.add_source(earlier);
        lead_in.iter().for_each(|&token| drafter.follow(token));
        drafter
    }

    pub fn add_source(&mut self, tokens: &[Token]) {
        self.text.extend(tokens);
        self.runs.resize(self.text.len(), 0);
    }

    /// The reply has another token. Whether it was foreseen is known even if no draft was checked.
    pub fn push(&mut self, token: Token) {
        if let Some((place, strength)) = self.best {
            let (class, hit) = (class(strength), f32::from(self.text[place] == token));
            self.odds[class] = MEMORY[class] * self.odds[class] + (1.0 - MEMORY[class]) * hit;
        }
        self.follow(token);
    }

    fn follow(&mut self, token: Token) {
        self.runs.insert(0, 0);
        for (run, &earlier) in self.runs[1..].iter_mut().zip(&self.text) {
            *run = if earlier == token { *run + 1 } else { 0 };
        }
        self.text.push(token);
        let matches = self.runs.iter().enumerate().filter(|&(_, &run)| run > 0);
        let ranked = matches.map(|(place, &run)| {
            let onward = place.checked_sub(self.anchor).filter(|&onward| onward < WINDOW);
            (run + onward.map_or(0, |_| WINDOW_BONUS), onward.map(Reverse), place)
        });
        self.best = ranked.max().map(|(strength, _, place)| (place, strength));
        if let Some((place, _)) = self.best.filter(|&(place, _)| self.runs[place] >= COPYING) {
            self.anchor = place;
        }
    }

    /// The draft that promises the most tokens for its time, in a batch with `unfed` others.
    pub fn draft(&self, unfed: usize) -> &[Token] {
        let Some((place, strength)) = self.best else { return &[] };
        let (mut chance, mut expected) = (1.0, 1.0);
        let mut best = (1.0 / self.costs.of(unfed), 0);
        for length in 1..=MAX_DRAFT.min(self.text.len() - place) {
            chance *= self.odds[class(strength + length as u32 - 1)];
            expected += chance;
            let rate = expected / self.costs.of(unfed + length);
            if rate > best.0 {
                best = (rate, length);
            }
        }
        &self.text[place..][..best.1]
    }
}

fn class(strength: u32) -> usize {
    (strength.ilog2() as usize).min(FIRST_ODDS.len() - 1)
}

/// A pass takes about the root of the squares of its time for memory and its time for arithmetic.
/// Their ratio differs tenfold between machines, so it is learned.
pub struct Costs {
    /// Seconds for one token.
    single: Option<f32>,
    share_squared: f32,
}

impl Costs {
    /// In units of one token's time.
    fn of(&self, batch: usize) -> f32 {
        (1.0 + self.share_squared * (batch * batch - 1) as f32).sqrt()
    }

    pub fn observe(&mut self, batch: usize, time: Duration) {
        let (seconds, size) = (time.as_secs_f32(), batch as f32);
        match self.single {
            single if batch == 1 => {
                self.single = Some(single.map_or(seconds, |known| 0.7 * known + 0.3 * seconds))
            }
            Some(single) => {
                let seen = (((seconds / single).powi(2) - 1.0) / (size * size - 1.0)).clamp(0.0, 1.0);
                // A small batch's time is mostly noise.
                self.share_squared += (seen - self.share_squared) * size / (size + 64.0);
            }
            None => {}
        }
    }
}
