//! Reading, listing and searching, and the names that tools go by.

use serde_json::{Value, json};

use crate::support::{
    Sandbox, assert_has,
    chat::{Chat, call, say},
};

/// Makes one call, and returns what the model is told.
fn result(name: &str, arguments: Value, prepare: impl Fn(&Sandbox)) -> String {
    let (chat, sandbox) = Chat::start([call(name, arguments), say("Done.")]);
    prepare(&sandbox);
    sandbox.ask("go").ok();
    chat.told(1)
}

#[test]
fn reading_listing_and_searching() {
    let prepare = |sandbox: &Sandbox| {
        sandbox.write("src/a.rs", "one\r\nkey two\r\nthree\r\nfour\r\n");
        sandbox.write("long.txt", "line\n".repeat(20_000));
        sandbox.write(".gitignore", "built\n");
        sandbox.write("blob", "key\0");
        ["built/b.rs", ".env", ".git/config"].iter().for_each(|name| sandbox.write(name, "key"));
    };
    for (name, arguments, ending) in [
        (
            "read_file",
            json!({ "path": "src/a.rs", "offset": 2, "limit": "2" }),
            "key two\nthree\n[lines 2 to 3 of 4; read on with offset 4]",
        ),
        (
            "read_file",
            json!({ "path": "long.txt" }),
            "line\n[lines 1 to 9600 of 20000; read on with offset 9601]",
        ),
        ("read_file", json!({ "path": "blob" }), "blob is a binary file of 1 kB"),
        ("list_dir", json!({ "path": "." }), ".env\n.gitignore\nblob\nlong.txt\nsrc/\n"),
        ("search", json!({ "pattern": "two$" }), "src/a.rs:2:key two\n"),
    ] {
        let told = result(name, arguments, prepare);
        assert!(told.ends_with(ending), "{name}: {told}");
    }
    assert_eq!(result("search", json!({ "pattern": "key" }), prepare), "src/a.rs:2:key two\n");
}

#[test]
fn a_long_search_gives_the_first_matches_in_order_of_path() {
    let names: Vec<_> = (0..900).map(|number| format!("d{:02}/f{:02}", number / 30, number % 30)).collect();
    let line = "key ".repeat(25);
    let prepare =
        |sandbox: &Sandbox| names.iter().for_each(|name| sandbox.write(name, format!("x\n{line}\n")));
    let told = result("search", json!({ "pattern": "key" }), prepare);
    let (matches, remark) = told.rsplit_once('\n').unwrap();
    assert!(matches.len() > 47_000 && remark.contains("more matches left out"));
    assert!(matches.lines().zip(&names).all(|(found, name)| found == format!("{name}:2:{line}")));
}

#[test]
fn names_learned_elsewhere_work_in_any_case() {
    const EDITOR: &str = "str_replace_based_edit_tool";
    const SAME: &str = "a\nb\nc\n";
    for (name, arguments, report, after) in [
        ("Read", json!({ "file_path": "f" }), SAME, SAME),
        ("view_file", json!({ "FilePath": "f", "start_line": 2, "end_line": 2 }), "b\n[lines 2 to 2", SAME),
        (
            EDITOR,
            json!({ "command": "view", "path": "f", "view_range": [2, -1] }),
            "b\nc\n[lines 2 to 3",
            SAME,
        ),
        (EDITOR, json!({ "command": "view", "path": "." }), "f\n", SAME),
        ("LS", json!({ "directory": "." }), "f\n", SAME),
        ("Grep", json!({ "query": "^b", "output_mode": "content" }), "f:2:b", SAME),
        (
            "Edit",
            json!({ "file_path": "f", "old_string": "b", "new_string": "B", "replace_all": true }),
            "Changed",
            "a\nB\nc\n",
        ),
        (
            EDITOR,
            json!({ "command": "str_replace", "path": "f", "old_str": "b\n", "new_str": "" }),
            "Changed",
            "a\nc\n",
        ),
        (
            EDITOR,
            json!({ "command": "insert", "path": "f", "insert_line": 0, "insert_text": "z" }),
            "Changed",
            "z\na\nb\nc\n",
        ),
        (EDITOR, json!({ "command": "create", "path": "f", "file_text": "new" }), "Changed", "new"),
        ("create_file", json!({ "filename": "f", "contents": "new", "append": false }), "Changed", "new"),
        ("BASH", json!({ "command": "echo x > f", "description": "Write" }), "[exit 0]", "x\n"),
        (
            "shell",
            json!({ "command": ["sh", "-c", "echo 'x  y' > f"], "timeout_ms": 9000 }),
            "[exit 0]",
            "x  y\n",
        ),
        (EDITOR, json!({ "command": "undo_edit", "path": "f" }), "no tool \"undo_edit\"", SAME),
        (
            "write_file",
            json!({ "path": "f", "content": "d", "append": true }),
            "no parameter \"append\"",
            SAME,
        ),
        ("bash", json!({ "command": "rm f", "cwd": "build" }), "no parameter \"cwd\"", SAME),
        ("write", json!({ "path": "f", "file_path": "g", "content": "d" }), "\"path\" is given twice", SAME),
    ] {
        let (chat, sandbox) = Chat::start([call(name, arguments), say("Done.")]);
        sandbox.write("f", SAME);
        sandbox.ask("see f").ok();
        assert_has(&chat.told(1), report);
        assert_eq!(sandbox.read("f"), after, "{name}");
    }
}
