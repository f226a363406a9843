//! Corrects the spelling in some files: `cargo run --release --example spell_check README.md`
//!
//! `hako --continue` then has `:diff` and `:undo` for what it did.

use anyhow::{Result, ensure};
use hako::{Assistant, Options};

fn main() -> Result<()> {
    let hako = hako::start();
    let files: Vec<_> = std::env::args().skip(1).collect();
    ensure!(!files.is_empty(), "usage: spell_check FILE...");
    let mut assistant = Assistant::open(&hako, Options { trust: true, ..Options::default() })?;
    for file in &files {
        assistant.add(file)?;
        // A file with no mistakes may end in an error: the model was asked for a change, and made none.
        match assistant.ask(&format!("Fix the spelling mistakes in `{file}`")) {
            Ok(report) => println!("{file}: {report}"),
            Err(error) => eprintln!("{file}: {error:#}"),
        }
        assistant.drop(file)?;
    }
    Ok(())
}
