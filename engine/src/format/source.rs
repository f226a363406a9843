//! A model in a foreign format, checked and ready to be read row by row.

use std::{
    collections::HashMap,
    fs::File,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use super::{Header, Tensor, folder_of, gguf, map, mlf2, mlf2_v2, reader::cut_off, safetensors};
use crate::{
    Result,
    error::{Checked, InFile},
    tokenizer::Vocabulary,
};

pub struct Source {
    /// Tensor offsets count from the start of their own files.
    pub header: Header,
    pub(super) path: PathBuf,
    pub(super) vocabulary: Vocabulary,
    pub(super) storage: Storage,
}

/// Where each tensor's bytes are.
#[derive(Default)]
pub(super) struct Storage {
    files: Vec<(PathBuf, File)>,
    places: HashMap<String, Place>,
}

enum Place {
    File(usize),
    Memory(Vec<f32>),
}

impl Source {
    /// Opens a GGUF file (any part of a split one), an MLF2 version 2 file, or a Hugging Face
    /// folder (or a safetensors file in one).
    pub fn open(path: &Path) -> Result<Self> {
        let mut source = if path.is_dir() { safetensors::open(path) } else { Self::open_file(path) }?;
        let Self { header, vocabulary, .. } = &mut source;
        header.check().in_file(path)?;
        vocabulary.pad_to(header.config.vocabulary);
        vocabulary.check(header.config.vocabulary).in_file(path)?;
        header.info.source = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if header.info.name.is_empty() {
            header.info.name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        }
        Ok(source)
    }

    fn open_file(path: &Path) -> Result<Self> {
        let (file, bytes) = map(path)?;
        if bytes.starts_with(gguf::MAGIC) {
            gguf::open(path, &bytes)
        } else if mlf2::version(&bytes) == Some(2) {
            mlf2_v2::open(path, file, &bytes)
        } else if safetensors::recognizes(&bytes) {
            safetensors::open(folder_of(path))
        } else {
            Err(identify(&bytes)).in_file(path)
        }
    }

    /// Every file that holds some of the weights.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.storage.files.iter().map(|(path, _)| path.as_path())
    }
}

/// Says what a file is, when it is no source that hako reads.
pub(super) fn identify(bytes: &[u8]) -> String {
    let start = bytes[..bytes.len().min(200)].trim_ascii_start().to_ascii_lowercase();
    let what = match mlf2::version(bytes) {
        Some(mlf2::VERSION) => "this is MLF2 version 3 already, and needs no conversion",
        Some(version) => {
            return format!("this is MLF2 version {version}, and this hako reads versions 2 and 3");
        }
        None if bytes.is_empty() => "the file is empty",
        None if start.starts_with(b"version https://git-lfs") => {
            "this is a Git LFS pointer, not the model; fetch the real file with `git lfs pull`"
        }
        None if start.starts_with(b"<!doctype") || start.starts_with(b"<html") => {
            "this is a web page, not a model"
        }
        None if start.starts_with(b"pk\x03\x04") => {
            "this is a zip archive or a PyTorch file; use GGUF or safetensors"
        }
        None => "this is not a GGUF, MLF2 or safetensors file",
    };
    what.to_owned()
}

impl Storage {
    /// Records that `tensors` are in `file`, and checks that they end within its `length`.
    pub fn add_file(&mut self, path: &Path, file: File, length: usize, tensors: &[Tensor]) -> Checked<()> {
        let mut spans: Vec<_> =
            tensors.iter().map(|t| (t.offset, t.offset.saturating_add(t.source_bytes()), &t.name)).collect();
        spans.sort_unstable();
        if let Some(&(_, end, _)) = spans.iter().rfind(|(_, end, _)| *end > length) {
            return Err(cut_off(length, end));
        }
        // Overlaps would let a small file convert into an enormous one.
        if let Some([first, second]) = spans.array_windows().find(|[first, second]| first.1 > second.0) {
            return Err(format!("tensors {:.80?} and {:.80?} overlap", first.2, second.2));
        }
        self.places.extend(tensors.iter().map(|tensor| (tensor.name.clone(), Place::File(self.files.len()))));
        self.files.push((path.to_owned(), file));
        Ok(())
    }

    pub fn add_vector(&mut self, name: &str, values: Vec<f32>) {
        self.places.insert(name.to_owned(), Place::Memory(values));
    }

    /// Fills `buffer` from `start` bytes into a tensor. Plain reads, unlike a map, keep memory small.
    pub fn read(&self, tensor: &Tensor, start: usize, buffer: &mut [u8]) -> Result<()> {
        match &self.places[&tensor.name] {
            Place::Memory(values) => buffer.copy_from_slice(bytemuck::cast_slice(values)),
            Place::File(index) => {
                let (path, file) = &self.files[*index];
                file.read_exact_at(buffer, (tensor.offset + start) as u64).in_file(path)?;
            }
        }
        Ok(())
    }
}
