use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
};

use hako_engine::{DiskCache, Model, Options, State, Token};

use crate::{fixture, load};

const ROOMY: u64 = 1 << 30;

fn text(seed: u64, length: usize) -> Vec<Token> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..length).map(|_| random.u32(10..300)).collect()
}

fn new_state(model: &Arc<Model>) -> State {
    State::new(Arc::clone(model), 2048, Options::default())
}

fn save(folder: &Path, most_bytes: u64, model: &Arc<Model>, tokens: &[Token]) {
    let mut state = new_state(model);
    state.feed(tokens, 0, &mut |_| true).unwrap();
    DiskCache::new(folder.into(), most_bytes).save(&state, &mut |_, _| true).unwrap();
}

/// How many tokens come back. What is computed after them must be exactly what it is without a cache.
fn restore(folder: &Path, model: &Arc<Model>, tokens: &[Token]) -> usize {
    let (mut state, longer) = (new_state(model), [tokens, &[7]].concat());
    DiskCache::new(folder.into(), ROOMY).restore(&mut state, tokens, &mut |_, _| true);
    let restored = state.tokens().len();
    let logits = |state: &mut State| {
        let unread = &longer[state.tokens().len()..];
        state.feed(unread, 1, &mut |_| true).unwrap().rows().next().unwrap().to_vec()
    };
    assert_eq!(logits(&mut state), logits(&mut new_state(model)));
    restored
}

fn files(folder: &Path) -> Vec<PathBuf> {
    folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn size(folder: &Path) -> u64 {
    files(folder).iter().map(|file| file.metadata().unwrap().len()).sum()
}

#[test]
fn any_shared_start_comes_back_exactly() {
    for name in ["qwen3", "llama"] {
        let (scratch, model, tokens) = (tempfile::tempdir().unwrap(), load(name, None), text(1, 601));
        let folder = &scratch.path().join("private");
        for length in [5, 270, 601] {
            save(folder, ROOMY, &model, &tokens[..length]);
        }
        assert_eq!(files(folder).len(), 3, "an outgrown block is kept");
        assert!(
            files(folder)
                .iter()
                .chain([folder])
                .all(|path| path.metadata().unwrap().permissions().mode() & 0o77 == 0)
        );
        for shared in [0, 1, 17, 255, 256, 257, 600, 601] {
            assert_eq!(restore(folder, &model, &[&tokens[..shared], &[3; 40]].concat()), shared);
        }
    }
}

#[test]
fn the_key_is_the_models_content() {
    let (scratch, tokens) = (tempfile::tempdir().unwrap(), text(1, 100));
    let (folder, path) = (&scratch.path().join("cache"), &scratch.path().join("m.mlf2"));
    let mut bytes = fs::read(fixture("qwen3.v3.mlf2")).unwrap();
    let install = |bytes: &[u8]| {
        fs::write(scratch.path().join("new"), bytes).unwrap();
        fs::rename(scratch.path().join("new"), path).unwrap();
        Arc::new(Model::open(path).unwrap())
    };
    let first = install(&bytes);
    save(folder, ROOMY, &first, &tokens);
    let copy = install(&bytes);
    assert_eq!(restore(folder, &copy, &tokens), 100);
    let in_the_weights = (bytes.len() - 2000) & !63;
    bytes[in_the_weights] ^= 1;
    assert_eq!(restore(folder, &install(&bytes), &tokens), 0);
}

#[test]
fn a_damaged_block_is_a_miss_and_is_stored_again() {
    let (scratch, model, tokens) = (tempfile::tempdir().unwrap(), load("qwen2", None), text(1, 600));
    let (folder, mut random) = (scratch.path(), fastrand::Rng::with_seed(2));
    for round in 0..30 {
        save(folder, ROOMY, &model, &tokens);
        assert_eq!(restore(folder, &model, &tokens), 600);
        let file = random.choice(files(folder)).unwrap();
        let mut bytes = fs::read(&file).unwrap();
        let (anywhere, early) = (random.usize(..bytes.len()), random.usize(..36));
        match round % 3 {
            0 => bytes.truncate(anywhere),
            1 => bytes[anywhere.max(1088)] ^= 4,
            _ => bytes[early] ^= 64,
        }
        fs::write(file, bytes).unwrap();
        assert!(restore(folder, &model, &tokens) < 600);
    }
}

#[test]
fn the_cap_drops_what_was_used_longest_ago_and_ends_before_starts() {
    let (scratch, model) = (tempfile::tempdir().unwrap(), load("qwen2", None));
    let folder = scratch.path();
    save(folder, ROOMY, &model, &text(1, 512));
    let cap = size(folder) * 5 / 2;
    for seed in [2, 1, 3] {
        save(folder, cap, &model, &text(seed, 512));
    }
    assert_eq!([1, 2, 3].map(|seed| restore(folder, &model, &text(seed, 512))), [512, 256, 512]);
    save(folder, cap, &model, &text(4, 1500));
    assert!(size(folder) <= cap && restore(folder, &model, &text(4, 1500)) == 1280);
}

#[test]
fn several_instances_share_a_folder() {
    let (scratch, model) = (tempfile::tempdir().unwrap(), load("qwen2", None));
    let (folder, cap) = (scratch.path(), 600_000);
    let work = |instance: u64| {
        for round in 0..15 {
            let tokens = [text(round % 2, 300), text(instance, 20 * round as usize)].concat();
            save(folder, cap, &model, &tokens);
            restore(folder, &model, &tokens);
        }
    };
    thread::scope(|scope| (0..3).for_each(|instance| drop(scope.spawn(move || work(instance)))));
    assert!(size(folder) <= cap);
}
