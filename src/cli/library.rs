//! `hako import` and `hako docs`

use std::env;

use anyhow::{Context, Result, ensure};

use super::{Arguments, bad_usage, extensions, table::Flag};
use crate::{
    config::{self, Settings},
    context::sources,
    event::{Event, Frontend},
    library::{Library, Scope},
    provider::embedding::{embedder, embedder_or_warning},
    term::Terminal,
};

pub const IMPORT_FLAGS: &[Flag] = &[
    Flag("--tags", "A,B", "Words to find these docs by"),
    Flag("--covers", "NAME[@V],...", "The packages that they are about"),
    extensions::TRUST,
];
pub const FIND_FLAGS: &[Flag] = &[
    Flag("--limit -n", "N", "The most sections to list (10)"),
    Flag("--embed", "", "First embed every section that has no vector"),
];

fn items(list: &str) -> Vec<String> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty()).map(String::from).collect()
}

/// The operands, as one text.
pub fn words(arguments: &Arguments) -> Result<String> {
    let words = arguments.operands.join(" ".as_ref()).to_string_lossy().into_owned();
    ensure!(!words.trim().is_empty(), bad_usage("WORD is missing"));
    Ok(words)
}

fn settings(terminal: &mut Terminal) -> Result<Settings> {
    let mut settings = Settings::load(terminal)?;
    settings.read_access_variables();
    Ok(settings)
}

fn filled() -> Result<Library> {
    Library::existing()?.context("the library is empty; see `hako import --help`")
}

pub fn import(arguments: &Arguments, terminal: &mut Terminal) -> Result<()> {
    let [source] = arguments.exactly(["SOURCE"])?;
    ensure!(!source.is_empty(), bad_usage("SOURCE is empty"));
    let (settings, folder) = (settings(terminal)?, env::current_dir()?);
    let plugins = extensions::plugins(arguments, terminal)?;
    let mut fetched =
        terminal.while_busy(|front| sources::fetch(&source.to_string_lossy(), &folder, &plugins, front))?;
    fetched.covers = arguments.text("--covers").map_or(fetched.covers, items);
    let (tags, embedder) =
        (arguments.text("--tags").map_or_default(items), embedder_or_warning(&settings, terminal));
    let count = Library::open()?.import(&fetched, &tags, embedder.as_deref(), terminal)?;
    terminal.show(Event::Notice(&format!("imported {}: {}", fetched.source, sections(count))));
    Ok(())
}

fn sections(count: usize) -> String {
    format!("{count} section{}", if count == 1 { "" } else { "s" })
}

pub fn list(arguments: &Arguments, terminal: &mut Terminal) -> Result<()> {
    arguments.exactly([])?;
    let mut sources = Library::existing()?.map_or(Ok(Vec::new()), |library| library.sources())?;
    if sources.is_empty() {
        terminal.show(Event::Notice("the library has no docs; see `hako import --help`"));
    }
    sources.sort_by(|a, b| a.name.cmp(&b.name));
    for source in sources {
        let lists = [("covers", &source.covers), ("tags", &source.tags)]
            .into_iter()
            .filter(|(_, list)| !list.is_empty());
        let lists: String = lists.map(|(label, list)| format!("; {label} {}", list.join(", "))).collect();
        terminal.print_line(&format!("{}  {}{lists}", source.name, sections(source.len())))?;
    }
    Ok(())
}

pub fn find(arguments: &Arguments, terminal: &mut Terminal) -> Result<()> {
    let limit = arguments.read("--limit", config::count)?.unwrap_or(10);
    let is_only_embedding = arguments.has("--embed") && arguments.operands.is_empty();
    let query = (!is_only_embedding).then(|| words(arguments)).transpose()?;
    let (settings, library) = (settings(terminal)?, filled()?);
    if arguments.has("--embed") {
        library.embed_all(
            &*embedder(&settings)?.context("--embed needs the setting embedding_model")?,
            terminal,
        )?;
    }
    let Some(query) = query else { return Ok(()) };
    let embedder = embedder_or_warning(&settings, terminal);
    let found = library.search(&query, &Scope::default(), embedder.as_deref(), limit, terminal)?;
    if found.is_empty() {
        terminal.show(Event::Notice("no section matches"));
    }
    Ok(terminal.print(&found.iter().map(|section| section.label() + "\n").collect::<String>())?)
}

pub fn show(arguments: &Arguments, terminal: &mut Terminal) -> Result<()> {
    let [id] = arguments.exactly(["ID"])?;
    let id =
        id.to_string_lossy().parse().map_err(|_| bad_usage("ID is a number that `hako docs find` lists"))?;
    let section = filled()?.section(id)?.with_context(|| format!("there is no section {id}"))?;
    Ok(terminal.print_line(&section.text)?)
}

pub fn remove(arguments: &Arguments, terminal: &mut Terminal) -> Result<()> {
    let [source] = arguments.exactly(["SOURCE"])?;
    let name = filled()?.remove(&source.to_string_lossy())?;
    terminal.show(Event::Notice(&format!("deleted {name} from the library")));
    Ok(())
}
