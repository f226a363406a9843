//! Other people's text, made fit to store and print.

use anyhow::{Result, ensure};
use encoding_rs::{Encoding, UTF_8};

use crate::{words::squeeze, workspace::text::plain};

/// `charset` is what a server has declared, or empty.
pub fn decode(bytes: &[u8], charset: &str) -> Result<String> {
    let (text, ..) = Encoding::for_label(charset.as_bytes()).unwrap_or(UTF_8).decode(bytes);
    ensure!(!text.contains('\0'), "it is not text: it has a NUL byte");
    Ok(clean(&text))
}

/// Plain text, with nothing in it that could drive a terminal, even through a pipe.
pub fn clean(text: &str) -> String {
    let is_unwanted = |c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t'))
            || matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
    };
    let text = plain(text).replace('\r', "\n");
    if text.contains(is_unwanted) { console::strip_ansi_codes(&text).replace(is_unwanted, "") } else { text }
}

/// [`clean`], on one line.
pub fn line(text: &str) -> String {
    squeeze(&clean(text))
}

/// A [`line`] that cannot end a link's words early.
pub fn escape(text: &str) -> String {
    line(text).replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]")
}

/// A link in Markdown, which `words` are in already.
pub fn link(words: &str, address: &str) -> String {
    format!(
        "[{}]({})",
        line(words),
        line(address).replace(' ', "%20").replace('(', "%28").replace(')', "%29")
    )
}
