//! `read_file` and `list_dir`.

use anyhow::{Context, Result, ensure};

use super::Lines;
use crate::workspace::{self, Place, Workspace, text::plain};

/// Some lines of a text, counted from 1.
#[derive(Clone, Copy)]
pub struct Window {
    pub first_line: usize,
    pub most_lines: usize,
}

impl Window {
    /// As many of them as fit, and how many lines lie before the first that is not shown whole, if there is one.
    pub fn of(self, text: &str, name: &str, most_bytes: usize) -> Result<(String, Option<usize>)> {
        let (Self { first_line, most_lines }, total) = (self, text.lines().count());
        if first_line == 1 && total <= most_lines && text.len() <= most_bytes {
            return Ok((text.into(), None));
        }
        ensure!(first_line <= total, "{name} has only {total} lines");
        let (mut page, mut wanted) =
            (Lines::new(most_bytes), text.lines().skip(first_line - 1).take(most_lines));
        let mut last = first_line - 1 + wanted.clone().take_while(|line| page.push(line)).count();
        let next = (last < total).then_some(last);
        if let Some(line) = wanted.next().filter(|_| last < first_line) {
            page.text = format!(
                "{} [the rest of this line is left out]\n",
                &line[..line.floor_char_boundary(most_bytes)]
            );
            last += 1;
        }
        let more = if last < total { format!("; read on with offset {}", last + 1) } else { String::new() };
        Ok((format!("{}[lines {first_line} to {last} of {total}{more}]", page.text), next))
    }
}

pub fn read_file(
    workspace: &mut Workspace,
    file: &Place,
    window: Window,
    most_bytes: usize,
) -> Result<String> {
    let stored = workspace.read(file)?.with_context(|| format!("there is no file {}", file.name))?;
    let (page, next) = window.of(&plain(&stored), &file.name, most_bytes)?;
    workspace.seen.give(file, &stored, window.first_line - 1, next);
    Ok(page)
}

pub fn list_dir(folder: &Place, most_bytes: usize) -> Result<String> {
    ensure!(folder.real.is_dir(), "there is no folder {}", folder.name);
    let mut listing = Lines::new(most_bytes);
    for entry in workspace::walk(&folder.real).max_depth(Some(1)).build().skip(1) {
        let entry = match entry {
            Err(error) if error.is_io() => return Err(error.into()),
            Err(_) => continue,
            Ok(entry) => entry,
        };
        let slash = if entry.path().is_dir() { "/" } else { "" };
        if !listing.push(&format!("{}{slash}", entry.file_name().display())) {
            break;
        }
    }
    Ok(listing.finish("[empty]", "[more entries left out]"))
}
