//! PyPI, or any index with the simple API. Its HTML form is the one that all of them serve.

use anyhow::Result;
use htmd::node::Node;
use percent_encoding::percent_decode_str;

use super::{
    Document,
    files::Collection,
    package::{Digest, Registry, Release},
};
use crate::{
    library::web::{self, html},
    net,
};

pub const REGISTRY: Registry = Registry {
    prefix: "pypi",
    variables: &["PIP_INDEX_URL", "UV_DEFAULT_INDEX"],
    address: "https://pypi.org/simple",
    releases,
    holds_docs: is_metadata,
    extract_docs,
};

fn releases(address: &str, name: &str) -> Result<Vec<Release>> {
    let parts: Vec<_> = name.split(['-', '_', '.']).filter(|part| !part.is_empty()).collect();
    let (page, base) = web::listing(&format!("{address}/{}/", parts.join("-").to_lowercase()), "text/html")?;
    let release = |link: &Node| {
        let target = net::resolve(&base, &link.attr("href")?).ok()?;
        let (url, fragment) = target.split_once('#').unwrap_or((&target, ""));
        let file = percent_decode_str(url.split('?').next()?.rsplit('/').next()?).decode_utf8_lossy();
        let version = match file.strip_suffix(".tar.gz").or(file.strip_suffix(".zip")) {
            Some(stem) => stem.get(name.len() + 1..)?,
            None => file.strip_suffix(".whl")?.split('-').nth(1)?,
        };
        let digest = match fragment.split_once('=') {
            Some(("sha256", digest)) => Some(Digest::Sha256(digest.into())),
            Some(("sha512", digest)) => Some(Digest::Sha512(digest.into())),
            _ => None,
        };
        let is_withdrawn = link.attr("data-yanked").is_some();
        Some(Release { version: version.into(), is_withdrawn, url: url.into(), digest, ..Release::default() })
    };
    let mut releases = html::elements(&html::parse(&page).root(), "a", release);
    // Of equals the last is taken, and only the source has the docs folder.
    releases.sort_by_key(|release| !release.url.contains(".whl"));
    Ok(releases)
}

fn is_metadata(file: &str) -> bool {
    file == "PKG-INFO"
        || file
            .split_once('/')
            .is_some_and(|(folder, file)| folder.ends_with(".dist-info") && file == "METADATA")
}

/// The metadata ends with the README, which a wheel has nowhere else.
fn extract_docs(collection: &mut Collection) {
    let Some(metadata) = collection.take(is_metadata) else { return };
    let (fields, text) = metadata.text.split_once("\n\n").unwrap_or_default();
    if !collection.has_readme() && !text.trim().is_empty() {
        let is_markdown = fields.to_lowercase().contains("\ndescription-content-type: text/markdown");
        let name = if is_markdown { "README.md" } else { "README.rst" };
        collection.documents.push(Document { name: name.into(), text: text.into() });
    }
}
