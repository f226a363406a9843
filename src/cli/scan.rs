//! `hako scan`

use anyhow::{Result, bail};

use super::{Arguments, table::Flag};
use crate::term::Terminal;

pub const FLAGS: &[Flag] = &[];

pub fn scan(_: &Arguments, _: &mut Terminal) -> Result<()> {
    bail!("not written yet")
}
