//! Errors whose solutions are known.

mod matching;
mod org;

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use rusqlite::{OptionalExtension, Row};

use super::{Fetched, Library, text};
use crate::{
    event::{Event, Frontend},
    words::words,
};

#[derive(Clone, Debug, Default)]
pub struct KnownError {
    /// Given by the library.
    pub id: i64,
    /// An error replaces an earlier one with the same slug.
    pub slug: String,
    pub title: String,
    /// Such as `E0382`. Any of these may be empty, but not the solution.
    pub code: String,
    pub stack: String,
    pub message: String,
    pub cause: String,
    pub solution: String,
}

impl KnownError {
    /// `sign` is a message, or in one word a code.
    pub fn new(sign: &str, solution: &str) -> Self {
        let (title, sign) = (text::line(sign), text::clean(sign.trim()));
        let (code, message) = if title.contains(' ') { (String::new(), sign) } else { (sign, String::new()) };
        Self {
            slug: title.clone(),
            title,
            code,
            message,
            solution: text::clean(solution.trim()),
            ..Self::default()
        }
    }

    fn check(&self) -> Result<()> {
        ensure!(!self.solution.is_empty(), "it has no solution");
        ensure!(
            matching::can_match(self),
            "it needs a code such as E0382, or a message with at least {} fixed words",
            matching::MIN_WORDS
        );
        Ok(())
    }
}

impl Library {
    /// Returns its id.
    pub fn add_error(&self, error: &KnownError) -> Result<i64> {
        error.check().context("that error cannot be kept")?;
        let KnownError { slug, title, code, stack, message, cause, solution, .. } = error;
        let mut insert = self.database.prepare_cached(
            "INSERT OR REPLACE INTO errors VALUES ((SELECT id FROM errors WHERE slug = ?1), ?1, ?, ?, ?, ?, ?, ?)",
        )?;
        Ok(insert.insert([slug, title, code, stack, message, cause, solution])?)
    }

    /// Takes the errors in Hactar's org form, and returns how many.
    pub fn import_errors(&self, fetched: &Fetched, front: &mut dyn Frontend) -> Result<usize> {
        let transaction = self.write()?;
        let mut places = HashMap::new();
        for document in &fetched.documents {
            for (line, error) in org::errors(&text::clean(&document.text)) {
                let place = format!("{}:{line}", document.name);
                if let Err(problem) = error.check() {
                    front.show(Event::Warning(&format!("{place}: skipped {}: {problem}", error.title)));
                } else if let Some(earlier) = places.insert(error.slug.clone(), place.clone()) {
                    bail!(
                        "{place}: the error at {earlier} is {} too; give one a :SLUG: of its own",
                        error.slug
                    );
                } else {
                    self.add_error(&error)?;
                }
            }
        }
        ensure!(!places.is_empty(), "{} has no usable org heading tagged :error:", fetched.source);
        transaction.commit()?;
        Ok(places.len())
    }

    /// By its id or slug. Returns its title.
    pub fn remove_error(&self, name: &str) -> Result<String> {
        let delete = "DELETE FROM errors WHERE id = coalesce((SELECT id FROM errors WHERE id = ?1),
                      (SELECT id FROM errors WHERE slug = ?1)) RETURNING title";
        let title = self.database.query_one(delete, [name], |row| row.get(0)).optional()?;
        title.with_context(|| format!("there is no error {name}; see :errors"))
    }

    pub fn errors(&self) -> Result<Vec<KnownError>> {
        let read = |row: &Row| {
            let (id, slug, title, code, stack, message, cause, solution) = row.try_into()?;
            Ok(KnownError { id, slug, title, code, stack, message, cause, solution })
        };
        let mut select = self.database.prepare("SELECT * FROM errors ORDER BY id")?;
        Ok(select.query_map([], read)?.collect::<Result<_, _>>()?)
    }

    /// Those that a command's output shows, the surest first.
    pub fn errors_in(&self, output: &str, limit: usize) -> Result<Vec<KnownError>> {
        Ok(matching::shown_in(output, self.errors()?).into_iter().take(limit).collect())
    }

    /// For a person's search: those that `text` shows, and then those that have all its words.
    pub fn find_errors(&self, text: &str, limit: usize) -> Result<Vec<KnownError>> {
        let (mut found, sought) = (self.errors_in(text, limit)?, text.to_lowercase());
        for error in self.errors()? {
            let KnownError { title, code, stack, message, cause, solution, .. } = &error;
            let own = format!("{title} {code} {stack} {message} {cause} {solution}").to_lowercase();
            let has_all = words(&sought).next().is_some() && words(&sought).all(|word| own.contains(word));
            if has_all && found.len() < limit && found.iter().all(|other| other.id != error.id) {
                found.push(error);
            }
        }
        Ok(found)
    }
}
