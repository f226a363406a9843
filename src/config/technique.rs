//! What hako does for a local model. Each can be switched off, to measure what it is worth.

use std::str::FromStr;

use anyhow::Context;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Technique {
    Constraints,
    ForcedText,
    Drafts,
    DiskCache,
    Search,
    Steps,
    Excerpts,
    Plans,
}

const NAMES: [(&str, Technique); 8] = [
    ("constraints", Technique::Constraints),
    ("forced-text", Technique::ForcedText),
    ("drafts", Technique::Drafts),
    ("disk-cache", Technique::DiskCache),
    ("search", Technique::Search),
    ("steps", Technique::Steps),
    ("excerpts", Technique::Excerpts),
    ("plans", Technique::Plans),
];

impl FromStr for Technique {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> anyhow::Result<Self> {
        let found = NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map(|&(_, technique)| technique).with_context(|| {
            format!("there is no technique {name:?}; they are {}", NAMES.map(|(name, _)| name).join(", "))
        })
    }
}
