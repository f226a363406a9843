//! A regular expression as a constraint: the text must be the start of a match.

use std::rc::Rc;

use hako_engine::{Constraint, Forced};
use regex_automata::{
    Anchored,
    dfa::{Automaton, StartKind, dense::DFA},
    util::{primitives::StateID, start},
};

/// Ends a pattern after which the model is free.
pub const ANYTHING: &str = "(?s:.*)";

#[derive(Clone)]
pub struct Grammar {
    automaton: Rc<DFA<Vec<u32>>>,
    state: StateID,
    tags: &'static [&'static str],
}

impl Grammar {
    /// `tags` are the parts of the pattern that are markup.
    pub fn new(pattern: &str, tags: &'static [&'static str]) -> Self {
        let settings = DFA::config().start_kind(StartKind::Anchored).accelerate(false);
        let automaton = DFA::builder().configure(settings).build(&format!("(?:{pattern})$"));
        let automaton = Rc::new(automaton.expect("a valid pattern"));
        let state = automaton.start_state(&start::Config::new().anchored(Anchored::Yes));
        Self { state: state.expect("an anchored start"), automaton, tags }
    }

    fn after(&self, from: StateID, bytes: &[u8]) -> Option<StateID> {
        let step = |state, &byte| {
            Some(self.automaton.next_state(state, byte)).filter(|&next| !self.automaton.is_dead_state(next))
        };
        bytes.iter().try_fold(from, step)
    }

    fn is_complete(&self, state: StateID) -> bool {
        self.automaton.is_match_state(self.automaton.next_eoi_state(state))
    }

    /// Whether the text so far has left the pattern.
    pub fn is_broken(&self) -> bool {
        self.automaton.is_dead_state(self.state)
    }
}

impl Constraint for Grammar {
    fn advance(&mut self, bytes: &[u8]) {
        self.state = bytes.iter().fold(self.state, |state, &byte| self.automaton.next_state(state, byte));
    }

    fn binds(&self) -> bool {
        true
    }

    fn admits(&self, bytes: &[u8]) -> bool {
        self.after(self.state, bytes).is_some()
    }

    fn may_end(&self) -> bool {
        self.is_complete(self.state)
    }

    fn forced(&self) -> Forced {
        let (mut state, mut bytes) = (self.state, Vec::new());
        let is_last = loop {
            let mut ways = (0..=u8::MAX).filter_map(|byte| Some((byte, self.after(state, &[byte])?)));
            match (ways.next(), ways.next()) {
                (Some((byte, next)), None) if !self.is_complete(state) => {
                    bytes.push(byte);
                    state = next;
                }
                (way, _) => break way.is_none(),
            }
        };
        // Only whole characters can be tokenized.
        let text = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid()).to_owned();
        Forced { is_last: is_last && text.len() == bytes.len(), text, tags: self.tags }
    }
}
