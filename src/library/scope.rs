//! Which docs suit a project.

use crate::version::{self, is_same_package, split_version};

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
