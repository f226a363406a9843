//! Confines a command that nobody approved, where the system can.

#[cfg(target_os = "linux")]
mod linux;

use std::{env, fs, path::PathBuf};

use serde::{Deserialize, Serialize};

/// What the settings add to the fixed rules. The project is the working folder.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sandbox {
    pub network: bool,
    pub writable: Vec<String>,
}

/// A stand-in for a temporary folder that holds the home folder, and so cannot be opened up whole.
pub fn own_temp_folder() -> Option<PathBuf> {
    let (home, temp) = (env::home_dir()?.canonicalize().ok()?, env::temp_dir().canonicalize().ok()?);
    Some(home.join(".cache/hako/tmp"))
        .filter(|folder| home.starts_with(temp) && fs::create_dir_all(folder).is_ok())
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
