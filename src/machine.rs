//! The memory and disk space that hako may count on.

use std::path::Path;

use anyhow::{Context, Result};

/// Installed memory in bytes, or the container's limit if that is lower.
pub fn memory() -> Result<u64> {
    let mut system = sysinfo::System::new().context("cannot tell how much memory there is")?;
    system.refresh_memory();
    Ok(system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory).min(system.total_memory()))
}

pub fn free_space(folder: &Path) -> Result<u64> {
    let disk = rustix::fs::statvfs(folder).with_context(|| folder.display().to_string())?;
    Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
}
