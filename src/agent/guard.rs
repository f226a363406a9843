//! Notices a model that goes round in circles, in its calls or in its text.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
};

use super::perform::Outcome;
use crate::message::Call;

/// The model is corrected when it gets the same result this many times.
const SAME_RESULTS: usize = 3;
/// It is stopped after this many corrections with nothing new between them.
const MAX_CORRECTIONS: usize = 3;
const CORRECTION: &str =
    "\n[You have made this call several times with the same result. Do something else, or give your answer.]";

#[derive(Default)]
pub struct CallGuard {
    /// How often each call has given each result, and whether it changed a file.
    counts: HashMap<u64, (usize, bool)>,
    hasher: RandomState,
    corrections: usize,
}

impl CallGuard {
    /// Returns what to add to the call's result.
    pub fn observe(&mut self, call: &Call, outcome: &Outcome) -> &'static str {
        let arguments = serde_json::from_str::<serde_json::Value>(&call.arguments).unwrap_or_default();
        let key = self.hasher.hash_one((&call.name, arguments, &outcome.report));
        let (count, _) = self.counts.entry(key).or_insert((0, outcome.changed));
        *count += 1;
        let count = *count;
        if count == 1 {
            self.corrections = 0;
        }
        if count == 1 && outcome.changed {
            // After a new change, a test is worth running again.
            self.counts.retain(|_, &mut (_, changed)| changed);
        }
        if count < SAME_RESULTS {
            return "";
        }
        self.corrections += 1;
        CORRECTION
    }

    pub fn is_stuck(&self) -> bool {
        self.corrections >= MAX_CORRECTIONS
    }
}

/// The longest passage whose repeats are noticed, in bytes.
const MAX_PERIOD: usize = 1000;
const MIN_REPEATS: usize = 4;
/// How long the repeats must go on. Code and data repeat themselves far more than prose does.
const PROSE_BYTES: usize = 600;
const CODE_BYTES: usize = 8000;
const CHECK_EVERY_BYTES: usize = 64;

pub struct TextGuard {
    code_bytes: usize,
    checked: usize,
}

impl TextGuard {
    /// A file that is being retyped may rightly repeat itself from end to end.
    pub fn new(retyped_bytes: usize) -> Self {
        Self { code_bytes: CODE_BYTES.max(retyped_bytes), checked: 0 }
    }

    /// If `text` has been repeating itself, returns its length up to the end of the first round.
    pub fn observe(&mut self, text: &str, in_code: bool) -> Option<usize> {
        if text.len() < self.checked + CHECK_EVERY_BYTES {
            return None;
        }
        self.checked = text.len();
        let (bytes, least) = (text.as_bytes(), if in_code { self.code_bytes } else { PROSE_BYTES });
        let repeats = |&period: &usize| {
            let start = bytes.len().checked_sub(least.max(MIN_REPEATS * period));
            start.is_some_and(|start| bytes[start..].ends_with(&bytes[start..bytes.len() - period]))
        };
        let period = (1..=MAX_PERIOD).find(repeats)?;
        let repeated =
            bytes.iter().rev().zip(bytes.iter().rev().skip(period)).take_while(|(a, b)| a == b).count();
        Some(text.floor_char_boundary(bytes.len() - repeated))
    }
}
