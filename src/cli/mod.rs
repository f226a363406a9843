//! The command line: subcommands, flags and exit codes.

mod arguments;
mod bench;
mod eval;
mod model;
mod run;

use std::{env, ffi::OsString, path::Path, process::ExitCode};

use anyhow::{Result, ensure};
use hako_engine::{Conversion, Source};

use crate::{
    config,
    event::{Event, Frontend, Unit, human_size},
    front::{Launch, Resume, oneshot, repl},
    interrupt,
    process::keeper,
    term::Terminal,
};
use arguments::{Arguments, BadUsage, bad_usage};

const USAGE: &str = include_str!("usage.txt");
const MODEL_USAGE: &str = include_str!("model_usage.txt");

const AGENT_FLAGS: &str = "-p|-e= --model|-m= --ctx= --trust --yes|--auto-cmds --level= --no-sandbox \
    --continue --resume= --new --version|-v|-V";

struct Subcommand {
    words: &'static [&'static str],
    /// As [`Arguments::parse`] takes them.
    flags: &'static str,
    run: fn(&Arguments, &mut Terminal) -> Result<()>,
}

/// The first whose words match is taken.
const SUBCOMMANDS: &[Subcommand] = &[
    Subcommand { words: &["model", "list"], flags: "", run: model::list },
    Subcommand { words: &["model", "pull"], flags: "--quant=", run: model::pull },
    Subcommand { words: &["model", "rm"], flags: "", run: model::remove },
    Subcommand { words: &["model", "info"], flags: "", run: model::info },
    Subcommand { words: &["model", "tokenize"], flags: "", run: model::tokenize },
    Subcommand { words: &["model", "perplexity"], flags: "--ctx=", run: model::perplexity },
    Subcommand { words: &["model", "run"], flags: run::FLAGS, run: run::run },
    Subcommand { words: &["model", "bench"], flags: bench::FLAGS, run: bench::bench },
    Subcommand {
        words: &["model"],
        flags: "",
        run: |_, _| Err(bad_usage("`hako model` needs one of its subcommands")),
    },
    Subcommand { words: &["eval"], flags: eval::FLAGS, run: eval::eval },
    Subcommand { words: &["gguf2mlf"], flags: "--quant=", run: convert },
    Subcommand { words: &[], flags: AGENT_FLAGS, run: agent },
];

pub fn main() -> ExitCode {
    let words: Vec<_> = env::args_os().skip(1).collect();
    if words == [keeper::FLAG] {
        return keeper::main();
    }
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
    interrupt::install()?;
    let matches = |subcommand: &&Subcommand| {
        words.get(..subcommand.words.len()).is_some_and(|given| given == subcommand.words)
    };
    let subcommand = SUBCOMMANDS.iter().find(matches).expect("the last subcommand has no words");
    let arguments = Arguments::parse(&words[subcommand.words.len()..], subcommand.flags)?;
    if arguments.has("--help") {
        return Ok(terminal.print(if subcommand.words.first() == Some(&"model") {
            MODEL_USAGE
        } else {
            USAGE
        })?);
    }
    (subcommand.run)(&arguments, terminal)
}

fn agent(arguments: &Arguments, terminal: &mut Terminal) -> Result<()> {
    arguments.exactly([])?;
    if arguments.has("--version") {
        return Ok(terminal.print_line(concat!("hako ", env!("CARGO_PKG_VERSION")))?);
    }
    let launch = Launch {
        model: arguments.value("--model")?,
        context: arguments.read("--ctx", config::count)?,
        trust: arguments.has("--trust"),
        yes: arguments.has("--yes"),
        level: arguments.value("--level")?,
        no_sandbox: arguments.has("--no-sandbox"),
        resume: match (arguments.text("--resume"), arguments.has("--continue"), arguments.has("--new")) {
            (Some(id), false, false) => Resume::Named(id.into()),
            (None, true, false) => Resume::Last,
            (None, false, false) if !arguments.has("-p") => Resume::Fresh,
            (None, false, _) => Resume::Nothing,
            _ => return Err(bad_usage("give only one of --continue, --resume and --new")),
        },
    };
    match arguments.text("-p") {
        Some(request) => {
            ensure!(!request.trim().is_empty(), BadUsage("-p needs some text".into()));
            oneshot::run(&launch, request, terminal)
        }
        None => repl::run(&launch, terminal),
    }
}

fn convert(arguments: &Arguments, terminal: &mut Terminal) -> Result<()> {
    let [input, output] = arguments.exactly(["IN", "OUT.mlf2"])?.each_ref().map(Path::new);
    let recipe = arguments.value("--quant")?;
    let conversion = Conversion::new(Source::open(input)?, recipe);
    conversion.save(output, &mut |done, total| terminal.advance("converting", done, total, Unit::Bytes))?;
    terminal.show(Event::Notice(&format!("wrote {} ({})", output.display(), human_size(conversion.size()))));
    Ok(())
}
