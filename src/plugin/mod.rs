//! Plugins: folders of data and programs. It knows how to find and run them, but not what they are for.

pub mod manage;
pub mod manifest;
mod program;

use std::{
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

use anyhow::{Context, Result, ensure};

pub use manifest::{Manifest, Moment};
pub use program::Setting;

use crate::workspace::shelf::{self, Shelf};

pub const FOLDER: &str = ".hako/plugins";
const MANIFEST: &str = "plugin.toml";

static BUILT_IN: LazyLock<Arc<Plugin>> = LazyLock::new(|| {
    let manifest = Manifest::parse(include_str!("modes.toml")).expect("the built-in modes are valid");
    Arc::new(Plugin { name: "hako".into(), folder: PathBuf::new(), is_projects: false, manifest })
});

pub struct Plugin {
    pub name: String,
    /// Empty for the built-in one.
    pub folder: PathBuf,
    pub is_projects: bool,
    pub manifest: Manifest,
}

impl Plugin {
    fn open(shelf: &Shelf, folder: &Path) -> Result<Self> {
        let path = shelf::find(folder, MANIFEST);
        let path = path.with_context(|| format!("{} has no {MANIFEST}", shelf.name(folder)))?;
        let manifest = Manifest::parse(&shelf.read(&path)?).with_context(|| shelf.name(&path))?;
        for starter in &manifest.starters {
            let is_there = folder.join(&starter.folder).is_dir();
            ensure!(
                is_there,
                "{}: the starter {} has no folder {}",
                shelf.name(&path),
                starter.name,
                starter.folder
            );
        }
        let name = folder.file_name().unwrap_or_default().to_string_lossy().into();
        Ok(Self { name, folder: folder.into(), is_projects: !shelf.is_users(), manifest })
    }
}

/// In the order of the shelves, and the built-in one last: where names clash, the first wins.
pub fn load(shelves: &[Shelf], problems: &mut Vec<String>) -> Vec<Arc<Plugin>> {
    let mut plugins: Vec<Arc<Plugin>> = Vec::new();
    for shelf in shelves {
        for folder in folders(shelf) {
            match Plugin::open(shelf, &folder) {
                Ok(plugin) if plugins.iter().any(|known| known.name == plugin.name) => {}
                Ok(plugin) => plugins.push(plugin.into()),
                Err(error) => problems.push(format!("a plugin is left out: {error:#}")),
            }
        }
    }
    plugins.push(Arc::clone(&BUILT_IN));
    plugins
}

fn folders(shelf: &Shelf) -> impl Iterator<Item = PathBuf> + use<> {
    let is_hidden =
        |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    shelf::entries(&shelf.root.join(FOLDER)).into_iter().filter(move |path| path.is_dir() && !is_hidden(path))
}
