//! Gives a model's new lines the file's indentation, where it copied the old ones with its own.

use std::{cmp::Reverse, collections::BTreeMap};

use crate::workspace::text;

/// How many old lines to either side of a new one can serve as its guide.
const REACH: usize = 200;

/// `old` is the model's copy of the file's lines from `first` on, and starts with one that is not blank.
pub fn fit(file: &[&str], first: usize, old: &[&str], new: &[&str]) -> String {
    let matched = &file[first..first + old.len()];
    let own_step = step(old).or(step(new)).or(Some(indent(old[0])).filter(|indent| !indent.is_empty()));
    let file_step = step(matched).or(step(file)).or(own_step).unwrap_or("    ");
    let own_step = own_step.unwrap_or(file_step);
    let (mut fitted, mut position) = (String::new(), 0);
    for (line, was) in new.iter().zip(text::counterparts(old, new)) {
        position = was.unwrap_or(position);
        if was.is_some_and(|was| old[was] == *line) {
            fitted.push_str(matched[position]);
        } else if !line.trim().is_empty() {
            let depth = indent(line).len();
            let guides = (position.saturating_sub(REACH)..old.len().min(position + REACH))
                .filter(|&at| !old[at].trim().is_empty());
            let distance = |&at: &usize| (indent(old[at]).len().abs_diff(depth), at.abs_diff(position));
            let guide = guides.min_by_key(distance).unwrap_or(0);
            let (base, guide_depth) = (indent(matched[guide]), indent(old[guide]).len());
            let gap = depth.abs_diff(guide_depth);
            let shift = file_step.repeat(gap / own_step.len()) + &" ".repeat(gap % own_step.len());
            if depth < guide_depth {
                fitted.push_str(&base[..base.len().saturating_sub(shift.len())]);
            } else {
                fitted.extend([base, &shift]);
            }
            let kept_end = was.filter(|&was| end(old[was]) == end(line)).map(|was| end(matched[was]));
            fitted.extend([line[depth..].trim_end(), kept_end.unwrap_or(end(line))]);
        }
        fitted.push('\n');
    }
    fitted
}

fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// The white space at the end of a line that is not blank.
fn end(line: &str) -> &str {
    Some(line.trim_end()).filter(|text| !text.is_empty()).map_or("", |text| &line[text.len()..])
}

/// What most often sets a line deeper than the one before. A single space only lines things up.
fn step<'a>(lines: &[&'a str]) -> Option<&'a str> {
    let indents: Vec<_> =
        lines.iter().filter(|line| !line.trim().is_empty()).map(|line| indent(line)).collect();
    let mut counts = BTreeMap::new();
    for step in indents.windows(2).filter_map(|pair| pair[1].strip_prefix(pair[0])) {
        *counts.entry(step).or_insert(0) += 1;
    }
    let steps = counts.into_iter().filter(|(step, _)| !["", " "].contains(step));
    steps.max_by_key(|&(step, count)| (count, Reverse(step.len()))).map(|(step, _)| step)
}
