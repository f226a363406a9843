//! A regular expression as a constraint: the text must be the start of a match.

use std::{cell::RefCell, rc::Rc};

use hako_engine::{Constraint, Forced};
use regex_automata::{
    Anchored,
    hybrid::{
        LazyStateID,
        dfa::{Cache, DFA},
    },
    util::start,
};

/// Ends a pattern after which the model is free.
pub const ANYTHING: &str = "(?s:.*)";
const NEVER_FULL: &str = "the cache of states has no limit";

/// Its states are made as they are reached, because a call visits few of them.
#[derive(Clone)]
pub struct Grammar {
    automaton: Rc<(DFA, RefCell<Cache>)>,
    state: LazyStateID,
    tags: &'static [&'static str],
}

impl Grammar {
    /// `tags` are the parts of the pattern that are markup.
    pub fn new(pattern: &str, tags: &'static [&'static str]) -> Self {
        let settings = DFA::config().cache_capacity(usize::MAX);
        let automaton =
            DFA::builder().configure(settings).build(&format!("(?:{pattern})$")).expect("a valid pattern");
        let mut cache = automaton.create_cache();
        let state = automaton.start_state(&mut cache, &start::Config::new().anchored(Anchored::Yes));
        Self { state: state.expect(NEVER_FULL), automaton: Rc::new((automaton, RefCell::new(cache))), tags }
    }

    fn after(&self, from: LazyStateID, bytes: &[u8]) -> LazyStateID {
        let (automaton, cache) = &*self.automaton;
        let cache = &mut cache.borrow_mut();
        bytes.iter().fold(from, |state, &byte| automaton.next_state(cache, state, byte).expect(NEVER_FULL))
    }

    fn is_complete(&self, state: LazyStateID) -> bool {
        let (automaton, cache) = &*self.automaton;
        automaton.next_eoi_state(&mut cache.borrow_mut(), state).expect(NEVER_FULL).is_match()
    }

    /// Whether the text so far has left the pattern.
    pub fn is_broken(&self) -> bool {
        self.state.is_dead()
    }
}

impl Constraint for Grammar {
    fn advance(&mut self, bytes: &[u8]) {
        self.state = self.after(self.state, bytes);
    }

    fn binds(&self) -> bool {
        true
    }

    fn admits(&self, bytes: &[u8]) -> bool {
        !self.after(self.state, bytes).is_dead()
    }

    fn may_end(&self) -> bool {
        self.is_complete(self.state)
    }

    fn forced(&self) -> Forced {
        let (mut state, mut bytes) = (self.state, Vec::new());
        let is_last = loop {
            let mut ways = (0..=u8::MAX)
                .map(|byte| (byte, self.after(state, &[byte])))
                .filter(|(_, next)| !next.is_dead());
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
