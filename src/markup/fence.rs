//! Markdown code blocks: writing them around a file, and following them through a reply.

use std::path::Path;

pub fn language(name: &str) -> &str {
    match Path::new(name).extension().and_then(|extension| extension.to_str()).unwrap_or_default() {
        "py" => "python",
        "js" => "javascript",
        "ts" => "typescript",
        "rs" => "rust",
        "rb" => "ruby",
        "sh" => "bash",
        "md" => "markdown",
        "txt" => "text",
        other => other,
    }
}

/// `name`, and the opening of a block that nothing in `text` can close.
pub fn opening(name: &str, text: &str) -> String {
    let line_end = if name.is_empty() { "" } else { "\n" };
    format!("{name}{line_end}{}{}\n", fence_for(text), language(name))
}

pub fn block(name: &str, text: &str) -> String {
    let line_end = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    format!("{}{text}{line_end}{}", opening(name, text), fence_for(text))
}

fn fence_for(text: &str) -> String {
    "`".repeat(text.lines().map(|line| ticks(line).0 + 1).fold(3, usize::max))
}

/// The backticks that a line starts with, and the rest of it.
fn ticks(line: &str) -> (usize, &str) {
    let rest = line.trim().trim_start_matches('`');
    (line.trim().len() - rest.len(), rest)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Line {
    Prose,
    Opens,
    Code,
    Closes,
}

/// Fed a reply line by line, says what each line is.
#[derive(Clone, Default)]
pub struct Fences {
    length: usize,
    /// Models nest blocks without lengthening the outer fence. An inner one shows by its language.
    depth: usize,
}

impl Fences {
    pub fn inside(&self) -> bool {
        self.depth > 0
    }

    pub fn classify(&mut self, line: &str) -> Line {
        let (length, language) = ticks(line);
        if length < if self.inside() { self.length } else { 3 } || language.contains('`') {
            return if self.inside() { Line::Code } else { Line::Prose };
        }
        if !self.inside() {
            (self.length, self.depth) = (length, 1);
            return Line::Opens;
        }
        self.depth = if language.is_empty() { self.depth - 1 } else { self.depth + 1 };
        if self.inside() { Line::Code } else { Line::Closes }
    }
}
