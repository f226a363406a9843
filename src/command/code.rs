//! `:find-code`

use anyhow::{Result, bail};

use super::{Context, Response};

pub fn find(_: Context, _: &str) -> Result<Response> {
    bail!("not written yet")
}
