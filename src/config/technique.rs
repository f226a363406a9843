//! What hako does for a local model. Each can be switched off, to measure what it is worth.

use std::str::FromStr;

use super::one_of;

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
    Map,
}

const NAMES: [(&str, Technique); 9] = [
    ("constraints", Technique::Constraints),
    ("forced-text", Technique::ForcedText),
    ("drafts", Technique::Drafts),
    ("disk-cache", Technique::DiskCache),
    ("search", Technique::Search),
    ("steps", Technique::Steps),
    ("excerpts", Technique::Excerpts),
    ("plans", Technique::Plans),
    ("map", Technique::Map),
];

impl FromStr for Technique {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> anyhow::Result<Self> {
        one_of(&NAMES, "technique", name)
    }
}
