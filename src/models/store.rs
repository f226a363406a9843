//! `~/.hako/models/`: what is installed, and which file a name means.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use hako_engine::{Header, Model, Source, is_tiled, split_part};

use super::{
    cache::{Cache, Cached, files_in},
    catalogue,
    rank::{answers_to, rank},
};
use crate::{config, event::Frontend};

/// The extension of a model that failed its self-test.
pub(super) const REJECTED: &str = "rejected";

pub struct Store {
    pub(super) folder: PathBuf,
    pub(super) downloads: PathBuf,
    cache: Cache,
}

pub struct Installed {
    pub name: String,
    /// One file, or the parts of a split one in order.
    pub files: Vec<PathBuf>,
    /// It failed its self-test, and so is never chosen by name or by default.
    pub rejected: bool,
}

impl Store {
    pub fn open() -> Result<Self> {
        let home = config::home()?;
        let cache = Cache::new(home.join("cache/models"));
        Ok(Self { folder: home.join("models"), downloads: home.join("cache/downloads"), cache })
    }

    /// Best first.
    pub fn installed(&self) -> Vec<Installed> {
        let mut models: Vec<Installed> = Vec::new();
        for path in files_in(&self.folder) {
            let file_name = path.file_name().unwrap_or_default().to_string_lossy();
            let Some((stem, extension)) = file_name.rsplit_once('.') else { continue };
            let extension = extension.to_lowercase();
            if stem.starts_with('.') || !["mlf2", "gguf", REJECTED].contains(&extension.as_str()) {
                continue;
            }
            let part = split_part(&file_name);
            let name = part.map_or(stem, |(stem, ..)| stem).to_owned();
            match models.last_mut() {
                Some(last) if part.is_some() && last.name == name => last.files.push(path),
                _ => models.push(Installed { name, files: vec![path], rejected: extension == REJECTED }),
            }
        }
        models.sort_by_cached_key(|model| (model.rejected, rank(&model.name), !is_tiled(&model.files[0])));
        models
    }

    pub fn cached(&self) -> Vec<Cached> {
        self.cache.entries()
    }

    pub fn best(&self) -> Option<Installed> {
        self.installed().into_iter().find(|model| !model.rejected)
    }

    /// The file that a name or path means, if it is there.
    pub fn find(&self, wanted: &str) -> Option<PathBuf> {
        let name = catalogue::find(wanted).map_or(wanted, |entry| &entry.name);
        let mut usable = self.installed().into_iter().filter(|model| !model.rejected);
        let installed =
            usable.find(|model| answers_to(&model.name, name)).map(|mut model| model.files.remove(0));
        installed.or_else(|| {
            [PathBuf::from(wanted), self.folder.join(wanted)].into_iter().find(|path| path.exists())
        })
    }

    /// Like [`Store::find`], with an error that says what to do.
    pub fn require(&self, wanted: &str) -> Result<PathBuf> {
        match (self.find(wanted), catalogue::find(wanted)) {
            (Some(path), _) => Ok(path),
            (None, Some(entry)) => {
                bail!("{0} is not installed; get it with `hako model pull {0}`", entry.name)
            }
            (None, None) => bail!("there is no model or file named {wanted}; see `hako model list`"),
        }
    }

    /// Any format but MLF2 version 3 is converted once, into the cache.
    pub fn load(&self, path: &Path, front: &mut dyn Frontend) -> Result<Arc<Model>> {
        Ok(Arc::new(if is_tiled(path) { Model::open(path)? } else { self.cache.load(path, front)? }))
    }

    /// Checks and describes a model without converting it.
    pub fn describe(path: &Path) -> Result<Header> {
        Ok(if is_tiled(path) { Header::read(path)? } else { Source::open(path)?.header })
    }

    /// Deletes an installed model, or else a cached conversion, and returns the files deleted.
    pub fn remove(&self, name: &str) -> Result<Vec<PathBuf>> {
        let installed = self.installed().into_iter().find(|model| model.name.eq_ignore_ascii_case(name));
        let files = match installed {
            Some(model) => [self.cache.conversions_of(&model.files[0]), model.files].concat(),
            None => {
                let named = self.cached().into_iter().filter(|cached| cached.name.eq_ignore_ascii_case(name));
                named.map(|cached| cached.path).collect()
            }
        };
        ensure!(!files.is_empty(), "nothing named {name} is installed or cached; see `hako model list`");
        for file in &files {
            fs::remove_file(file).with_context(|| file.display().to_string())?;
        }
        Ok(files)
    }
}

impl Installed {
    pub fn size(&self) -> u64 {
        self.files.iter().filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum()
    }
}
