//! hako, a terminal coding agent. `docs/architecture.md` is the map.
//!
//! Each group of modules imports only from the groups after it.

mod cli;

mod eval;
mod front;

mod command;

mod term;

mod agent;

mod context;
mod provider;

mod plugin;

mod library;
mod map;
mod permit;
mod session;
mod tool;

mod config;
mod event;
mod git;
mod interrupt;
mod machine;
mod markup;
mod message;
mod models;
mod net;
mod process;
mod version;
mod words;
mod workspace;

pub use cli::main;
pub use front::embedded::{Assistant, Options, Started, start};
