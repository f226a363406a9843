use std::{collections::BTreeMap, fs, sync::Arc};

use hako_engine::{Conversion, Cpu, MAX_BATCH, Model, Options, Recipe, Source, State, Token};
use serde::Deserialize;

use crate::{all_logits, fixture, load};

/// Written by `tools/make_references.py`.
#[derive(Deserialize)]
struct Expected {
    tokens: Vec<Token>,
    logits: BTreeMap<usize, Vec<f32>>,
    text: String,
    text_tokens: Vec<Token>,
}

fn expected(name: &str) -> Expected {
    serde_json::from_slice(&fs::read(fixture(name).join("expected.json")).unwrap()).unwrap()
}

fn worst_difference(model: &Arc<Model>, cpu: Cpu, expected: &Expected) -> f32 {
    let mut state = State::new(Arc::clone(model), 128, Options { cpu, threads: 2 });
    let rows = all_logits(&mut state, &expected.tokens, || MAX_BATCH);
    let pairs = expected.logits.iter().flat_map(|(&position, want)| {
        assert_eq!(rows[position].len(), want.len());
        rows[position].iter().zip(want)
    });
    pairs.map(|(got, want)| (got - want).abs()).max_by(f32::total_cmp).unwrap()
}

#[test]
fn logits_and_tokens_match_transformers() {
    for name in ["qwen2", "qwen3", "llama"] {
        let (model, expected) = (load(name, None), expected(name));
        assert_eq!(model.tokenizer().encode(&expected.text), expected.text_tokens, "{name}");
        for cpu in Cpu::available() {
            // Logits spread over about ±4, and the KV cache rounds values to bytes.
            let worst = worst_difference(&model, cpu, &expected);
            assert!(worst < 0.06, "{name} on {cpu:?} is off by {worst}");
        }
    }
}

#[test]
fn quantized_models_stay_near_transformers() {
    for (recipe, bound) in [(Recipe::Q8_0, 0.25), (Recipe::Q4_K_M, 1.2)] {
        let worst = worst_difference(&load("qwen3", Some(recipe)), Cpu::best(), &expected("qwen3"));
        assert!((0.06..bound).contains(&worst), "{recipe} is off by {worst}");
    }
}

#[test]
fn logits_are_identical_for_any_batches_and_threads() {
    let mut random = fastrand::Rng::with_seed(7);
    let tokens: Vec<Token> = (0..300).map(|_| random.u32(..288)).collect();
    let bits = |row: &[f32]| row.iter().map(|logit| logit.to_bits()).collect::<Vec<_>>();
    for model in [load("tiny-qwen2.gguf", None), load("qwen3", Some(Recipe::Q4_K_M)), load("llama", None)] {
        for cpu in Cpu::available() {
            let state = |threads| State::new(Arc::clone(&model), 300, Options { cpu, threads });
            let alone = all_logits(&mut state(1), &tokens, || 1);
            for (threads, largest) in [(2, MAX_BATCH), (3, 9), (5, 70)] {
                let mut state = state(threads);
                // What an abandoned sequence left in the cache must not show.
                state.feed(&[5; 300], 0, &mut |_| true).unwrap();
                state.truncate(0);
                let batched = all_logits(&mut state, &tokens, || random.usize(1..=largest));
                assert!(
                    alone.iter().zip(&batched).all(|(a, b)| bits(a) == bits(b)),
                    "{cpu:?}, {threads} threads"
                );

                state.truncate(0);
                let last = state.feed(&tokens, 1, &mut |_| true).unwrap();
                assert_eq!(bits(last.rows().next().unwrap()), bits(&alone[299]));
            }
        }
    }
}

#[test]
fn gguf_version_2_and_a_saved_conversion_hold_one_model() {
    let folder = tempfile::tempdir().unwrap();
    let saved = folder.path().join("tiny.mlf2");
    let conversion = Conversion::new(Source::open(&fixture("tiny-qwen2.gguf")).unwrap(), None);
    conversion.save(&saved, &mut |_, _| true).unwrap();
    assert_eq!(fs::metadata(&saved).unwrap().len(), conversion.size());

    let models = [
        load("tiny-qwen2.gguf", None),
        load("tiny-qwen2.v2.mlf2", None),
        Arc::new(Model::open(&saved).unwrap()),
    ];
    let [gguf, version_2, version_3] = models.map(|model| {
        let (tokens, info) = (model.tokenizer().encode("in the thin theme 12"), model.header().info.clone());
        let logits = all_logits(&mut State::new(model, 64, Options::default()), &tokens, || 8);
        (tokens, logits, info.chat_format, info.splitter, info.stop_tokens)
    });
    assert!(gguf == version_2 && gguf == version_3);
}

/// Users keep such files, so this one is never regenerated.
#[test]
fn a_released_version_3_file_still_runs() {
    let model = Arc::new(Model::open(&fixture("qwen3.v3.mlf2")).unwrap());
    let expected = expected("qwen3");
    assert_eq!(model.tokenizer().encode(&expected.text), expected.text_tokens);
    assert!(worst_difference(&model, Cpu::best(), &expected) < 1.2);
}
