//! Spots new text that stands in for old with a note such as `// rest of the code unchanged`.

use std::collections::HashSet;

use anyhow::{Result, bail};

use crate::{words::is_among, workspace::text};

const COMMENT_STARTS: [&str; 11] = ["#", "//", "/*", "{/*", "<!--", "--", ";", "[", "(", "...", "…"];
/// A note starts by pointing at "the rest of the code", or ends by saying that it is the same.
const LEAD_INS: &str = "the keep all your";
const POINTERS: &str = "rest remaining remainder existing previous other original";
const SUBJECTS: &str =
    "code file function functions method methods class lines content implementation imports tests logic";
const VERDICTS: &str = "unchanged|as before|as above|as is|the same|omitted|for brevity|goes here|go here";
/// A longer comment is taken to be a real one.
const MAX_WORDS: usize = 12;

pub fn check(old: &str, new: &str) -> Result<()> {
    let [old, new] = [old, new]
        .map(|text| text.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>());
    let had: HashSet<_> = old.iter().collect();
    let is_new_note = |line: &&&str| !had.contains(line) && signs(line) > 0;
    let Some(note) = new.iter().find(is_new_note) else { return Ok(()) };
    // One sign may be an honest comment, so it counts only where lines have gone.
    let shrinks = |change: &similar::DiffOp| {
        let added = &new[change.new_range()];
        let code = added.iter().filter(|line| !is_new_note(line)).count();
        code < added.len() && change.old_range().len() > code + 1
    };
    if new.iter().filter(is_new_note).any(|line| signs(line) > 1)
        || text::compare(&old, &new).iter().any(shrinks)
    {
        bail!("the new text leaves out part of the file, at `{note}`; give every line");
    }
    Ok(())
}

/// How many marks of such a note the line bears.
fn signs(line: &str) -> usize {
    if !COMMENT_STARTS.iter().any(|start| line.starts_with(start)) {
        return 0;
    }
    let line = line.to_lowercase().replace('…', "...");
    let words: Vec<_> = line.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let words = &words[words.iter().take_while(|word| is_among(LEAD_INS, word)).count()..];
    let phrase = format!(" {}", words.join(" "));
    let lead = line.split(char::is_alphanumeric).next().unwrap_or_default();
    // `...rest` and `[...existing]` are code.
    let dots = lead.contains("... ") || (words.is_empty() && lead.contains("..."));
    let is_comment = dots || !line.starts_with(['.', '[', '(']) || phrase.starts_with(" rest of ");
    if !is_comment || words.len() > MAX_WORDS {
        return 0;
    }
    let points = words.first().is_some_and(|first| is_among(POINTERS, first))
        && words.iter().any(|word| is_among(SUBJECTS, word));
    let points_only = points && words.len() <= 4 && (phrase.starts_with(" re") || phrase == " existing code");
    let judges = VERDICTS.split('|').any(|verdict| phrase.ends_with(&format!(" {verdict}")));
    [dots, points, points_only, judges].into_iter().filter(|&sign| sign).count()
}

#[cfg(test)]
mod tests {
    #[test]
    fn notes_that_stand_in_for_lines_are_told_from_real_comments() {
        let old = "a\nb\nc\nd\ne\n";
        let many: String = (0..30).map(|number| format!("new {number}\n")).collect();
        for (old, new, elided) in [
            (old, "a\n// remaining code as before\n", true),
            (old, "a\n...\ne\n", true),
            (old, "a\n<!-- rest of the file -->\n", true),
            (old, "a\n[Rest of the file unchanged]\n", true),
            (old, &format!("{many}a\n# unchanged\ne\n"), true),
            ("", "def f():\n    # ... existing code ...\n", true),
            (old, &format!("{many}// rest of the code\n"), true),
            (old, "// Keep the same order as the other tests\nA\n", false),
            (old, "// Other functions\nA\nB\nC\nD\n", false),
            ("", "class A:\n    ...\n", false),
            (old, "a\n# The other tests need this.\nb\nc\nd\ne\n", false),
            (old, "a\n# Loading...\n", false),
            (old, "a\n...rest,\n", false),
            ("pass\n", "...\n", false),
            ("a\nb\nc\n// ... other code\n", "// ... other code\n", false),
        ] {
            assert_eq!(super::check(old, new).is_err(), elided, "{new}");
        }
    }
}
