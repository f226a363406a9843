//! Runs tree-sitter over a text, and says where its definitions and comments are.

use std::{
    cmp::Reverse,
    ops::{ControlFlow, Range},
};

use serde::{Deserialize, de::value};
use tree_sitter::{
    Node, ParseOptions, ParseState, Parser, Point, QueryCursor, QueryCursorOptions, QueryCursorState,
    QueryMatch, StreamingIterator,
};

use super::{Kind, c_macros, language::Language};

/// Of the syntax tree. Long chains of operators go deeper, at a cost to each step of a query.
const MAX_DEPTH: u32 = 200;
/// Macros within macros.
const MAX_LAYERS: usize = 4;

pub struct Tag {
    pub kind: Kind,
    pub range: Range<usize>,
    pub name: Range<usize>,
    /// Where it is named beside the definition, as a Go method's receiver is.
    pub owner: Option<Range<usize>>,
    pub body: Option<usize>,
    pattern: usize,
}

/// A comment, or an attribute, decorator or annotation.
pub struct Remark {
    pub range: Range<usize>,
    pub is_comment: bool,
}

/// All but the imports are in the order of the text.
#[derive(Default)]
pub struct Tags {
    pub definitions: Vec<Tag>,
    pub remarks: Vec<Remark>,
    pub docstrings: Vec<Range<usize>>,
    pub imports: Vec<Range<usize>>,
}

impl Tags {
    /// `None` if `stops` said so.
    pub fn of(text: &str, language: &Language, stops: &dyn Fn() -> bool) -> Option<Self> {
        let text = if language.name == "c" { &c_macros::hidden(text) } else { text };
        let (mut tags, mut parser, mut cursor) = (Self::default(), Parser::new(), QueryCursor::new());
        parser.set_language(&(language.grammar)()).expect("a compatible grammar");
        cursor.set_max_start_depth(Some(MAX_DEPTH));
        let query = language.query();
        let flow = || if stops() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        let mut read = |at: usize, _: Point| text.as_bytes().get(at..).unwrap_or_default();
        let (mut parsing, mut querying) = (|_: &ParseState| flow(), |_: &QueryCursorState| flow());
        for _ in 0..MAX_LAYERS {
            let options = ParseOptions::new().progress_callback(&mut parsing);
            let (tree, mut items) = (parser.parse_with_options(&mut read, None, Some(options))?, Vec::new());
            let options = QueryCursorOptions::new().progress_callback(&mut querying);
            let mut matches = cursor.matches_with_options(query, tree.root_node(), text.as_bytes(), options);
            while let Some(found) = matches.next() {
                let first = found.captures()[0];
                let range = first.node.byte_range();
                match query.capture_names()[first.index as usize] {
                    "comment" => tags.remarks.push(Remark { range, is_comment: true }),
                    "attribute" => tags.remarks.push(Remark { range, is_comment: false }),
                    "docstring" => tags.docstrings.push(range),
                    "import" => tags.imports.push(range),
                    "items" => items.extend(within_braces(first.node)),
                    role => tags.definitions.extend(Tag::of(role, found, query.capture_names())),
                }
            }
            items.sort_by_key(|range| range.start_byte);
            if items.is_empty() || parser.set_included_ranges(&items).is_err() {
                break;
            }
        }
        tags.definitions.sort_by_key(|tag| (tag.name.start, tag.pattern));
        tags.definitions.dedup_by_key(|tag| tag.name.start);
        tags.definitions.sort_by_key(|tag| (tag.range.start, Reverse(tag.range.end)));
        tags.remarks.sort_by_key(|remark| remark.range.start);
        // Each layer sees the comments of those within it.
        tags.remarks.dedup_by(|later, earlier| later.range.start < earlier.range.end);
        tags.docstrings.sort_by_key(|range| range.start);
        (!stops()).then_some(tags)
    }
}

fn within_braces(node: Node) -> Option<tree_sitter::Range> {
    let open = node.child(0).filter(|open| open.kind() == "{")?.range();
    let close = node.child(node.child_count() - 1).filter(|close| close.kind() == "}")?.range();
    Some(tree_sitter::Range {
        start_byte: open.end_byte,
        start_point: open.end_point,
        end_byte: close.start_byte,
        end_point: close.start_point,
    })
}

impl Tag {
    fn of(role: &str, found: &QueryMatch, names: &[&str]) -> Option<Self> {
        let captured = |name: &str| {
            found.captures().iter().find(|capture| names[capture.index as usize] == name).map(|own| own.node)
        };
        let (kind, body) = match captured("value") {
            Some(value) => (kind_of_value(value)?, value.child_by_field_name("body")),
            None => {
                let kind = Kind::deserialize(value::StrDeserializer::<value::Error>::new(role));
                (kind.expect("a query names only kinds"), captured("body"))
            }
        };
        let (kind, name) = match captured("declarator").map(declared) {
            Some((name, false)) if kind == Kind::Prototype => (Kind::Variable, name),
            Some((name, _)) => (kind, name),
            None => (kind, captured("name")?),
        };
        Some(Self {
            kind,
            range: captured(role)?.byte_range(),
            name: name.byte_range(),
            owner: captured("owner").map(|owner| owner.byte_range()),
            body: body.map(|body| body.start_byte()),
            pattern: found.pattern_index,
        })
    }
}

/// Alternatives in the query could say this, but would double the time to compile it.
fn kind_of_value(value: Node) -> Option<Kind> {
    match value.kind() {
        "arrow_function" | "function_expression" | "generator_function" => Some(Kind::Function),
        "class" if value.child_by_field_name("name").is_none() => Some(Kind::Class),
        _ => None,
    }
}

/// The name at the heart of a C declarator, and whether it is a function's.
fn declared(mut node: Node) -> (Node, bool) {
    let mut is_function = false;
    loop {
        let inner = match node.kind() {
            "parenthesized_declarator" | "attributed_declarator" => node.named_child(0),
            kind => node
                .child_by_field_name("declarator")
                .inspect(|_| is_function = kind == "function_declarator"),
        };
        let Some(inner) = inner else { return (node, is_function) };
        node = inner;
    }
}
