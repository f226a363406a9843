//! Sources and their sections: putting them in, reading them and taking them out.

use std::{ops::Range, path::Path};

use anyhow::{Context, Result, bail, ensure};
use rusqlite::{Row, params};
use twox_hash::XxHash3_128;

use super::{
    Embedder, Fetched, Library,
    index::Indexer,
    source::{self, Package},
    split, text,
};
use crate::{
    event::{Event, Frontend, Unit},
    interrupt, version,
};

#[derive(Clone, Debug)]
pub struct Section {
    pub id: i64,
    pub source: String,
    /// The document's name, and the headings down to this one.
    pub title: String,
    pub text: String,
    pub covers: Vec<String>,
}

pub struct Source {
    id: i64,
    pub name: String,
    pub tags: Vec<String>,
    pub covers: Vec<String>,
    digest: String,
    /// Their ids follow one another in reading order.
    pub sections: Range<i64>,
}

impl Source {
    pub fn len(&self) -> usize {
        (self.sections.end - self.sections.start) as usize
    }
}

impl Section {
    /// Its id, source and title.
    pub fn label(&self) -> String {
        format!("{:>6}  {}  {}", self.id, self.source, self.title)
    }
}

/// Lists are stored with an item to a line.
fn list(row: &Row, column: &str) -> rusqlite::Result<Vec<String>> {
    Ok(row.get::<_, String>(column)?.lines().map(String::from).collect())
}

fn stored(list: &[String]) -> String {
    list.iter().map(|item| text::line(item)).filter(|item| !item.is_empty()).collect::<Vec<_>>().join("\n")
}

impl Library {
    /// Replaces whatever came from the same source, and returns the number of sections.
    pub fn import(
        &mut self,
        fetched: &Fetched,
        tags: &[String],
        embedder: Option<&dyn Embedder>,
        front: &mut dyn Frontend,
    ) -> Result<usize> {
        let (name, tags, covers) =
            (source::public_name(&fetched.source), stored(tags), stored(&fetched.covers));
        let mut digest = XxHash3_128::new();
        let documents = fetched.documents.iter().flat_map(|document| [&document.name, &document.text]);
        for part in [&tags, &covers].into_iter().chain(documents) {
            digest.write(&part.len().to_le_bytes());
            digest.write(part.as_bytes());
        }
        let digest = format!("{:032x}", digest.finish_128());

        let transaction = self.write()?;
        let sections = match self.sources_where("name = ?", [&name])?.pop() {
            // Its ids and vectors still hold.
            Some(same) if same.digest == digest => same.sections,
            earlier => {
                earlier.iter().try_for_each(|earlier| self.delete(earlier))?;
                let insert = "INSERT INTO sources VALUES (NULL, ?, ?, ?, ?, 0, 0)";
                self.database.execute(insert, [&name, &tags, &covers, &digest])?;
                let indexer = Indexer::new(&format!("{tags} {covers}"));
                self.add_sections(self.database.last_insert_rowid(), fetched, indexer, front)?
            }
        };
        ensure!(!sections.is_empty(), "{name} has no text to import");
        transaction.commit()?;

        let count = sections.clone().count();
        if let Some(Err(error)) = embedder.map(|embedder| self.embed(&[sections], embedder, front)) {
            interrupt::check()?;
            let warning = format!("{name} is imported, but not all of it is embedded: {error:#}");
            front.show(Event::Warning(&warning));
        }
        Ok(count)
    }

    fn add_sections(
        &self,
        source: i64,
        fetched: &Fetched,
        mut indexer: Indexer,
        front: &mut dyn Frontend,
    ) -> Result<Range<i64>> {
        let mut documents: Vec<_> = fetched.documents.iter().collect();
        documents.sort_by_cached_key(|document| source::reading_rank(&document.name));
        let total = documents.iter().map(|document| document.text.len() as u64).sum();
        let mut insert = self.database.prepare("INSERT INTO sections VALUES (NULL, ?, ?, ?)")?;
        let (mut done, mut count, mut end) = (0, 0, 0);
        for document in documents {
            front.advance("importing", done, total, Unit::Bytes);
            for part in split::parts(document) {
                interrupt::check()?;
                let id = insert.insert(params![source, part.title(), part.text])?;
                indexer.add(&self.database, id, &part)?;
                (count, end) = (count + 1, id + 1);
            }
            done += document.text.len() as u64;
        }
        let update = "UPDATE sources SET first_section = ?, section_count = ? WHERE id = ?";
        self.database.execute(update, [end - count, count, source])?;
        Ok(end - count..end)
    }

    /// Returns the full name of what is gone.
    pub fn remove(&mut self, source: &str) -> Result<String> {
        let transaction = self.write()?;
        let mut named = self.sources_named(source)?;
        if let [_, _, ..] = &named[..] {
            let names: Vec<_> = named.iter().map(|source| &*source.name).collect();
            bail!("that could be {}; name one", names.join(" or "));
        }
        let source = named.pop().with_context(|| {
            format!("nothing was imported from {}; see `hako docs`", source::public_name(source))
        })?;
        self.delete(&source)?;
        transaction.commit()?;
        Ok(source.name)
    }

    fn delete(&self, source: &Source) -> Result<()> {
        for (table, key) in [
            ("terms", "rowid"),
            ("vector_signs", "first_section"),
            ("vectors", "section"),
            ("sections", "id"),
        ] {
            let delete = format!("DELETE FROM {table} WHERE {key} >= ? AND {key} < ?");
            self.database.execute(&delete, [source.sections.start, source.sections.end])?;
        }
        self.database.execute("DELETE FROM sources WHERE id = ?", [source.id])?;
        Ok(())
    }

    /// In the order of their sections' ids.
    pub fn sources(&self) -> Result<Vec<Source>> {
        self.sources_where("true", [])
    }

    fn sources_where(&self, condition: &str, values: impl rusqlite::Params) -> Result<Vec<Source>> {
        let select = format!("SELECT * FROM sources WHERE {condition} ORDER BY first_section");
        let read = |row: &Row| {
            let first: i64 = row.get("first_section")?;
            Ok(Source {
                id: row.get("id")?,
                name: row.get("name")?,
                tags: list(row, "tags")?,
                covers: list(row, "covers")?,
                digest: row.get("digest")?,
                sections: first..first + row.get::<_, i64>("section_count")?,
            })
        };
        Ok(self.database.prepare(&select)?.query_map(values, read)?.collect::<Result<_, _>>()?)
    }

    /// Those that a user may mean, the likeliest last. Only a package can have several.
    fn sources_named(&self, given: &str) -> Result<Vec<Source>> {
        let exact = self.sources_where("name = ?", [source::public_name(given)])?;
        if !exact.is_empty() {
            return Ok(exact);
        }
        let Some(wanted) = Package::parse(given) else {
            return self.sources_where("name = ?", [source::stored_name(given, Path::new("."))]);
        };
        let version_of = |source: &Source| {
            let package = Package::parse(&source.name).filter(|package| package.is_same_as(&wanted))?;
            version::fits(package.version, wanted.version).then(|| version::order(package.version))
        };
        let mut sources = self.sources()?;
        sources.retain(|source| version_of(source).is_some());
        sources.sort_by_cached_key(version_of);
        Ok(sources)
    }

    pub fn section(&self, id: i64) -> Result<Option<Section>> {
        Ok(self.sections(id..id.saturating_add(1))?.pop())
    }

    /// In reading order, and empty if the source was not imported. Nothing is fetched: `npm:react@19` is
    /// the newest 19.x that is here.
    pub fn sections_of(&self, source: &str) -> Result<Vec<Section>> {
        let _snapshot = self.snapshot()?;
        self.sources_named(source)?.pop().map_or(Ok(Vec::new()), |source| self.sections(source.sections))
    }

    pub(super) fn sections(&self, ids: Range<i64>) -> Result<Vec<Section>> {
        let mut select = self.database.prepare_cached(
            "SELECT sections.id, name, title, text, covers FROM sections JOIN sources ON sources.id = source
             WHERE sections.id >= ? AND sections.id < ? ORDER BY sections.id",
        )?;
        let read = |row: &Row| {
            let (id, source, title, text) = (row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?);
            Ok(Section { id, source, title, text, covers: list(row, "covers")? })
        };
        Ok(select.query_map([ids.start, ids.end], read)?.collect::<Result<_, _>>()?)
    }
}
