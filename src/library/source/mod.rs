//! Where docs come from: files, folders, pages, repositories and packages.

mod archive;
mod crates;
mod files;
mod npm;
mod package;
mod pypi;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use files::{Collection, Origin};
pub use files::{extension, is_changelog, reading_rank};
pub use npm::{readme as npm_readme, search as npm_search};
pub use package::Package;

use super::{text, web};
use crate::{
    event::Frontend,
    git, net,
    workspace::{self, MAX_FILE_BYTES, disk, expand_home},
};

#[derive(Clone, Debug)]
pub struct Document {
    /// Its extension gives the format. Markdown is assumed.
    pub name: String,
    pub text: String,
}

#[derive(Clone, Debug)]
pub struct Fetched {
    /// What the library knows it by, such as `npm:react@19.1.0` or an absolute path.
    pub source: String,
    pub covers: Vec<String>,
    pub documents: Vec<Document>,
}

enum Kind<'a> {
    Package(Package<'a>),
    /// With the address that git takes.
    Repository(&'a str),
    Page,
    Local,
}

impl<'a> Kind<'a> {
    fn of(source: &'a str) -> Self {
        let (scheme, rest) = source.split_once("://").unwrap_or(("", source));
        let path = rest.split('#').next().unwrap_or_default().trim_end_matches('/');
        let is_on_github = path.strip_prefix("github.com/").is_some_and(|name| name.split('/').count() == 2);
        let is_scp =
            path.split_once(':').is_some_and(|(server, _)| server.contains('@') && !server.contains('/'));
        let marked = source.strip_prefix("git+").or(source.strip_prefix("git:")).filter(|_| scheme != "git");
        match (Package::parse(source), marked, &*scheme.to_lowercase()) {
            (Some(package), ..) => Self::Package(package),
            (_, Some(address), _) => Self::Repository(address),
            (.., "git" | "ssh") => Self::Repository(source),
            (.., "") if is_scp => Self::Repository(source),
            (.., "https") if is_on_github => Self::Repository(source),
            _ if path.ends_with(".git") => Self::Repository(source),
            (.., "" | "file") => Self::Local,
            _ => Self::Page,
        }
    }
}

/// Whether it is a URL, a repository or a package.
pub fn is_remote(source: &str) -> bool {
    !matches!(Kind::of(source), Kind::Local)
}

/// A version of one never changes.
pub fn is_package(source: &str) -> bool {
    matches!(Kind::of(source), Kind::Package(_))
}

/// A source's name, fit to store and show.
pub fn public_name(source: &str) -> String {
    text::clean(&net::without_password(source)).replace('\n', " ")
}

fn local_path(source: &str, folder: &Path) -> PathBuf {
    let path = folder.join(expand_home(source.trim_prefix("file://").trim_prefix("file:")));
    workspace::resolve(&path).unwrap_or(path)
}

/// git takes anything without a colon for a path.
fn repository_address(address: &str, folder: &Path) -> String {
    if address.contains(':') { address.into() } else { local_path(address, folder).to_string_lossy().into() }
}

/// What [`fetch`] calls anything but a package.
pub fn stored_name(source: &str, folder: &Path) -> String {
    public_name(&match Kind::of(source) {
        Kind::Local => local_path(source, folder).to_string_lossy().into(),
        Kind::Repository(address) => source.replacen(address, &repository_address(address, folder), 1),
        Kind::Page => source.split('#').next().unwrap_or_default().into(),
        Kind::Package(_) => source.to_owned(),
    })
}

/// A path is relative to `folder`.
pub fn fetch(source: &str, folder: &Path, front: &mut dyn Frontend) -> Result<Fetched> {
    let name = stored_name(source, folder);
    let documents = match Kind::of(source) {
        Kind::Package(package) => return package.fetch(front),
        Kind::Page => vec![web::page(source, true)?],
        Kind::Repository(address) => {
            let (address, copy) = (repository_address(address, folder), tempfile::tempdir()?);
            git::clone(&address, copy.path()).map_err(|error| anyhow!(public_name(&format!("{error:#}"))))?;
            Collection::of_folder(copy.path(), Origin::Project)?.finish(front)
        }
        Kind::Local => local(&local_path(source, folder), front).with_context(|| source.to_owned())?,
    };
    ensure!(
        !documents.is_empty(),
        "{name} has no docs: no Markdown, org, HTML, reStructuredText or text files"
    );
    Ok(Fetched { source: name, covers: Vec::new(), documents })
}

fn local(path: &Path, front: &mut dyn Frontend) -> Result<Vec<Document>> {
    if path.is_dir() {
        return Ok(Collection::of_folder(path, Origin::Chosen)?.finish(front));
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    Ok(vec![files::document(&name, &disk::read(path, MAX_FILE_BYTES)?)?])
}
