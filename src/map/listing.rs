//! The whole API as Markdown, org or JSON.

use std::{borrow::Cow, fmt::Write, str::FromStr};

use serde::Serialize;

use super::{CodeMap, Kind, Skipped, definition::Definition, file::File};
use crate::markup::org;

const JSON_VERSION: u32 = 1;

#[derive(Clone, Copy)]
pub enum Format {
    Markdown,
    Org,
    Json,
}

impl FromStr for Format {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "md" | "markdown" => Ok(Self::Markdown),
            "org" => Ok(Self::Org),
            "json" => Ok(Self::Json),
            _ => Err("the formats are md, org and json"),
        }
    }
}

impl CodeMap {
    pub fn listing(&self, format: Format) -> String {
        let files = self.files.iter().filter(|file| !file.definitions.is_empty());
        match format {
            Format::Markdown => files.map(markdown).collect::<Vec<_>>().join("\n"),
            Format::Org => files.map(org).collect(),
            Format::Json => json(files, &self.skipped),
        }
    }
}

/// A file's name may hold a line break.
pub fn one_line(path: &str) -> Cow<'_, str> {
    if path.contains(char::is_control) { path.escape_debug().to_string().into() } else { path.into() }
}

fn markdown(file: &File) -> String {
    let mut text = format!("## {}\n\n", code_span(&one_line(&file.path)));
    for Definition { kind, signature, summary, line, depth, .. } in file.api() {
        let (indent, colon) = (2 * depth, if summary.is_empty() { "" } else { ": " });
        _ = writeln!(text, "{:indent$}- {} ({kind}, line {line}){colon}{summary}", "", code_span(signature));
    }
    text
}

fn code_span(code: &str) -> String {
    if !code.contains('`') {
        return ["`", code, "`"].concat();
    }
    let fence = "`".repeat(1 + code.split(|c| c != '`').map(str::len).max().unwrap_or(0));
    format!("{fence} {code} {fence}")
}

fn org(file: &File) -> String {
    let (mut text, language) = (format!("* {}\n", one_line(&file.path)), file.language().name);
    for Definition { kind, name, signature, summary, line, depth, .. } in file.api() {
        _ = writeln!(text, "{} {name} ({kind}, line {line})", "*".repeat(depth + 2));
        if !summary.is_empty() {
            _ = writeln!(text, "{}", org::escape(summary));
        }
        text += &org::block(language, signature);
    }
    text
}

fn json<'a>(files: impl Iterator<Item = &'a File>, skipped: &[Skipped]) -> String {
    #[derive(Serialize)]
    struct Project<'a> {
        version: u32,
        files: Vec<Listed<'a>>,
        skipped: &'a [Skipped],
    }
    #[derive(Serialize)]
    struct Listed<'a> {
        path: &'a str,
        language: &'a str,
        definitions: Vec<Entry<'a>>,
    }
    #[derive(Serialize)]
    struct Entry<'a> {
        kind: Kind,
        name: &'a str,
        owner: Option<&'a str>,
        depth: usize,
        line: usize,
        lines: [usize; 2],
        signature: &'a str,
        doc: Option<&'a str>,
    }
    let if_any = |text: &'a str| (!text.is_empty()).then_some(text);
    let entry = |own: &'a Definition| Entry {
        kind: own.kind,
        name: &own.name,
        owner: if_any(&own.owner),
        depth: own.depth,
        line: own.line,
        lines: [*own.lines.start(), *own.lines.end()],
        signature: &own.signature,
        doc: if_any(&own.summary),
    };
    let listed = |file: &'a File| Listed {
        path: &file.path,
        language: file.language().name,
        definitions: file.api().map(entry).collect(),
    };
    let project = Project { version: JSON_VERSION, files: files.map(listed).collect(), skipped };
    serde_json::to_string(&project).expect("plain data") + "\n"
}
