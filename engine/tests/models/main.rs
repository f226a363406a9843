//! The engine through its public interface, on files that other programs wrote.

mod bad_files;
mod disk_cache;
mod generation;
mod logits;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use hako_engine::{Conversion, Model, Recipe, Source, State, Token};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn load(name: &str, recipe: Option<Recipe>) -> Arc<Model> {
    Arc::new(Conversion::new(Source::open(&fixture(name)).unwrap(), recipe).load(&mut |_, _| true).unwrap())
}

/// Every token's logits, fed in batches of the sizes given.
fn all_logits(state: &mut State, mut tokens: &[Token], mut size: impl FnMut() -> usize) -> Vec<Vec<f32>> {
    let mut rows = Vec::new();
    while !tokens.is_empty() {
        let batch = tokens.split_off(..size().min(tokens.len())).unwrap();
        rows.extend(state.feed(batch, batch.len(), &mut |_| true).unwrap().rows().map(Vec::from));
    }
    rows
}
