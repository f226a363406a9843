//! Nothing is read twice: not in the next turn, and not after a restart.

use std::fs;

use serde_json::Value;

use crate::support::{
    Sandbox, assert_has,
    pty::Pty,
    puppet::{self, reciting},
    wait_until,
};

const CACHE: &str = "~/.hako/cache/prompts";
/// Its tokens are not those that its text would be given.
const REPLY: [&str; 6] = ["<think>", "X", "</think>", "t", "h", "e"];

fn sandbox(settings: &str) -> Sandbox {
    let sandbox = Sandbox::new().traced();
    puppet::install(&sandbox, &format!("think = true\n{settings}"), reciting(&REPLY));
    sandbox
}

fn tokens(reply: &Value, key: &str) -> Vec<Value> {
    reply[key].as_array().unwrap().clone()
}

fn cached(reply: &Value) -> usize {
    reply["cached"].as_u64().unwrap() as usize
}

/// Each prompt goes on from the reply before it, and little of that is read again.
#[track_caller]
fn assert_only_new_tokens_are_read(trace: &[Value]) {
    for pair in trace.windows(2) {
        let earlier = [tokens(&pair[0], "prompt_tokens"), tokens(&pair[0], "written_tokens")].concat();
        assert!(tokens(&pair[1], "prompt_tokens").starts_with(&earlier));
        assert!(cached(&pair[1]) + 16 >= earlier.len(), "{} of {}", cached(&pair[1]), earlier.len());
    }
}

#[test]
fn a_session_reads_only_its_new_tokens_across_turns_and_launches() {
    let sandbox = sandbox("");
    sandbox.type_in("one\ntwo\nthree\n");
    for request in ["four", "five"] {
        let run = sandbox.run(&["--trust", "--continue", "-p", request]).ends(0, "tokens: read ");
        assert_eq!(run.stdout, "the\n");
    }
    let trace = sandbox.take_trace();
    assert_only_new_tokens_are_read(&trace);
    assert_eq!(trace.len(), 5);

    let run = sandbox.ask("a new session");
    let first = &sandbox.take_trace()[0];
    assert!(first["read"].as_str().unwrap().starts_with("a new session"));
    assert_has(&run.stderr, &format!(", cached {}, written 6", cached(first)));
}

#[test]
fn calls_and_their_results_are_read_once() {
    let sandbox = Sandbox::new().traced();
    let opens_a_call = |last: &str, next: &str| {
        puppet::CERTAIN * f32::from((last, next) == ("\n", "<tool_call>")) + f32::from(next == "\"")
    };
    puppet::install(&sandbox, "max_steps = 2\nseed = 3\npermissions.level = 'read-only'", opens_a_call);
    sandbox.run(&["--trust", "-p", "go"]);
    sandbox.run(&["--trust", "--continue", "-p", "go on"]);
    let trace = sandbox.take_trace();
    assert_only_new_tokens_are_read(&trace);
    assert_eq!(trace.len(), 4);
}

#[test]
fn a_draft_that_is_not_sent_is_not_stored() {
    let sandbox = sandbox("");
    let stored_after = |draft: &str| {
        let mut pty = Pty::spawn(sandbox.command(&["--trust"]));
        pty.await_prompt("› ");
        wait_until(|| sandbox.sh(&format!("ls {CACHE} 2>&1 || true")).matches('-').count() > 2);
        pty.press(draft);
        std::thread::sleep(std::time::Duration::from_millis(500));
        pty.press("\x03\x04");
        assert_eq!(pty.exit_code(), 0);
        sandbox.sh(&format!("cat {CACHE}/* | wc -c")).trim().parse::<usize>().unwrap()
    };
    stored_after("");
    assert_eq!(stored_after(""), stored_after(&"my password ".repeat(50)));
}

#[test]
fn the_prompt_is_read_and_stored_before_the_user_has_typed() {
    let sandbox = sandbox("");
    let mut pty = Pty::spawn(sandbox.command(&["--trust"]));
    pty.await_prompt("› ");
    wait_until(|| sandbox.sh(&format!("ls {CACHE} 2>&1 || true")).matches('-').count() > 2);
    pty.say("hello");
    assert!(sandbox.take_trace()[0]["read"].as_str().unwrap().starts_with("hello"));
}

#[test]
fn a_cache_that_is_damaged_capped_off_or_unwritable_costs_only_time() {
    let sandbox = sandbox("");
    let ask = |sandbox: &Sandbox| {
        // With no input at all. While a pipe is silent hako reads ahead, and that counts as cached.
        let run = sandbox.command(&["--trust", "--yes", "-p", "go"]).output().unwrap();
        assert_eq!((run.status.code(), &run.stdout[..]), (Some(0), &b"the\n"[..]));
        cached(&sandbox.take_trace()[0])
    };
    let (cold, warm) = (ask(&sandbox), ask(&sandbox));
    assert!(cold == 0 && warm > 1000);
    sandbox.sh(&format!("for block in {CACHE}/*-*; do truncate -s -1 $block; done"));
    assert_eq!([ask(&sandbox), ask(&sandbox)], [0, warm]);

    fs::remove_dir_all(sandbox.path(CACHE)).unwrap();
    sandbox.write(CACHE, "in the way");
    assert_eq!([ask(&sandbox), ask(&sandbox)], [0, 0]);

    let off = self::sandbox("prompt_cache_mb = 0");
    assert!(ask(&off) == 0 && !off.path(CACHE).exists());

    let capped = self::sandbox("prompt_cache_mb = 1");
    for request in ["a", "b", "c"] {
        capped.feed(&["--trust", "-p", "go"], &request.repeat(2000)).ok();
    }
    let bytes: usize = capped.sh(&format!("cat {CACHE}/* | wc -c")).trim().parse().unwrap();
    assert!((800_000..=1_000_000).contains(&bytes), "{bytes}");
}

#[test]
#[ignore = "needs the real model"]
fn an_interrupted_turn_spoils_neither_the_cache_nor_the_next_answer() {
    let sandbox = Sandbox::with_real_model();
    sandbox.write("long.txt", "1 2 3 4 5 6 7 8 9 0 ".repeat(250));
    let mut pty = Pty::spawn(sandbox.command(&["--trust"]));
    pty.answer("› ", "What is the capital of Spain?");
    pty.answer("› ", "What is in long.txt?");
    pty.expect(" left");
    pty.press("\x03");
    pty.expect("interrupted");
    pty.answer("› ", "What is the capital of France?");
    assert_has(&pty.await_prompt("› "), "Paris");
    let mut trace = sandbox.take_trace();
    trace.remove(1);
    assert_only_new_tokens_are_read(&trace);
}
