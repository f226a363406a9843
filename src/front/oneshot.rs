//! `hako -p`: one turn, with the answer alone on stdout.

use std::io::{self, IsTerminal};

use anyhow::Result;

use super::Launch;
use crate::term::{Prose, Terminal};

pub fn run(launch: &Launch, request: &str, terminal: &mut Terminal) -> Result<()> {
    // A person sees the words as they come. A program gets only the last reply.
    let watched = io::stdout().is_terminal();
    terminal.prose = if watched { Prose::Stdout } else { Prose::Stderr };
    let (mut agent, _) = launch.plan(terminal)?.start(terminal)?;
    if terminal.input.is_awaited() {
        agent.catch_up(terminal);
        agent.prepare("");
    }
    agent.material = terminal.input.piped()?;
    let answer = terminal.while_busy(|terminal| agent.turn(request, terminal))?;
    if !watched && !answer.is_empty() {
        terminal.print_line(&answer)?;
    }
    Ok(())
}
