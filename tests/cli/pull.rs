use std::fs;

use crate::support::{assert_has, fixture, hub, real_model};

const PULL: [&str; 3] = ["model", "pull", "acme/Tiny-GGUF"];

fn tiny_gguf() -> Vec<(String, Vec<u8>)> {
    vec![("tiny-Q4_K_M.gguf".into(), fs::read(fixture("tiny-qwen2.gguf")).unwrap())]
}

/// Random weights fail the self-test, which shows that they were fetched whole and converted.
#[test]
fn a_broken_download_resumes_or_restarts_and_a_misread_model_is_never_the_default() {
    for ignores_range in [false, true] {
        let (hub, sandbox) = hub::start("acme/Tiny-GGUF", tiny_gguf());
        hub.lock().unwrap().breaks = true;
        sandbox.run(&PULL).ends(1, "pull again to resume");
        *hub.lock().unwrap() = hub::Behaviour { ignores_range, ..Default::default() };
        sandbox.run(&PULL).ends(1, "tiny failed its self-test");
        let size = tiny_gguf()[0].1.len();
        assert_eq!(hub.lock().unwrap().asked_from, [size - size / 3]);

        assert_has(&sandbox.run(&["model", "list"]).ok().stdout, "failed its self-test");
        sandbox.ask("hi").ends(1, "is not installed");
        sandbox.run(&["model", "rm", "tiny"]).ends(0, "deleted");
    }
}

#[test]
fn an_altered_file_is_rejected() {
    let (hub, sandbox) = hub::start("acme/Tiny-GGUF", tiny_gguf());
    hub.lock().unwrap().alters_a_byte = true;
    sandbox.run(&PULL).ends(1, "does not match the hub's SHA-256");
    assert_eq!(fs::read_dir(sandbox.path("~/.hako/models")).unwrap().count(), 0);
}

#[test]
fn nothing_is_fetched_that_cannot_be_installed() {
    let (hub, sandbox) = hub::start("acme/Tiny-GGUF", tiny_gguf());
    sandbox.run(&["model", "pull", "qwen3-4b"]).ends(1, "the hub refused");
    sandbox.run(&["model", "pull", "../up"]).ends(1, "neither in the catalogue");
    sandbox.run(&["model", "pull", "acme/Tiny-GGUF", "--quant", "Q8_0"]).ends(1, "has no Q8_0 file");
    hub.lock().unwrap().claimed_size = Some(1 << 55);
    sandbox.run(&PULL).ends(1, "not enough disk space");
    sandbox.write("~/.hako/models/tiny.mlf2", "mine");
    sandbox.run(&PULL).ends(1, "another file is installed as tiny");
    assert!(hub.lock().unwrap().asked_from.is_empty());
}

#[test]
fn sharded_safetensors_are_quantized_on_the_way_in() {
    let (_hub, sandbox) = hub::start("acme/shards", hub::files_of(fixture("qwen2")));
    sandbox.run(&["model", "pull", "acme/shards", "--quant", "q8_0"]).ends(1, "self-test");
    assert_has(&sandbox.run(&["model", "info", "shards.rejected"]).ok().stdout, "16 Q8_0");
}

#[test]
#[ignore = "needs the real model"]
fn the_self_test_catches_a_real_model_that_is_misread() {
    let mut files = hub::files_of(real_model());
    let (_, config) = files.iter_mut().find(|(name, _)| name == "config.json").unwrap();
    *config = str::from_utf8(config).unwrap().replace("\"rope_theta\": 100000", "\"rope_theta\": 100").into();
    let (_hub, sandbox) = hub::start("acme/misread", files);
    sandbox.run(&["model", "pull", "acme/misread"]).ends(1, "failed its self-test");
}
