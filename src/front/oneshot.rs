//! `hako -p`: one turn, with the answer alone on stdout.

use std::io::{self, IsTerminal};

use anyhow::Result;

use super::Launch;
use crate::term::{Prose, Terminal};

pub fn run(launch: &Launch, request: &str, terminal: &mut Terminal) -> Result<()> {
    // A person sees the words as they come. A program gets only the last reply.
    let watched = io::stdout().is_terminal();
    terminal.prose = if watched { Prose::Stdout } else { Prose::Stderr };
    let (mut agent, _) = launch.start(terminal)?;
    if terminal.input.is_awaited() {
        agent.prepare("");
    }
    let input = terminal.input.piped()?;
    let answer = agent.turn(request, &input, terminal)?;
    if !watched && !answer.is_empty() {
        terminal.print_line(&answer)?;
    }
    Ok(())
}
