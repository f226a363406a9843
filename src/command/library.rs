//! `:docs-find` and `:errors`

use anyhow::{Context as _, Result, bail, ensure};

use super::{Context, Response, Usage, one_line, say, say_lines};
use crate::library::{self, KnownError, Library};

const MAX_SECTIONS: usize = 10;
const MAX_ERRORS: usize = 5;
const NO_ERRORS: &str = "No errors are known. Keep one with `:errors add MESSAGE => SOLUTION`.";

pub fn find(Context { agent, front, .. }: Context, query: &str) -> Result<Response> {
    ensure!(!query.is_empty(), Usage);
    if Library::existing()?.is_none() {
        return say("The library is empty; see `hako import --help`.");
    }
    let found = agent.find_docs(query, false, MAX_SECTIONS, front)?;
    say_lines(found.iter().map(|section| section.label()), "No section matches.")
}

pub fn errors(Context { agent, front, .. }: Context, argument: &str) -> Result<Response> {
    let (verb, rest) = argument.split_once(char::is_whitespace).unwrap_or((argument, ""));
    match (verb, rest.trim()) {
        ("", _) => {
            let errors = Library::existing()?.map_or(Ok(Vec::new()), |library| library.errors())?;
            say_lines(errors.iter().map(label), NO_ERRORS)
        }
        ("add", entry) => {
            let (sign, solution) =
                entry.split_once(" => ").context("usage: :errors add CODE|MESSAGE => SOLUTION")?;
            say(format!("Kept as error {}.", Library::open()?.add_error(&KnownError::new(sign, solution))?))
        }
        (_, "") => bail!(Usage),
        ("import", source) => {
            let fetched = library::fetch(source.trim_matches(['"', '\'']), agent.workspace().root(), front)?;
            say(format!("Errors imported: {}.", Library::open()?.import_errors(&fetched, front)?))
        }
        ("find", text) => {
            let Some(library) = Library::existing()? else { return say(NO_ERRORS) };
            say_lines(library.find_errors(text, MAX_ERRORS)?.iter().map(entry), "No known error matches.")
        }
        ("rm", name) => say(format!(
            "Deleted {}.",
            Library::existing()?.context("no errors are known")?.remove_error(name)?
        )),
        _ => bail!(Usage),
    }
}

fn label(error: &KnownError) -> String {
    let code = if error.title.contains(&error.code) { "" } else { &error.code };
    format!("{:>4}  {}", error.id, one_line(&format!("{} {code} {}", error.stack, error.title)))
}

fn entry(error: &KnownError) -> String {
    let parts = [("Cause", &error.cause), ("Solution", &error.solution)]
        .into_iter()
        .filter(|(_, text)| !text.is_empty());
    let parts: String = parts.map(|(name, text)| format!("\n{name}: {text}")).collect();
    label(error) + &parts.replace('\n', "\n      ")
}
