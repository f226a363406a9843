//! Shows the model an image where a request or a call names one.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};

use super::Agent;
use crate::{event::human_size, message::Image, session::Record, words::is_among, workspace::Place};

const EXTENSIONS: &str = "png jpg jpeg gif webp";
const MAX_IMAGE_BYTES: usize = 5_000_000;
/// What every wire takes, each by a mark and its place in the file. Vendors refuse one that is sent as another type.
const KINDS: [(&str, usize, &[u8]); 4] =
    [("png", 0, b"\x89PNG"), ("jpeg", 0, b"\xFF\xD8\xFF"), ("gif", 0, b"GIF8"), ("webp", 8, b"WEBP")];

pub const ATTACHED: &str = "[the image is attached]";

/// `None` if the file is no image.
pub fn load(file: &Place) -> Result<Option<Image>> {
    let name = &file.name;
    let extension = Path::new(name).extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let stored = if is_among(EXTENSIONS, &extension) { file.stored().context(name.clone())? } else { None };
    let stored = stored.unwrap_or_default();
    let kind =
        KINDS.iter().find(|(_, at, mark)| stored.get(*at..).is_some_and(|rest| rest.starts_with(mark)));
    let Some((kind, ..)) = kind else { return Ok(None) };
    let [size, most] = [stored.len(), MAX_IMAGE_BYTES].map(|bytes| human_size(bytes as u64));
    ensure!(
        stored.len() <= MAX_IMAGE_BYTES,
        "{name} has {size}, and an image may have {most}; scale it down"
    );
    let data = BASE64_STANDARD.encode(stored).into();
    Ok(Some(Image { name: name.clone(), media_type: format!("image/{kind}"), data }))
}

impl Agent {
    /// Returns whether the file is an image. If so, it waits until the report on it has been recorded.
    pub(super) fn read_image(&mut self, file: &Place) -> Result<bool> {
        let (Some(image), traits) = (load(file)?, self.provider.traits()) else { return Ok(false) };
        ensure!(traits.sees, "{} is an image, and {} cannot see images", file.name, traits.name);
        self.images.push(image);
        Ok(true)
    }

    pub(super) fn record_images(&mut self) {
        for image in std::mem::take(&mut self.images) {
            self.session.record(Record::Image(image));
        }
    }
}
