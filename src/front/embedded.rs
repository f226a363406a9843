//! hako inside another program.

use std::env;

use anyhow::Result;

use super::Launch;
use crate::{
    agent::Agent,
    process::keeper,
    term::{Prose, Terminal},
};

/// Shows that [`start`] has been called.
pub struct Started(());

/// Call this first in `main`. hako watches each command from a second copy of the running program, and in
/// that copy this does not return.
pub fn start() -> Started {
    if env::args_os().skip(1).eq([keeper::FLAG]) {
        std::process::exit(keeper::main());
    }
    Started(())
}

/// As the flags of the same names. The user's settings give the rest.
#[derive(Default)]
pub struct Options {
    /// A model's name or path, or `PROVIDER/MODEL`.
    pub model: Option<String>,
    /// Trusts the current folder for this run.
    pub trust: bool,
    /// Approves edits there, and commands in the sandbox.
    pub yes: bool,
}

/// An agent in the current folder, with a new session. It shows its work on stderr, and asks there too.
pub struct Assistant {
    agent: Agent,
    terminal: Terminal,
}

impl Assistant {
    pub fn open(_: &Started, Options { model, trust, yes }: Options) -> Result<Self> {
        let mut terminal = Terminal::new();
        terminal.prose = Prose::Stderr;
        let launch = Launch { model, trust, yes, ..Launch::default() };
        let (agent, _) = launch.plan(&mut terminal)?.start(&mut terminal)?;
        Ok(Self { agent, terminal })
    }

    /// As `:add`, for one path, glob or source.
    pub fn add(&mut self, item: &str) -> Result<()> {
        self.agent.catch_up(&mut self.terminal);
        self.agent.add(item, &mut self.terminal).map(drop)
    }

    /// As `:drop`.
    pub fn drop(&mut self, item: &str) -> Result<()> {
        self.agent.drop_matching(item).map(drop)
    }

    /// Carries out one request, with any edits that it calls for, and returns the answer.
    pub fn ask(&mut self, request: &str) -> Result<String> {
        self.terminal.while_busy(|terminal| self.agent.turn(request, terminal))
    }
}
