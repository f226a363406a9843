//! `:docs-find` and `:errors`

use anyhow::{Result, bail};

use super::{Context, Response};

pub fn find(_: Context, _: &str) -> Result<Response> {
    bail!("not written yet")
}

pub fn errors(_: Context, _: &str) -> Result<Response> {
    bail!("not written yet")
}
