//! What the map keeps of one file, and which files it leaves alone.

use std::{
    fs::Metadata,
    io,
    os::unix::fs::MetadataExt,
    path::Path,
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::{
    definition::{Definition, Tagged},
    language::Language,
    tags::Tags,
    terms::{Field, Names, Terms, Vocabulary, parts},
};
use crate::{
    event::human_time,
    interrupt,
    words::is_among,
    workspace::{disk, text},
};

const MAX_BYTES: u64 = 1_000_000;
const MAX_MEAN_LINE_BYTES: usize = 250;
const MAX_OPEN_BRACKETS: usize = 1000;
/// Real code of the largest size takes a tenth of this. Other text can take quadratic time.
const MAX_TIME: Duration = Duration::from_secs(3);
/// The longest tick of a file system's clock, which is FAT's.
const TICK: Duration = Duration::from_secs(2);
const ASIDE: &str = "test tests testing testdata spec specs fixtures mock mocks bench benches benchmarks \
    example examples vendor vendored deps";

#[derive(Default, Serialize, Deserialize)]
pub struct File {
    /// Relative to the project.
    pub path: String,
    stamp: Option<Stamp>,
    digest: u64,
    pub path_terms: Terms,
    /// Why it was not parsed.
    pub skipped: Option<String>,
    pub definitions: Vec<Definition>,
    /// The names that its code uses.
    pub mentions: Names,
    /// Those of them that are in its imports.
    pub imports: Names,
}

/// Unlike the time of modification, the time of change cannot be set back.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    inode: u64,
    size: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Stamp {
    /// `None` for a file so fresh that another edit could leave the same stamp.
    pub fn of(file: &Metadata) -> Option<Self> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).ok()?;
        let changed = (file.ctime(), file.ctime_nsec());
        let stamp = Self {
            inode: file.ino(),
            size: file.len(),
            modified: (file.mtime(), file.mtime_nsec()),
            changed,
        };
        (now.saturating_sub(TICK).as_secs() as i64 > changed.0).then_some(stamp)
    }
}

impl File {
    pub fn is_current(&self, stamp: Option<Stamp>) -> bool {
        stamp.is_some() && self.stamp == stamp
    }

    /// Parses the file unless `known` has the same content, and says whether anything is new.
    pub fn read(
        real: &Path,
        path: &str,
        stamp: Option<Stamp>,
        known: Option<Self>,
        vocabulary: &mut Vocabulary,
    ) -> io::Result<(Self, bool)> {
        let stored = disk::read(real, MAX_BYTES)?;
        let digest = XxHash3_64::oneshot(&stored);
        if let Some(known) = known.filter(|known| known.digest == digest) {
            let is_new = known.stamp != stamp;
            return Ok((Self { stamp, ..known }, is_new));
        }
        let (folder, name) = folder_and_stem(path);
        let path_terms = vocabulary.terms(&[(Field::Name, name), (Field::Owner, folder)]);
        let mut file = Self { path: path.into(), stamp, digest, path_terms, ..Self::default() };
        let text = text::plain(stored);
        file.skipped = objection(&text);
        if file.skipped.is_none() && file.parse(&text, vocabulary).is_none() {
            interrupt::check()?;
            file.skipped = Some(format!("parsing it took over {}", human_time(MAX_TIME)));
        }
        Ok((file, true))
    }

    /// `None` if it was interrupted, or took too long.
    fn parse(&mut self, text: &str, vocabulary: &mut Vocabulary) -> Option<()> {
        let began = Instant::now();
        let stops = || interrupt::requested() || began.elapsed() > MAX_TIME;
        let tagged = Tagged::new(text, Tags::of(text, self.language(), &stops)?);
        self.definitions = tagged.definitions(vocabulary, &stops)?;
        (self.mentions, self.imports) = (tagged.mentions(), tagged.imports());
        Some(())
    }

    pub fn language(&self) -> &'static Language {
        Language::of(&self.path).expect("only source files are read")
    }

    /// Tests, examples and other people's code are seldom what is looked for.
    pub fn is_aside(&self) -> bool {
        parts(&self.path).any(|part| is_among(ASIDE, &part.to_lowercase()))
    }

    /// The definitions that can be reached from outside a function.
    pub fn api(&self) -> impl Iterator<Item = &Definition> {
        self.definitions.iter().filter(|definition| !definition.is_local)
    }
}

pub fn folder_and_stem(path: &str) -> (&str, &str) {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    (folder, name.split('.').next().unwrap_or(name))
}

fn objection(text: &str) -> Option<String> {
    let lines = memchr::memchr_iter(b'\n', text.as_bytes()).count();
    if text.contains('\0') {
        Some("it is binary, or UTF-16".into())
    } else if text.len() > MAX_MEAN_LINE_BYTES * lines.max(10) {
        Some(format!("it looks minified, with lines of over {MAX_MEAN_LINE_BYTES} bytes on average"))
    } else if is_too_deep(text) {
        Some(format!("its brackets are nested over {MAX_OPEN_BRACKETS} deep"))
    } else {
        None
    }
}

/// With thousands of open `<`, Java's parser takes quadratic memory in a step that cannot be stopped.
fn is_too_deep(text: &str) -> bool {
    let (mut brackets, mut angles) = (0usize, 0usize);
    text.bytes().any(|byte| {
        match byte {
            b'(' | b'[' | b'{' => brackets += 1,
            b')' | b']' | b'}' => brackets = brackets.saturating_sub(1),
            b'<' => angles += 1,
            // Whatever is still open was a comparison.
            b'>' | b';' | b':' | b'=' => angles = 0,
            _ => {}
        }
        brackets.max(angles) > MAX_OPEN_BRACKETS
    })
}
