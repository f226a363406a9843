//! Keeps text from a model, file or command from driving the terminal.

use std::borrow::Cow;

/// Replaces control characters and direction overrides with visible marks.
pub fn harmless(text: &str) -> Cow<'_, str> {
    let visible = |character: char| match character {
        '\n' | '\t' => character,
        '\0'..='\x1F' => char::from_u32(0x2400 + u32::from(character)).expect("a control picture"),
        '\x7F'..='\u{9F}' | '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}' => char::REPLACEMENT_CHARACTER,
        _ => character,
    };
    match text.chars().all(|character| visible(character) == character) {
        true => text.into(),
        false => text.replace("\r\n", "\n").chars().map(visible).collect(),
    }
}

/// Blank space wider than this could push part of a command out of sight.
const MAX_BLANK_COLUMNS: usize = 40;
const MAX_BLANK_LINES: usize = 2;

/// For text that the user may be asked to approve: also spells out what would be invisible.
pub fn exact(text: &str) -> String {
    let characters: Vec<_> = text.chars().collect();
    let is_blank = |character: &char| matches!(character, ' ' | '\t' | '\n');
    let mut shown = String::new();
    for run in characters.chunk_by(|a, b| is_blank(a) && is_blank(b)) {
        let count = |wanted| run.iter().filter(|&&character| character == wanted).count();
        let line_ends = count('\n');
        match run[0] {
            _ if line_ends > MAX_BLANK_LINES + 1 => shown += &format!("\n[{} blank lines]\n", line_ends - 1),
            _ if count(' ') + 8 * count('\t') > MAX_BLANK_COLUMNS => {
                shown += &format!("{} [{} blanks] ", "\n".repeat(line_ends), run.len() - line_ends);
            }
            '\r' => shown.push('␍'),
            // Rust escapes what has no glyph of its own; after a letter, accents have one.
            character if !character.is_ascii() && format!("a{character}").escape_debug().count() > 2 => {
                shown.extend(character.escape_unicode());
            }
            _ => shown.extend(run),
        }
    }
    shown
}
