//! Which files the model has seen, and so may replace.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
};

use super::{Place, disk::digest};

#[derive(Default)]
pub struct Seen {
    /// In messages that the model has read.
    known: HashMap<PathBuf, Sight>,
    /// In messages that it has yet to read. A write beside a read, in one reply, is still blind.
    pending: HashMap<PathBuf, Sight>,
    /// Files that it has changed since reading them, and so has not seen in one piece.
    rewritten: HashSet<PathBuf>,
}

#[derive(Clone, PartialEq)]
struct Sight {
    digest: String,
    /// The first line not yet seen, counted from 0, or `None` when all have been.
    next_line: Option<usize>,
}

impl Sight {
    fn whole(stored: &[u8]) -> Self {
        Self { digest: digest(stored), next_line: None }
    }
}

impl Seen {
    /// The model is being given the lines from `first` up to `next`, or to the end.
    pub fn give(&mut self, file: &Place, stored: &[u8], first: usize, next: Option<usize>) {
        let digest = digest(stored);
        let earlier = self.latest(file).filter(|sight| sight.digest == digest);
        let reached = earlier.map_or(Some(0), |sight| sight.next_line);
        if reached.is_none_or(|reached| first <= reached) {
            let next_line = reached.zip(next).map(|(reached, next)| reached.max(next));
            self.pending.insert(file.real.clone(), Sight { digest, next_line });
        }
    }

    /// The model is not given the file again after all.
    pub fn withhold(&mut self, file: &Place) {
        self.pending.remove(&file.real);
    }

    pub fn was_given(&self, file: &Place, stored: &[u8]) -> bool {
        self.latest(file) == Some(&Sight::whole(stored))
    }

    pub fn knows(&self, file: &Place, stored: &[u8]) -> bool {
        self.known.get(&file.real) == Some(&Sight::whole(stored))
    }

    pub fn has_read(&self, file: &Place, stored: &[u8]) -> bool {
        self.knows(file, stored) && !self.rewritten.contains(&file.real)
    }

    /// What the model wrote itself, over what it knew, it knows too.
    pub fn follow(&mut self, file: &Place, before: Option<&[u8]>, after: &[u8]) {
        let before = before.filter(|before| !before.is_empty()).map(Sight::whole);
        if before.is_none() || self.known.get(&file.real) == before.as_ref() {
            self.known.insert(file.real.clone(), Sight::whole(after));
        }
        self.pending.remove(&file.real);
        self.rewritten.insert(file.real.clone());
    }

    /// The model has read the conversation to its end.
    pub fn deliver(&mut self) {
        self.rewritten.retain(|file| !self.pending.contains_key(file));
        self.known.extend(self.pending.drain());
    }

    /// The messages that the model has read are gone, and perhaps those that it was about to.
    pub fn forget(&mut self, pending_too: bool) {
        self.known.clear();
        self.pending.retain(|_, _| !pending_too);
    }

    fn latest(&self, file: &Place) -> Option<&Sight> {
        self.pending.get(&file.real).or(self.known.get(&file.real))
    }
}
