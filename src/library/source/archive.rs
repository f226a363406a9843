//! Reads the docs in a package's archive. Nothing is unpacked on to the disk.

use std::io::Read;

use anyhow::{Result, bail, ensure};
use flate2::bufread::{DeflateDecoder, MultiGzDecoder};
use rawzip::{CompressionMethod, ZipArchive};

use super::files::{Collection, Origin};
use crate::{event::human_size, interrupt};

const MAX_UNPACKED_BYTES: u64 = 500_000_000;
const MAX_FILES: usize = 200_000;

struct Unpacking {
    collection: Collection,
    /// Files that are no docs, but have some in them.
    also: fn(&str) -> bool,
    has_root_folder: bool,
    files: usize,
    bytes: u64,
}

impl Unpacking {
    /// The name to read an entry under, if it is wanted. A bomb is known by its headers, before it is inflated.
    fn admit(&mut self, path: &[u8], size: u64) -> Result<Option<String>> {
        interrupt::check()?;
        (self.files, self.bytes) = (self.files + 1, self.bytes.saturating_add(size));
        ensure!(self.files <= MAX_FILES, "it has over {MAX_FILES} files");
        ensure!(self.bytes <= MAX_UNPACKED_BYTES, "it unpacks to over {}", human_size(MAX_UNPACKED_BYTES));
        let path = String::from_utf8_lossy(path);
        let path = path.trim_prefix("./");
        let name = path.split_once('/').filter(|_| self.has_root_folder).map_or(path, |(_, name)| name);
        Ok((!name.ends_with('/') && ((self.also)(name) || self.collection.wants(name))).then(|| name.into()))
    }

    fn tar(&mut self, archive: &[u8]) -> Result<()> {
        // Long names are read without being listed, so they have only this limit.
        let mut archive = tar::Archive::new(MultiGzDecoder::new(archive).take(MAX_UNPACKED_BYTES));
        for entry in archive.entries()? {
            let entry = entry?;
            let kind = entry.header().entry_type();
            match self.admit(&entry.path_bytes(), entry.size())? {
                Some(name) if kind.is_file() => self.collection.read(&name, entry)?,
                Some(name) if !kind.is_dir() => self.collection.skip_link(&name),
                _ => {}
            }
        }
        ensure!(archive.into_inner().limit() > 0, "it unpacks to over {}", human_size(MAX_UNPACKED_BYTES));
        Ok(())
    }

    fn zip(&mut self, archive: &[u8]) -> Result<()> {
        let archive = ZipArchive::from_slice(archive)?;
        let mut entries = archive.entries();
        while let Some(header) = entries.next_entry()? {
            let Some(name) = self.admit(header.file_path().as_bytes(), header.uncompressed_size_hint())?
            else {
                continue;
            };
            let entry = archive.get_entry(header.wayfinder())?;
            let content: Box<dyn Read> = match header.compression_method() {
                CompressionMethod::STORE => Box::new(entry.data()),
                CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(entry.data())),
                _ => bail!("it is compressed with something other than deflate"),
            };
            self.collection.read(&name, entry.verifying_reader(content))?;
        }
        Ok(())
    }
}

/// `file` is the archive's name: a wheel, a zip file, or else a gzipped tar file.
pub fn docs(file: &str, archive: &[u8], also: fn(&str) -> bool) -> Result<Collection> {
    let (collection, is_wheel) = (Collection::new(Origin::Project), file.ends_with(".whl"));
    let mut unpacking = Unpacking { collection, also, has_root_folder: !is_wheel, files: 0, bytes: 0 };
    if is_wheel || file.ends_with(".zip") {
        unpacking.zip(archive)?
    } else {
        unpacking.tar(archive)?
    }
    Ok(unpacking.collection)
}
