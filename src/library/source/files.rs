//! Picks the docs out of a folder or an archive, and accounts for those that it leaves.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Result, anyhow, ensure};

use super::Document;
use crate::{
    event::{Event, Frontend, human_size},
    interrupt,
    library::{text, web::html},
    words::{is_among, words},
    workspace::{self, MAX_FILE_BYTES},
};

const MAX_TOTAL_BYTES: u64 = 200_000_000;
const MAX_NAMES_SHOWN: usize = 10;
const PROSE: &str = "md markdown mdx org rst";
/// In a project these are templates and data, unless they are in its docs.
const OFTEN_PROSE: &str = "html htm txt";
const DOCS_FOLDERS: &str = "doc docs documentation guide guides manual book";
const OTHER_FOLDERS: &str = "test tests __tests__ testdata fixtures vendor third_party _static _templates";
const OTHER_FILES: &str =
    "license licence licenses copying copyright notice authors contributors code_of_conduct requirements";
const CHANGELOGS: &str = "changelog changes history news releases release_notes";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// The user has pointed at these files.
    Chosen,
    /// A repository or a package, of which docs are a small part.
    Project,
}

/// In lower case.
pub fn extension(name: &str) -> String {
    Path::new(name).extension().map_or_default(|extension| extension.to_string_lossy().to_lowercase())
}

pub fn is_readme(name: &str) -> bool {
    Path::new(name).file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("readme"))
}

pub fn is_changelog(name: &str) -> bool {
    words(&name.to_lowercase()).any(|word| is_among(CHANGELOGS, word))
}

/// Sorts the README first, and changelogs last.
pub fn reading_rank(name: &str) -> impl Ord + use<> {
    (!is_readme(name) || name.contains('/'), is_changelog(name))
}

pub fn document(name: &str, bytes: &[u8]) -> Result<Document> {
    ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "it is over the limit of {}", human_size(MAX_FILE_BYTES));
    let text = text::decode(bytes, "")?;
    if html::is_named(name) {
        html::check(&text)?;
    }
    Ok(Document { name: name.into(), text })
}

pub struct Collection {
    origin: Origin,
    pub documents: Vec<Document>,
    bytes: u64,
    /// Files that are text, but no docs.
    passed_over: Vec<String>,
    /// Docs that could not be read, and why.
    unread: Vec<String>,
}

impl Collection {
    pub fn new(origin: Origin) -> Self {
        Self { origin, documents: Vec::new(), bytes: 0, passed_over: Vec::new(), unread: Vec::new() }
    }

    pub fn of_folder(folder: &Path, origin: Origin) -> Result<Self> {
        let (mut collection, mut walk) = (Self::new(origin), workspace::walk(folder));
        // Built docs are often ignored by the repository that they are in.
        walk.parents(false)
            .git_global(false)
            .hidden(true)
            .filter_entry(|entry| entry.file_name() != "node_modules");
        for entry in walk.build() {
            interrupt::check()?;
            let entry = entry?;
            let name = entry.path().strip_prefix(folder)?.to_string_lossy();
            match entry.file_type() {
                Some(kind) if kind.is_dir() => {}
                _ if !collection.wants(&name) => {}
                Some(kind) if kind.is_file() => match File::open(entry.path()) {
                    Ok(file) => collection.read(&name, file)?,
                    Err(error) => collection.skip(&name, &error.into()),
                },
                _ => collection.skip_link(&name),
            }
        }
        Ok(collection)
    }

    /// `name` is a path with slashes.
    pub fn wants(&mut self, name: &str) -> bool {
        let (extension, lower) = (extension(name), name.to_lowercase());
        let (folders, file) = lower.rsplit_once('/').unwrap_or(("", &lower));
        let is_under = |list| folders.split('/').any(|folder| is_among(list, folder));
        let is_prose = is_among(PROSE, &extension) || matches!(file, "readme" | "readme.txt");
        let is_hidden = lower.split('/').any(|part| {
            part.starts_with('.')
                || part == "node_modules"
                || part.ends_with(".egg-info")
                || part.ends_with(".dist-info")
        });
        if is_hidden || !(is_prose || is_among(OFTEN_PROSE, &extension)) {
            return false;
        }
        let is_other = is_under(OTHER_FOLDERS) && !is_under(DOCS_FOLDERS)
            || is_among(OTHER_FILES, words(file).next().unwrap_or_default());
        let is_wanted = self.origin == Origin::Chosen || (!is_other && (is_prose || is_under(DOCS_FOLDERS)));
        self.passed_over.extend((!is_wanted).then(|| text::line(name)));
        is_wanted
    }

    pub fn read(&mut self, name: &str, file: impl Read) -> Result<()> {
        let mut bytes = Vec::new();
        self.bytes += file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64;
        ensure!(
            self.bytes <= MAX_TOTAL_BYTES,
            "its docs are over the limit of {}",
            human_size(MAX_TOTAL_BYTES)
        );
        match document(name, &bytes) {
            Ok(document) => self.documents.push(document),
            Err(error) => self.skip(name, &error),
        }
        Ok(())
    }

    /// It could lead to any file of the user's.
    pub fn skip_link(&mut self, name: &str) {
        self.skip(name, &anyhow!("it is a link, or not a regular file"));
    }

    fn skip(&mut self, name: &str, reason: &anyhow::Error) {
        self.unread.push(format!("skipped {}: {reason}", text::line(name)));
    }

    /// Takes a file out again.
    pub fn take(&mut self, is_it: impl Fn(&str) -> bool) -> Option<Document> {
        let index = self.documents.iter().position(|document| is_it(&document.name))?;
        Some(self.documents.remove(index))
    }

    pub fn has_readme(&self) -> bool {
        self.documents.iter().any(|document| is_readme(&document.name) && !document.name.contains('/'))
    }

    pub fn finish(mut self, front: &mut dyn Frontend) -> Vec<Document> {
        self.unread.iter().for_each(|warning| front.show(Event::Warning(warning)));
        if !self.passed_over.is_empty() {
            let (shown, more) = self.passed_over.split_at(self.passed_over.len().min(MAX_NAMES_SHOWN));
            let more = if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) };
            front.show(Event::Notice(&format!("not taken for docs: {}{more}", shown.join(", "))));
        }
        self.documents.sort_by_cached_key(|document| (reading_rank(&document.name), document.name.clone()));
        self.documents
    }
}
