//! `hako import` and `hako docs`

use anyhow::{Result, bail};

use super::{Arguments, table::Flag};
use crate::term::Terminal;

pub const IMPORT_FLAGS: &[Flag] = &[];
pub const FIND_FLAGS: &[Flag] = &[];

pub fn import(_: &Arguments, _: &mut Terminal) -> Result<()> {
    bail!("not written yet")
}

pub fn list(_: &Arguments, _: &mut Terminal) -> Result<()> {
    bail!("not written yet")
}

pub fn find(_: &Arguments, _: &mut Terminal) -> Result<()> {
    bail!("not written yet")
}

pub fn show(_: &Arguments, _: &mut Terminal) -> Result<()> {
    bail!("not written yet")
}

pub fn remove(_: &Arguments, _: &mut Terminal) -> Result<()> {
    bail!("not written yet")
}
