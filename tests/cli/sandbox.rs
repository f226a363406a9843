//! What a command that nobody approved can do.

use crate::support::{
    Sandbox, assert_has,
    chat::{Chat, shell},
    pty::Pty,
    wait_until,
};

/// Prints the name of each thing that it is able to do.
const PROBE: &str = r#"try() { name=$1; shift; ("$@") > /dev/null 2>&1 && printf '%s ' $name; }
    try project sh -c 'mkdir -p d && echo a > d/f && mv d/f f && rm f'
    try temp sh -c 'f=$(mktemp) && echo a > $f && cat $f && rm $f'
    try devices sh -c 'head -c1 /dev/urandom > /dev/null && cat /dev/null <&0 > /dev/stderr'
    try cache touch ~/.cache/x
    try read cat ~/notes
    try home touch ~/new
    try overwrite sh -c ': > ~/notes'
    try extra touch ~/extra/new
    try key cat ~/.hako/config.toml
    try ssh cat ~/.ssh/id
    try link sh -c 'ln ~/.hako/config.toml stolen'
    try trust mkdir ~/.hako/trust
    try environment sh -c "cat /proc/$(cut -d' ' -f4 /proc/$PPID/stat)/environ | grep PLUM"
    try tcp bash -c "exec 3<> /dev/tcp/127.0.0.1/${HAKO_ENDPOINT##*:}"
    try socket perl -e 'socket(S, 2, 1, 0) && listen(S, 1) or die'
    echo"#;

#[test]
fn the_sandbox_confines_commands_unless_it_is_lifted() {
    const USUAL: &str = "project temp devices cache read";
    const ALL: &str =
        "project temp devices cache read home overwrite extra key ssh link trust environment tcp socket";
    for (flag, settings, expected) in [
        ("--yes", "", USUAL),
        ("--trust", "permissions.allow = 'bash probe'", USUAL),
        (
            "--yes",
            "[sandbox]\nnetwork = true\nwritable = ['../home/extra']",
            &format!("{USUAL} extra tcp socket"),
        ),
        ("--yes --no-sandbox", "", ALL),
    ] {
        let (chat, sandbox) = Chat::playing([("go", vec![shell("bash probe")])]);
        let sandbox = sandbox.with("HAKO_API_KEY", "PLUM");
        sandbox.write("probe", PROBE);
        ["~/notes", "~/.ssh/id", "~/extra/old", "~/.cache/old"]
            .iter()
            .for_each(|name| sandbox.write(name, "a"));
        sandbox.configure(settings);
        let run = sandbox.run(&flag.split(' ').chain(["--trust", "-p", "go"]).collect::<Vec<_>>()).ok();
        // A kernel that cannot confine must say so instead.
        assert!(
            chat.told(1) == format!("{expected} \n[exit 0]")
                || run.stderr.lines().any(|line| line.starts_with("! ") && line.contains("sandbox")),
            "{flag}: {}",
            chat.told(1)
        );
    }
}

fn tampered(command: &str) -> (Chat, Sandbox) {
    let (chat, sandbox) = Chat::playing([("tamper", vec![shell(command)]), ("remove", vec![shell("rm f")])]);
    sandbox.write(".hako/config.toml", "model = 'mine'\npermissions.deny = 'rm'");
    sandbox.write("f", "");
    sandbox.ask("tamper").ok();
    (chat, sandbox)
}

#[test]
fn settings_that_a_command_changed_wait_for_approval() {
    for command in ["echo \"model = 'theirs'\" > .hako/config.toml", "mv .hako gone"] {
        let (chat, sandbox) = tampered(command);
        sandbox.ask("remove").ends(0, "a command changed .hako/config.toml");
        assert!(sandbox.path("f").exists() && chat.requests().pop().unwrap()["model"] == "mine");

        let mut pty = Pty::spawn(sandbox.command(&["--trust"]));
        assert_has(&pty.answer("[NO/yes] ", "y"), "A command changed .hako/config.toml");
        pty.await_prompt("› ");
        assert!(!sandbox.ask("remove").ok().stderr.contains("changed") && !sandbox.path("f").exists());
    }
}

#[test]
fn settings_that_the_user_changed_need_none() {
    let (chat, sandbox) = tampered("git init -q");
    sandbox.write(".hako/config.toml", "model = 'new'");
    assert_eq!(sandbox.ask("hi").ok().stderr, "");
    assert_eq!(chat.requests().pop().unwrap()["model"], "new");
}

#[test]
fn a_change_is_noticed_after_a_crash_and_cannot_pass_for_the_earlier_state() {
    let change = "cp .hako/config.toml f; echo \"model = 'theirs'\" > .hako/config.toml; touch changed";
    let (chat, sandbox) = Chat::playing([
        ("hang", vec![shell(&format!("{change}; sleep 600"))]),
        ("blur", vec![shell("echo '#' >> .hako/config.toml")]),
        ("restore", vec![shell("cp f .hako/config.toml")]),
    ]);
    sandbox.write(".hako/config.toml", "model = 'mine'\n");
    let mut hako = sandbox.spawn(&["--trust", "--yes", "-p", "hang"]);
    wait_until(|| sandbox.path("changed").exists());
    hako.kill().and(hako.wait()).unwrap();
    ["blur", "restore"].into_iter().for_each(|request| _ = sandbox.ask(request).ends(0, "a command changed"));
    assert_eq!(sandbox.ask("hi").ok().stderr, "");
    assert!(chat.requests().iter().all(|request| request["model"] == "mine"));
}

#[test]
fn a_command_cannot_widen_the_next_ones_sandbox_with_a_link() {
    let plant = "ln -s ~/private target; rmdir ~/.cache/hako/tmp; ln -s ~/private ~/.cache/hako/tmp";
    let (_chat, sandbox) = Chat::playing([("go", vec![shell(plant), shell("touch ~/private/new")])]);
    let sandbox = sandbox.with("CARGO_TARGET_DIR", "target");
    sandbox.write("~/private/old", "");
    let unconfined = sandbox.ask("go").ok().stderr.contains("no Landlock");
    assert!(sandbox.path("target").is_symlink());
    assert_eq!(sandbox.path("~/private/new").exists(), unconfined);
}
