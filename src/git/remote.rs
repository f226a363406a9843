//! Copies of other people's repositories.

use std::path::Path;

use anyhow::{Context, Result};

use super::Git;

/// The newest commit of `address`, in the folder `into`, which is empty or missing. A `#NAME` after the
/// address picks a branch or tag.
pub fn clone(address: &str, into: &Path) -> Result<()> {
    let (address, branch) = address.split_once('#').unwrap_or((address, ""));
    let branch = (!branch.is_empty()).then(|| format!("--branch={branch}"));
    let mut git = Git { folder: Path::new("."), index: None }.command(&["clone", "--quiet", "--depth=1"]);
    git.args(branch).arg("--").arg(address).arg(into);
    super::finish(git.env("GIT_TERMINAL_PROMPT", "0"), &[]).map(drop).context("cannot clone the repository")
}
