//! With a person at the keyboard.

use serde_json::json;

use crate::support::{
    assert_has,
    chat::{Chat, call, say},
    hub,
    pty::Pty,
    real_model,
};

#[test]
#[ignore = "needs the real model"]
fn the_first_run_gets_a_model_then_trust_then_a_prompt() {
    let (_hub, sandbox) = hub::start("HuggingFaceTB/SmolLM2-135M-Instruct", hub::files_of(real_model()));
    let mut pty = Pty::spawn(sandbox.command(&[]));
    assert_has(&pty.answer("[YES/no/another] ", ""), "B; Apache-2.0)");
    pty.expect("the hub refused");
    while !pty.expect("? [").contains("smollm2-135m") {
        pty.answer("] ", "a");
    }
    pty.answer("] ", "y");
    assert_has(&pty.answer("[NO/yes] ", "y"), "installed smollm2-135m");
    pty.answer("› ", "What is the capital of France?");
    pty.expect("Paris");
    pty.interrupt();
    pty.answer("› ", ":q");
    assert_eq!(pty.exit_code(), 0);

    assert!(!Pty::spawn(sandbox.command(&[])).expect("› ").contains("? ["));
}

#[test]
fn commands_are_asked_about_and_can_be_interrupted() {
    let shell = |command| call("run_shell", json!({ "cmd": command }));
    let (chat, sandbox) = Chat::start([
        shell("touch a #\r\u{1B}[2Kls"),
        shell("touch b; sleep 600"),
        say("\u{1B}]0;x\u{7}Back."),
    ]);
    let mut pty = Pty::spawn(sandbox.command(&["--trust"]));
    pty.answer("› ", "go");
    assert_has(&pty.answer("[NO/yes] ", ""), "run touch a #␍␛[2Kls");
    pty.answer("[NO/yes] ", "y");
    for _ in (0..6000).take_while(|_| !sandbox.path("b").exists()) {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    pty.interrupt();
    assert_has(&pty.answer("› ", "again"), "interrupted");
    assert_has(&pty.answer("› ", ":nonsense"), "␛]0;x␇Back.");
    assert_has(&pty.answer("› ", ":help"), "no command :nonsense");
    assert_has(&pty.expect("› "), ":trust [revoke]");
    assert!(!sandbox.path("a").exists() && chat.requests().len() == 3);
}

#[test]
fn an_interrupted_turn_is_exit_code_130() {
    let (_chat, sandbox) = Chat::start([call("run_shell", json!({ "cmd": "true" }))]);
    let mut pty = Pty::spawn(sandbox.command(&["--trust", "-p", "go"]));
    pty.expect("[NO/yes] ");
    pty.interrupt();
    assert_eq!(pty.exit_code(), 130);
}
