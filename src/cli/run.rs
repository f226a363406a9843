//! `hako model run`: a model's answer, with no agent.

use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use hako_engine::{Generation, Sampling, Step, Stop, Unconstrained};

use super::{
    Arguments, bad_usage,
    model::load,
    table::{CONTEXT, Flag},
};
use crate::{
    config::{self, Settings, Technique},
    event::{Event, Frontend, Unit},
    interrupt,
    provider::local,
    term::Terminal,
};

pub const FLAGS: &[Flag] = &[
    Flag("-n", "N", "Write at most this many tokens"),
    Flag("--raw", "", "Go on from the text, with no chat format"),
    CONTEXT,
    Flag("--seed", "N", "The seed for sampling"),
    Flag("--temp", "T", "The temperature; 0 is greedy"),
    Flag("--top-k", "K", "Keep the K likeliest tokens"),
    Flag("--top-p", "P", "Keep the likeliest, up to this sum"),
    Flag("--min-p", "P", "Keep those at least P times the likeliest"),
    Flag("--repeat-penalty", "R", "Make recent tokens less likely"),
];

pub fn run(arguments: &Arguments, terminal: &mut Terminal) -> Result<()> {
    let (model, words) = arguments.operands.split_first().ok_or_else(|| bad_usage("M is missing"))?;
    let max_tokens = arguments.value("-n")?;
    let seed = arguments.value("--seed")?.unwrap_or_else(|| fastrand::u64(..));
    let mut settings = Settings::load(terminal)?;
    settings.context = arguments.read("--ctx", config::count)?;
    let model = load(model, terminal)?;
    let sampling = &sampling(arguments, model.header().info.sampling)?;

    let words: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
    let text = if words.is_empty() { terminal.input.all()? } else { words.join(" ") };
    ensure!(!text.is_empty(), bad_usage("there is no text, as an argument or on standard input"));
    let prompt =
        &if arguments.has("--raw") { model.encode_raw(&text) } else { local::plain_chat(&model, text)? };

    let mut state = local::new_state(model, &settings)?;
    let mut printed = Ok(());
    let generation = Generation {
        prompt,
        sampling,
        seed,
        max_tokens: max_tokens.unwrap_or(usize::MAX),
        drafts: settings.uses(Technique::Drafts),
        forces: false,
    };
    let outcome = generation.run(&mut state, &mut Unconstrained, &mut |step| match step {
        Step::Reading { done, total } => terminal.advance("reading", done as u64, total as u64, Unit::Tokens),
        Step::Text("") => !interrupt::requested(),
        Step::Text(text) => {
            printed = terminal.print(text);
            printed.is_ok() && !interrupt::requested()
        }
    })?;
    printed.and_then(|()| terminal.print("\n"))?;
    if outcome.stop == Stop::Limit && Some(outcome.tokens.len()) != max_tokens {
        terminal.show(Event::Warning(&format!("the context of {} tokens is full", state.context())));
    }
    Ok(interrupt::check()?)
}

fn sampling(arguments: &Arguments, model: Sampling) -> Result<Sampling> {
    let within = |flag, range: RangeInclusive<f32>| {
        let expected = || format!("expected a number from {} to {}", range.start(), range.end());
        arguments
            .read(flag, |text| text.parse().ok().filter(|value| range.contains(value)).ok_or_else(expected))
    };
    Ok(Sampling {
        temperature: within("--temp", 0.0..=100.0)?.unwrap_or(model.temperature),
        top_k: arguments.value("--top-k")?.unwrap_or(model.top_k),
        top_p: within("--top-p", 0.0..=1.0)?.unwrap_or(model.top_p),
        min_p: within("--min-p", 0.0..=1.0)?.unwrap_or(model.min_p),
        repetition_penalty: within("--repeat-penalty", 0.1..=10.0)?.unwrap_or(model.repetition_penalty),
    })
}
