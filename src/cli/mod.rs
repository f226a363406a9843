//! The command line: subcommands, flags and exit codes.

mod agent;
mod arguments;
mod bench;
mod check;
mod completion;
mod eval;
mod extensions;
mod library;
mod model;
mod run;
mod scan;
mod table;
mod web;

use std::{env, ffi::OsString, process::ExitCode};

use anyhow::Result;

use crate::{
    event::{Event, Frontend},
    front, interrupt,
    term::{self, Terminal},
};
use arguments::{Arguments, BadUsage, bad_usage};
use table::Subcommand;

pub fn main() -> ExitCode {
    front::embedded::start();
    let words: Vec<_> = env::args_os().skip(1).collect();
    let mut terminal = Terminal::new();
    let Err(error) = dispatch(&words, &mut terminal) else {
        return ExitCode::SUCCESS;
    };
    if interrupt::requested() {
        terminal.show(Event::Notice("interrupted"));
        return ExitCode::from(130);
    }
    // A reader such as `head` has had enough, which is no failure.
    if terminal.reader_left() {
        return ExitCode::SUCCESS;
    }
    terminal.error(&error);
    ExitCode::from(if error.is::<BadUsage>() { 2 } else { 1 })
}

fn dispatch(words: &[OsString], terminal: &mut Terminal) -> Result<()> {
    term::handle_interrupts()?;
    if words.first().is_some_and(|first| first == completion::FLAG) {
        return completion::complete(&words[1..], terminal);
    }
    let subcommand = Subcommand::find(words);
    if let ([], [name, rest @ ..]) = (&subcommand.words()[..], words)
        && !name.as_encoded_bytes().starts_with(b"-")
    {
        return extensions::web_command(name, rest, terminal);
    }
    let arguments = Arguments::parse(&words[subcommand.words().len()..], subcommand)?;
    if arguments.has("--help") {
        return Ok(terminal.print(&subcommand.manual())?);
    }
    (subcommand.run)(&arguments, terminal)
}
