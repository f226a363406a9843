//! The user's standing instructions: a global guide, the project's, and those of its folders.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use crate::{
    markup::Markup,
    session::part::{Kind, Part},
    workspace::shelf::{self, Shelf},
};

const LONG_CHARACTERS: usize = 30_000;
pub const HIDDEN_TAG: &str = "nocontext";
/// Of each row, the first that is there.
type Names = &'static [&'static [&'static str]];
const IN_ANY_FOLDER: &[&str] = &["AGENTS.md", "CLAUDE.md"];
const GLOBAL: Names = &[&["HAKO.md", "AGENTS.md"]];
const OWN: Names = &[&["HAKO.md"]];
const AT_THE_ROOT: Names =
    &[IN_ANY_FOLDER, &["AGENTS.org"], &[".hactar.guide.md"], &[".hactar.guide.org"], &[".hactar.rules"]];

fn find(folder: &Path, names: Names) -> Vec<PathBuf> {
    let entries = shelf::entries(folder);
    let one =
        |name: &&str| Some(folder.join(name)).filter(|path| path.is_file()).or(shelf::among(&entries, name));
    names.iter().filter_map(|row| row.iter().find_map(one)).collect()
}

/// The files of the guides that always hold.
pub fn files(shelf: &Shelf) -> Vec<PathBuf> {
    match shelf.is_users() {
        true => find(&shelf.root.join(".hako"), GLOBAL),
        false => [find(&shelf.root.join(".hako"), OWN), find(&shelf.root, AT_THE_ROOT)].concat(),
    }
}

/// From the widest to the nearest, since a model heeds the last most.
pub fn load<'a>(
    shelves: &[Shelf],
    touched: impl Iterator<Item = &'a str>,
    problems: &mut Vec<String>,
) -> Vec<Part> {
    let mut found = Vec::new();
    for shelf in shelves.iter().rev() {
        found.extend(files(shelf).into_iter().map(|path| (shelf, path, None)));
    }
    if let Some(project) = shelves.iter().find(|shelf| !shelf.is_users()) {
        let above = |name: &'a str| Path::new(name).ancestors().map(move |folder| (folder, name));
        let folders: BTreeMap<_, _> =
            touched.flat_map(above).filter(|(folder, _)| !folder.is_empty()).collect();
        for (folder, cause) in folders {
            let nested = find(&project.root.join(folder), &[IN_ANY_FOLDER]);
            found.extend(nested.into_iter().map(|path| (project, path, Some(cause.to_owned()))));
        }
    }
    let mut guides: Vec<Part> = Vec::new();
    for (shelf, path, cause) in found {
        let (name, text) = (shelf.name(&path), shelf.read(&path).map(|text| visible(&path, &text)));
        match text {
            Err(error) => problems.push(format!("a guide is left out: {error:#}")),
            // One guide is often a link to another.
            Ok(text) if text.is_empty() || guides.iter().any(|guide| guide.text == text) => {}
            Ok(text) => {
                if text.chars().count() > LONG_CHARACTERS {
                    problems.push(format!("{name} has over 30,000 characters, which slows every request"));
                }
                guides.push(Part { cause, ..Part::new(Kind::Guide.key(name), text) });
            }
        }
    }
    guides
}

/// Text without the headings that are not for the model.
pub fn visible(path: &Path, text: &str) -> String {
    // Hactar's rules may be in either markup.
    let markups = match path.ends_with(".hactar.rules") {
        true => vec![Markup::Org, Markup::Markdown],
        false => vec![Markup::of(path)],
    };
    let shown = markups.iter().fold(text.to_owned(), |text, markup| markup.without_tagged(&text, HIDDEN_TAG));
    if shown.trim().is_empty() { String::new() } else { format!("{}\n", shown.trim()) }
}
