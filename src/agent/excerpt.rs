//! The one definition or line in a long file that a request is about. A small model that retypes all of such a file
//! takes long over it, and changes lines that it should not.

use super::{clues, intent::Intent};
use crate::words::{mentions_any, quotations};

/// A shorter file is retyped whole, so that the change may also touch its imports.
const MIN_FILE_BYTES: usize = 1500;
/// With one of these, a request is about more than the definition, or leaves nothing of it.
const WIDER: &str =
    "call calls caller callers use uses usages each every import imports remove delete drop move";

pub fn about<'a>(request: &str, text: &'a str) -> Option<&'a str> {
    if text.len() < MIN_FILE_BYTES || mentions_any(request, WIDER) {
        return None;
    }
    if let Some(line) = quoted_line(request, text).filter(|_| Intent::of(request) == Intent::Change) {
        return Some(block(&text[line..]));
    }
    let (terms, names) = (clues::terms(request), clues::code_names(request));
    let starts = |names: &[&str], code_names| clues::definitions_in(text, names, code_names);
    let starts =
        Some(starts(&names, &names)).filter(|found| !found.is_empty()).unwrap_or_else(|| starts(&terms, &[]));
    // A class may be named along with its method, but two separate things need the whole file.
    let (&last, outer) = starts.split_last()?;
    outer.iter().all(|&start| start + block(&text[start..]).len() > last).then(|| block(&text[last..]))
}

/// Where the line starts that a request quotes from, if its quotations occur just once among them.
fn quoted_line(request: &str, text: &str) -> Option<usize> {
    let mut places = quotations(request)
        .filter(|quoted| quoted.contains(' '))
        .flat_map(|quoted| text.match_indices(quoted));
    let (at, _) = places.next().filter(|_| places.next().is_none())?;
    Some(text[..at].rfind('\n').map_or(0, |end| end + 1))
}

/// The first line of `text`, the deeper ones after it, and those that close its brackets.
fn block(text: &str) -> &str {
    let (own, mut end, mut at) = (indentation(text).len(), 0, 0);
    for line in text.split_inclusive('\n') {
        let (depth, words) = (indentation(line).len(), line.trim());
        let belongs =
            depth > own || (depth == own && (words.starts_with([')', ']', '}', '{']) || words == "end"));
        if at > 0 && !belongs && !words.is_empty() {
            break;
        }
        at += line.len();
        end = if words.is_empty() { end } else { at };
    }
    &text[..end]
}

fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// Models move a method to the margin.
pub fn at_depth_of(old: &str, new: &str) -> String {
    let missing =
        indentation(old).strip_suffix(indentation(new.trim_start_matches('\n'))).unwrap_or_default();
    new.split_inclusive('\n')
        .flat_map(|line| [if line.trim().is_empty() { "" } else { missing }, line])
        .collect()
}

#[cfg(test)]
mod tests {
    const CODE: &str = "LIMIT = 3\n\nclass Box:\n    def put_in(\n        self,\n    ):\n        a\n\n        b\n\n    \
        def weigh(self):\n        c\n\nfn open_lid() {\n    d\n}\nfn other() {}\n";

    #[test]
    fn only_a_request_about_one_definition_gets_an_excerpt() {
        let text = CODE.to_owned() + &"// filler\n".repeat(200);
        for (request, expected) in [
            ("Set LIMIT to 4", Some("LIMIT = 3\n")),
            ("Fix Box.put_in", Some("    def put_in(\n        self,\n    ):\n        a\n\n        b\n")),
            ("Make Box weigh less", Some("    def weigh(self):\n        c\n")),
            ("open_lid is too slow", Some("fn open_lid() {\n    d\n}\n")),
            ("Change `other() {` to take a path", Some("fn other() {}\n")),
            ("Change `// filler` to `// x`", None),
            ("Check LIMIT in open_lid", None),
            ("Log the calls of open_lid", None),
            ("Fix the typo", None),
        ] {
            assert_eq!(super::about(request, &text), expected, "{request}");
            assert_eq!(super::about(request, CODE), None);
        }
    }
}
