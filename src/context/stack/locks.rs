//! The exact versions in lock files.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use regex::Regex;
use serde::Deserialize;

use crate::version::usual_spelling;

/// Tools write these files, each in one layout, so a pattern reads them at a fraction of a parser's cost.
const TOML: &str = r#"(?m)^name *= *"([^"\n]+)"\nversion *= *"([^"\n]+)""#;
const PATTERNS: [(&str, &str); 4] = [
    ("yarn.lock", r#"(?m)^"?(@?[^@"\n ]+)@[^\n]*:\n +version:? "?([0-9][^"\n]*)"#),
    ("pnpm-lock.yaml", r"(?m)^  '?/?(@?[^@'\n ]+)@([0-9][^(':\n]*)"),
    ("bun.lock", r#"(?m)^ +"[^"\n]+": \["(@?[^@"\n]+)@([0-9][^"\n]*)""#),
    ("Gemfile.lock", r"(?m)^    ([^ \n]+) \(([0-9][^)\n]*)\)"),
];

/// Each package's versions, by its [`usual_spelling`].
pub type Locked = HashMap<Vec<u8>, Vec<String>>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct PackageLock {
    packages: BTreeMap<String, Entry>,
    /// In its first format.
    dependencies: BTreeMap<String, Entry>,
}

#[derive(Deserialize)]
struct Entry {
    version: Option<String>,
}

pub fn read(file_name: &str, text: &str) -> Result<Locked> {
    let mut locked = Locked::new();
    let mut add = |name: &str, version: &str| {
        locked.entry(usual_spelling(name).collect()).or_default().push(version.into())
    };
    if file_name.ends_with(".json") {
        let lock: PackageLock = serde_json::from_str(text)?;
        // What another package brought along for itself is not the project's.
        let own = lock.packages.iter().filter(|(path, _)| path.matches("node_modules/").count() == 1);
        for (path, entry) in own.chain(&lock.dependencies) {
            let name = path.rsplit("node_modules/").next().unwrap_or(path);
            entry.version.iter().for_each(|version| add(name, version));
        }
    } else {
        let pattern = PATTERNS.iter().find(|(name, _)| *name == file_name).map_or(TOML, |(_, own)| own);
        Regex::new(pattern)?.captures_iter(text).for_each(|found| add(&found[1], &found[2]));
    }
    Ok(locked)
}
