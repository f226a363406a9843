//! What the engine lets a model write.

use serde_json::Value;

use crate::support::{
    Sandbox, assert_has,
    puppet::{self, CERTAIN, reciting},
};

/// It opens a call, and from there on would write anything at all.
fn babbler(settings: &str) -> Sandbox {
    let sandbox = Sandbox::new().traced();
    puppet::install(&sandbox, &format!("permissions.level = 'read-only'\n{settings}"), |last, next| {
        match (last, next) {
            ("\n", "<tool_call>") => CERTAIN,
            (_, "\"") => 1.5,
            ("\"", "/" | ".") | (_, "<tool_call>") => -CERTAIN,
            _ => 0.0,
        }
    });
    for name in ["src/main.c", "src/main.h", "notes.txt", "secret.pem"] {
        sandbox.write(name, "text\n");
    }
    sandbox
}

#[test]
fn a_model_that_babbles_makes_only_valid_calls_on_paths_that_exist() {
    let (mut tools, mut saved_passes) = (Vec::new(), 0);
    for seed in 0..24 {
        let sandbox = babbler(&format!("max_steps = 3\nseed = {seed}\nwithout = ['drafts']"));
        let run = sandbox.run(&["--trust", "-p", "go"]).ends(1, "stopped after 3 steps");
        assert!(!run.stderr.contains("could not be read") && !run.stderr.contains("secret.pem"));
        let session = std::fs::read_to_string(&sandbox.sessions()[0]).unwrap();
        let records = session.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        for call in records.filter_map(|record| record["calls"].as_array().cloned()).flatten() {
            let arguments: Value = serde_json::from_str(call["arguments"].as_str().unwrap()).unwrap();
            let path = arguments["path"]
                .as_str()
                .filter(|path| call["name"] != "write_file" && !path.contains(".."));
            assert!(path.is_none_or(|path| sandbox.path(path).exists()), "{call}");
            tools.push(call["name"].to_string());
        }
        for reply in sandbox.take_trace() {
            saved_passes += reply["written_tokens"].as_array().unwrap().len()
                - reply["passes"].as_u64().unwrap() as usize;
        }
    }
    assert!(saved_passes > 20 * tools.len(), "forced text took a pass for each token");
    tools.sort();
    tools.dedup();
    assert_eq!(tools.len(), 6, "{tools:?}");
    babbler("seed = 1\nwithout = 'constraints'").run(&["--trust", "-p", "go"]).ends(1, "could not be read");
}

#[test]
fn a_model_that_is_sure_of_a_missing_path_is_told_so() {
    let sandbox = Sandbox::new();
    puppet::install(&sandbox, "max_steps = 1\ntemperature = 0", |last, next| match (last, next) {
        ("\n", "<tool_call>") | ("\"", "Z") | ("Z", "\"") | (_, "<|im_end|>")
            if next != "<|im_end|>" || last == "</tool_call>" =>
        {
            CERTAIN
        }
        ("\"", "l") => 5.0,
        _ => 0.0,
    });
    sandbox.write("lib/a", "");
    sandbox.run(&["--trust", "-p", "go"]).ends(1, "there is no folder Z");
}

#[test]
fn thinking_is_off_until_it_is_asked_for() {
    let sandbox = Sandbox::new().traced();
    puppet::install(&sandbox, "", reciting(&["<think>", "X", "</think>", "Y"]));
    let run = sandbox.type_in("one\n:think\ntwo\n:think off\nthree\n");
    assert_eq!(run.stdout, "Y\nThinking is on.\nY\nThinking is off.\nY\n");
    assert_has(&run.stderr, "· thinking");
    let written: Vec<_> = sandbox.take_trace().iter().map(|reply| reply["written"].clone()).collect();
    assert_eq!(written, ["<think>\n\n</think>Y", "<think>X</think>Y", "<think>\n\n</think>Y"]);
}

#[test]
fn drafts_leave_a_sampled_reply_as_it_is() {
    let replies = |without| {
        let sandbox = babbler(&format!("max_steps = 4\nseed = 7\nwithout = [{without}]"));
        sandbox.run(&["--trust", "-p", "go"]);
        sandbox.take_trace().iter().map(|reply| reply["written"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(replies(""), replies("'drafts'"));
}
