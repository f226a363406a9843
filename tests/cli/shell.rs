//! `run_shell`.

use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::{
    Sandbox, assert_has,
    chat::{Chat, call, shell},
    wait_until,
};

/// Three processes that ignore a polite request: in the group, in a group of its own, and a daemon.
const STUBBORN: &str = "trap '' TERM HUP INT; (setsid sh -c 'echo $$ >> pids; exec sleep 600' &)
    set -m; sleep 600 & echo $! >> pids; echo $$ >> pids; exec sleep 600";

fn survivors(sandbox: &Sandbox) -> usize {
    sandbox.read("pids").lines().filter(|pid| Path::new("/proc").join(pid).exists()).count()
}

#[test]
fn commands_end_and_report_in_bounded_space() {
    for (command, timeout, start, ending) in [
        ("seq 1 5000000; echo FAILED >&2; exit 3", 100, "1\n2\n", "5000000\nFAILED\n[exit 3]"),
        ("yes", 1, "y\ny\n", "[timed out after 1 s]"),
        ("cat <<'E'\n\"a\" '$b' \\\nE", 100, "\"a\" '$b' \\\n", "[exit 0]"),
        ("read x </dev/tty", 100, "", "[exit 1; commands have no terminal or editor]"),
        (
            "git init -q; git -c user.name=a -c user.email=a@b commit --allow-empty",
            100,
            "",
            "no terminal or editor]",
        ),
        ("cat; env | grep -c secret", 100, "0\n", "[exit 1]"),
        ("printf '\\347\\214'", 100, "\u{FFFD}\n", "[exit 0]"),
        ("kill -9 0", 100, "", "[killed by signal 9]"),
        ("-x", 100, "", "not found\n[exit 127]"),
    ] {
        let (chat, sandbox) =
            Chat::playing([("go", vec![call("run_shell", json!({ "cmd": command, "timeout": timeout }))])]);
        let sandbox =
            sandbox.with("EDITOR", "vi").with("HAKO_API_KEY", "secret").with("OPENAI_API_KEY", "secret");
        let (shown, told) = (sandbox.ask("go").ok().stderr, chat.told(1));
        assert!(told.starts_with(start) && told.ends_with(ending), "{command}: {told}");
        assert_eq!(told.contains(" bytes left out]\n"), told.len() > 40_000);
        assert!(
            told.len() < 49_000
                && shown.len() < 300_000
                && sandbox.sessions()[0].metadata().unwrap().len() < 99_000
        );
        assert!(shown.contains("│ FAILED") || !command.contains("FAILED"));
    }
}

#[test]
fn a_timeout_leaves_no_process() {
    let count = "for pid in $(cat pids); do test -e /proc/$pid && echo alive || echo gone; done";
    let (chat, sandbox) = Chat::playing([(
        "go",
        vec![call("run_shell", json!({ "cmd": STUBBORN, "timeout": 2 })), shell(count)],
    )]);
    sandbox.ask("go").ok();
    assert_eq!(chat.results(), ["[timed out after 2 s]", "gone\ngone\ngone\n[exit 0]"]);
}

#[test]
fn no_process_outlives_hako_however_it_ends() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP, Signal::KILL] {
        let (_chat, sandbox) = Chat::playing([("go", vec![shell(STUBBORN)])]);
        sandbox.write("pids", "");
        let mut hako = sandbox.spawn(&["--trust", "--yes", "-p", "go"]);
        wait_until(|| survivors(&sandbox) == 3);
        kill_process(Pid::from_child(&hako), signal).unwrap();
        if hako.wait().unwrap().code() == Some(130) {
            assert_eq!(survivors(&sandbox), 0);
        }
        wait_until(|| survivors(&sandbox) == 0);
    }
}

#[test]
fn a_job_in_the_background_is_named_read_and_stopped() {
    let later = json!({ "command": "until [ -e go ]; do sleep 0.01; done; echo late; exit 4", "run_in_background": true });
    let (chat, sandbox) = Chat::playing([(
        "go",
        vec![
            shell("(while :; do echo t; sleep 0.2; done) & echo $! > pids; echo up"),
            call("bash", later),
            call("run_shell", json!({ "cmd": "job 1", "timeout": 1 })),
            shell("touch go"),
            call("run_shell", json!({ "cmd": "job 2", "timeout": 100 })),
            shell("sleep 600 & echo $! >> pids"),
            shell("job 3 stop"),
            shell("job 3"),
        ],
    )]);
    assert_has(&sandbox.type_in("go\n:jobs\n").stdout, "Done.\n1  (while :; do");
    let expected = [
        "up\n",
        "[started; background job 2",
        "t\n[job 1: running]",
        "[exit 0]",
        "late\n[job 2: exit 4]",
        "job 3",
        "[job 3: stopped]",
        "no job 3",
    ];
    chat.results().iter().zip(expected).for_each(|(result, part)| assert_has(result, part));
    assert_has(&chat.results()[0], "[exit 0; background job 1");
    assert_eq!((chat.results().len(), survivors(&sandbox)), (8, 0));
}

#[test]
fn the_shell_is_a_setting_and_the_prompt_names_what_is_installed() {
    let (chat, sandbox) = Chat::playing([("go", vec![shell("echo ${0##*/}")])]);
    sandbox.sh("mkdir bin; ln -s /bin/sh bin/mine; ln -s /bin/sh bin/cargo; ln -s /bin/sh bin/ruby");
    let folder = sandbox.path("bin").display().to_string();
    let sandbox = sandbox.with("PATH", &folder);
    sandbox.configure("shell = 'mine'");
    sandbox.ask("go").ok();
    assert!(chat.context()[0].ends_with("Installed: cargo ruby.") && chat.results() == ["mine\n[exit 0]"]);
    sandbox.configure("shell = 'missing'");
    sandbox.ask("go").ends(0, "the shell missing");
}
