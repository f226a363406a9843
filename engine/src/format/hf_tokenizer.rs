//! Hugging Face's `tokenizer.json`.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;

use crate::{
    error::{Checked, require},
    tokenizer::{Kind, MAX_TOKENS, Splitter, Vocabulary},
};

#[derive(Deserialize)]
pub struct HfTokenizer {
    model: Bpe,
    #[serde(default)]
    added_tokens: Vec<Added>,
    #[serde(default)]
    normalizer: Value,
    #[serde(default)]
    pre_tokenizer: Value,
}

#[derive(Deserialize)]
struct Bpe {
    vocab: HashMap<String, usize>,
    merges: Vec<Merge>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Merge {
    Joined(String),
    Pair([String; 2]),
}

#[derive(Deserialize)]
struct Added {
    id: usize,
    content: String,
    special: bool,
}

impl HfTokenizer {
    pub fn vocabulary(&self) -> Checked<Vocabulary> {
        let texts = self.model.vocab.iter().map(|(spelling, &id)| (id, Kind::Text, spelling));
        let added = self
            .added_tokens
            .iter()
            .map(|added| (added.id, if added.special { Kind::Control } else { Kind::Tag }, &added.content));
        let mut tokens = Vec::new();
        for (id, kind, spelling) in texts.chain(added) {
            require!(id < MAX_TOKENS, "token id {id} is over the limit of {MAX_TOKENS}");
            tokens.resize(tokens.len().max(id + 1), (Kind::Unused, ""));
            tokens[id] = (kind, spelling);
        }
        let merges = self.model.merges.iter().map(|merge| match merge {
            Merge::Joined(merge) => merge.clone(),
            Merge::Pair(pair) => pair.join(" "),
        });
        Vocabulary::from_spellings(&tokens, &merges.collect::<Vec<_>>())
    }

    pub fn splitter(&self) -> Checked<Splitter> {
        // Qwen's NFC step is skipped, as llama.cpp skips it: a file must reach the model unchanged.
        let normalizer = self.normalizer["type"].as_str().unwrap_or("NFC");
        require!(
            normalizer == "NFC",
            "normalizer {normalizer:.40?} is not supported; hako reads byte-level BPE"
        );
        let found = match self.pre_tokenizer["pretokenizers"].as_array().map(Vec::as_slice) {
            Some([first, bytes]) if bytes["type"] == "ByteLevel" && bytes["add_prefix_space"] == false => {
                let digits = first["type"] == "Digits" && first["individual_digits"] == true;
                let mut patterned = [Splitter::Qwen2, Splitter::Llama3].into_iter();
                digits
                    .then_some(Splitter::Smollm)
                    .or(patterned.find(|known| first["pattern"]["Regex"] == known.pattern()))
            }
            _ => None,
        };
        found
            .ok_or_else(|| "the pre-tokenizer is not supported; hako has qwen2, llama3 and smollm".to_owned())
    }
}
