//! Org's headings, properties and source blocks.

use std::ops::Range;

use super::{HeadingLine, lines};

pub struct Block<'a> {
    /// What follows `#+begin_src`: the language, and then the header arguments.
    pub header: &'a str,
    content: &'a str,
    pub range: Range<usize>,
}

impl Block<'_> {
    pub fn language(&self) -> &str {
        self.header.split_whitespace().next().unwrap_or_default()
    }

    /// The value of a header argument such as `:tangle`.
    pub fn argument(&self, name: &str) -> Option<String> {
        let words = shlex::split(self.header);
        let words = words.unwrap_or_else(|| self.header.split_whitespace().map(String::from).collect());
        words.into_iter().skip_while(|word| !word.eq_ignore_ascii_case(name)).nth(1)
    }

    /// The content, as it was before [`escape`].
    pub fn text(&self) -> String {
        let unescape = |line: &str| match structure_at(line) {
            Some(at) if line[at..].starts_with(',') => [&line[..at], &line[at + 1..]].concat(),
            _ => line.into(),
        };
        self.content.split_inclusive('\n').map(unescape).collect()
    }
}

/// Text that is safe inside a block: as in Emacs, a comma goes before what would read as org's own.
pub fn escape(text: &str) -> String {
    let escape =
        |line: &str| structure_at(line).map_or(line.into(), |at| [&line[..at], ",", &line[at..]].concat());
    text.split_inclusive('\n').map(escape).collect()
}

fn structure_at(line: &str) -> Option<usize> {
    let unindented = line.trim_start_matches([' ', '\t']);
    let rest = unindented.trim_start_matches(',');
    (rest.starts_with('*') || rest.starts_with("#+")).then_some(line.len() - unindented.len())
}

/// A whole source block. `header` is one line.
pub fn block(header: &str, text: &str) -> String {
    let ending = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    format!("#+begin_src {header}\n{}{ending}#+end_src\n", escape(text))
}

fn after_keyword<'a>(line: &'a str, keyword: &str) -> Option<&'a str> {
    let (start, rest) = line.trim_start().split_at_checked(keyword.len())?;
    start.eq_ignore_ascii_case(keyword).then(|| rest.trim())
}

/// The source blocks. One that is never closed is only text.
pub fn blocks(text: &str) -> Vec<Block<'_>> {
    let (mut found, mut open) = (Vec::new(), None);
    for (place, line) in lines(text) {
        if let Some(header) = after_keyword(line, "#+begin_src") {
            open = Some((header, place));
        } else if let Some((header, first)) = open.take_if(|_| after_keyword(line, "#+end_src") == Some("")) {
            found.push(Block {
                header,
                content: &text[first.end..place.start],
                range: first.start..place.end,
            });
        }
    }
    found
}

/// The properties in the drawer that opens a heading's body, and the rest of the body.
pub fn properties(body: &str) -> (Vec<(&str, &str)>, &str) {
    let mut lines = lines(body).skip_while(|(_, line)| line.trim().is_empty());
    let mut found = Vec::new();
    if lines.next().is_some_and(|(_, line)| after_keyword(line, ":PROPERTIES:").is_some()) {
        for (place, line) in lines {
            if after_keyword(line, ":END:").is_some() {
                return (found, &body[place.end..]);
            }
            let property = line.trim().strip_prefix(':').and_then(|line| line.split_once(':'));
            found.extend(property.map(|(name, value)| (name, value.trim())));
        }
    }
    (Vec::new(), body)
}

pub fn property<'a>(body: &'a str, name: &str) -> Option<&'a str> {
    properties(body).0.into_iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

pub(super) fn heading_lines(text: &str) -> Vec<HeadingLine<'_>> {
    let mut blocks = blocks(text).into_iter().peekable();
    let heading = |(place, line): (Range<usize>, _)| {
        while blocks.next_if(|block| block.range.end <= place.start).is_some() {}
        let title = str::trim_start_matches(line, '*');
        let is_code = blocks.peek().is_some_and(|block| block.range.start < place.start);
        (title.len() < line.len() && title.starts_with(' ') && !is_code)
            .then(|| (line.len() - title.len(), title.trim(), place))
    };
    lines(text).filter_map(heading).collect()
}
