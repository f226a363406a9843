//! A session's turns and the changes made in them, worked out from its records.

use std::collections::{BTreeMap, HashSet};

use super::{
    part::{Key, Pin},
    record::{FileChange, Line, Record},
};
use crate::event::Usage;

pub struct Turn {
    pub number: u64,
    pub records: Vec<Record>,
}

#[derive(Default)]
pub struct History {
    pub turns: Vec<Turn>,
    /// The last is the next to redo.
    pub undone: Vec<Turn>,
    /// Everything that hako did to files, undoing included.
    pub changes: Changes,
    pub uncommitted: Changes,
    /// A write that began, and was the last thing recorded.
    pub unfinished: Option<FileChange>,
    pub last_number: u64,
    pub spent: Usage,
    pub pins: Vec<Pin>,
    /// What the user has dropped, and not added since.
    pub dropped: HashSet<Key>,
}

/// Each file's changes in order. There are several only where someone else changed it in between.
#[derive(Clone, Default)]
pub struct Changes(pub BTreeMap<String, Vec<FileChange>>);

impl Changes {
    pub fn names(&self) -> String {
        self.0.keys().cloned().collect::<Vec<_>>().join(", ")
    }

    fn add(&mut self, change: &FileChange) {
        let chain = self.0.entry(change.path.clone()).or_default();
        let joined = match chain.pop_if(|last| last.after == change.before) {
            Some(last) => FileChange {
                after: change.after.clone(),
                restoring: last.restoring && change.restoring,
                ..last
            },
            None => change.clone(),
        };
        chain.extend((joined.before != joined.after).then_some(joined));
        if chain.is_empty() {
            self.0.remove(&change.path);
        }
    }
}

impl Turn {
    pub fn prompt(&self) -> &str {
        match self.records.first() {
            Some(Record::Request { prompt, .. }) => prompt,
            _ => "",
        }
    }

    pub fn input(&self) -> &str {
        match self.records.first() {
            Some(Record::Request { input, .. }) => input,
            _ => "",
        }
    }

    pub fn changes(&self) -> Changes {
        let mut changes = Changes::default();
        for record in &self.records {
            if let Record::Changed(change) = record {
                changes.add(change);
            }
        }
        changes
    }
}

impl History {
    pub(super) fn add(&mut self, Line { record, turn, .. }: Line) {
        self.unfinished = None;
        match &record {
            Record::Session { .. } => return,
            Record::Spent(usage) => return self.spent += *usage,
            Record::SpendingReset => return self.spent = Usage::default(),
            Record::Writing(change) => return self.unfinished = Some(change.clone()),
            Record::Undo => return self.undone.extend(take(&mut self.turns, turn)),
            Record::Redo => return self.turns.extend(take(&mut self.undone, turn)),
            Record::Withdrawn => return drop(take(&mut self.turns, turn)),
            Record::Added(pin) => return self.pin(pin),
            Record::LeftOut(key) => return self.strike(key),
            Record::Dropped(key) => {
                self.pins.retain(|pin| pin.key() != *key);
                self.dropped.insert(key.clone());
                return self.strike(key);
            }
            Record::Reply(_) => self.undone.clear(),
            Record::Committed { paths, .. } => {
                paths.iter().for_each(|path| drop(self.uncommitted.0.remove(path)))
            }
            Record::Changed(change) => {
                self.changes.add(change);
                self.uncommitted.add(change);
                if change.restoring {
                    return;
                }
            }
            _ => {}
        }
        if let Some(known) = self
            .turns
            .iter_mut()
            .rev()
            .take_while(|known| known.number >= turn)
            .find(|known| known.number == turn)
        {
            known.records.push(record);
        } else if turn > 0 {
            self.last_number = self.last_number.max(turn);
            self.turns.push(Turn { number: turn, records: vec![record] });
        }
    }

    fn pin(&mut self, pin: &Pin) {
        let key = pin.key();
        self.dropped.remove(&key);
        match self.pins.iter_mut().find(|known| known.key() == key) {
            Some(known) => known.clone_from(pin),
            None => self.pins.push(pin.clone()),
        }
    }

    /// Takes every state of a part out of the turns.
    fn strike(&mut self, key: &Key) {
        for turn in self.turns.iter_mut().chain(&mut self.undone) {
            turn.records.retain_mut(|record| {
                if let Record::Request { parts, .. } = record {
                    parts.retain(|given| given.part.key != *key);
                }
                !matches!(record, Record::Part(given) if given.part.key == *key)
            });
        }
    }

    pub fn records(&self) -> impl DoubleEndedIterator<Item = &Record> {
        self.turns.iter().flat_map(|turn| &turn.records)
    }

    /// The changes that wait for `:apply`.
    pub fn staged(&self) -> Changes {
        let mut staged = Changes::default();
        for record in self.records() {
            match record {
                Record::Staged(change) => staged.add(change),
                Record::Unstaged { path } => drop(staged.0.remove(path)),
                _ => {}
            }
        }
        staged
    }
}

fn take(turns: &mut Vec<Turn>, number: u64) -> Option<Turn> {
    turns.iter().rposition(|turn| turn.number == number).map(|at| turns.remove(at))
}
