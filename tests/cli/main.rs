//! The real binary, in scratch homes and projects, against servers on loopback.
//!
//! Ignored tests need the real model that `scripts/test.sh` fetches.

mod agent;
mod local;
mod permissions;
mod pull;
mod settings;
mod support;
mod terminal;
mod tools;
mod whole_file;
