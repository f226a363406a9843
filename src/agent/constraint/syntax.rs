//! Valid calls, as patterns in a model's own syntax.

use std::{cell::RefCell, collections::HashMap, sync::LazyLock};

use regex::{Regex, escape};

use super::grammar::{ANYTHING, Grammar};
use crate::{agent::screen::CALL_TAGS, provider::CallSyntax, tool::Spec};

/// How every call starts.
pub const HEAD: &str = r#"{"name": ""#;
/// JSON's string, less the lone surrogates that it allows and no parser takes.
const STRING: &str = r#""(?:[^"\\\x00-\x1F]|\\["\\/bfnrt]|\\u(?i-u:[0-9a-cef][0-9a-f]{3}|d[0-7][0-9a-f]{2}|d[89ab][0-9a-f]{2}(?-i:\\u)d[c-f][0-9a-f]{2}))*""#;
const INTEGER: &str = "(?:0|[1-9][0-9]{0,8})";

/// From the opening tag to the end of the reply.
pub fn tagged(syntax: &CallSyntax, tools: &[Spec]) -> Grammar {
    let call = format!("{}{}", escape(HEAD), from_name(syntax, tools));
    let [before, between, after] = syntax.marks.map(escape);
    compiled(format!("{before}{call}(?:{between}{call})*{after}"), &CALL_TAGS)
}

/// If a reply starts like a call without tags: the grammar from the tool's name on, and that part of it.
pub fn bare<'a>(reply: &'a str, syntax: &CallSyntax, tools: &[Spec]) -> Option<(Grammar, &'a str)> {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?-u)^((?:```\w*\s*)?(?:<tool_call>\s*)?\[?)\s*\{\s*"name"\s*:\s*""#)
            .expect("a valid pattern")
    });
    let (opening, call) = (OPENING.captures(reply)?, from_name(syntax, tools));
    // A call in a code block may be an example, with an explanation to come.
    let rest = if opening[1].is_empty() { format!("(?:\n{}{call})*", escape(HEAD)) } else { ANYTHING.into() };
    Some((compiled(format!("{call}{rest}"), &[]), &reply[opening[0].len()..]))
}

/// There are only a few patterns, and compiling one costs more than all the masking of a short call.
fn compiled(pattern: String, tags: &'static [&'static str]) -> Grammar {
    thread_local!(static KNOWN: RefCell<HashMap<String, Grammar>> = RefCell::default());
    KNOWN.with_borrow_mut(|known| {
        known.entry(pattern).or_insert_with_key(|pattern| Grammar::new(pattern, tags)).clone()
    })
}

/// Parameters come in the schema's order, so that a path is known before the text to be found in it.
fn from_name(syntax: &CallSyntax, tools: &[Spec]) -> String {
    let call = |tool: &Spec| {
        let required: Vec<_> = tool.required.iter().map(|name| format!(r#""{name}": {STRING}"#)).collect();
        let optional = tool.optional.iter().map(|&(name, kind)| {
            format!(r#"(?:, "{name}": {})?"#, if kind == "integer" { INTEGER } else { STRING })
        });
        let parameters = required.join(", ") + &optional.collect::<String>();
        format!(r#"{}", "{}": \{{{parameters}"#, tool.name, syntax.arguments_key)
    };
    format!(r"(?:{})\}}\}}", tools.iter().map(call).collect::<Vec<_>>().join("|"))
}

/// A string parameter of a call that is still being written.
pub struct Value {
    pub text: String,
    /// The bytes after the text, of an escape or a character that is under way.
    unfinished: Vec<u8>,
    pub is_closed: bool,
}

impl Value {
    /// Inside a string every quote is escaped, so the key can be found without parsing.
    pub fn of(call: &[u8], key: &str) -> Option<Self> {
        let (whole, mark) = (call.utf8_chunks().next()?.valid(), format!(r#""{key}": ""#));
        let start = whole.find(&mark)? + mark.len() - 1;
        if let Some(Ok(text)) = serde_json::Deserializer::from_str(&whole[start..]).into_iter().next() {
            return Some(Self { text, unfinished: Vec::new(), is_closed: true });
        }
        (start + 1..=whole.len()).rev().find_map(|end| {
            let text = serde_json::from_str(&format!("{}\"", whole.get(start..end)?)).ok()?;
            Some(Self { text, unfinished: call[end..].into(), is_closed: false })
        })
    }

    /// Whether what is unfinished can become the start of `rest`.
    pub fn may_go_on_with(&self, rest: &str) -> bool {
        let spelled = serde_json::json!(rest[..rest.ceil_char_boundary(1)]).to_string();
        spelled.as_bytes()[1..].starts_with(&self.unfinished)
    }
}
