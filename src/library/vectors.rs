//! Sections' embeddings. A search reads only their signs, a bit for each dimension, and then the
//! bytes of the few that come nearest by those.

use std::{collections::HashSet, ops::Range};

use anyhow::{Result, ensure};
use rusqlite::params;

use super::{Library, search::best_first};
use crate::{
    event::{Event, Frontend, Unit},
    interrupt::Interrupted,
};

/// This many of a source's sections share a request to the model, and a row.
const BATCH: i64 = 32;
/// Small models read 256 or 512 tokens.
const MAX_TEXT_BYTES: usize = 1000;
/// A search embeds this many batches rather than go without them.
const MAX_BATCHES_TO_CATCH_UP: usize = 4;
/// How many are compared exactly, for each that is asked for.
const SHORTLIST: usize = 4;

pub trait Embedder {
    /// Vectors of different models are never compared.
    fn model(&self) -> &str;

    /// One vector for each text.
    fn embed(&self, texts: &[&str], front: &mut dyn Frontend) -> Result<Vec<Vec<f32>>>;
}

#[derive(Default)]
pub struct Neighbours {
    /// The nearest first.
    pub ids: Vec<i64>,
    unembedded: Vec<Range<i64>>,
}

impl Neighbours {
    pub fn lacks(&self, id: i64) -> bool {
        self.unembedded.iter().any(|batch| batch.contains(&id))
    }
}

/// A text's vector, and so the space that it is in.
struct Point {
    /// With the number of dimensions, because a server may give one name to another model.
    model: String,
    vector: Vec<f32>,
}

impl Point {
    fn of(text: &str, embedder: &dyn Embedder, front: &mut dyn Frontend) -> Result<Self> {
        let vector = embedder.embed(&[start(text)], front)?.concat();
        ensure!(!vector.is_empty(), "{} gave no vector", embedder.model());
        Ok(Self { model: format!("{} {}", embedder.model(), vector.len()), vector })
    }

    /// The cosine, but for a factor that all share.
    fn likeness(&self, levels: &[u8]) -> f32 {
        let levels = levels.iter().map(|level| f32::from(level.cast_signed()));
        let length = levels.clone().map(|level| level * level).sum::<f32>().sqrt();
        levels.zip(&self.vector).map(|(a, b)| a * b).sum::<f32>() / length.max(1.0)
    }
}

fn start(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]
}

fn signs(vector: &[f32]) -> impl Iterator<Item = [u8; 8]> {
    let word = |values: &[f32]| values.iter().rfold(0, |bits, &value| bits << 1 | u64::from(value > 0.0));
    vector.chunks(64).map(word).map(u64::to_le_bytes)
}

fn levels(vector: &[f32]) -> Vec<u8> {
    let greatest = vector.iter().fold(0.0, |greatest, value| value.abs().max(greatest));
    vector.iter().map(|value| ((value / greatest * 127.0).round() as i8).cast_unsigned()).collect()
}

/// The batches of these sources' sections, but for those that start at an id in `present`.
fn batches_without(sources: &[Range<i64>], present: &HashSet<i64>) -> Vec<Range<i64>> {
    let batches =
        |ids: Range<i64>| ids.clone().step_by(BATCH as usize).map(move |id| id..ids.end.min(id + BATCH));
    sources.iter().cloned().flat_map(batches).filter(|batch| !present.contains(&batch.start)).collect()
}

impl Library {
    /// Gives a vector to every section that has none from this model. What is done stays done.
    pub fn embed_all(&self, embedder: &dyn Embedder, front: &mut dyn Frontend) -> Result<()> {
        self.embed(&self.section_ids()?, embedder, front)
    }

    fn section_ids(&self) -> Result<Vec<Range<i64>>> {
        Ok(self.sources()?.into_iter().map(|source| source.sections).collect())
    }

    pub(super) fn embed(
        &self,
        sources: &[Range<i64>],
        embedder: &dyn Embedder,
        front: &mut dyn Frontend,
    ) -> Result<()> {
        let sample = Point::of("docs", embedder, front)?;
        let mut select = self.database.prepare("SELECT first_section FROM vector_signs WHERE model = ?")?;
        let present = select.query_map([&sample.model], |row| row.get(0))?.collect::<Result<_, _>>()?;
        self.embed_batches(&batches_without(sources, &present), &sample, embedder, front)
    }

    fn embed_batches(
        &self,
        batches: &[Range<i64>],
        sample: &Point,
        embedder: &dyn Embedder,
        front: &mut dyn Frontend,
    ) -> Result<()> {
        let mut measure = self
            .database
            .prepare("SELECT total(min(octet_length(text), ?)) FROM sections WHERE id >= ? AND id < ?")?;
        let size = |batch: &Range<i64>| {
            measure.query_one([MAX_TEXT_BYTES as i64, batch.start, batch.end], |row| {
                Ok(row.get::<_, f64>(0)? as u64)
            })
        };
        let sizes = batches.iter().map(size).collect::<Result<Vec<_>, _>>()?;
        let (mut done, total) = (0, sizes.iter().sum());
        for (batch, size) in batches.iter().zip(sizes) {
            ensure!(front.advance("embedding", done, total, Unit::Bytes), Interrupted);
            let sections = self.sections(batch.clone())?;
            let texts: Vec<_> =
                sections.iter().map(|section| format!("{}\n{}", section.title, section.text)).collect();
            let vectors = embedder.embed(&texts.iter().map(|text| start(text)).collect::<Vec<_>>(), front)?;
            let is_whole =
                vectors.len() == texts.len() && vectors.iter().all(|own| own.len() == sample.vector.len());
            ensure!(is_whole, "{} gave vectors of different lengths", embedder.model());
            self.store(batch.start, &sample.model, &vectors)?;
            done += size;
        }
        Ok(())
    }

    fn store(&self, first: i64, model: &str, vectors: &[Vec<f32>]) -> Result<()> {
        let transaction = self.write()?;
        let signs: Vec<_> = vectors.iter().flat_map(|vector| signs(vector)).flatten().collect();
        // The source may have been removed while the model worked.
        let insert = "INSERT OR REPLACE INTO vector_signs SELECT id, ?, ? FROM sections WHERE id = ?";
        if transaction.execute(insert, params![model, signs, first])? > 0 {
            let mut insert = transaction.prepare_cached("INSERT OR REPLACE INTO vectors VALUES (?, ?)")?;
            for (id, vector) in (first..).zip(vectors) {
                insert.execute(params![id, levels(vector)])?;
            }
        }
        Ok(transaction.commit()?)
    }

    pub(super) fn neighbours(
        &self,
        text: &str,
        embedder: &dyn Embedder,
        wanted: &dyn Fn(i64) -> bool,
        limit: usize,
        front: &mut dyn Frontend,
    ) -> Result<Neighbours> {
        let point = Point::of(text, embedder, front)?;
        let mut found = self.nearest(&point, wanted, limit)?;
        if found.unembedded.len() > MAX_BATCHES_TO_CATCH_UP {
            let count = found.unembedded.iter().cloned().flatten().count();
            front.show(Event::Notice(&format!(
                "{count} sections have no vector from {}; `hako docs find --embed` makes them",
                embedder.model()
            )));
        } else if !found.unembedded.is_empty() {
            self.embed_batches(&found.unembedded, &point, embedder, front)?;
            found = self.nearest(&point, wanted, limit)?;
        }
        Ok(found)
    }

    fn nearest(&self, point: &Point, wanted: &dyn Fn(i64) -> bool, limit: usize) -> Result<Neighbours> {
        let _snapshot = self.snapshot()?;
        let own: Vec<_> = signs(&point.vector).map(u64::from_le_bytes).collect();
        let (mut present, mut agreements) = (Vec::new(), Vec::new());
        let mut select =
            self.database.prepare("SELECT first_section, signs FROM vector_signs WHERE model = ?")?;
        let mut rows = select.query([&point.model])?;
        while let Some(row) = rows.next()? {
            let (first, (words, _)) = (row.get::<_, i64>(0)?, row.get_ref(1)?.as_blob()?.as_chunks());
            present.push(first);
            for (id, signs) in (first..).zip(words.chunks(own.len())).filter(|&(id, _)| wanted(id)) {
                let same = signs.iter().zip(&own).map(|(&a, b)| (u64::from_le_bytes(a) ^ b).count_zeros());
                agreements.push((id, same.sum::<u32>() as f32));
            }
        }
        let mut select = self.database.prepare("SELECT levels FROM vectors WHERE section = ?")?;
        let mut likenesses = Vec::new();
        for id in best_first(agreements, limit.saturating_mul(SHORTLIST)) {
            likenesses.push((id, point.likeness(&select.query_one([id], |row| row.get::<_, Vec<u8>>(0))?)));
        }
        let mut unembedded = batches_without(&self.section_ids()?, &present.into_iter().collect());
        unembedded.retain(|batch| batch.clone().any(wanted));
        Ok(Neighbours { ids: best_first(likenesses, limit), unembedded })
    }
}
