//! The files that hold settings. It knows their syntax, but not what a key means.

use std::{ops::Range, path::Path};

use anyhow::{Context, Result, anyhow, bail};
use toml_edit::{Document, DocumentMut, Item, TableLike};

use super::{home, user_file};
use crate::workspace::{disk, text};

const MAX_FILE_BYTES: u64 = 1 << 20;

pub struct Entry {
    /// In lower case, after its tables' names: `git.autocommit`.
    pub key: String,
    pub value: Value,
    /// The file and line.
    pub place: String,
}

pub enum Value {
    One(String),
    Many(Vec<String>),
    Other,
}

impl Value {
    fn of(item: &Item) -> Self {
        let texts =
            |array: &toml_edit::Array| array.iter().map(|value| Some(value.as_str()?.into())).collect();
        let one = (item.as_str().map(|text| text.trim().to_owned()))
            .or(item.as_integer().map(|number| number.to_string()))
            .or(item.as_float().map(|number| number.to_string()))
            .or(item.as_bool().map(|switch| switch.to_string()));
        one.map(Self::One).or(item.as_array().and_then(texts).map(Self::Many)).unwrap_or(Self::Other)
    }

    pub fn text(&self) -> Result<&str> {
        match self {
            Self::One(text) if !text.is_empty() => Ok(text),
            _ => bail!("expected one value"),
        }
    }

    pub fn list(&self) -> Result<&[String]> {
        match self {
            Self::One(text) => Ok(std::slice::from_ref(text)),
            Self::Many(texts) => Ok(texts),
            Self::Other => bail!("expected a list of strings"),
        }
    }

    pub fn switch(&self) -> Result<bool> {
        match self.text()?.to_lowercase().as_str() {
            "true" | "1" | "on" | "yes" => Ok(true),
            "false" | "0" | "off" | "no" => Ok(false),
            _ => bail!("expected true or false"),
        }
    }
}

pub fn entries(path: &Path, text: &str) -> Result<Vec<Entry>> {
    let line_ends: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
    let place = |span: Option<Range<usize>>| {
        let start = span.map_or(0, |span| span.start);
        format!("{}, line {}", path.display(), line_ends.partition_point(|&end| end < start) + 1)
    };
    // The parser's own message quotes the line, which may hold a key.
    let document =
        Document::parse(text).map_err(|error| anyhow!("{}: {}", place(error.span()), error.message()))?;
    let mut entries = Vec::new();
    let mut tables = vec![(String::new(), document.as_table() as &dyn TableLike)];
    while let Some((prefix, table)) = tables.pop() {
        for (key, item) in table.iter() {
            let key = prefix.clone() + &key.to_lowercase();
            match item.as_table_like() {
                Some(table) => tables.push((key + ".", table)),
                None => entries.push(Entry { key, value: Value::of(item), place: place(item.span()) }),
            }
        }
    }
    Ok(entries)
}

/// A key's place and value in the original hako's `~/.hakorc`, whose lines are `key=value`.
pub fn original_setting(key: &str) -> Result<Option<(String, Value)>> {
    let path = home()?.with_file_name(".hakorc");
    let stored = disk::read_if_any(&path, MAX_FILE_BYTES).with_context(|| path.display().to_string())?;
    let text = text::plain(stored.unwrap_or_default());
    let settings =
        text.split(['\n', '\r']).zip(1..).filter_map(|(line, number)| Some((line.split_once('=')?, number)));
    let found = settings.filter(|((name, _), _)| name.trim().eq_ignore_ascii_case(key)).last();
    Ok(found.map(|((_, value), number)| {
        let value = value.split('#').next().unwrap_or_default().trim().trim_matches(['"', '\'']);
        (format!("{}, line {number}: {key}", path.display()), Value::One(value.into()))
    }))
}

/// Changes the model in the user's file, and keeps the rest of the file as it is.
pub fn correct_model(model: &str) -> Result<()> {
    let path = user_file()?.canonicalize()?;
    let mut document: DocumentMut = read_text(&path)?.parse()?;
    let values = document.iter_mut().filter(|(key, _)| key.eq_ignore_ascii_case("model"));
    for value in values.filter_map(|(_, item)| item.as_value_mut()) {
        let comments = value.decor().clone();
        *value = model.into();
        *value.decor_mut() = comments;
    }
    let styled = text::rewrite(&disk::read(&path, MAX_FILE_BYTES)?, &document.to_string())?;
    disk::replace(&path, &styled).with_context(|| path.display().to_string())
}

/// A missing file reads as an empty one.
pub fn read_text(path: &Path) -> Result<String> {
    let read =
        || anyhow::Ok(String::from_utf8(disk::read_if_any(path, MAX_FILE_BYTES)?.unwrap_or_default())?);
    read().map(text::plain).with_context(|| path.display().to_string())
}
