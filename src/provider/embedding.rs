//! The embedding role.

use anyhow::{Context, Result, bail};

use super::{Overflow, Provider, Remote};
use crate::{
    config::{ProviderKind, Settings},
    event::{Event, Frontend},
    library::Embedder,
};

/// Any model reads this much.
const MIN_TEXT_BYTES: usize = 100;

/// `None` if no model has the role.
pub fn embedder(settings: &Settings) -> Result<Option<Box<dyn Embedder>>> {
    let Some(settings) = settings.embedding() else { return Ok(None) };
    let ProviderKind::Remote(vendor) = settings.provider else {
        bail!("the built-in engine makes no embeddings; set embedding_model to PROVIDER/MODEL")
    };
    Ok(Some(Box::new(Remote::new(vendor, &settings).context("embedding_model")?)))
}

/// For work that can go on without one.
pub fn embedder_or_warning(settings: &Settings, front: &mut dyn Frontend) -> Option<Box<dyn Embedder>> {
    let warn =
        |error: &anyhow::Error| front.show(Event::Warning(&format!("ranking by words alone: {error:#}")));
    embedder(settings).inspect_err(warn).ok().flatten()
}

impl Embedder for Remote {
    fn model(&self) -> &str {
        &self.traits().name
    }

    /// Servers do not say how much their models read, so texts are shortened until they fit.
    fn embed(&self, texts: &[&str], front: &mut dyn Frontend) -> Result<Vec<Vec<f32>>> {
        let mut most = texts.iter().map(|text| text.len()).max().unwrap_or_default();
        loop {
            let starts: Vec<_> = texts.iter().map(|text| &text[..text.floor_char_boundary(most)]).collect();
            match Remote::embed(self, &starts, &mut |notice| front.show(Event::Notice(notice))) {
                Err(error) if error.is::<Overflow>() && most > MIN_TEXT_BYTES => most /= 2,
                vectors => return vectors,
            }
        }
    }
}
