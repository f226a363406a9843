//! npm's registry.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;

use super::{
    files::is_readme,
    package::{Digest, Package, Registry, Release},
};
use crate::{
    event::Warnings,
    library::{text, web},
    net,
};

/// The short form leaves out each version's README.
const SHORT_FORM: &str = "application/vnd.npm.install-v1+json, application/json;q=0.8";
const WEBSITE: &str = "https://www.npmjs.com/package";
const MAX_RESULTS: usize = 250;

pub const REGISTRY: Registry = Registry {
    prefix: "npm",
    variables: &["npm_config_registry", "NPM_CONFIG_REGISTRY"],
    address: "https://registry.npmjs.org",
    releases,
    holds_docs: |_| false,
    extract_docs: |_| {},
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Listing {
    #[serde(rename = "dist-tags")]
    tags: HashMap<String, String>,
    versions: HashMap<String, Version>,
}

#[derive(Deserialize)]
struct Version {
    dist: Archive,
}

#[derive(Deserialize)]
struct Archive {
    tarball: String,
    /// Old packages have only the other.
    integrity: Option<String>,
    shasum: Option<String>,
}

fn releases(address: &str, name: &str) -> Result<Vec<Release>> {
    let Listing { tags, versions } =
        web::json(&format!("{address}/{}", name.replace('/', "%2f")), SHORT_FORM)?;
    let release = |(version, Version { dist }): (String, _)| {
        let strong =
            dist.integrity.iter().flat_map(|all| all.split(' ')).find_map(|one| one.strip_prefix("sha512-"));
        let strong = strong
            .map(|digest| Digest::Sha512(hex::encode(BASE64_STANDARD.decode(digest).unwrap_or_default())));
        let tags =
            tags.iter().filter(|(_, tagged)| **tagged == version).map(|(tag, _)| tag.clone()).collect();
        let digest = strong.or(dist.shasum.map(Digest::Sha1));
        Release { version, tags, url: dist.tarball, digest, ..Release::default() }
    };
    Ok(versions.into_iter().map(release).collect())
}

/// `package` is `NAME` or `NAME@VERSION`.
pub fn readme(package: &str) -> Result<String> {
    let mut fetched = Package::new(&REGISTRY, package.trim_prefix("npm:")).fetch(&mut Warnings::default())?;
    let first = fetched.documents.swap_remove(0);
    ensure!(is_readme(&first.name), "{} has no README", fetched.source);
    Ok(first.text)
}

#[derive(Deserialize)]
struct Results {
    objects: Vec<Found>,
}

#[derive(Deserialize)]
struct Found {
    package: Summary,
}

#[derive(Deserialize)]
struct Summary {
    name: String,
    version: String,
    description: Option<String>,
}

/// A list in Markdown.
pub fn search(words: &str, limit: usize) -> Result<String> {
    let query = net::query(&[("text", words), ("size", &limit.min(MAX_RESULTS).to_string())]);
    let results: Results = web::json(&format!("{}/-/v1/search?{query}", REGISTRY.address()), web::JSON)?;
    let entry = |Found { package: Summary { name, version, description } }| {
        let link = text::link(&text::escape(&name), &format!("{WEBSITE}/{name}"));
        let description =
            description.filter(|words| !words.is_empty()).map_or_default(|words| format!(": {words}"));
        text::line(&format!("- {link} {version}{description}")) + "\n"
    };
    Ok(results.objects.into_iter().take(limit).map(entry).collect())
}
