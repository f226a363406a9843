//! `hako browse`, `hako hn` and `hako npm`

use anyhow::{Result, bail};

use super::{Arguments, table::Flag};
use crate::term::Terminal;

pub const LIMIT_FLAGS: &[Flag] = &[];

pub fn browse(_: &Arguments, _: &mut Terminal) -> Result<()> {
    bail!("not written yet")
}

pub fn hacker_news(_: &Arguments, _: &mut Terminal) -> Result<()> {
    bail!("not written yet")
}

pub fn npm_search(_: &Arguments, _: &mut Terminal) -> Result<()> {
    bail!("not written yet")
}

pub fn npm_docs(_: &Arguments, _: &mut Terminal) -> Result<()> {
    bail!("not written yet")
}
