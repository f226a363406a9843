//! BPE merging within one word, in O(n log n) however long the word is.

use std::{cmp::Reverse, collections::BinaryHeap};

use foldhash::HashMap;

use super::Token;

/// The rank and result of each pair that merges.
pub struct Merges(HashMap<(Token, Token), (u32, Token)>);

impl Merges {
    /// `merges` holds left, right and result, in order of priority.
    pub fn new(merges: &[[Token; 3]]) -> Self {
        let ranked = merges.iter().enumerate().rev();
        Self(ranked.map(|(rank, &[left, right, merged])| ((left, right), (rank as u32, merged))).collect())
    }
}

/// A token in a linked list. A link past the end means that there is no neighbour.
#[derive(Clone, Copy)]
struct Part {
    token: Token,
    previous: usize,
    next: usize,
    /// The rank and result of merging with the next part.
    merge: Option<(u32, Token)>,
}

/// Working space, kept from word to word.
#[derive(Default)]
pub struct Merger {
    parts: Vec<Part>,
    /// The rank and place of candidates, some of them outdated.
    queue: BinaryHeap<Reverse<(u32, usize)>>,
}

impl Merger {
    pub fn merge(&mut self, merges: &Merges, word: impl Iterator<Item = Token>, out: &mut Vec<Token>) {
        self.parts.clear();
        let linked =
            |(at, token): (usize, _)| Part { token, previous: at.wrapping_sub(1), next: at + 1, merge: None };
        self.parts.extend(word.enumerate().map(linked));
        (0..self.parts.len()).for_each(|at| self.consider(merges, at));

        while let Some(Reverse((rank, at))) = self.queue.pop() {
            let Part { previous, next: absorbed, merge, .. } = self.parts[at];
            let Some((_, merged)) = merge.filter(|&(current, _)| current == rank) else { continue };
            let next = self.parts[absorbed].next;
            self.parts[absorbed].merge = None;
            (self.parts[at].token, self.parts[at].next) = (merged, next);
            if let Some(next) = self.parts.get_mut(next) {
                next.previous = at;
            }
            self.consider(merges, at);
            self.consider(merges, previous);
        }
        out.extend(
            std::iter::successors(self.parts.first(), |part| self.parts.get(part.next))
                .map(|part| part.token),
        );
    }

    fn consider(&mut self, merges: &Merges, at: usize) {
        let Some(part) = self.parts.get(at) else { return };
        let merge =
            self.parts.get(part.next).and_then(|next| merges.0.get(&(part.token, next.token))).copied();
        self.parts[at].merge = merge;
        self.queue.extend(merge.map(|(rank, _)| Reverse((rank, at))));
    }
}
