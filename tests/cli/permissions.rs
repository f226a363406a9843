use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::{
    assert_has,
    chat::{Chat, call, say},
};

#[test]
fn a_command_needs_approval() {
    let (chat, sandbox) = Chat::start([call("run_shell", json!({ "cmd": "touch marker" })), say("Done.")]);
    sandbox.feed(&["--trust", "-p", "go"], "yes\n").ok();
    assert_has(&chat.told(1), "did not allow");
    assert!(!sandbox.path("marker").exists());
}

#[test]
fn yes_covers_neither_outside_paths_nor_guarded_ones() {
    for path in [
        "../home/new",
        "~/new",
        "out/new",
        "dangling",
        "a/../../home/new",
        ".git/hooks/x",
        ".hako/config.toml",
        ".env",
    ] {
        let (chat, sandbox) =
            Chat::start([call("write_file", json!({ "path": path, "content": "x" })), say("Done.")]);
        symlink(sandbox.path("~/"), sandbox.path("out")).unwrap();
        symlink(sandbox.path("~/new"), sandbox.path("dangling")).unwrap();
        sandbox.ask("go").ok();
        assert_has(&chat.told(1), "Error");
        assert!(!sandbox.path("~/new").exists() && !sandbox.path(path).exists(), "{path}");
    }
}

#[test]
fn a_secret_is_not_sent_unasked() {
    let (chat, sandbox) = Chat::start([call("read_file", json!({ "path": "harmless.txt" })), say("Done.")]);
    sandbox.write(".env", "TOKEN=PLUM");
    symlink(".env", sandbox.path("harmless.txt")).unwrap();
    sandbox.ask("what is in .env?").ends(0, ".env is not attached");
    assert!(!chat.requests()[1].to_string().contains("PLUM"));
}

#[test]
fn trust_is_remembered_for_one_folder_until_revoked() {
    let (chat, sandbox) = Chat::start([say("Hi.")]);
    sandbox.write("inner/file", "");
    sandbox.feed(&[], ":trust\n").ok();
    sandbox.run(&["-p", "hi"]).ok();
    assert!(
        sandbox.command(&["-p", "hi"]).current_dir(sandbox.path("inner")).output().unwrap().status.success()
    );
    sandbox.feed(&[], "/trust revoke\nhi\n").ok();
    sandbox.run(&["-p", "hi"]).ok();
    let had_tools: Vec<_> = chat.requests().iter().map(|request| request.get("tools").is_some()).collect();
    assert_eq!(had_tools, [true, false, false, false]);
}
