//! What the registries share: choosing a release, and getting its docs.

use anyhow::{Context, Result, anyhow, ensure};
use sha2::Digest as _;

use super::{Fetched, archive, crates, files::Collection, npm, pypi};
use crate::{
    config::variable,
    event::Frontend,
    library::{
        text,
        web::{self, Status},
    },
    net,
    version::{self, is_same_package, split_version},
};

const MAX_ARCHIVE_BYTES: u64 = 200_000_000;
const MAX_VERSIONS_SHOWN: usize = 5;
const REGISTRIES: [&Registry; 3] = [&npm::REGISTRY, &crates::REGISTRY, &pypi::REGISTRY];

pub struct Registry {
    /// What a source starts with, before the colon.
    pub prefix: &'static str,
    /// The first of these that is set stands for `address`.
    pub variables: &'static [&'static str],
    pub address: &'static str,
    /// Of a package, at the registry with this address.
    pub releases: fn(address: &str, name: &str) -> Result<Vec<Release>>,
    /// Whether a file that is no doc has some in it, and how they are got out.
    pub holds_docs: fn(&str) -> bool,
    pub extract_docs: fn(&mut Collection),
}

impl Registry {
    pub fn address(&self) -> String {
        let given = self.variables.iter().copied().find_map(variable);
        given.as_deref().unwrap_or(self.address).trim_prefix("sparse+").trim_end_matches('/').into()
    }
}

#[derive(Default)]
pub struct Release {
    pub version: String,
    /// npm's other names for it, such as `latest`.
    pub tags: Vec<String>,
    pub is_withdrawn: bool,
    pub url: String,
    pub digest: Option<Digest>,
}

/// In hexadecimal.
pub enum Digest {
    Sha1(String),
    Sha256(String),
    Sha512(String),
}

impl Digest {
    fn is_of(&self, bytes: &[u8]) -> bool {
        let (expected, actual) = match self {
            Self::Sha1(expected) => (expected, hex::encode(sha1::Sha1::digest(bytes))),
            Self::Sha256(expected) => (expected, hex::encode(sha2::Sha256::digest(bytes))),
            Self::Sha512(expected) => (expected, hex::encode(sha2::Sha512::digest(bytes))),
        };
        expected.eq_ignore_ascii_case(&actual)
    }
}

pub struct Package<'a> {
    registry: &'static Registry,
    name: &'a str,
    /// As [`version::fits`] takes it.
    pub version: &'a str,
}

impl<'a> Package<'a> {
    /// Such as `npm:react@19`.
    pub fn parse(source: &'a str) -> Option<Self> {
        let (prefix, package) = source.split_once(':')?;
        Some(Self::new(REGISTRIES.into_iter().find(|registry| registry.prefix == prefix)?, package))
    }

    pub(super) fn new(registry: &'static Registry, package: &'a str) -> Self {
        let (name, version) = package.split_once("==").unwrap_or_else(|| split_version(package));
        Self { registry, name, version }
    }

    /// Whatever their versions.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let is_npm = self.registry.prefix == npm::REGISTRY.prefix;
        self.registry.prefix == other.registry.prefix
            && if is_npm { self.name == other.name } else { is_same_package(self.name, other.name) }
    }

    pub(super) fn fetch(&self, front: &mut dyn Frontend) -> Result<Fetched> {
        let (registry, address) = (self.registry, self.registry.address());
        let release = self.release(&address)?;
        let cover = format!("{}@{}", self.name.to_lowercase(), text::line(&release.version));
        let source = format!("{}:{cover}", registry.prefix);
        let (archive, _) =
            web::download(&net::with_password_of(&address, &release.url), "*/*", MAX_ARCHIVE_BYTES)?;
        let is_intact = release.digest.is_none_or(|digest| digest.is_of(&archive));
        ensure!(is_intact, "the archive of {source} does not match the registry's digest");
        let file = release.url.split(['?', '#']).next().unwrap_or_default();
        let mut docs = archive::docs(file, &archive, registry.holds_docs)
            .with_context(|| format!("cannot read the archive of {source}"))?;
        (registry.extract_docs)(&mut docs);
        let documents = docs.finish(front);
        ensure!(
            !documents.is_empty(),
            "{source} has no docs in its archive; import its repository or website"
        );
        Ok(Fetched { source, covers: vec![cover], documents })
    }

    fn release(&self, address: &str) -> Result<Release> {
        let Self { registry, name, version: wanted } = *self;
        let is_word = |word: &str| {
            !word.is_empty()
                && !word.starts_with('.')
                && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.~".contains(c))
        };
        let scoped = name.strip_prefix('@').and_then(|name| name.split_once('/'));
        let is_name = scoped.map_or(is_word(name), |(scope, name)| is_word(scope) && is_word(name));
        ensure!(
            is_name,
            "{name:?} is not a package's name; write {}:NAME or {0}:NAME@VERSION",
            registry.prefix
        );

        let mut releases =
            (registry.releases)(address, name).map_err(|error| match error.downcast_ref() {
                Some(Status(404)) => anyhow!("{} has no package {name}", net::without_password(address)),
                _ => error,
            })?;
        releases.sort_by_cached_key(|release| (!release.is_withdrawn, version::order(&release.version)));
        let tag = if wanted.is_empty() { "latest" } else { wanted };
        let tagged = releases.iter().position(|release| release.tags.iter().any(|own| own == tag));
        let index =
            tagged.or_else(|| releases.iter().rposition(|release| version::fits(&release.version, wanted)));
        index.map(|index| releases.swap_remove(index)).with_context(|| {
            let mut newest: Vec<_> =
                releases.iter().rev().map(|release| text::line(&release.version)).collect();
            newest.dedup();
            newest.truncate(MAX_VERSIONS_SHOWN);
            match newest.is_empty() {
                true => format!("{name} has no releases"),
                false => format!("{name} has no version {wanted}; the newest are {}", newest.join(", ")),
            }
        })
    }
}
