use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::{
    assert_has,
    chat::{Chat, call, edit, read, say, shell, write},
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
        ".husky/pre-commit",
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

#[test]
fn a_guarded_file_gives_nothing_away_by_any_road() {
    let tries = [
        edit(".env", "TOKEN=PLU?", "x"),
        edit(".env", "PLUM", "PLUM"),
        shell("cat .env"),
        read("linked/.env"),
    ];
    let (chat, sandbox) = Chat::playing([("go", tries.into())]);
    sandbox.write(".env", "TOKEN=PLUM");
    sandbox.write("linked/values", "TOKEN=PLUM");
    sandbox.sh("ln -s values linked/.env");
    sandbox.ask("go").ok();
    assert_eq!(chat.results().iter().filter(|result| result.contains("did not allow")).count(), 4);
}

#[test]
fn an_allow_rule_covers_only_a_plain_command() {
    let endings = [
        " && touch marker",
        "; touch marker",
        "\ntouch marker",
        " | tee marker",
        " > marker",
        " $(touch marker)",
        " ../home",
    ];
    let mut commands: Vec<_> = endings.iter().map(|ending| shell(&format!("ls -a{ending}"))).collect();
    commands.extend([shell("ls -a . | wc -l"), shell("ls -l")]);
    let (chat, sandbox) = Chat::playing([("go", commands)]);
    sandbox.configure("[Permissions]\nallow = ['ls -a']");
    sandbox.write(
        ".hako/config.toml",
        "permissions.allow = ['ls']\nshell = 'false'\n[sandbox]\nenabled = false",
    );
    let run = sandbox.feed(&["--trust"], ":allow wc\ngo\n").ok();
    assert_eq!(run.stderr.matches("a project cannot set").count(), 3);
    assert_eq!(run.stdout, "level   default\nallow   ls -a  (settings)\nallow   wc\nDone.\n");
    let ran: Vec<_> = chat.results().into_iter().filter(|result| !result.contains("did not allow")).collect();
    assert!(ran == ["3\n[exit 0]"] && !sandbox.path("marker").exists(), "{ran:?}");
}

#[test]
fn a_deny_rule_outranks_yes_and_allow() {
    let commands =
        ["rm f", "true && /bin/rm f", "sh -c 'rm f'", "a=r; ${a}m f", "mv f g", "cp f g", "echo rm f"];
    let (chat, sandbox) = Chat::playing([("go", commands.map(shell).into())]);
    sandbox.write("f", "");
    sandbox.configure("permissions = { allow = ['rm'], deny = 'rm' }");
    sandbox.write(".hako/config.toml", "[permissions]\ndeny = ['mv *']");
    sandbox.feed(&["--auto-cmds"], ":deny cp\n:trust\ngo\n").ok();
    let refused: Vec<_> = chat.results().iter().map(|result| result.starts_with("Error")).collect();
    assert_eq!(refused, [true, true, true, true, true, true, false]);
    assert_eq!(sandbox.sh("ls"), "f\n");
    assert!(!sandbox.type_in(":level ask\n:permissions reset\n").stdout.contains("deny    cp"));
}

#[test]
fn each_level_lets_through_what_it_says() {
    for (flags, project, files) in [
        ("--level read-only --yes", "", ""),
        ("--yes", "permissions.level = 'read-only'", ""),
        ("--level ask", "", ""),
        ("--level ask --yes", "", "edited\nran\n"),
        ("--level default", "", "edited\n"),
    ] {
        let (chat, sandbox) =
            Chat::playing([("go", vec![read(".f"), write("edited", ""), shell("touch ran")])]);
        sandbox.write(".f", "text");
        sandbox.write(".hako/config.toml", project);
        sandbox.run(&flags.split(' ').chain(["--trust", "-p", "go"]).collect::<Vec<_>>()).ok();
        assert_eq!((&*chat.results()[0], &*sandbox.sh("ls")), ("text", files), "{flags}");
    }
}

#[test]
fn trust_follows_the_real_path_and_the_home_folder_lends_none() {
    let (chat, sandbox) = Chat::start([say("Hi.")]);
    sandbox.sh("mkdir ~/code; ln -s ../project ~/link");
    let from = |folder, lines| sandbox.feed_in(folder, &[], lines).ok();
    from("~/", ":trust\n");
    from("~/link", ":trust\n");
    let has_tools =
        |folder| from(folder, "hi\n").code == 0 && chat.requests().pop().unwrap().get("tools").is_some();
    assert_eq!(["~/", "~/code", ""].map(has_tools), [true, false, true]);
}

#[test]
fn the_users_settings_are_guarded_where_a_link_keeps_them_in_the_project() {
    let search = call("search", json!({ "pattern": "api_key" }));
    let (chat, sandbox) = Chat::playing([(
        "go",
        vec![read("dots/mine"), edit("dots/mine", "api", "x"), search, shell("cat dots/*")],
    )]);
    sandbox.sh("mkdir dots; echo \"api_key = 'PLUM'\" > dots/mine; ln -s $PWD/dots/mine ~/.hako/config.toml");
    let unconfined = sandbox.ask("go").ok().stderr.contains("no Landlock");
    assert!(!chat.results()[..4 - usize::from(unconfined)].concat().contains("PLUM"));
    assert_has(&sandbox.read("dots/mine"), "api_key");
}
