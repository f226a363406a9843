//! A model that retypes a file drifts in its blank lines and trailing spaces. This puts them back.

use similar::DiffTag;

use crate::workspace::text;

/// A line with something on it, and the blank lines before it.
struct Line<'a> {
    gap: &'a str,
    text: &'a str,
}

/// The lines of `text`, and the blank lines after the last.
fn lines(text: &str) -> (Vec<Line<'_>>, &str) {
    let (mut lines, mut gap_start, mut at) = (Vec::new(), 0, 0);
    for line in text.split_inclusive('\n') {
        if !line.trim().is_empty() {
            lines.push(Line { gap: &text[gap_start..at], text: line.trim_end_matches('\n') });
            gap_start = at + line.len();
        }
        at += line.len();
    }
    (lines, &text[gap_start..])
}

/// `new`, with `old`'s spacing wherever no line was added or removed.
pub fn with_spacing_of(old: &str, new: &str) -> String {
    let ((old_lines, old_end), (new_lines, new_end)) = (lines(old), lines(new));
    let [old_keys, new_keys] = [&old_lines, &new_lines]
        .map(|lines| lines.iter().map(|line| line.text.trim_end()).collect::<Vec<_>>());
    let (mut spaced, mut in_step) = (String::new(), true);
    for change in text::compare(&old_keys, &new_keys) {
        let (tag, was, now) = change.as_tag_tuple();
        let paired = was.len() == now.len();
        for (offset, line) in new_lines[now].iter().enumerate() {
            let before = paired.then(|| &old_lines[was.start + offset]);
            let gap = before.filter(|_| in_step || offset > 0).map_or(line.gap, |before| before.gap);
            let text = before.filter(|_| tag == DiffTag::Equal).map_or(line.text, |before| before.text);
            spaced.extend([gap, text, "\n"]);
        }
        in_step = paired;
    }
    spaced + if in_step && !old_lines.is_empty() { old_end } else { new_end }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_spacing_around_added_and_removed_lines_is_the_models() {
        for (old, new, expected) in [
            ("a  \nb\n\n\nc\n\n", "a\n\nB\n\nc\n", "a  \nB\n\n\nc\n\n"),
            ("a\n\n\nb\nc\n", "a\n\nb\n\nx\n\nc\n", "a\n\n\nb\n\nx\n\nc\n"),
            ("a\n\nb\n\n", "a\n", "a\n"),
            ("", "\na\n\n", "\na\n\n"),
        ] {
            assert_eq!(super::with_spacing_of(old, new), expected);
        }
    }
}
