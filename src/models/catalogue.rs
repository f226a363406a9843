//! The built-in list of models, from `catalogue.toml`.

use std::sync::LazyLock;

use hako_engine::Sampling;
use serde::Deserialize;

use crate::event::human_size;

const MEGABYTE: u64 = 1_000_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub name: String,
    pub repository: String,
    pub file: Option<String>,
    download: u64,
    installed: u64,
    pub licence: String,
    pub chat_format: String,
    pub sampling: Sampling,
}

#[derive(Deserialize)]
struct Catalogue {
    model: Vec<Entry>,
}

/// Best first.
pub fn entries() -> &'static [Entry] {
    static CATALOGUE: LazyLock<Catalogue> =
        LazyLock::new(|| toml_edit::de::from_str(include_str!("catalogue.toml")).expect("a valid catalogue"));
    &CATALOGUE.model
}

/// By name or by repository.
pub fn find(name: &str) -> Option<&'static Entry> {
    entries()
        .iter()
        .find(|entry| entry.name.eq_ignore_ascii_case(name) || entry.repository.eq_ignore_ascii_case(name))
}

/// The models that leave half of `memory` for the KV cache and the user's own programs, best first.
/// The smallest is offered whatever the memory.
pub fn offers(memory: u64) -> Vec<&'static Entry> {
    let (smallest, others) = entries().split_last().expect("the catalogue is not empty");
    others.iter().filter(|entry| 2 * entry.installed * MEGABYTE <= memory).chain([smallest]).collect()
}

impl Entry {
    pub fn download_size(&self) -> String {
        human_size(self.download * MEGABYTE)
    }

    pub fn sizes(&self) -> String {
        let (download, installed) = (self.download_size(), human_size(self.installed * MEGABYTE));
        if download == installed {
            download
        } else {
            format!("{download} to download, {installed} installed")
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_offer_follows_memory() {
        for (gigabytes, first) in
            [(16.0, "qwen3-4b"), (4.0, "qwen2.5-coder-1.5b"), (1.0, "smollm2-360m"), (0.1, "smollm2-135m")]
        {
            assert_eq!(super::offers((gigabytes * 1e9) as u64)[0].name, first);
        }
    }
}
