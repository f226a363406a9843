//! `hako scan`

use std::{path::Path, time::Duration};

use anyhow::{Context, Result};

use super::{Arguments, bad_usage, table::Flag};
use crate::{
    config,
    event::{Event, Frontend},
    map::{CodeMap, Format},
    term::Terminal,
};

pub const FLAGS: &[Flag] = &[
    Flag("--format -f", "FORMAT", "md (the default), org or json"),
    Flag("--outline", "BYTES", "Print the ranked outline that a model gets, in so many bytes"),
    Flag("--about", "TEXT", "Rank the outline for a request"),
    Flag("--within", "MILLISECONDS", "Stop after so long, and keep what was parsed"),
];

pub fn scan(arguments: &Arguments, terminal: &mut Terminal) -> Result<()> {
    let root =
        if arguments.operands.is_empty() { Path::new(".") } else { arguments.exactly(["PATH"])?[0].as_ref() };
    let (format, outline) = (arguments.value("--format")?, arguments.read("--outline", config::count)?);
    let about = arguments.text("--about");
    match (format, outline, about) {
        (Some(_), Some(_), _) => return Err(bad_usage("an outline has no --format")),
        (_, None, Some(_)) => return Err(bad_usage("--about needs --outline")),
        _ => {}
    }
    let patience = arguments.value("--within")?.map_or(Duration::MAX, Duration::from_millis);
    let map = terminal.while_busy(|_| CodeMap::open_within(root, patience))?;
    let map = map.context("the time ran out; another scan will go on from here")?;
    for skipped in &map.skipped {
        terminal.show(Event::Notice(&skipped.to_string()));
    }
    if map.is_empty() {
        terminal.show(Event::Notice("no definitions in Rust, Python, JavaScript, TypeScript, Go, C or Java"));
    }
    Ok(terminal.print(&match outline {
        Some(bytes) => map.outline(about.unwrap_or_default(), bytes),
        None => map.listing(format.unwrap_or(Format::Markdown)),
    })?)
}
