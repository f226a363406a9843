//! Which docs suit a project.

use super::version;

#[derive(Clone, Copy, Default)]
pub struct Scope<'a> {
    /// The project's dependencies and stack, with their versions where known.
    pub packages: &'a [(String, Option<String>)],
    /// Docs that cover only other packages are left out.
    pub only_those: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    Preferred,
    Allowed,
    LeftOut,
}

impl Scope<'_> {
    pub(super) fn fit(&self, covers: &[String]) -> Fit {
        let covers: Vec<_> = covers.iter().map(|cover| split_version(cover)).collect();
        let is_used_at = |name: &str, version: Option<&str>| {
            self.packages.iter().any(|(used, at)| {
                let both = version.zip(at.as_deref());
                is_same_package(used, name) && both.is_none_or(|(a, b)| version::are_compatible(a, b))
            })
        };
        // One source may cover several versions of a package.
        let suits = |name: &str| {
            covers
                .iter()
                .any(|&(other, version)| is_same_package(other, name) && is_used_at(name, Some(version)))
        };
        let used: Vec<_> =
            covers.iter().map(|&(name, _)| name).filter(|name| is_used_at(name, None)).collect();
        match used.is_empty() {
            true if covers.is_empty() || !self.only_those => Fit::Allowed,
            false if used.into_iter().all(suits) => Fit::Preferred,
            _ => Fit::LeftOut,
        }
    }
}

/// `@types/node@22` is `@types/node` and `22`. The version may be empty.
pub fn split_version(package: &str) -> (&str, &str) {
    package.rsplit_once('@').filter(|(name, _)| !name.is_empty()).unwrap_or((package, ""))
}

/// Registries take `Serde_JSON` for `serde-json`.
pub fn is_same_package(a: &str, b: &str) -> bool {
    let usual = |byte: u8| if matches!(byte, b'_' | b'.') { b'-' } else { byte.to_ascii_lowercase() };
    a.len() == b.len() && a.bytes().map(usual).eq(b.bytes().map(usual))
}
