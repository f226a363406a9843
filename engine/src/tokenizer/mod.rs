//! Byte-level BPE. Text never becomes a special token: only [`Tokenizer::special`] gives those out.

mod merge;
mod split;
mod vocabulary;

use foldhash::HashMap;
use twox_hash::XxHash3_128;

use merge::{Merger, Merges};
pub use split::Splitter;
pub use vocabulary::{Kind, MAX_TOKENS, Vocabulary};

pub type Token = u32;

pub struct Tokenizer {
    vocabulary: Vocabulary,
    pattern: split::Pattern,
    /// Some vocabularies have no token for a few control bytes, which are then left out.
    byte_tokens: [Option<Token>; 256],
    merges: Merges,
    /// Words that are taken as one token without merging. Only Llama 3 does that.
    whole_words: HashMap<Box<[u8]>, Token>,
    specials: HashMap<Box<[u8]>, Token>,
}

impl Tokenizer {
    pub(crate) fn new(vocabulary: Vocabulary, splitter: Splitter) -> Self {
        let mut byte_tokens = [None; 256];
        let (mut whole_words, mut specials) = (HashMap::default(), HashMap::default());
        for (token, kind, text) in vocabulary.entries() {
            match (kind, text) {
                (Kind::Text, &[byte]) => byte_tokens[usize::from(byte)] = Some(token),
                (Kind::Text, _) if splitter == Splitter::Llama3 => _ = whole_words.insert(text.into(), token),
                (Kind::Control | Kind::Tag, _) => _ = specials.insert(text.into(), token),
                _ => {}
            }
        }
        let merges = Merges::new(&vocabulary.merges);
        Self {
            pattern: split::Pattern::new(splitter),
            byte_tokens,
            merges,
            whole_words,
            specials,
            vocabulary,
        }
    }

    pub fn encode(&self, text: &str) -> Vec<Token> {
        let (mut tokens, mut merger) = (Vec::new(), Merger::default());
        self.pattern.for_each_word(text, |word| match self.whole_words.get(word.as_bytes()) {
            Some(&token) => tokens.push(token),
            None => {
                let bytes = word.bytes().filter_map(|byte| self.byte_tokens[usize::from(byte)]);
                merger.merge(&self.merges, bytes, &mut tokens);
            }
        });
        tokens
    }

    /// As [`encode`](Self::encode), but each of `tags` becomes a special token if there is one so spelled.
    pub fn encode_tagged(&self, text: &str, tags: &[&str]) -> Vec<Token> {
        let found = tags.iter().filter_map(|tag| Some((text.find(tag)?, tag.len(), self.special(tag)?)));
        let Some((at, length, token)) = found.min() else { return self.encode(text) };
        [self.encode(&text[..at]), vec![token], self.encode_tagged(&text[at + length..], tags)].concat()
    }

    /// `text` without its last word, whose tokens could change with what is added to it.
    pub fn settled<'a>(&self, text: &'a str) -> &'a str {
        let mut last = 0;
        self.pattern.for_each_word(text, |word| last = word.len());
        &text[..text.len() - last]
    }

    /// The same for two tokenizers only if their tokens are.
    pub fn fingerprint(&self) -> u64 {
        let Vocabulary { ends, text, .. } = &self.vocabulary;
        (XxHash3_128::oneshot(text) ^ XxHash3_128::oneshot(bytemuck::cast_slice(ends))) as u64
    }

    /// The control token or tag with this spelling, such as `<|im_end|>` or `<tool_call>`.
    pub fn special(&self, spelling: &str) -> Option<Token> {
        self.specials.get(spelling.as_bytes()).copied()
    }

    /// What a token adds to the output, which may be part of a character. A special token gives its
    /// spelling: a model that copies `<filename>` from a file may well write the token for it.
    pub fn bytes(&self, token: Token) -> &[u8] {
        match self.vocabulary.entry(token) {
            (Kind::Unused, _) => &[],
            (_, text) => text,
        }
    }
}
