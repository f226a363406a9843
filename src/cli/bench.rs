//! `hako model bench`: the best of a few runs over random tokens.

use std::time::Instant;

use anyhow::Result;
use hako_engine::{State, Token};

use super::{Arguments, model::load};
use crate::{
    config::{self, Settings},
    interrupt,
    term::Terminal,
};

pub const FLAGS: &str = "-p= -n= -d= -t= -r= --json";

pub fn bench(arguments: &Arguments, terminal: &mut Terminal) -> Result<()> {
    let [model] = arguments.exactly(["M"])?;
    let size = |flag| arguments.value::<u32>(flag).map(|size| size.map(|size| size as usize));
    let (prompt, generated) = (size("-p")?.unwrap_or(512), size("-n")?.unwrap_or(32));
    let depth = size("-d")?.unwrap_or(prompt);
    let runs = arguments.read("-r", config::count)?.unwrap_or(3);
    let mut options = Settings::load(terminal)?.engine_options()?;
    options.threads = arguments.read("-t", config::thread_count)?.unwrap_or(options.threads);

    let model = load(model, terminal)?;
    let (needed, context) = (prompt.max(depth + generated).max(1), model.header().config.context);
    anyhow::ensure!(needed <= context, hako_engine::Error::ContextFull { needed, context });
    let (mut random, vocabulary) = (fastrand::Rng::with_seed(0), model.header().config.vocabulary as Token);
    let tokens: Vec<Token> = (0..needed).map(|_| random.u32(..vocabulary)).collect();
    let mut state = State::new(model, needed, options);

    // One token maps every weight, so that no run pays for that.
    best_rate(&mut state, 1, 0, &tokens[..1], 1)?;
    let prefill = best_rate(&mut state, runs, 0, &tokens[..prompt], prompt)?;
    let cached = state.tokens().len().min(depth);
    best_rate(&mut state, 1, cached, &tokens[cached..depth], depth)?;
    let decode = best_rate(&mut state, runs, depth, &tokens[depth..][..generated], 1)?;

    let (isa, threads) = (options.cpu.name(), options.threads);
    let report = if arguments.has("--json") {
        let [prefill, decode] = [prefill, decode].map(|rate| (rate * 100.0).round() / 100.0);
        serde_json::json!({ "prefill": prefill, "decode": decode, "prompt": prompt, "generated": generated, "depth": depth, "threads": threads, "isa": isa })
            .to_string()
    } else {
        format!(
            "{isa} on {threads} threads\n\
             prefill {prefill:8.1} tokens a second, over {prompt} tokens\n\
             decode  {decode:8.1} tokens a second, over {generated} tokens after {depth}"
        )
    };
    Ok(terminal.print_line(&report)?)
}

/// Tokens a second for feeding `tokens` from position `start`, `step` at a time.
fn best_rate(state: &mut State, runs: usize, start: usize, tokens: &[Token], step: usize) -> Result<f64> {
    let mut best: f64 = 0.0;
    for _ in 0..runs {
        state.truncate(start);
        let began = Instant::now();
        for batch in tokens.chunks(step.max(1)) {
            state.feed(batch, 1, &mut |_| !interrupt::requested())?;
        }
        best = best.max(tokens.len() as f64 / began.elapsed().as_secs_f64());
    }
    Ok(best)
}
