//! The real binary, in scratch homes and projects, against servers on loopback.
//!
//! Ignored tests need the real model that `scripts/test.sh` fetches.

mod agent;
mod code_map;
mod commands;
mod compaction;
mod constraints;
mod context;
mod editor;
mod edits;
mod eval;
mod exposed;
mod git;
mod guidance;
mod lead;
mod library;
mod local;
mod permissions;
mod plugins;
mod prompt_cache;
mod pull;
mod questions;
mod rendering;
mod sandbox;
mod sessions;
mod settings;
mod setup;
mod shell;
mod skills;
mod support;
mod terminal;
mod tools;
mod undo;
mod web;
mod whole_file;
