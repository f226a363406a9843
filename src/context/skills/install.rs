//! Puts skills in `~/.hako/skills`, and takes them out.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{FOLDERS, MAIN_FILE, Skill};
use crate::{
    git, library,
    markup::Fields,
    plugin::manifest::check_name,
    workspace::{
        disk, expand_home,
        package::{self, Staged},
        shelf::{self, Shelf},
    },
};

/// Installs every skill that a path, an address or `owner/repo` holds, and returns their names.
pub fn install(home: &Shelf, source: &str) -> Result<Vec<String>> {
    let (folder, scratch) = (home.root.join(FOLDERS[0]), tempfile::tempdir()?);
    let (shelf, skills) = find_all(&obtain(source, scratch.path())?)?;
    // All are copied before any is put in place, so a failure installs none.
    let mut ready: Vec<(Staged, PathBuf)> = Vec::new();
    for skill in &skills {
        let (staged, name) = (Staged::in_folder(&folder)?, check_name(&skill.name)?);
        let place = folder.join(if skill.is_flat { format!("{name}.md") } else { name.into() });
        ensure!(ready.iter().all(|(_, other)| *other != place), "{source} has two skills called {name}");
        ensure!(!place.exists(), "{name} is installed already; uninstall it first");
        match skill.is_flat {
            true => disk::replace(&staged.path(), skill.text.as_bytes())?,
            false => package::copy(&shelf.check(&skill.path)?, &staged.path())?,
        }
        ready.push((staged, place));
    }
    ready.into_iter().try_for_each(|(staged, place)| staged.install(&place))?;
    Ok(skills.into_iter().map(|skill| skill.name).collect())
}

/// A real path on this machine.
fn obtain(source: &str, scratch: &Path) -> Result<PathBuf> {
    if let Ok(local) = expand_home(source).canonicalize() {
        return Ok(local);
    }
    let (address, inside) = repository(source)?;
    let into = scratch.join(check_name(git::name(&address)).unwrap_or("skill"));
    if !address.starts_with("http") || !git::name(&address).to_lowercase().ends_with(".md") {
        git::clone(&address, &into)?;
        return Shelf::confined_to(scratch)?.check(&into.join(inside));
    }
    let (text, is_main) =
        (library::read_page(&address)?, git::name(&address).eq_ignore_ascii_case(MAIN_FILE));
    let name = Fields::of(&text).ok().and_then(|(fields, _)| fields.text("name").map(String::from));
    let name = name.unwrap_or_else(|| address.rsplit('/').nth(1).unwrap_or_default().into());
    let file = if is_main { scratch.join(check_name(&name)?).join(MAIN_FILE) } else { into };
    disk::replace(&file, text.as_bytes())?;
    Ok(file.canonicalize()?)
}

/// An address, and a path in the repository: `owner/repo/PATH` and GitHub's pages name both.
fn repository(source: &str) -> Result<(String, String)> {
    let on_github = source.strip_prefix("https://github.com/").or((!source.contains(':')).then_some(source));
    Ok(match on_github.map_or_default(|path| path.split('/').collect::<Vec<_>>())[..] {
        [owner, name, "tree" | "blob", branch, ref inside @ ..] => {
            (git::address(&format!("{owner}/{name}#{branch}"))?, inside.join("/"))
        }
        [owner, name, ref inside @ ..] if owner.starts_with(char::is_alphanumeric) => {
            (git::address(&format!("{owner}/{name}"))?, inside.join("/"))
        }
        _ => (git::address(source)?, String::new()),
    })
}

/// The skill at a real path, or all those under it.
pub fn find_all(path: &Path) -> Result<(Shelf, Vec<Skill>)> {
    let is_main = |file: &Path| file.file_name().is_some_and(|name| name.eq_ignore_ascii_case(MAIN_FILE));
    let path = if is_main(path) { path.parent().unwrap_or(path) } else { path };
    let shelf = Shelf::confined_to(if path.is_dir() { path } else { path.parent().unwrap_or(path) })?;
    let mut skills = Vec::from_iter(Skill::open(&shelf, path)?);
    if skills.is_empty() {
        for file in package::files(path).flatten().filter(|file| is_main(file) && !file.is_symlink()) {
            skills.extend(Skill::open(&shelf, file.parent().unwrap_or(path))?);
        }
    }
    ensure!(!skills.is_empty(), "there is no {MAIN_FILE} there, and it is no Markdown file");
    Ok((shelf, skills))
}

/// Other tools' folders are left to those tools.
pub fn uninstall(home: &Shelf, name: &str) -> Result<()> {
    let is_it = |path: &PathBuf| {
        path.file_name() == Some(name.as_ref())
            || Skill::open(home, path).is_ok_and(|skill| skill.is_some_and(|skill| skill.name == name))
    };
    let found = shelf::entries(&home.root.join(FOLDERS[0])).into_iter().find(is_it);
    package::remove(&found.with_context(|| format!("~/{} has no skill {name:?}", FOLDERS[0]))?)
}
