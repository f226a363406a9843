//! The KV cache on disk: blocks of tokens, each found by everything that comes before it.
//!
//! A block's file is named `PARENT-KEY`, where its key is a hash of its parent's key and its tokens, and
//! the first parent is a hash of the model and the format. It holds a count and the tokens, as `u32`, and
//! then each layer's keys and values with a checksum. Whatever goes wrong here is only a miss.
//!
//! A block is a page of the cache, so a full one is used where it is mapped. Copying would take several
//! times as long, nearly all of it to fault in fresh memory.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, FileExt},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use bytemuck::{cast_slice, cast_slice_mut};
use twox_hash::XxHash3_128;

use crate::{
    State, Token, format,
    kernels::cache::{PAGE, Stretch},
    model::shared_length,
    simd::Lanes,
};

/// Changes with the layout of a file or of the cache's pages.
const VERSION: u32 = 1;
const HASHED_TOGETHER: usize = 16 << 20;
/// With the padding that keeps vectors aligned.
const CHECKSUM_BYTES: usize = size_of::<Lanes>();

/// Hears the tokens done and their total, and returns whether to go on.
type Proceed<'a> = &'a mut dyn FnMut(usize, usize) -> bool;

pub struct DiskCache {
    folder: PathBuf,
    most_bytes: u64,
    root: Option<u128>,
    /// Blocks after a damaged one go unread, and may be damaged too, so they are written again.
    saw_damage: bool,
}

struct Block {
    path: PathBuf,
    key: u128,
    tokens: Vec<Token>,
}

impl DiskCache {
    /// One cache serves one model. The folder serves any number, in any number of processes.
    pub fn new(folder: PathBuf, most_bytes: u64) -> Self {
        Self { folder, most_bytes, root: None, saw_damage: false }
    }

    /// Leaves in `state` the longest start of `tokens` that either it or the disk has.
    pub fn restore(&mut self, state: &mut State, tokens: &[Token], proceed: Proceed) {
        let tokens = &tokens[..tokens.len().min(state.context())];
        state.truncate(shared_length(state.tokens(), tokens));
        if state.tokens().len() == tokens.len() {
            return;
        }
        let Some(mut parent) = self.root(state, proceed) else { return };
        let names = self.names();
        for (start, wanted) in (0..).step_by(PAGE).zip(tokens.chunks(PAGE)) {
            while let Some(have) = state.tokens().len().checked_sub(start).filter(|&have| have < wanted.len())
            {
                let shared = |block: &Block| shared_length(&block.tokens, wanted);
                let longest = self.children(&names, parent).max_by_key(shared);
                let Some(block) = longest.filter(|block| shared(block) > have) else { return };
                if !proceed(start, tokens.len()) {
                    return;
                }
                if block.load(state, start).is_ok() {
                    state.truncate(start + shared(&block));
                    continue;
                }
                self.saw_damage = true;
                if fs::remove_file(&block.path).is_err() {
                    return;
                }
            }
            parent = key(parent, cast_slice(wanted));
        }
    }

    /// Stores as much of the start of `state` as the cap allows, in place of what was used longest ago.
    pub fn save(&mut self, state: &State, proceed: Proceed) -> io::Result<()> {
        if state.tokens().is_empty() {
            return Ok(());
        }
        let Some(mut parent) = self.root(state, proceed) else { return Ok(()) };
        let (names, now) = (self.names(), SystemTime::now());
        let (mut missing, mut size, mut needed) = (Vec::new(), 0, 0);
        for (start, tokens) in (0..).step_by(PAGE).zip(state.tokens().chunks(PAGE)) {
            let block = self.block(parent, tokens.to_vec());
            size += block.size(state);
            if size > self.most_bytes {
                break;
            }
            // A block is of no use without those before it, so the later ones are the first to go.
            let used = now - Duration::from_micros(start as u64);
            let relatives: Vec<_> = self.children(&names, parent).collect();
            parent = block.key;
            let stored = relatives.iter().find(|other| other.tokens.starts_with(tokens));
            if self.saw_damage || stored.is_none_or(|stored| touch(&stored.path, used).is_err()) {
                needed += block.size(state);
                missing.push((block, start, used, relatives));
            }
        }
        if missing.is_empty() {
            return Ok(());
        }
        self.trim(self.most_bytes - needed);
        for (block, start, used, relatives) in missing {
            if !proceed(start, state.tokens().len()) {
                return Ok(());
            }
            self.write(&block.path, used, |file| block.store(state, start, file))?;
            let is_outgrown =
                |other: &&Block| other.key != block.key && block.tokens.starts_with(&other.tokens);
            relatives.iter().filter(is_outgrown).for_each(|other| _ = fs::remove_file(&other.path));
        }
        self.saw_damage = false;
        // Another process may have filled the same room.
        self.trim(self.most_bytes);
        Ok(())
    }

    /// Hashing a large model takes longer than an answer may wait, so the hash is kept under a name that
    /// changes with the model's file.
    fn root(&mut self, state: &State, proceed: Proceed) -> Option<u128> {
        if self.root.is_none() {
            let model = state.model();
            let memo =
                model.stamp().map(|stamp| self.folder.join(format!("{:032x}", key(0, stamp.as_bytes()))));
            let kept = memo.as_ref().and_then(|memo| fs::read(memo).ok()?.try_into().ok());
            let mut parts = model.image().chunks(HASHED_TOGETHER);
            let hash = || parts.try_fold(0, |hash, part| proceed(0, 1).then(|| key(hash, part)));
            let content = kept.map(u128::from_le_bytes).or_else(hash)?;
            if let Some(memo) = memo {
                _ = self.write(&memo, SystemTime::now(), |file| file.write_all(&content.to_le_bytes()));
            }
            let format = format!("{VERSION} {} {}", env!("CARGO_PKG_VERSION"), state.cpu().name());
            self.root = Some(key(content, format.as_bytes()));
        }
        self.root
    }

    fn entries(&self) -> impl Iterator<Item = fs::DirEntry> {
        self.folder.read_dir().into_iter().flatten().flatten()
    }

    fn names(&self) -> Vec<String> {
        self.entries().filter_map(|entry| entry.file_name().into_string().ok()).collect()
    }

    fn block(&self, parent: u128, tokens: Vec<Token>) -> Block {
        let key = key(parent, cast_slice(&tokens));
        Block { path: self.folder.join(format!("{parent:032x}-{key:032x}")), key, tokens }
    }

    fn children(&self, names: &[String], parent: u128) -> impl Iterator<Item = Block> {
        let prefix = format!("{parent:032x}-");
        names.iter().filter(move |name| name.starts_with(&prefix)).filter_map(move |name| {
            let (path, mut words) = (self.folder.join(name), [0; 1 + PAGE]);
            File::open(&path).and_then(|file| file.read_exact_at(cast_slice_mut(&mut words), 0)).ok()?;
            let block = self.block(parent, words[1..].get(..words[0] as usize)?.to_vec());
            (block.path == path).then_some(block)
        })
    }

    /// The file is private, and has its name only once it is whole.
    fn write(
        &self,
        path: &Path,
        used: SystemTime,
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
        fill(draft.as_file_mut())?;
        draft.as_file().set_modified(used)?;
        Ok(draft.persist(path).map(drop)?)
    }

    fn trim(&self, most_bytes: u64) {
        let describe = |entry: fs::DirEntry| {
            let file = entry.metadata().ok()?;
            Some((file.modified().ok()?, file.len(), entry.path()))
        };
        let mut files: Vec<_> = self.entries().filter_map(describe).collect();
        files.sort();
        let mut newer = 0;
        for (_, size, path) in files.into_iter().rev() {
            newer += size;
            if newer > most_bytes {
                _ = fs::remove_file(path);
            }
        }
    }
}

impl Block {
    const HEADER_BYTES: usize = ((1 + PAGE) * size_of::<Token>()).next_multiple_of(size_of::<Lanes>());

    fn stretch(&self, state: &State, start: usize) -> Stretch {
        Stretch {
            heads: state.model().header().config.attention_heads(),
            page: start / PAGE,
            length: self.tokens.len(),
        }
    }

    fn size(&self, state: &State) -> u64 {
        let layers = state.model().header().config.layers;
        (Self::HEADER_BYTES + layers * (self.stretch(state, 0).bytes() + CHECKSUM_BYTES)) as u64
    }

    fn checksum(&self, layer: usize, bytes: &[u8]) -> [u8; CHECKSUM_BYTES] {
        bytemuck::cast([key(self.key ^ layer as u128, bytes), 0, 0, 0])
    }

    fn store(&self, state: &State, start: usize, file: &mut File) -> io::Result<()> {
        let mut words = [&[self.tokens.len() as u32], &self.tokens[..]].concat();
        words.resize(Self::HEADER_BYTES / size_of::<Token>(), 0);
        file.write_all(cast_slice(&words))?;
        let mut bytes = Vec::new();
        for (layer, cache) in state.caches().iter().enumerate() {
            bytes.clear();
            cache.export(self.stretch(state, start), &mut bytes);
            bytes.extend(self.checksum(layer, &bytes));
            file.write_all(&bytes)?;
        }
        Ok(())
    }

    fn load(&self, state: &mut State, start: usize) -> io::Result<()> {
        let (file, stretch) = (File::open(&self.path)?, self.stretch(state, start));
        let damaged = || Err(io::ErrorKind::InvalidData.into());
        if file.metadata()?.len() != self.size(state) {
            return damaged();
        }
        state.truncate(start);
        state.adopt(&self.tokens, |layer, cache| {
            let length = stretch.bytes() + CHECKSUM_BYTES;
            let part = format::map_part(&file, Self::HEADER_BYTES + layer * length, length)?;
            let (bytes, checksum) = part.split_at(stretch.bytes());
            if checksum != self.checksum(layer, bytes) {
                return damaged();
            } else if stretch.length == PAGE {
                cache.adopt(stretch.page, part);
            } else {
                cache.import(stretch, bytes);
            }
            Ok(())
        })
    }
}

fn key(parent: u128, bytes: &[u8]) -> u128 {
    XxHash3_128::oneshot(cast_slice(&[parent, XxHash3_128::oneshot(bytes)]))
}

fn touch(path: &Path, used: SystemTime) -> io::Result<()> {
    File::open(path)?.set_modified(used)
}
