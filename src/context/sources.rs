//! Where docs come from: a plugin's source, or else one of the library's own.

use std::{path::Path, sync::Arc};

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::json;

use crate::{
    event::Frontend,
    library::{self, Document, Fetched},
    plugin::{Plugin, Setting},
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    covers: Vec<String>,
    documents: Vec<Named>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
    text: String,
}

fn owner<'a>(source: &str, plugins: &'a [Arc<Plugin>]) -> Option<(&'a Plugin, &'a str)> {
    plugins.iter().find_map(|plugin| {
        let own = plugin.manifest.sources.iter().find(|own| source.starts_with(&own.prefix))?;
        Some((&**plugin, &*own.run))
    })
}

/// Whether it names something other than a path.
pub fn is_source(text: &str, plugins: &[Arc<Plugin>]) -> bool {
    owner(text, plugins).is_some() || library::is_remote(text)
}

pub fn fetch(
    source: &str,
    folder: &Path,
    plugins: &[Arc<Plugin>],
    front: &mut dyn Frontend,
) -> Result<Fetched> {
    let Some((plugin, line)) = owner(source, plugins) else { return library::fetch(source, folder, front) };
    let input = json!({ "event": "import", "source": source });
    let Answer { covers, documents } =
        plugin.run(line, input, Setting { project: folder, sandbox: None }, front)?;
    ensure!(!documents.is_empty(), "the plugin {} gave no documents for {source}", plugin.name);
    let documents = documents.into_iter().map(|Named { name, text }| Document { name, text }).collect();
    Ok(Fetched { source: source.into(), covers, documents })
}
