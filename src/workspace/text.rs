//! Between a file's bytes and the plain text that models read and write.

use std::{ops::Range, time::Duration};

use anyhow::{Result, ensure};
use similar::{DiffOp, TextDiff, TextMerge};

/// After this long a diff settles for a correct but longer answer.
const DIFF_TIME: Duration = Duration::from_secs(1);
const BOM: &[u8] = "\u{FEFF}".as_bytes();

/// Text as models see it: UTF-8, no byte-order mark, and lines that end in `\n`.
pub fn plain(stored: impl AsRef<[u8]>) -> String {
    decode(without_mark(stored.as_ref()))
}

fn without_mark(stored: &[u8]) -> &[u8] {
    stored.trim_prefix(BOM)
}

fn decode(stored: &[u8]) -> String {
    String::from_utf8_lossy(stored).replace("\r\n", "\n")
}

/// Where a line starts, counted from 0. Past the last line, that is the end.
pub fn line_start(text: &str, line: usize) -> usize {
    text.split_inclusive('\n').take(line).map(str::len).sum()
}

/// Where a position in the decoded text lies in the stored bytes.
fn stored_offset(stored: &[u8], mut left: usize) -> usize {
    let mut at = 0;
    for chunk in stored.utf8_chunks() {
        for line in chunk.valid().split_inclusive('\n') {
            let length = line.len() - usize::from(line.ends_with("\r\n"));
            if left < length {
                return at + left;
            }
            (at, left) = (at + line.len(), left - length);
        }
        if left == 0 {
            break;
        }
        (at, left) = (at + chunk.invalid().len(), left - char::REPLACEMENT_CHARACTER.len_utf8());
    }
    at
}

/// Puts `new` in place of a range of the [`plain`] text. Bytes outside the range stay as they are, and
/// so do those inside it that `new` repeats. A new line ends as its neighbour does.
pub fn splice(stored: &[u8], range: Range<usize>, new: &str) -> Result<Vec<u8>> {
    let body = without_mark(stored);
    let [start, end] = [range.start, range.end].map(|at| stored.len() - body.len() + stored_offset(body, at));
    let old_lines: Vec<_> = stored[start..end].split_inclusive(|&byte| byte == b'\n').collect();
    let decoded: Vec<_> = old_lines.iter().map(|line| decode(line)).collect();
    let new_lines: Vec<_> = new.split_inclusive('\n').collect();

    let nearest_end = (start..stored.len()).chain((0..start).rev()).find(|&at| stored[at] == b'\n');
    let mut crlf = nearest_end.is_some_and(|at| stored[..at].ends_with(b"\r"));
    let is_utf8 = str::from_utf8(stored).is_ok();
    let mut spliced = stored[..start].to_vec();
    for (line, was) in new_lines.iter().zip(counterparts(&decoded, &new_lines)) {
        let (old_bytes, old) = was.map_or((&[][..], ""), |was| (old_lines[was], &decoded[was]));
        crlf = if old.ends_with('\n') { old_bytes.ends_with(b"\r\n") } else { crlf };
        let head = shared_length(old.chars(), line.chars());
        let tail = shared_length(old[head..].chars().rev(), line[head..].chars().rev());
        let written = &line[head..line.len() - tail];
        ensure!(is_utf8 || written.is_ascii(), "the file is not UTF-8, so only ASCII can be written into it");
        spliced.extend(&old_bytes[..stored_offset(old_bytes, head)]);
        spliced.extend(written.replace('\n', if crlf { "\r\n" } else { "\n" }).bytes());
        spliced.extend(&old_bytes[stored_offset(old_bytes, old.len() - tail)..]);
    }
    spliced.extend(&stored[end..]);
    Ok(spliced)
}

/// [`splice`], over the whole text.
pub fn rewrite(stored: &[u8], new: &str) -> Result<Vec<u8>> {
    splice(stored, 0..plain(stored).len(), new)
}

fn shared_length(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).map(|(same, _)| same.len_utf8()).sum()
}

pub fn compare(old: &[impl AsRef<str>], new: &[&str]) -> Vec<DiffOp> {
    let old: Vec<_> = old.iter().map(AsRef::as_ref).collect();
    TextDiff::configure().timeout(DIFF_TIME).diff_slices(&old, new).ops().to_vec()
}

/// For each new line, the old one that it repeats or takes the place of.
pub fn counterparts(old: &[impl AsRef<str>], new: &[&str]) -> Vec<Option<usize>> {
    let pairs = |change: &DiffOp| {
        let mut was = change.old_range();
        change.new_range().map(move |_| was.next())
    };
    compare(old, new).iter().flat_map(pairs).collect()
}

/// What has become of some lines of `old`, counted from 0.
pub fn follow_lines(old: &str, lines: Range<usize>, new: &str) -> String {
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let successors = |change: &DiffOp| {
        let (was, is) = (change.old_range(), change.new_range());
        let (first, end) = (was.start.max(lines.start), was.end.min(lines.end));
        match change {
            DiffOp::Equal { .. } if first < end => {
                &new[is.start + first - was.start..is.start + end - was.start]
            }
            _ if first < end || (was.is_empty() && lines.start < was.start && was.start < lines.end) => {
                &new[is]
            }
            _ => &[],
        }
    };
    compare(&old, &new).iter().flat_map(successors).copied().collect()
}

/// The hunks of a unified diff.
pub fn diff(before: &[u8], after: &[u8]) -> String {
    let (before, after) = (plain(before), plain(after));
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(&before, &after);
    diff.unified_diff().context_radius(2).to_string()
}

/// Both sides' changes to `base`, unless they touch the same lines.
pub fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    let (merge, mut merged) = (TextMerge::from_lines(base, ours, theirs), Vec::new());
    (!merge.is_conflicted() && merge.to_writer(&mut merged).is_ok()).then_some(merged)
}
