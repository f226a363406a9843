//! Confines a command that nobody approved, where the system can.

#[cfg(target_os = "linux")]
mod linux;

use std::{env, path::PathBuf};

use serde::{Deserialize, Serialize};

/// What the settings add to the fixed rules. The project is the working folder.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sandbox {
    pub network: bool,
    pub writable: Vec<String>,
}

/// Whether the temporary folder holds the home folder, and so cannot be opened up whole.
pub fn needs_own_temp_folder() -> bool {
    let real = |path: PathBuf| path.canonicalize().ok();
    env::home_dir()
        .and_then(real)
        .zip(real(env::temp_dir()))
        .is_some_and(|(home, temp)| home.starts_with(temp))
}

#[cfg(not(target_os = "linux"))]
impl Sandbox {
    pub fn shortfall(&self) -> Option<&'static str> {
        Some("this system has no sandbox, so commands run with all your rights")
    }

    pub fn enter(&self) -> anyhow::Result<()> {
        Ok(())
    }
}
