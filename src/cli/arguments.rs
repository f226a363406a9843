//! Reads a command line against a list of the flags that it may have.

use std::{ffi::OsString, fmt::Display, str::FromStr};

use anyhow::Result;
use lexopt::{Arg, Parser, ValueExt};

use super::Subcommand;

/// The command line is wrong, which is exit code 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}; see --help")]
pub struct BadUsage(pub String);

pub fn bad_usage(problem: impl Display) -> anyhow::Error {
    BadUsage(format!("{problem:#}")).into()
}

#[derive(Default)]
pub struct Arguments {
    /// Each flag by its first spelling, with its value.
    flags: Vec<(&'static str, String)>,
    pub operands: Vec<OsString>,
}

impl Arguments {
    pub fn parse(words: &[OsString], subcommand: &Subcommand) -> Result<Self> {
        let (mut parser, mut arguments) = (Parser::from_args(words), Self::default());
        while let Some(argument) = parser.next().map_err(bad_usage)? {
            let given = match argument {
                Arg::Short(letter) => format!("-{letter}"),
                Arg::Long(name) => format!("--{name}"),
                Arg::Value(operand) => {
                    arguments.operands.push(operand);
                    continue;
                }
            };
            let flag = subcommand.all_flags().find(|flag| flag.has_spelling(&given));
            let flag = flag.ok_or_else(|| bad_usage(format!("there is no option {given} here")))?;
            let value = if flag.1.is_empty() {
                Ok(String::new())
            } else {
                parser.value().and_then(|value| value.string())
            };
            arguments.flags.push((flag.name(), value.map_err(bad_usage)?));
        }
        Ok(arguments)
    }

    pub fn has(&self, flag: &str) -> bool {
        self.text(flag).is_some()
    }

    pub fn text(&self, flag: &str) -> Option<&str> {
        self.flags.iter().rfind(|(name, _)| *name == flag).map(|(_, value)| value.as_str())
    }

    pub fn read<T, E: Display>(&self, flag: &str, parse: impl Fn(&str) -> Result<T, E>) -> Result<Option<T>> {
        self.text(flag)
            .map(|text| parse(text).map_err(|error| bad_usage(format!("{flag} {text}: {error}"))))
            .transpose()
    }

    pub fn value<T: FromStr<Err: Display>>(&self, flag: &str) -> Result<Option<T>> {
        self.read(flag, str::parse)
    }

    /// The operands, which must be as many as `names`.
    pub fn exactly<const N: usize>(&self, names: [&str; N]) -> Result<&[OsString; N]> {
        self.operands.as_slice().try_into().map_err(|_| match self.operands.get(N) {
            Some(extra) => bad_usage(format!("unexpected argument {}", extra.display())),
            None => bad_usage(format!("{} is missing", names[self.operands.len()])),
        })
    }
}
