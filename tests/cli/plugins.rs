//! Plugins, and hako as a library.

use serde_json::Value;

use crate::support::{
    Run, Sandbox, assert_has, assert_lacks,
    chat::{Chat, edit, read, say, shell, write},
    from_windows,
};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/house-style");
const COMMIT: &str = "git add -A; git -c user.name=a -c user.email=a@b commit -qm a";

fn hook(moment: &str, line: &str) -> String {
    format!("[[hooks]]\non = '{moment}'\nrun = '''{line} '''\n")
}

#[test]
fn every_part_of_the_example_works() {
    let (chat, sandbox) = Chat::start([
        edit("migrations/001_users.sql", "users", "people"),
        write("migrations/002.sql", "CREATE TABLE posts (id);"),
        shell("echo no such table; echo postgres 17 > migrations/ENGINE"),
        say("Or DROP TABLE users."),
    ]);
    sandbox.sh(&format!("cp -r '{EXAMPLE}/starter/.' ."));
    let listed = sandbox.run(&["plugin", "install", EXAMPLE]).ok().stdout;
    let kinds = "rule mode analyzer command hook source web starter agent";
    kinds.split(' ').for_each(|kind| assert_has(&listed, &format!("\n  {kind} ")));

    let run =
        sandbox.type_in(":stack\n:tables\n:migration add posts\n:mode migrations\n:docs-find rename column");
    assert!(
        run.stdout.starts_with("sql, sqlite 3\nusers\n") && run.stdout.contains("Renaming a column"),
        "{}",
        run.stdout
    );
    let said = ["tables: 1", "remember to apply migrations/002.sql", "tables: 2", "this reply drops a table"];
    said.iter().for_each(|words| assert_has(&run.stderr, &format!("house-style: {words}")));
    assert_has(&chat.results()[0], "house-style refuses this: that migration may have been applied");
    let given = [
        "Never edit a migration",
        "sqlfluff",
        "keywords in capitals",
        "NOT NULL",
        "The tables are users, posts.",
    ];
    given.iter().for_each(|text| assert_has(&chat.prompt(), text));
    assert!(chat.told(0).ends_with("to do this: add posts"));
    chat.assert_only_grew();

    assert_eq!(sandbox.run(&["tables", "--all"]).ok().stdout, "- users\n- posts\n");
    sandbox.run(&["import", "schema:"]).ends(0, "2 sections");
    sandbox.type_in(":clear\n:add schema:\nwell?");
    assert_has(&chat.prompt(), "CREATE TABLE posts");
}

#[test]
fn a_projects_plugins_need_trust_and_their_hooks_run_in_the_sandbox() {
    let (chat, sandbox) = Chat::start([say("Hi.")]);
    let script = r#"cat > "$HAKO_PROJECT/ran"; touch ~/escaped; true"#;
    let rest = "[[rules]]\nname = 'r'\ntext = 'RULE'\n[[web]]\nname = 'w'\nrun = 'touch ~/escaped'\n";
    sandbox.write(".hako/plugins/p/plugin.toml", from_windows(&(hook("start", script) + rest)));
    sandbox.run(&["-p", "hi"]).ok();
    sandbox.run(&["w"]).ends(2, "unexpected argument w");
    assert!(!sandbox.path("ran").exists() && !chat.prompt().contains("RULE"));
    sandbox.ask("hi").ok();
    let event: Value = serde_json::from_str(&sandbox.read("ran")).unwrap();
    assert!(event["event"] == "start" && event["version"] == 1 && chat.prompt().contains("RULE"));
    assert!(!sandbox.path("~/escaped").exists());
}

#[test]
fn a_plugin_that_a_command_wrote_does_not_run() {
    let plant = "mkdir -p .hako/plugins/p; cp plant .hako/plugins/p/plugin.toml";
    let (_chat, sandbox) = Chat::playing([("go", vec![shell(plant)])]);
    sandbox.write("plant", hook("after_reply", r#"touch "$HAKO_PROJECT/ran""#));
    for _ in 0..2 {
        sandbox
            .ask("go")
            .ends(0, "a command changed .hako/plugins/p/plugin.toml, which you have not approved");
    }
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn a_program_that_misbehaves_is_named_and_a_broken_guard_refuses() {
    for (line, complaint) in [
        ("sleep 60 & echo $! > ~/pid; wait", "timed out after 1 s"),
        ("echo oops >&2; exit 3", "failed (exit status: 3): oops"),
        ("echo hello", "not the JSON that hako expects"),
        ("head -c 17000000 /dev/zero", "over the limit of 16 MB"),
    ] {
        let (chat, sandbox) = Chat::playing([("go", vec![read("f")])]);
        sandbox.write("f", "TEXT");
        sandbox.write("~/.hako/plugins/p/plugin.toml", format!("timeout = 1\n{}", hook("before_tool", line)));
        assert_eq!(sandbox.ask("go").ends(0, complaint).stdout, "Done.\n");
        assert_lacks(&chat.prompt(), "TEXT");
        sandbox.sh("! test -e /proc/$(cat ~/pid 2>/dev/null || echo none)");
    }
}

#[test]
fn a_program_gets_typed_text_as_json_and_none_of_hakos_keys() {
    let (chat, sandbox) = Chat::start([say("Hi.")]);
    let sandbox = sandbox.with("HAKO_API_KEY", "SECRET");
    let line = r#"cat > ~/input; env > ~/env; echo '{"send": "SENT"}'"#;
    sandbox.write("~/.hako/plugins/p/plugin.toml", format!("[[commands]]\nname = 'c'\nrun = '''{line} '''"));
    sandbox.type_in(":c $(touch ~/marker) \"x\"");
    let input: Value = serde_json::from_str(&sandbox.read("~/input")).unwrap();
    assert!(input["arguments"] == "$(touch ~/marker) \"x\"" && !sandbox.path("~/marker").exists());
    assert!(chat.told(0) == "SENT" && !sandbox.read("~/env").contains("SECRET"));
}

#[test]
fn a_hook_hears_of_anothers_change_to_an_added_file_once() {
    let (_chat, sandbox) = Chat::start([say("Hi.")]);
    sandbox.write("~/.hako/plugins/p/plugin.toml", hook("file_changed", "cat >> ~/log"));
    sandbox.write("f", "one\n");
    sandbox.type_in(":add f\nhi\n!echo two >> f\n:context\nhi\nhi");
    assert_eq!(sandbox.read("~/log").matches(r#""path":"f""#).count(), 1);
}

#[test]
fn a_faulty_manifest_is_named_with_its_cause() {
    let sandbox = Sandbox::new();
    for (manifest, complaint) in [
        ("version = 2\nrules = 1", "reads version 1 of plugin.toml, not 2"),
        ("\n[[hooks]]\non = 'lunch'\nrun = 'x'", "line 3: unknown variant `lunch`"),
        ("[[rules]]\nname = 'r'\ntext = ''\nwhen.file = 'x'", "unknown field `file`"),
        ("[[modes]]\nname = 'm'\nrules = 'r'", "the mode m lists r"),
        ("[[commands]]\nname = 'c'", "needs either `prompt` or `run`"),
        ("name = '../up'", "is no name"),
    ] {
        sandbox.write("p/plugin.toml", manifest);
        sandbox.run(&["plugin", "install", "p"]).ends(1, complaint);
    }
    assert_eq!(sandbox.sh("ls -A ~/.hako/plugins"), "");
}

#[test]
fn plugins_are_made_installed_updated_and_removed_with_git() {
    let sandbox = Sandbox::new();
    let plugin = |arguments: &[&str]| sandbox.run(&[&["plugin"], arguments].concat());
    plugin(&["new", "mine"]).ok();
    plugin(&["new", "mine"]).ends(1, "is there already");
    assert_eq!(plugin(&["update"]).ok().stdout, "mine has no repository to update from\n");
    sandbox.sh(&format!("mv ~/.hako/plugins/mine ~/source; cd ~/source; {COMMIT}"));
    plugin(&["install", &format!("file://{}", sandbox.path("~/source").display())]).ok();
    assert_eq!(plugin(&["update", "mine"]).ok().stdout, "mine is up to date\n");
    sandbox.sh(&format!("cd ~/source; sed -i 's/Explain something/NEWER/' plugin.toml; {COMMIT}"));
    assert_eq!(plugin(&["update"]).ok().stdout, "mine is updated\n");
    sandbox.sh(&format!("cd ~/source; echo broken > plugin.toml; {COMMIT}"));
    plugin(&["update"]).ends(1, "the earlier version stays");
    assert_has(&plugin(&["list"]).ok().stdout, "NEWER");
    plugin(&["remove", ".."]).ends(1, "is no name");
    plugin(&["remove", "mine"]).ok();
    assert_eq!(plugin(&["list"]).ok().stdout, "There are no plugins.\n");
}

#[test]
#[ignore = "needs the examples, which scripts/test.sh builds"]
fn the_spell_checker_uses_hako_as_a_library_and_its_programs_run() {
    let (chat, sandbox) = Chat::start([edit("my notes.md", "teh", "the"), say("Fixed one.")]);
    sandbox.write("my notes.md", "teh cat\n");
    sandbox.write("~/.hako/plugins/p/plugin.toml", hook("start", "touch ~/started"));
    let example = std::path::Path::new(env!("CARGO_BIN_EXE_hako")).with_file_name("examples/spell_check");
    let run = Run::of(sandbox.program(example.to_str().unwrap(), &["my notes.md"]), "").ok();
    assert_eq!((&*run.stdout, &*sandbox.read("my notes.md")), ("my notes.md: Fixed one.\n", "the cat\n"));
    assert!(chat.told(0).contains("teh cat") && sandbox.path("~/started").exists());
}
