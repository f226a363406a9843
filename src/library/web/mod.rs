//! Reads pages and files from the web. No message has an address's password in it.

pub mod html;
mod news;

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;

pub use news::{Stories, stories};

use super::{Document, text};
use crate::{
    net::{self, Request, Response},
    workspace::MAX_FILE_BYTES,
};

const PATIENCE: Duration = Duration::from_secs(60);
/// npm describes every version of a package in one answer.
const MAX_LISTING_BYTES: u64 = 200_000_000;
const PAGE_TYPES: &str = "text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.1";
pub const JSON: &str = "application/json";

#[derive(Debug, thiserror::Error)]
#[error("the server answered HTTP {0}")]
pub struct Status(pub u16);

/// Any answer but success is a [`Status`].
fn get(url: &str, accept: &str, may_leave: bool) -> Result<Response> {
    let request =
        Request { patience: PATIENCE, ..Request::get(net::resolve(url, url)?) }.header("accept", accept);
    let response = if may_leave { request.follow()? } else { request.follow_at_origin()? };
    ensure!(response.status / 100 == 2, Status(response.status));
    Ok(response)
}

/// The body, and the address that it came from in the end.
pub fn download(url: &str, accept: &str, most_bytes: u64) -> Result<(Vec<u8>, String)> {
    let read = || {
        let mut response = get(url, accept, true)?;
        anyhow::Ok((response.bytes(most_bytes)?, response.url))
    };
    read().with_context(|| net::without_password(url))
}

/// A service's own answer, as [`download`] gives it.
pub fn listing(url: &str, accept: &str) -> Result<(String, String)> {
    let (bytes, url) = download(url, accept, MAX_LISTING_BYTES)?;
    Ok((String::from_utf8_lossy_owned(bytes), url))
}

pub fn json<T: DeserializeOwned>(url: &str, accept: &str) -> Result<T> {
    let answer = serde_json::from_str(&listing(url, accept)?.0);
    answer.with_context(|| format!("{} did not answer with the expected JSON", net::without_password(url)))
}

/// HTML becomes Markdown, and other text stays as it is.
pub fn page(url: &str, may_leave: bool) -> Result<Document> {
    let read = || {
        let mut response = get(url, PAGE_TYPES, may_leave)?;
        let declared = response.header("content-type").unwrap_or_default().to_lowercase();
        let kind = declared.split(';').next().unwrap_or_default().trim();
        let charset = declared.split(';').find_map(|field| field.trim().strip_prefix("charset="));
        let is_text = kind.starts_with("text/")
            || ["json", "xml", "yaml", "toml", "script"].iter().any(|end| kind.ends_with(end));
        // Servers say that much of any file that they do not know.
        if !is_text && !["", "application/octet-stream"].contains(&kind) {
            bail!("it is {}, not text", text::line(kind));
        }
        let text =
            text::decode(&response.bytes(MAX_FILE_BYTES)?, charset.unwrap_or_default().trim_matches('"'))?;
        let address = net::without_password(&response.url);
        let path = address.split(['?', '#']).next().unwrap_or_default().trim_end_matches('/');
        let name = path.rsplit('/').next().unwrap_or_default();
        let is_named_html = html::is_named(name);
        Ok(if kind.contains("html") || (is_named_html && kind != "text/markdown") {
            html::check(&text)?;
            let stem = name.rsplit_once('.').filter(|_| is_named_html).map_or(name, |(stem, _)| stem);
            Document { name: format!("{stem}.md"), text: html::to_markdown(&text, Some(&address)) }
        } else {
            Document { name: format!("{name}{}", if is_named_html { ".md" } else { "" }), text }
        })
    };
    read().with_context(|| net::without_password(url))
}

pub fn read_page(url: &str) -> Result<String> {
    Ok(page(url, true)?.text)
}

/// For when the user has approved this address's server, and no other.
pub fn read_page_at_origin(url: &str) -> Result<String> {
    Ok(page(url, false)?.text)
}
