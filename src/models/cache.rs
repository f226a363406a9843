//! Tiled copies of models that the user keeps in other formats. The user's file is never changed.
//!
//! A copy is named `NAME.PLACE.STAMP.mlf2`, from digests of its source's path and of its state.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use hako_engine::{Conversion, Header, Model, Source, split_part};

use crate::{
    event::{Event, Frontend, Unit, human_size},
    interrupt, machine,
    workspace::disk,
};

/// Disk space that a copy leaves free for everything else.
const SPARE_BYTES: u64 = 200_000_000;

pub struct Cache {
    folder: PathBuf,
}

pub struct Cached {
    pub name: String,
    pub path: PathBuf,
}

impl Cached {
    pub fn source(&self) -> Option<String> {
        Header::read(&self.path).ok().map(|header| header.info.source)
    }
}

impl Cache {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    pub fn entries(&self) -> Vec<Cached> {
        let entry = |path: PathBuf| {
            let name = path.file_name()?.to_str()?.strip_suffix(".mlf2")?.rsplitn(3, '.').nth(2)?.to_owned();
            Some(Cached { name, path })
        };
        files_in(&self.folder).into_iter().filter_map(entry).collect()
    }

    /// Every copy of `source`, up to date or not.
    pub fn conversions_of(&self, source: &Path) -> Vec<PathBuf> {
        let prefix = name_prefix(source);
        let mut copies = files_in(&self.folder);
        copies
            .retain(|copy| copy.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&prefix)));
        copies
    }

    pub fn load(&self, path: &Path, front: &mut dyn Frontend) -> Result<Model> {
        let copy = self.folder.join(format!("{}{}.mlf2", name_prefix(path), stamp(path)));
        if let Ok(model) = Model::open(&copy) {
            return Ok(model);
        }
        let mut source = Source::open(path)?;
        source.header.info.source = std::path::absolute(path)?.to_string_lossy().into_owned();
        let conversion = Conversion::new(source, None);
        match self.save(&conversion, path, &copy, front) {
            Ok(()) => Ok(Model::open(&copy)?),
            Err(error) => {
                interrupt::check()?;
                front.show(Event::Warning(&format!(
                    "no converted copy can be kept ({error}), so the model is tiled in memory"
                )));
                Ok(conversion
                    .load(&mut |done, total| front.advance("converting", done, total, Unit::Bytes))?)
            }
        }
    }

    fn save(
        &self,
        conversion: &Conversion,
        source: &Path,
        copy: &Path,
        front: &mut dyn Frontend,
    ) -> Result<()> {
        fs::create_dir_all(&self.folder)?;
        self.conversions_of(source).iter().try_for_each(fs::remove_file)?;
        let room = machine::free_space(&self.folder)?.saturating_sub(SPARE_BYTES);
        ensure!(conversion.size() <= room, "the disk has no room for {}", human_size(conversion.size()));
        Ok(conversion.save(copy, &mut |done, total| front.advance("converting", done, total, Unit::Bytes))?)
    }
}

/// The files in a folder, in order. A folder that cannot be read has none.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<_> = entries.map(|entry| entry.path()).filter(|path| path.is_file()).collect();
    files.sort();
    files
}

fn short_digest(text: &str) -> String {
    disk::digest(text)[..12].to_owned()
}

fn name_prefix(source: &Path) -> String {
    let real = source.canonicalize().unwrap_or_else(|_| source.to_owned());
    let name = if real.is_dir() { real.file_name() } else { source.file_stem() }
        .unwrap_or_default()
        .to_string_lossy();
    format!("{}.{}.", &name[..name.floor_char_boundary(100)], short_digest(&real.to_string_lossy()))
}

/// Changes whenever any file that the model is read from changes.
fn stamp(source: &Path) -> String {
    let name = source.file_name().unwrap_or_default().to_string_lossy();
    let beside = || files_in(&source.with_file_name("."));
    let files = match split_part(&name) {
        Some((stem, ..)) => {
            let is_part = |path: &PathBuf| {
                path.file_name()
                    .and_then(|name| split_part(name.to_str()?))
                    .is_some_and(|part| part.0 == stem)
            };
            beside().into_iter().filter(is_part).collect()
        }
        None if source.is_dir() => files_in(source),
        None if name.ends_with(".safetensors") => beside(),
        None => vec![source.to_owned()],
    };
    let states = files.iter().filter_map(|file| file.metadata().ok());
    short_digest(&format!(
        "{:?}",
        states.map(|file| (file.len(), file.ino(), file.ctime(), file.ctime_nsec())).collect::<Vec<_>>()
    ))
}
