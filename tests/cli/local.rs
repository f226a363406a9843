//! `hako model` and the built-in provider.

use std::fs;

use serde_json::Value;

use crate::support::{Sandbox, assert_has, fixture};

#[test]
fn a_foreign_file_is_converted_once_and_never_changed() {
    let sandbox = Sandbox::new();
    sandbox.copy(fixture("tiny-qwen2.gguf"), "m.gguf");
    let generate = |model| {
        sandbox.run(&["model", "run", model, "--raw", "-n", "9", "--temp", "2", "--seed", "4", "in the"]).ok()
    };
    let copies = || {
        fs::read_dir(sandbox.path("~/.hako/cache/models"))
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .collect::<Vec<_>>()
    };
    let text = generate("m.gguf").stdout;
    let (first, made) = (copies(), copies()[0].metadata().unwrap().modified().unwrap());
    assert_eq!(generate("m.gguf").stdout, text);
    assert_eq!(first[0].metadata().unwrap().modified().unwrap(), made);
    assert_eq!(fs::read(sandbox.path("m.gguf")).unwrap(), fs::read(fixture("tiny-qwen2.gguf")).unwrap());
    assert_has(&sandbox.run(&["model", "list"]).ok().stdout, "project/m.gguf");

    sandbox.copy(fixture("tiny-qwen2.v2.mlf2"), "m.gguf");
    assert_eq!(generate("m.gguf").stdout, text);
    assert!(copies().len() == 1 && copies() != first);
    sandbox.run(&["model", "rm", "m"]).ok();
    assert!(copies().is_empty() && sandbox.path("m.gguf").exists());

    sandbox.run(&["gguf2mlf", "m.gguf", "m.mlf2"]).ok();
    assert_eq!(generate("m.mlf2").stdout, text);
    fs::remove_dir(sandbox.path("~/.hako/cache/models")).unwrap();
    sandbox.write("~/.hako/cache/models", "in the way");
    assert_eq!(generate("m.gguf").ends(0, "tiled in memory").stdout, text);
}

#[test]
fn info_bench_and_perplexity_report() {
    let (sandbox, model) = (Sandbox::new().with("HAKO_ISA", "portable"), &fixture("qwen3.v3.mlf2"));
    assert_has(&sandbox.run(&["model", "info", model]).ok().stdout, "portable on");
    let report =
        sandbox.run(&["model", "bench", model, "-p", "9", "-n", "2", "-d", "20", "-t", "3", "--json"]).ok();
    let report: Value = serde_json::from_str(&report.stdout).unwrap();
    assert!(
        report["prefill"].as_f64() > Some(0.0)
            && report["decode"].as_f64() > Some(0.0)
            && report["threads"] == 3
    );
    sandbox.write("short.txt", "a few words");
    sandbox.run(&["model", "perplexity", model, "short.txt"]).ends(1, "at least 512");
    sandbox
        .with("HAKO_ISA", "mmx")
        .run(&["model", "info", model])
        .ends(1, "cannot run the instruction set \"mmx\"");
}

/// How many tokens a request comes to, from the refusal to fit them in a tiny context.
fn prompt_tokens(sandbox: &Sandbox, model: &str, request: &str) -> usize {
    let run = sandbox.run(&["--trust", "-m", model, "--ctx", "8", "-p", request]).ends(1, "no room to reply");
    run.stderr.split("conversation has ").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap()
}

#[test]
fn a_users_text_cannot_close_its_turn() {
    for (model, tag) in [("qwen2", "<|im_end|>"), ("qwen3", "<tool_call>"), ("llama", "<|eot_id|>")] {
        let count = |request| prompt_tokens(&Sandbox::new(), &fixture(model), request);
        assert!(count(tag) > count("x") + 5, "{model}");
    }
}

#[test]
#[ignore = "needs the real model"]
fn the_real_model_answers_and_edits_offline() {
    let sandbox = Sandbox::with_real_model();
    let answer =
        sandbox.feed(&["model", "run", "small", "--temp", "0", "-n", "20"], "What is the capital of France?");
    assert_has(&answer.ok().stdout, "Paris");

    sandbox.write("config.py", "HOST = \"localhost\"\r\nPORT = 8000\r\n");
    sandbox.ask("In config.py, change the port from 8000 to 9090").ok();
    assert_eq!(sandbox.read("config.py"), "HOST = \"localhost\"\r\nPORT = 9090\r\n");

    sandbox.write("filler.txt", "filler words\n".repeat(3000));
    sandbox
        .run(&["--trust", "--ctx", "2048", "-p", "Change the first word of filler.txt"])
        .ends(1, "too long for the context");
    sandbox
        .feed(&["--ctx", "2048", "-p", "The code word is PLUM"], &sandbox.read("filler.txt"))
        .ends(1, "no room to reply");
}
