//! The small `hako model` subcommands, and `hako gguf2mlf`.

use std::{collections::BTreeMap, ffi::OsStr, path::Path, sync::Arc};

use anyhow::{Context, Result};
use hako_engine::{Conversion, Error, Header, Model, Source, State};

use super::Arguments;
use crate::{
    command::model_listing,
    config::{self, Settings},
    event::{Event, Frontend, Unit, human_size},
    models::{self, Store},
    term::Terminal,
    workspace::{disk, text::plain},
};

const MAX_TEXT_BYTES: u64 = 256_000_000;

pub fn load(model: &OsStr, terminal: &mut Terminal) -> Result<Arc<Model>> {
    let store = Store::open()?;
    store.load(&store.require(&model.to_string_lossy())?, terminal)
}

pub fn list(arguments: &Arguments, terminal: &mut Terminal) -> Result<()> {
    arguments.exactly([])?;
    Ok(terminal.print_line(&model_listing()?)?)
}

pub fn pull(arguments: &Arguments, terminal: &mut Terminal) -> Result<()> {
    let [name] = arguments.exactly(["NAME"])?;
    let options = Settings::load(terminal)?.engine_options()?;
    models::pull(&Store::open()?, &name.to_string_lossy(), arguments.text("--quant"), options, terminal)
        .map(drop)
}

pub fn remove(arguments: &Arguments, terminal: &mut Terminal) -> Result<()> {
    let [name] = arguments.exactly(["NAME"])?;
    for file in Store::open()?.remove(&name.to_string_lossy())? {
        terminal.show(Event::Notice(&format!("deleted {}", file.display())));
    }
    Ok(())
}

pub fn info(arguments: &Arguments, terminal: &mut Terminal) -> Result<()> {
    let [model] = arguments.exactly(["M"])?;
    let path = Store::open()?.require(&model.to_string_lossy())?;
    let header = Store::describe(&path)?;
    let options = Settings::load(terminal)?.engine_options()?;
    let Header { config, info, tensors } = &header;
    let mut types = BTreeMap::new();
    for matrix in tensors.iter().filter(|tensor| tensor.rows > 1) {
        *types.entry(matrix.quant.to_string()).or_insert(0) += 1;
    }
    let types: Vec<_> = types.iter().map(|(quant, count)| format!("{count} {quant}")).collect();
    let rows = [
        ("name", info.name.clone()),
        ("file", path.display().to_string()),
        ("source", info.source.clone()),
        ("licence", info.licence.clone().unwrap_or_else(|| "not stated".into())),
        ("architecture", config.architecture.to_string()),
        ("parameters", format!("{:.2} billion", header.parameters() as f64 / 1e9)),
        ("weights", format!("{}; matrices: {}", human_size(header.weight_bytes() as u64), types.join(", "))),
        (
            "layers",
            format!("{}, of width {} and feed-forward {}", config.layers, config.width, config.feed_forward),
        ),
        (
            "heads",
            format!(
                "{} of size {}, with {} for keys and values",
                config.heads, config.head_size, config.kv_heads
            ),
        ),
        (
            "context",
            format!(
                "{} tokens, at {} each",
                config.context,
                human_size(config.cache_bytes_per_token() as u64)
            ),
        ),
        (
            "vocabulary",
            format!(
                "{} tokens, pre-tokenizer {}",
                config.vocabulary,
                format!("{:?}", info.splitter).to_lowercase()
            ),
        ),
        ("chat format", info.chat_format.clone().unwrap_or_else(|| "none".into())),
        ("sampling", serde_json::to_string(&info.sampling)?),
        ("kernels", format!("{} on {} threads", options.cpu.name(), options.threads)),
    ];
    Ok(rows.iter().try_for_each(|(label, value)| terminal.print_line(&format!("{label:14}{value}")))?)
}

pub fn tokenize(arguments: &Arguments, terminal: &mut Terminal) -> Result<()> {
    let [model] = arguments.exactly(["M"])?;
    let tokens = load(model, terminal)?.tokenizer().encode(&terminal.input.all()?);
    Ok(terminal.print_line(&serde_json::to_string(&tokens)?)?)
}

pub fn perplexity(arguments: &Arguments, terminal: &mut Terminal) -> Result<()> {
    let [model, file] = arguments.exactly(["M", "FILE"])?;
    let context = arguments.read("--ctx", config::count)?.unwrap_or(512);
    let text = disk::read(Path::new(file), MAX_TEXT_BYTES).with_context(|| file.display().to_string())?;
    let text = String::from_utf8(text).with_context(|| file.display().to_string())?;
    let model = load(model, terminal)?;
    let tokens = model.encode_raw(&plain(&text));
    let mut state = State::new(model, context, Settings::load(terminal)?.engine_options()?);
    let proceed = &mut |done, total| terminal.advance("scoring", done as u64, total as u64, Unit::Tokens);
    let figure = match hako_engine::perplexity(&mut state, &tokens, proceed) {
        Err(error @ Error::TooFewTokens { .. }) => {
            return Err(error).context("give a longer text or another --ctx");
        }
        figure => figure?,
    };
    Ok(terminal.print_line(&format!(
        "perplexity over {} chunks of {context} tokens: {figure:.4}",
        tokens.len() / context
    ))?)
}

pub fn convert(arguments: &Arguments, terminal: &mut Terminal) -> Result<()> {
    let [input, output] = arguments.exactly(["IN", "OUT.mlf2"])?.each_ref().map(Path::new);
    let recipe = arguments.value("--quant")?;
    let conversion = Conversion::new(Source::open(input)?, recipe);
    conversion.save(output, &mut |done, total| terminal.advance("converting", done, total, Unit::Bytes))?;
    terminal.show(Event::Notice(&format!("wrote {} ({})", output.display(), human_size(conversion.size()))));
    Ok(())
}
