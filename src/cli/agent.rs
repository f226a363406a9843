//! `hako` itself, and `hako setup`.

use anyhow::{Result, ensure};

use super::{
    Arguments, BadUsage, bad_usage,
    table::{CONTEXT, Flag, MODEL},
};
use crate::{
    config::{self, Look},
    front::{Launch, Resume, oneshot, repl, wizard},
    term::Terminal,
};

pub const FLAGS: &[Flag] = &[
    Flag("-p -e", "TEXT", "Run one turn; piped input is added to it"),
    MODEL,
    CONTEXT,
    Flag("--max-cost", "DOLLARS", "Stop once this run has cost so much"),
    Flag("--trust", "", "Trust this folder for this run"),
    Flag("--yes --auto-cmds", "", "Approve edits here, and commands in a sandbox"),
    Flag("--no-sandbox", "", "Run those commands with all your rights"),
    Flag("--level", "LEVEL", "read-only, ask (before each edit) or default"),
    Flag("--auto-docs", "", "Attach the library's docs that bear on a request"),
    Flag("--context-expose", "", "Keep the context in an org file that you can edit"),
    Flag("--continue", "", "Go on with this folder's last session"),
    Flag("--resume", "ID", "Go on with that session"),
    Flag("--new", "", "Start a new session, as -p does unasked"),
    Flag("--compact", "", "Make the banner one line"),
    Flag("--anim", "STYLE", "The spinner, such as braille, dots or bar"),
    Flag("--no-color", "", "No colour and no animation"),
    Flag("--debug", "", "Show raw replies on stderr"),
    Flag("--version -v -V", "", "Show the version"),
];

pub fn agent(arguments: &Arguments, terminal: &mut Terminal) -> Result<()> {
    arguments.exactly([])?;
    if arguments.has("--version") {
        return Ok(terminal.print_line(concat!("hako ", env!("CARGO_PKG_VERSION")))?);
    } else if arguments.has("--no-color") {
        terminal.drop_colour_and_animation();
    }
    terminal.debugs = arguments.has("--debug");
    let launch = Launch {
        max_cost: arguments.read("--max-cost", config::dollars)?,
        trust: arguments.has("--trust"),
        yes: arguments.has("--yes"),
        level: arguments.value("--level")?,
        no_sandbox: arguments.has("--no-sandbox"),
        auto_docs: arguments.has("--auto-docs"),
        exposes: arguments.has("--context-expose"),
        compact: arguments.has("--compact"),
        animation: arguments.read("--anim", Look::animation)?,
        resume: match (arguments.text("--resume"), arguments.has("--continue"), arguments.has("--new")) {
            (Some(id), false, false) => Resume::Named(id.into()),
            (None, true, false) => Resume::Last,
            (None, false, false) if !arguments.has("-p") => Resume::Fresh,
            (None, false, _) => Resume::Nothing,
            _ => return Err(bad_usage("give only one of --continue, --resume and --new")),
        },
        ..with_model(arguments)?
    };
    match arguments.text("-p") {
        Some(request) => {
            ensure!(!request.trim().is_empty(), BadUsage("-p needs some text".into()));
            oneshot::run(&launch, request, terminal)
        }
        None => repl::run(&launch, terminal),
    }
}

/// What [`MODEL`] and [`CONTEXT`] ask for.
pub fn with_model(arguments: &Arguments) -> Result<Launch> {
    Ok(Launch {
        model: arguments.value("--model")?,
        context: arguments.read("--ctx", config::count)?,
        ..Launch::default()
    })
}

pub fn setup(arguments: &Arguments, terminal: &mut Terminal) -> Result<()> {
    arguments.exactly([])?;
    terminal.take_keyboard()?;
    let mut settings = Launch::default().settings(None, terminal)?;
    terminal.set_look(settings.look);
    wizard::run(&mut settings, terminal)?;
    Ok(terminal.print_response(&format!("The provider is {}. `hako check` tests it.", settings.provider))?)
}
