//! The keyboard during a turn, and the terminal's modes on each way out.

use std::{os::unix::process::ExitStatusExt, thread, time::Duration};

use rustix::process::Signal;
use serde_json::json;

use crate::support::{
    Sandbox, assert_has,
    chat::{Chat, calls, edit, say, shell},
    pty::{ESC, Pty, Screen},
    puppet::{self, reciting},
};

const WAIT: &str = "echo begun; until [ -e open ]; do sleep 0.01; done";

fn start(sandbox: &Sandbox, request: &str) -> Pty {
    let mut pty = Pty::spawn(sandbox.command(&["--trust", "--yes"]));
    pty.answer("› ", request);
    pty.expect("│ begun");
    pty
}

#[test]
fn a_line_entered_in_a_turn_reaches_the_model_after_the_current_call() {
    let both = calls(&[("run_shell", json!({ "cmd": WAIT })), ("run_shell", json!({ "cmd": "touch late" }))]);
    let (chat, sandbox) = Chat::playing([("go", vec![both])]);
    let pty = start(&sandbox, "go");
    for line in ["stop there", ":level", "and then"] {
        pty.press(&format!("{line}\r"));
        pty.expect(&format!("queued: {line}"));
    }
    sandbox.write("open", "");
    assert_has(
        &pty.expect("› and then\n◆ Done."),
        "› stop there\n◆ Done.\n\n› :level\n· The level is default",
    );
    assert_eq!([chat.told(1), chat.told(2)], ["stop there", "and then"]);
    assert!(chat.results()[1].contains("not run") && !sandbox.path("late").exists());
}

#[test]
fn escape_interrupts_and_gives_back_what_was_queued() {
    let (chat, sandbox) = Chat::playing([("go", vec![shell(WAIT)])]);
    let pty = start(&sandbox, "go");
    pty.press("queued\r");
    pty.expect("queued: queued");
    pty.edit("typed", "typed|");
    pty.press(ESC);
    pty.expect("· interrupted");
    pty.expect_draft("queued\ntyped|");
    assert_eq!(chat.requests().len(), 1);
}

#[test]
fn shift_tab_changes_the_level_even_in_a_turn() {
    let (chat, sandbox) = Chat::playing([("go", vec![shell(WAIT), edit("f", "a", "b")])]);
    sandbox.write("f", "a");
    let mut pty = start(&sandbox, "go");
    pty.press("\x1B[Z\x1B[Z");
    pty.expect("read-only: no edits");
    sandbox.write("open", "");
    pty.expect("◆ Done.");
    assert!(chat.results()[1].contains("read-only") && sandbox.read("f") == "a");
    pty.press("\x1B[Z");
    assert_has(&pty.say(":level"), "The level is default");
}

#[test]
fn a_draft_and_the_output_survive_resizes_in_a_turn() {
    let counting = "seq 40; echo begun; until [ -e open ]; do sleep 0.01; done; seq 41 60";
    let (_chat, sandbox) = Chat::playing([("go", vec![shell(counting)])]);
    let pty = start(&sandbox, "go");
    pty.edit(&"漢".repeat(70), &format!("{}\n{}|", "漢".repeat(48), "漢".repeat(22)));
    for columns in [120, 20, 1] {
        pty.resize(columns, 30);
        thread::sleep(Duration::from_millis(300));
    }
    sandbox.write("open", "");
    pty.resize(120, 30);
    pty.until("the reply", |screen| screen.text().contains("◆ Done.").then_some(()));
    pty.expect_draft(&format!("{}\n{}|", "漢".repeat(58), "漢".repeat(12)));
    let text = pty.look(Screen::text);
    assert_eq!((text.matches('漢').count(), text.matches("\n  │ ").count()), (70, 61), "{text}");
}

#[test]
fn the_terminal_is_restored_on_every_way_out() {
    let (_chat, sandbox) = Chat::start([say("Hi.")]);
    let signals = [Signal::TERM, Signal::HUP, Signal::QUIT, Signal::ABORT];
    for way in ["\x03\x04", "\x03:q\r"].map(Ok).into_iter().chain(signals.map(Err)) {
        let mut pty = Pty::spawn(sandbox.command(&["--trust"]));
        pty.await_prompt("› ");
        pty.edit("draft", "draft|");
        assert!(pty.modes() != pty.modes_at_first && !pty.look(Screen::is_ordinary));
        way.map_or_else(|signal| pty.signal(signal), |keys| pty.press(keys));
        assert_eq!(pty.status().signal(), way.err().map(Signal::as_raw));
        assert_eq!(pty.modes(), pty.modes_at_first);
        pty.until("a fresh line", |screen| {
            (screen.is_ordinary() && screen.before_cursor().is_empty()).then_some(())
        });
    }
    let mut failing = Pty::spawn(sandbox.command(&["--trust", "--continue"]));
    assert_eq!((failing.exit_code(), failing.modes()), (1, failing.modes_at_first.clone()));
}

#[test]
fn ctrl_z_gives_the_shell_its_terminal_and_fg_redraws_the_draft() {
    let (_chat, sandbox) = Chat::start([say("Hi.")]);
    let sandbox = sandbox.with("PS1", "$ ");
    // dash, unlike bash, leaves the modes as it finds them.
    let mut pty = Pty::spawn(sandbox.program("dash", &["-i"]));
    pty.answer("$ ", concat!(env!("CARGO_BIN_EXE_hako"), " --trust"));
    pty.await_prompt("› ");
    pty.edit("draft\x02", "draf|t");
    pty.press("\x1A");
    pty.await_prompt("$ ");
    assert!(pty.modes() == pty.modes_at_first && pty.look(Screen::is_ordinary));
    pty.answer("$ ", "fg");
    pty.expect_draft("draf|t");
    pty.edit("\x05s", "drafts|");
}

#[test]
fn a_job_in_the_background_redraws_nothing() {
    let (_chat, sandbox) = Chat::playing([("go", vec![shell("sleep 0.4")])]);
    let script = concat!(env!("CARGO_BIN_EXE_hako"), " --trust --yes -p go < /dev/null & wait; echo over");
    let pty = Pty::spawn(sandbox.program("dash", &["-mc", script]));
    assert_has(&pty.expect("over"), "◆ Done.");
    assert!(pty.look(|screen| !screen.bytes.contains(&0x1B)));
}

#[test]
fn a_dumb_terminal_gets_plain_lines() {
    let (_chat, sandbox) = Chat::start([say("**Hi.**")]);
    let sandbox = sandbox.with("TERM", "dumb");
    let mut pty = Pty::spawn(sandbox.command(&["--trust"]));
    assert_has(&pty.say("hello"), "\n**Hi.**\n");
    assert!(pty.modes() == pty.modes_at_first && pty.look(|screen| !screen.bytes.contains(&0x1B)));
}

#[test]
fn the_draft_and_the_files_it_names_are_read_while_it_is_typed() {
    let sandbox = Sandbox::new().traced();
    puppet::install(&sandbox, "", reciting(&["k"]));
    let mut pty = Pty::spawn(sandbox.command(&["--trust"]));
    // Nothing shows when the reading is done, so each try waits longer.
    let was_read = (1..8).any(|attempt| {
        pty.await_prompt("› ");
        sandbox.write("a.txt", attempt.to_string().repeat(100));
        pty.press(&format!("See a.txt {}", "word ".repeat(16)));
        thread::sleep(Duration::from_millis(25 << attempt));
        pty.enter();
        pty.await_prompt("› ");
        let reply = sandbox.take_trace().remove(0);
        reply["prompt_tokens"].as_array().unwrap().len() - (reply["cached"].as_u64().unwrap() as usize) < 30
    });
    assert!(was_read);
}
