//! `edit_file` and `write_file`.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};

use super::Outcome;
use crate::workspace::{Place, Workspace, in_style_of, plain};

pub fn edit_file(workspace: &mut Workspace, file: &Place, old: &str, new: &str) -> Result<Outcome> {
    let name = &file.name;
    let stored = workspace
        .read(file)?
        .with_context(|| format!("there is no file {name}; create it with write_file"))?;
    let (text, old, new) = (plain(&stored), plain(old), plain(new));
    ensure!(!old.is_empty(), "\"old\" is empty; give text that is in {name}");
    // Searching from both ends also finds two matches that overlap.
    let (Some(start), Some(last)) = (text.find(&old), text.rfind(&old)) else {
        bail!("\"old\" is not in {name}; read the file and copy the text exactly");
    };
    let line = |at: usize| text[..at].split('\n').count();
    ensure!(
        start == last,
        "\"old\" is in {name} more than once, first at line {} and last at line {}; include more of the text around it",
        line(start),
        line(last)
    );
    let edited = [&text[..start], &new, &text[start + old.len()..]].concat();
    store(workspace, file, Some(&stored), &in_style_of(&stored, &edited))
}

pub fn write_file(workspace: &mut Workspace, file: &Place, content: &str) -> Result<Outcome> {
    let Some(stored) = workspace.read(file)? else { return store(workspace, file, None, content) };
    let name = &file.name;
    ensure!(
        stored.is_empty() || workspace.has_seen(file, &stored),
        "{name} holds text that you have not read, so it was not replaced; read all of it first, or edit part of it"
    );
    ensure!(
        !is_elided(&stored, content),
        "the new {name} leaves out part of the file, so it was not written; give every line"
    );
    // Line ends that the model spelled out are meant.
    let content = if content.contains("\r\n") && !stored.contains("\r\n") {
        content
    } else {
        &in_style_of(&stored, &plain(content))
    };
    store(workspace, file, Some(&stored), content)
}

fn store(workspace: &mut Workspace, file: &Place, old: Option<&str>, new: &str) -> Result<Outcome> {
    if old == Some(new) {
        return Ok(format!("{} is unchanged", file.name).into());
    }
    let diff = workspace.write(file, old, new)?;
    Ok(Outcome {
        report: format!("{} {}", if old.is_some() { "Changed" } else { "Created" }, file.name),
        diff: Some(diff),
    })
}

/// Whether lines of `old` have given way to a note such as `// rest of the code unchanged`.
fn is_elided(old: &str, new: &str) -> bool {
    const COMMENTS: [&str; 6] = ["#", "//", "/*", "<!--", "--", "..."];
    const HINTS: [&str; 8] = [
        "...",
        "…",
        "rest of the",
        "remaining code",
        "existing code",
        "unchanged",
        "as before",
        "remains the same",
    ];
    let [old, new] = [old, new].map(|text| text.lines().map(str::trim).collect::<HashSet<_>>());
    let is_note = |line: &&str| {
        COMMENTS.iter().any(|start| line.starts_with(start))
            && HINTS.iter().any(|hint| line.to_lowercase().contains(hint))
    };
    old.difference(&new).count() >= new.difference(&old).count() && new.difference(&old).any(is_note)
}
