//! What TAB offers.

use std::path::Path;

use super::table::Command;
use crate::{
    config::{ProviderKind, THEMES, Vendor},
    models::{Store, catalogue},
    session::store,
    term::Completions,
    tool::SPECS,
    workspace::expand_home,
};

/// For the end of `line`, in the project at `root`. A folder with more than `most_entries` offers nothing.
pub fn complete(line: &str, root: &Path, own_names: &[String], most_entries: usize) -> Completions {
    let word = line.rsplit(|c: char| c.is_whitespace() || "\"'`(=".contains(c)).next().unwrap_or_default();
    let word = word.trim_prefix('@');
    let start = line.len() - word.len();
    let Some((prefix, rest)) = line.split_at_checked(1).filter(|(prefix, _)| [":", "/"].contains(prefix))
    else {
        return paths(line, start, root, most_entries);
    };
    let offered: Vec<String> = match rest.split_once(' ').map(|(name, given)| (Command::named(name), given)) {
        None => {
            let names =
                Command::all().map(|command| command.name().to_owned()).chain(own_names.iter().cloned());
            names.map(|name| format!("{prefix}{name}")).collect()
        }
        Some((Some(command), given)) if given.trim_start() == word => arguments(command, root),
        Some((Some(command), given)) if command.argument.contains('=') && !line[..start].ends_with('=') => {
            let specs = SPECS.iter().filter(|spec| given.split_whitespace().next() == Some(spec.name));
            let keys =
                specs.flat_map(|spec| spec.required.iter().chain(spec.optional.iter().map(|(name, _)| name)));
            keys.map(|key| format!("{key}=")).collect()
        }
        Some(_) => Vec::new(),
    };
    let choices = starting_with(word, offered);
    if choices.is_empty() {
        paths(line, start, root, most_entries)
    } else {
        Completions { start, choices, is_likely: word.len() > 1 }
    }
}

fn starting_with(word: &str, mut choices: Vec<String>) -> Vec<String> {
    let word = word.to_lowercase();
    choices.retain(|choice| choice.to_lowercase().starts_with(&word));
    choices.iter_mut().filter(|choice| !choice.ends_with(['/', '='])).for_each(|choice| choice.push(' '));
    choices
}

fn arguments(command: &Command, root: &Path) -> Vec<String> {
    let first = command.argument.split(' ').next().unwrap_or_default().trim_matches(['[', ']']);
    match first {
        "M" => models(),
        "PROVIDER" => ProviderKind::all().map(|provider| provider.to_string()).collect(),
        "THEME" => THEMES.map(|(name, _)| name.into()).into(),
        "TOOL" => SPECS.iter().map(|spec| spec.name.into()).collect(),
        "ID" => sessions(root),
        words => {
            words.split('|').filter(|word| word.starts_with(char::is_lowercase)).map(String::from).collect()
        }
    }
}

pub fn sessions(root: &Path) -> Vec<String> {
    store::sessions(root).into_iter().flatten().map(|session| session.id).collect()
}

/// Those installed, those on offer, and then the providers.
pub fn models() -> Vec<String> {
    let installed = Store::open().map_or_default(|store| store.installed());
    let mut names: Vec<_> =
        installed.into_iter().filter(|model| !model.rejected).map(|model| model.name).collect();
    let others: Vec<_> = catalogue::entries()
        .iter()
        .map(|entry| entry.name.clone())
        .filter(|name| !names.contains(name))
        .collect();
    names.extend(others);
    names.push(format!("{}/", ProviderKind::BuiltIn));
    for vendor in Vendor::all() {
        let models = vendor.models().chain(vendor.default_model.is_none().then_some(""));
        names.extend(models.map(|model| format!("{}/{model}", vendor.name)));
    }
    names
}

fn paths(line: &str, word_start: usize, root: &Path, most_entries: usize) -> Completions {
    // A name with spaces stands in quotes.
    let open_quote = ['`', '"'].into_iter().filter(|&quote| line.matches(quote).count() % 2 == 1);
    let quoted = open_quote.filter_map(|quote| Some((line.rfind(quote)? + 1, quote))).max();
    let (start, quote) = quoted.map_or((word_start, None), |(start, quote)| (start, Some(quote)));
    let typed = &line[start..];
    let (folder, begun) = typed.split_at(typed.rfind('/').map_or(0, |at| at + 1));
    let wanted = begun.to_lowercase();
    let choice = |entry: std::fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let is_wanted =
            name.to_lowercase().starts_with(&wanted) && (!name.starts_with('.') || !begun.is_empty());
        let kind = entry.file_type().ok().filter(|_| is_wanted)?;
        let is_folder = kind.is_dir() || (kind.is_symlink() && entry.path().is_dir());
        let added_quote = (quote.is_none() && name.contains(' ')).then_some('`');
        let [open, close] =
            [added_quote, quote.or(added_quote)].map(|quote| quote.map_or_default(String::from));
        Some(if is_folder {
            format!("{open}{folder}{name}/")
        } else {
            format!("{open}{folder}{name}{close} ")
        })
    };
    let mut entries = root.join(expand_home(folder)).read_dir().into_iter().flatten().flatten();
    let mut choices: Vec<_> = entries.by_ref().take(most_entries).filter_map(choice).collect();
    if entries.next().is_some() {
        return Completions::default();
    }
    choices.sort();
    Completions { start, is_likely: choices.len() == 1 && typed.len() > 2, choices }
}
