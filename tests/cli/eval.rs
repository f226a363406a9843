//! `hako eval`: its judge, and its report.

use serde_json::{Value, json};

use crate::support::{
    Sandbox, assert_has,
    chat::{Chat, edit, raw_call, say, shell},
    http::response,
};

const SETS: [&str; 2] =
    [include_str!("../../src/eval/tuned.toml"), include_str!("../../src/eval/held_out.toml")];

fn verdicts(sandbox: &Sandbox, arguments: &[&str]) -> Vec<Value> {
    let run = sandbox.run(&[&["eval", "--json"], arguments].concat()).ok();
    run.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// A script that solves each task, under the name of the task's folder.
fn write_solutions(sandbox: &Sandbox) {
    for set in SETS {
        let set: Value = toml_edit::de::from_str(set).unwrap();
        for task in set["tasks"].as_array().unwrap() {
            let words = |key: &str| {
                task[key].as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect::<Vec<_>>()
            };
            let replacing =
                || format!("sed -i 's/{}/g' {}", words("replaces").join("/"), words("changes").join(" "));
            let script = task["solution"].as_str().map_or_else(replacing, String::from);
            sandbox.write(&format!("~/{}", task["name"].as_str().unwrap()), script);
        }
    }
}

#[test]
fn the_judge_accepts_each_solution_and_nothing_less_or_more() {
    let sandbox = Sandbox::new().with("PATH", env!("PATH"));
    write_solutions(&sandbox);
    let solve = r#"sh ~/"${PWD##*/}""#;
    let touch_everything = "find . -type f -exec sh -c 'echo >> $0' {} ';'";
    for (agent, solved) in
        [(solve, true), ("true", false), (touch_everything, false), (&format!("{solve}; touch extra"), false)]
    {
        let verdicts = verdicts(&sandbox, &["--agent", agent]);
        let held_out = verdicts.iter().filter(|verdict| verdict["set"] == "held-out").count();
        assert!(verdicts.len() >= 40 && 3 * held_out >= verdicts.len());
        verdicts.iter().for_each(|verdict| assert_eq!(verdict["solved"], solved, "{agent}: {verdict}"));
    }
}

#[test]
fn any_provider_is_scored_and_leaves_no_trace() {
    let usage = json!({ "prompt_tokens": 90, "completion_tokens": 7, "prompt_tokens_details": { "cached_tokens": 60 } });
    let last =
        response(200, "", format!("data: {}\n\ndata: [DONE]\n\n", json!({ "choices": [], "usage": usage })));
    let broken = raw_call("edit_file", "{\"path\": ", "tool_calls");
    let (_chat, sandbox) =
        Chat::start([broken, shell("true"), edit("settings.py", "4.5", "5.9"), last, say("Perhaps.")]);
    let sandbox = sandbox.with("PATH", env!("PATH"));
    let report = sandbox.run(&["eval", "change-fee", "talk-git"]).ok().stdout;
    assert_has(&report, "FAILED: the answer is wrong");
    let totals: Vec<_> = report.lines().last().unwrap().split_whitespace().collect();
    assert_eq!(totals[..8], ["all", "1", "of", "2", "1", "30", "60", "7"]);
    assert_eq!(sandbox.sh("find ~/.hako -mindepth 2"), "");
    sandbox.run(&["eval", "nonesuch"]).ends(2, "no task, kind or set named nonesuch");
}

#[test]
fn a_task_that_takes_too_long_fails_and_the_next_one_runs() {
    let sandbox = Sandbox::new().with("PATH", env!("PATH"));
    let agent = r#"case $REQUEST in *HTTP*) sleep 600; esac; echo git log"#;
    let verdicts = verdicts(&sandbox, &["--limit", "2", "--agent", agent, "talk-status", "talk-git"]);
    assert_eq!(
        (&verdicts[0]["failure"], &verdicts[1]["solved"]),
        (&json!("it took more than 2 s"), &json!(true))
    );
}
