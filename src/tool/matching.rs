//! Finds the one place in a file's plain text that an edit means.

use std::{collections::HashSet, iter, ops::Range};

use anyhow::{Result, bail, ensure};

use super::{Lines, indentation};
use crate::workspace::text::line_start;

const MAX_PLACES_NAMED: usize = 6;
const NEAREST_BYTES: usize = 1500;

/// The range to replace, and what to put there.
pub fn find(text: &str, old: &str, new: &str, whole_lines: bool) -> Result<(Range<usize>, String)> {
    ensure!(!old.is_empty(), "\"old\" is empty; give text that is in the file");
    // With a line end before it, the text matches only at the start of a line.
    let anchor = if whole_lines { "\n" } else { "" };
    let Some(start) = only_match(&format!("{anchor}{text}"), &format!("{anchor}{old}"))? else {
        return find_loosely(text, old, new);
    };
    let before = text[..start].rsplit('\n').next().unwrap_or_default();
    let within_indentation = old.starts_with([' ', '\t']) && !before.is_empty() && before.trim().is_empty();
    // The model has the line's depth wrong, and so also that of any line it adds.
    if within_indentation
        && !old.trim_end().contains('\n')
        && let Ok((range, new)) = find_loosely(text, old, new)
        && range.contains(&start)
    {
        return Ok((range, new));
    }
    Ok((start..start + old.len(), new.to_owned()))
}

/// Matches that overlap count too.
fn only_match(text: &str, wanted: &str) -> Result<Option<usize>> {
    let after = |&at: &usize| {
        let from = text.ceil_char_boundary(at + 1);
        Some(from + text[from..].find(wanted)?)
    };
    let starts: Vec<_> = iter::successors(text.find(wanted), after).take(MAX_PLACES_NAMED + 1).collect();
    if starts.len() > 1 {
        let line = |&at: &usize| text[..at].split('\n').count().to_string();
        let mut lines: Vec<_> = starts.iter().take(MAX_PLACES_NAMED).map(line).collect();
        lines.dedup();
        let more = if starts.len() > MAX_PLACES_NAMED { " and later" } else { "" };
        bail!(
            "\"old\" is there more than once, at lines {}{more}; include more of the text around it",
            lines.join(", ")
        );
    }
    Ok(starts.first().copied())
}

/// Matches whole lines, whatever white space is at their ends.
fn find_loosely(text: &str, old: &str, new: &str) -> Result<(Range<usize>, String)> {
    let (lines, [mut old, mut new]) =
        (text.lines().collect::<Vec<_>>(), [old, new].map(|text| text.lines().collect::<Vec<_>>()));
    drop_blank_start(&mut old, &mut new);
    let bare =
        |lines: &[&str]| lines.iter().flat_map(|line| ["\n", line.trim()]).chain(["\n"]).collect::<String>();
    while old.pop_if(|line| line.trim().is_empty()).is_some() {
        new.pop_if(|line| line.trim().is_empty());
    }
    ensure!(!old.is_empty(), "\"old\" is not there; give some text around the white space");
    let bare_text = bare(&lines);
    let Some(at) = only_match(&bare_text, &bare(&old))? else {
        bail!("\"old\" is not there; {}", nearest(&lines, &old));
    };
    let first = bare_text[..at].matches('\n').count();
    let range = line_start(text, first)..line_start(text, first + old.len());
    let mut new = indentation::fit(&lines, first, &old, &new);
    if !text[range.clone()].ends_with('\n') {
        new.pop();
    }
    Ok((range, new))
}

fn drop_blank_start(old: &mut Vec<&str>, new: &mut Vec<&str>) {
    let blank = |lines: &[&str]| lines.iter().take_while(|line| line.trim().is_empty()).count();
    let dropped = old.drain(..blank(old)).len();
    new.drain(..blank(new).min(dropped));
}

/// Shows the run of lines that shares the most three-byte pieces with `old`.
fn nearest(lines: &[&str], old: &[&str]) -> String {
    let wanted: HashSet<_> = old.iter().flat_map(|line| line.trim().as_bytes().windows(3)).collect();
    let likeness = |line: &&str| {
        let pieces = line.trim().as_bytes().windows(3);
        let shared = pieces.clone().filter(|piece| wanted.contains(piece)).count();
        shared * shared * 16 / pieces.len().max(1)
    };
    let totals: Vec<_> = iter::once(0)
        .chain(lines.iter().map(likeness).scan(0, |total, score| {
            *total += score;
            Some(*total)
        }))
        .collect();
    let length = old.len().min(lines.len());
    let score = |&first: &usize| totals[first + length] - totals[first];
    let Some(first) = (0..=lines.len() - length).rev().max_by_key(score).filter(|first| score(first) > 0)
    else {
        return "read the file and copy the text exactly".into();
    };
    let mut shown = Lines::new(NEAREST_BYTES);
    for (index, line) in lines.iter().enumerate().take(first + length + 1).skip(first.saturating_sub(1)) {
        shown.push(&format!("{}: {}", index + 1, &line[..line.floor_char_boundary(NEAREST_BYTES / 4)]));
    }
    format!("the nearest lines are:\n{}", shown.finish("", "[and more]"))
}
