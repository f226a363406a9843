//! Makes, installs, updates and removes the user's plugins.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{FOLDER, MANIFEST, Plugin, folders, manifest::check_name};
use crate::{
    git,
    workspace::{
        disk, expand_home,
        package::{self, Staged},
        shelf::Shelf,
    },
};

const TEMPLATE: &str = r#"version = 1
name = "NAME"
description = "What NAME is for"

[[commands]]
name = "NAME"
description = "Explain something"
prompt = "Explain $ARGUMENTS in plain words."
"#;

fn place(home: &Shelf, name: &str) -> Result<PathBuf> {
    Ok(home.root.join(FOLDER).join(check_name(name)?))
}

pub fn create(home: &Shelf, name: &str) -> Result<PathBuf> {
    let (folder, staged) = (place(home, name)?, Staged::in_folder(&home.root.join(FOLDER))?);
    disk::replace(&staged.path().join(MANIFEST), TEMPLATE.replace("NAME", name).as_bytes())?;
    git::init(&staged.path())?;
    staged.install(&folder).map(|()| folder)
}

/// `source` is a folder, a repository's address, or `owner/repo`.
pub fn install(home: &Shelf, source: &str) -> Result<Plugin> {
    let (staged, local) = (Staged::in_folder(&home.root.join(FOLDER))?, expand_home(source));
    match local.canonicalize() {
        Ok(folder) if folder.join(MANIFEST).exists() && !folder.join(".git").exists() => {
            package::copy(&folder, &staged.path())?
        }
        Ok(repository) => git::clone(&repository.to_string_lossy(), &staged.path())?,
        Err(_) => git::clone(&git::address(source)?, &staged.path())?,
    }
    let fetched = Shelf::confined_to(&staged.path())?;
    let declared = Plugin::open(&fetched, &fetched.root).context("that is no plugin")?.manifest.name;
    let folder = place(home, &declared.unwrap_or_else(|| git::name(source).into()))?;
    staged.install(&folder)?;
    Plugin::open(home, &folder)
}

pub fn installed(home: &Shelf, name: Option<&str>) -> Result<Vec<PathBuf>> {
    let Some(name) = name else { return Ok(folders(home).collect()) };
    let folder = place(home, name)?;
    ensure!(folder.symlink_metadata().is_ok(), "you have no plugin {name}; see `hako plugin list`");
    Ok(vec![folder])
}

/// Says what became of it. A version that hako cannot read is not kept.
pub fn update(home: &Shelf, folder: &Path) -> Result<&'static str> {
    if !git::has_origin(folder) {
        return Ok("has no repository to update from");
    }
    let has_moved = git::pull(folder, || Plugin::open(home, folder).map(drop))?;
    Ok(if has_moved { "is updated" } else { "is up to date" })
}
