//! Tokens as bytes and merges as ids: built from a source's spellings, and stored as it stands.

use foldhash::HashMap;

use super::Token;
use crate::error::{Checked, require};

pub const MAX_TOKENS: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Text,
    /// Marks a conversation's structure, such as `<|im_end|>`.
    Control,
    /// Marks structure within a turn, such as `<tool_call>`.
    Tag,
    Unused,
}

impl Kind {
    /// Each kind at the number that MLF2 stores for it.
    pub const ALL: [Self; 4] = [Self::Text, Self::Control, Self::Tag, Self::Unused];

    pub fn from_gguf(number: usize) -> Self {
        match number {
            1 | 6 => Self::Text,
            2 | 3 => Self::Control,
            4 => Self::Tag,
            _ => Self::Unused,
        }
    }
}

#[derive(Default)]
pub struct Vocabulary {
    pub kinds: Vec<Kind>,
    /// Where each token's bytes end in `text`.
    pub ends: Vec<u32>,
    pub text: Vec<u8>,
    /// Left, right and result, in order of priority.
    pub merges: Vec<[Token; 3]>,
}

impl Vocabulary {
    /// Takes text tokens, and merges of the form `left right`, in byte-level BPE spelling.
    pub fn from_spellings(tokens: &[(Kind, &str)], merges: &[impl AsRef<str>]) -> Checked<Self> {
        let mut vocabulary = Self::default();
        for &(kind, spelling) in tokens {
            if kind == Kind::Text {
                for character in spelling.chars() {
                    let byte = byte_spelled(character).ok_or_else(|| {
                        format!("token {spelling:.40?} is not byte-level BPE, which hako needs")
                    })?;
                    vocabulary.text.push(byte);
                }
            } else {
                vocabulary.text.extend(spelling.bytes());
            }
            vocabulary.end_token(kind);
        }
        // Merges never produce a special token, whatever the file says.
        let texts = tokens.iter().zip(0..).filter(|((kind, _), _)| *kind == Kind::Text);
        let ids: HashMap<&str, Token> = texts.map(|(&(_, spelling), id)| (spelling, id)).collect();
        for merge in merges.iter().map(AsRef::as_ref) {
            let (left, right) =
                merge.split_once(' ').ok_or_else(|| format!("merge {merge:.40?} is not a pair"))?;
            if let [Some(&left), Some(&right), Some(&merged)] =
                [left, right, &[left, right].concat()].map(|s| ids.get(s))
            {
                vocabulary.merges.push([left, right, merged]);
            }
        }
        Ok(vocabulary)
    }

    fn end_token(&mut self, kind: Kind) {
        self.kinds.push(kind);
        self.ends.push(self.text.len() as u32);
    }

    /// Adds unused tokens for the spare rows that embeddings often have.
    pub fn pad_to(&mut self, size: usize) {
        (self.kinds.len()..size).for_each(|_| self.end_token(Kind::Unused));
    }

    pub fn check(&self, size: usize) -> Checked<()> {
        let count = self.kinds.len();
        require!(count == size, "the tokenizer has {count} tokens, but the model has {size}");
        let ordered =
            self.ends.is_sorted() && self.ends.last().map(|&end| end as usize) == Some(self.text.len());
        let known =
            self.merges.as_flattened().iter().all(|&id| self.kinds.get(id as usize) == Some(&Kind::Text));
        require!(ordered && known, "the tokenizer is damaged");
        Ok(())
    }

    pub fn entry(&self, token: Token) -> (Kind, &[u8]) {
        let index = token as usize;
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        (self.kinds[index], &self.text[start as usize..self.ends[index] as usize])
    }

    pub fn entries(&self) -> impl Iterator<Item = (Token, Kind, &[u8])> {
        (0..self.kinds.len() as Token).map(|token| {
            let (kind, text) = self.entry(token);
            (token, kind, text)
        })
    }

    pub fn control(&self, spelling: &str) -> Option<Token> {
        let mut specials = self.entries().filter(|(_, kind, _)| matches!(kind, Kind::Control | Kind::Tag));
        specials.find(|(_, _, text)| *text == spelling.as_bytes()).map(|(token, ..)| token)
    }
}

/// Printable Latin-1 characters spell their own byte. The other 68 bytes follow U+00FF in order.
fn byte_spelled(character: char) -> Option<u8> {
    let byte = match u32::from(character) {
        code @ (0x21..=0x7E | 0xA1..=0xAC | 0xAE..=0xFF) => code,
        code @ 0x100..=0x120 => code - 0x100,
        code @ 0x121..=0x142 => code - 0x121 + 0x7F,
        0x143 => 0xAD,
        _ => return None,
    };
    Some(byte as u8)
}
