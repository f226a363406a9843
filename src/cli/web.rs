//! `hako browse`, `hako hn` and `hako npm`

use anyhow::Result;

use super::{Arguments, bad_usage, library::words, table::Flag};
use crate::{
    config,
    event::{Event, Frontend},
    library::{self, Stories},
    term::Terminal,
};

pub const LIMIT_FLAGS: &[Flag] = &[Flag("--limit -n", "N", "The most entries to print (25)")];

fn limit(arguments: &Arguments) -> Result<usize> {
    Ok(arguments.read("--limit", config::count)?.unwrap_or(25))
}

fn print(terminal: &mut Terminal, get: impl FnOnce() -> Result<String>) -> Result<()> {
    match terminal.while_busy(|_| get())?.trim_end() {
        "" => terminal.show(Event::Notice("there is nothing to show")),
        markdown => terminal.print_line(markdown)?,
    }
    Ok(())
}

pub fn browse(arguments: &Arguments, terminal: &mut Terminal) -> Result<()> {
    let [url] = arguments.exactly(["URL"])?;
    print(terminal, || library::read_page(&url.to_string_lossy()))
}

pub fn hacker_news(arguments: &Arguments, terminal: &mut Terminal) -> Result<()> {
    let which = match &arguments.operands[..] {
        [] => Stories::Top,
        [list] if list == "top" => Stories::Top,
        [list] if list == "newest" => Stories::Newest,
        _ => return Err(bad_usage("the lists are top and newest")),
    };
    print(terminal, || library::stories(which, limit(arguments)?))
}

pub fn npm_search(arguments: &Arguments, terminal: &mut Terminal) -> Result<()> {
    print(terminal, || library::npm_search(&words(arguments)?, limit(arguments)?))
}

pub fn npm_docs(arguments: &Arguments, terminal: &mut Terminal) -> Result<()> {
    let [package] = arguments.exactly(["PACKAGE"])?;
    print(terminal, || library::npm_readme(&package.to_string_lossy()))
}
