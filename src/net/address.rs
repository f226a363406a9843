//! URLs as people and pages write them.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use oxiri::{Iri, IriRef};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use regex::Regex;

use super::origin;

/// What browsers take in an address, and servers do not.
const FORBIDDEN: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'\\')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

/// Where `reference` leads from `base`. The error quotes neither, because they may hold a password.
pub fn resolve(base: &str, reference: &str) -> Result<String> {
    let [base, reference] =
        [base, reference].map(|url| utf8_percent_encode(url.trim(), FORBIDDEN).to_string());
    // Only the server is checked: queries often have brackets, which the standard forbids.
    let server = base.splitn(4, '/').take(3).collect::<Vec<_>>().join("/");
    let server = Iri::parse(server.split(['?', '#']).next().unwrap_or_default()).ok();
    server.filter(|server| matches!(&*server.scheme().to_lowercase(), "http" | "https") && server.authority().is_some()).context(
        "this is not an http:// or https:// address; in a password, write / ? # and @ as %2F %3F %23 and %40",
    )?;
    Ok(Iri::parse_unchecked(base).resolve_unchecked(&IriRef::parse_unchecked(reference)).into_inner())
}

/// For any text with addresses in it. Over HTTP the user's name goes too, because it is often a token.
pub fn without_password(text: &str) -> String {
    static SECRET: LazyLock<Regex> = LazyLock::new(|| {
        // The second form is a password with a slash in it, which is wrong but no less secret.
        let user = r"(?:[^/?# ]*|[^/?#:\[ ]*:(?:[0-9]*[^0-9/?# ]|[/?#])[^ ]*)@";
        Regex::new(&format!(r"(?i-u:(https?://)){user}|(://[^/:@ ]*):[^/ ]*(@)")).expect("a valid pattern")
    });
    if text.contains('@') { SECRET.replace_all(text, "$1$2$3").into_owned() } else { text.into() }
}

/// Gives `url` the user and password of `trusted`, if both are on one server.
pub fn with_password_of(trusted: &str, url: &str) -> String {
    let on_that_server = || {
        let path = url
            .strip_prefix(&origin(trusted).ok()?)
            .filter(|path| path.starts_with('/') && !path.starts_with("//"))?;
        resolve(trusted, path).ok()
    };
    on_that_server().unwrap_or_else(|| url.into())
}
