//! The prompt: read a line, run it as a command or a turn, repeat.

use anyhow::Result;

use super::Launch;
use crate::{
    command::{self, Context, Response},
    event::{Event, Frontend},
    interrupt,
    term::Terminal,
};

pub fn run(launch: &Launch, terminal: &mut Terminal) -> Result<()> {
    let (mut agent, mut settings) = launch.start(terminal)?;
    let model = &agent.provider.traits().name;
    terminal.show(Event::Notice(&format!(
        "hako {} with {model}; :help lists the commands",
        env!("CARGO_PKG_VERSION")
    )));
    agent.prepare("");
    loop {
        let line = match terminal.read_line("› ") {
            Ok(Some(line)) => line,
            Ok(None) => return Ok(()),
            Err(_) if terminal.has_user() && interrupt::take() => continue,
            Err(error) => return Err(error),
        };
        let line = line.trim_start_matches('\u{FEFF}').trim();
        let outcome = match command::dispatch(
            line,
            Context { agent: &mut agent, settings: &mut settings, front: terminal },
        ) {
            Some(Ok(Response::Quit)) => return Ok(()),
            Some(Ok(Response::Say(text))) => Ok(terminal.print_line(&text)?),
            Some(Ok(Response::Patch(patch))) => Ok(terminal.print_patch(&patch)?),
            Some(Err(error)) => Err(error),
            None if line.is_empty() => Ok(()),
            None => agent.turn(line, "", terminal).map(drop),
        };
        match outcome {
            // A script has nobody to notice a failure and put it right.
            Err(error) if !terminal.has_user() => return Err(error),
            // Whoever interrupts wants the machine to fall quiet.
            _ if interrupt::take() => {
                terminal.show(Event::Notice("interrupted"));
                continue;
            }
            Err(error) => terminal.error(&error),
            Ok(()) => {}
        }
        agent.prepare("");
    }
}
