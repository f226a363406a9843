//! The library of docs and known errors, and the web pages, repositories and packages that fill it.
//!
//! It knows nothing of agents or providers: vectors come through an [`Embedder`].

mod docs;
mod errors;
mod index;
mod scope;
mod search;
mod source;
mod split;
mod store;
mod terms;
#[cfg(test)]
mod tests;
mod text;
mod vectors;
mod web;

pub use docs::Section;
pub use errors::KnownError;
pub use scope::Scope;
pub use source::{Document, Fetched, fetch, is_package, is_remote, npm_readme, npm_search};
pub use store::Library;
pub use vectors::Embedder;
pub use web::{Stories, read_page, read_page_at_origin, stories};
