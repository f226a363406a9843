//! crates.io, or any registry with Cargo's sparse index.

use anyhow::{Context, Result};
use serde::Deserialize;

use super::{
    Document,
    files::Collection,
    package::{Digest, Registry, Release},
};
use crate::library::web;

pub const REGISTRY: Registry = Registry {
    prefix: "crate",
    variables: &["HAKO_CRATES_INDEX"],
    address: "https://index.crates.io",
    releases,
    holds_docs: is_root,
    extract_docs,
};

#[derive(Deserialize)]
struct Settings {
    /// Where archives are: a folder, or an address with markers in braces.
    dl: String,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    vers: String,
    cksum: String,
    #[serde(default)]
    yanked: bool,
}

/// Where a crate is in the index. Its name is ASCII.
fn folders(name: &str) -> String {
    match name.len() {
        length @ ..=2 => length.to_string(),
        3 => format!("3/{}", &name[..1]),
        _ => format!("{}/{}", &name[..2], &name[2..4]),
    }
}

fn releases(address: &str, name: &str) -> Result<Vec<Release>> {
    let lower = name.to_lowercase();
    let (entries, _) = web::listing(&format!("{address}/{}/{lower}", folders(&lower)), "text/plain")?;
    let Settings { dl } = web::json(&format!("{address}/config.json"), web::JSON)?;
    let template = if dl.contains('{') { dl } else { dl + "/{crate}/{version}/download" };
    let release = |line| {
        let entry =
            serde_json::from_str(line).ok().filter(|entry: &Entry| entry.name.eq_ignore_ascii_case(name));
        let Entry { name, vers, cksum, yanked } =
            entry.with_context(|| format!("the index of {name} is damaged"))?;
        let markers = [
            ("{crate}", &name),
            ("{version}", &vers),
            ("{prefix}", &folders(&name)),
            ("{lowerprefix}", &folders(&lower)),
            ("{sha256-checksum}", &cksum),
        ];
        let url = markers.iter().fold(template.clone(), |url, (marker, value)| url.replace(marker, value));
        Ok(Release {
            version: vers,
            is_withdrawn: yanked,
            url,
            digest: Some(Digest::Sha256(cksum)),
            ..Release::default()
        })
    };
    entries.lines().filter(|line| !line.trim().is_empty()).map(release).collect()
}

fn is_root(file: &str) -> bool {
    file.trim_prefix("src/") == "lib.rs"
}

fn extract_docs(collection: &mut Collection) {
    let Some(Document { name, text: code }) = collection.take(is_root) else { return };
    let (mut text, mut in_block) = (String::new(), false);
    for line in code.lines() {
        let docs = match line.trim_start().strip_prefix("/*!") {
            Some(rest) if !in_block => Some(rest),
            _ => in_block.then_some(line),
        };
        in_block = docs.is_some_and(|docs| !docs.trim_end().ends_with("*/"));
        let docs = docs.map(|docs| docs.trim_end().trim_suffix("*/"));
        // An indented one is an inner module's.
        text.extend(
            docs.or(line.strip_prefix("//!").map(|docs| docs.trim_prefix(' ')))
                .into_iter()
                .flat_map(|docs| [docs, "\n"]),
        );
    }
    collection.documents.extend((!text.trim().is_empty()).then_some(Document { name, text }));
}
