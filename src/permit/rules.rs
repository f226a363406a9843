//! The rules that the user has given at the prompt, kept for each folder outside the project's reach.

use std::{fmt, fs, path::Path};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::trust::record;
use crate::workspace::disk;

const VERSION: u32 = 1;
const MAX_FILE_BYTES: u64 = 16 << 20;

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rule {
    /// The start of a command.
    Allow(String),
    Deny(String),
    /// One action exactly, as the user was asked about it.
    Always(String),
}

#[derive(Serialize, Deserialize)]
pub struct Rules {
    version: u32,
    pub rules: Vec<Rule>,
}

impl Rules {
    pub fn load(folder: &Path) -> Result<Self> {
        let path = record("rules", folder)?;
        let read = || {
            let Some(stored) = disk::read_if_any(&path, MAX_FILE_BYTES)? else {
                return Ok(Self { version: VERSION, rules: Vec::new() });
            };
            let rules: Self = serde_json::from_slice(&stored)?;
            ensure!(rules.version == VERSION, "this hako reads version {VERSION}");
            Ok(rules)
        };
        read().with_context(|| {
            format!("cannot read the rules in {}, which `:permissions clear` removes", path.display())
        })
    }

    pub fn add(folder: &Path, rule: Rule) -> Result<()> {
        let path = record("rules", folder)?;
        let store = path.parent().expect("a record is in a folder");
        disk::make_private_folder(store)?;
        // Another instance may be adding a rule too.
        let _lock = disk::lock_folder(store);
        let mut rules = Self::load(folder)?;
        rules.rules.retain(|old| match (old, &rule) {
            (Rule::Deny(old), Rule::Allow(new)) => old != new,
            _ => *old != rule,
        });
        rules.rules.push(rule);
        Ok(disk::replace(&path, &serde_json::to_vec_pretty(&rules)?)?)
    }

    pub fn clear(folder: &Path) -> Result<()> {
        Ok(disk::if_found(fs::remove_file(record("rules", folder)?)).map(drop)?)
    }

    pub fn has(&self, rule: &Rule) -> bool {
        self.rules.contains(rule)
    }

    pub fn allowed(&self) -> impl Iterator<Item = &String> {
        self.rules.iter().filter_map(|rule| if let Rule::Allow(start) = rule { Some(start) } else { None })
    }

    pub fn denied(&self) -> impl Iterator<Item = &String> {
        self.rules.iter().filter_map(|rule| if let Rule::Deny(start) = rule { Some(start) } else { None })
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Allow(start) => write!(formatter, "allow   {start}"),
            Self::Deny(start) => write!(formatter, "deny    {start}"),
            Self::Always(action) => write!(formatter, "always  {action}"),
        }
    }
}
