//! The YAML front matter of skills, rules and commands, read as leniently as people write it.

use anyhow::{Result, ensure};
use yaml_rust2::parser::{Event, Parser};

use super::front_matter;
use crate::words::squeeze;

/// Each top-level key in lower case, with its value or its list.
#[derive(Default)]
pub struct Fields(Vec<(String, Vec<String>)>);

impl Fields {
    /// The fields, and the text after them.
    pub fn of(text: &str) -> Result<(Self, &str)> {
        let (Some(yaml), body) = front_matter(text) else { return Ok((Self::default(), text)) };
        // Each entry is read alone, so that a slip in one spoils no other.
        let mut entries: Vec<String> = Vec::new();
        for line in yaml.split_inclusive('\n').filter(|line| !line.starts_with('#')) {
            match entries.last_mut() {
                Some(entry) if line.starts_with([' ', '\t', '-', ']', '\n']) => *entry += line,
                _ if line.trim().is_empty() => {}
                _ => entries.push(line.into()),
            }
        }
        let field = |entry: &String| {
            let (key, raw) = entry.split_once(':').unwrap_or_default();
            ensure!(
                !key.is_empty() && !key.contains('\n'),
                "its front matter has no key in {:?}",
                entry.trim()
            );
            let as_typed = || vec![squeeze(raw)];
            Ok((key.trim().trim_matches(['"', '\'']).to_lowercase(), scalars(entry).unwrap_or_else(as_typed)))
        };
        Ok((Self(entries.iter().map(field).collect::<Result<_>>()?), body))
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.values(key).next()
    }

    /// Whether it is written as a list or with commas. Those within a pattern's braces do not count.
    pub fn list(&self, key: &str) -> Vec<String> {
        let mut depth = 0;
        let mut separates = |c| {
            depth += i32::from(c == '{') - i32::from(c == '}');
            c == ',' && depth == 0
        };
        let mut items = Vec::new();
        self.values(key).for_each(|value| items.extend(value.split(&mut separates).map(str::trim)));
        items.into_iter().filter(|item| !item.is_empty()).map(String::from).collect()
    }

    fn values(&self, key: &str) -> impl Iterator<Item = &str> {
        let values = self.0.iter().filter(move |(own, _)| own == key).flat_map(|(_, values)| values);
        values.map(|value| value.trim()).filter(|value| !value.is_empty())
    }
}

/// Those after the key. Events are read in place of a tree, which aliases could blow up.
fn scalars(entry: &str) -> Option<Vec<String>> {
    let (mut parser, mut found) = (Parser::new_from_str(entry), Vec::new());
    loop {
        match parser.next_token().ok()?.0 {
            Event::Scalar(text, ..) => found.push(text),
            Event::StreamEnd => return (found.len() > 1).then(|| found.split_off(1)),
            _ => {}
        }
    }
}
