//! Standard input, read so that Ctrl-C ends the wait.

use std::{
    io::{self, BufRead, BufReader, IsTerminal, Read},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use rustix::termios::{QueueSelector, tcflush};

use crate::{event::human_size, interrupt};

const MAX_INPUT_BYTES: u64 = 64_000_000;
/// A signal ends the wait anyway. This covers one that went to another thread.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Input(BufReader<Stdin>);

struct Stdin;

impl Read for Stdin {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !interrupt::readable(io::stdin(), PATIENCE)? {}
        Ok(rustix::io::read(io::stdin(), buffer)?)
    }
}

impl Input {
    pub fn new() -> Self {
        Self(BufReader::with_capacity(1 << 16, Stdin))
    }

    pub fn line(&mut self) -> Result<Option<String>> {
        let line = self.limited(|input, text| input.read_line(text))?;
        Ok((!line.is_empty()).then_some(line))
    }

    pub fn all(&mut self) -> Result<String> {
        self.limited(|input, text| input.read_to_string(text))
    }

    /// Everything that was piped in, or nothing if the input is a terminal.
    pub fn piped(&mut self) -> Result<String> {
        if io::stdin().is_terminal() { Ok(String::new()) } else { self.all() }
    }

    /// Whether a pipe has yet to bring anything.
    pub fn is_awaited(&self) -> bool {
        !io::stdin().is_terminal()
            && interrupt::readable(io::stdin(), Duration::ZERO).is_ok_and(|ready| !ready)
    }

    /// Keys pressed before a question was asked are no answer to it.
    pub fn discard_typed(&mut self) {
        self.0.consume(self.0.buffer().len());
        _ = tcflush(io::stdin(), QueueSelector::IFlush);
    }

    fn limited(
        &mut self,
        read: impl FnOnce(&mut dyn BufRead, &mut String) -> io::Result<usize>,
    ) -> Result<String> {
        let (mut input, mut text) = (self.0.by_ref().take(MAX_INPUT_BYTES + 1), String::new());
        let outcome = read(&mut input, &mut text);
        ensure!(input.limit() > 0, "standard input is over the limit of {}", human_size(MAX_INPUT_BYTES));
        outcome.context("standard input")?;
        Ok(text)
    }
}
