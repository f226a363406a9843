use std::{
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, symlink},
};

use serde_json::{Value, json};

use crate::support::{
    Sandbox, assert_has,
    chat::{Chat, call, say},
};

/// Makes one call, and returns what the model is told.
fn result(name: &str, arguments: Value, request: &str, prepare: impl Fn(&Sandbox)) -> (String, Sandbox) {
    let (chat, sandbox) = Chat::start([call(name, arguments), say("Done.")]);
    let sandbox = sandbox.with("HAKO_API_KEY", "secret");
    prepare(&sandbox);
    sandbox.ask(request).ok();
    (chat.told(1), sandbox)
}

#[test]
fn an_edit_changes_only_its_own_bytes() {
    let cases: [(&[u8], _, _, &[u8], _); 8] = [
        (b"a\r\nb\r\nc", "b", "x\ny", b"a\r\nx\r\ny\r\nc", "Changed"),
        (b"a\r\nb\nc\r\nd\n", "c\nd", "c\nD", b"a\r\nb\nc\r\nD\r\n", "Changed"),
        (b"\xEF\xBB\xBFcaf\xC3\xA9\n", "café", "tea", b"\xEF\xBB\xBFtea\n", "Changed"),
        (b"x\ny\nx\n", "x", "z", b"x\ny\nx\n", "first at line 1 and last at line 3"),
        (b"a\r\r\nb\r\r\n", "b", "c", b"a\r\r\nc\r\r\n", "Changed"),
        (b"aaa", "aa", "b", b"aaa", "more than once"),
        (b"x\n", "y", "z", b"x\n", "is not in f"),
        (b"caf\xE9 x", "x", "y", b"caf\xE9 x", "not UTF-8"),
    ];
    for (before, old, new, after, report) in cases {
        let arguments = json!({ "path": "f", "old": old, "new": new });
        let (told, sandbox) = result("edit_file", arguments, "go", |sandbox| sandbox.write("f", before));
        assert_has(&told, report);
        assert_eq!(fs::read(sandbox.path("f")).unwrap(), after);
    }
}

#[test]
fn an_edit_keeps_links_and_modes() {
    let (_, sandbox) =
        result("edit_file", json!({ "path": "link", "old": "a", "new": "b" }), "go", |sandbox| {
            sandbox.write("real", "a");
            fs::set_permissions(sandbox.path("real"), Permissions::from_mode(0o750)).unwrap();
            symlink("real", sandbox.path("link")).unwrap();
        });
    assert!(sandbox.path("link").is_symlink() && sandbox.read("real") == "b");
    assert_eq!(sandbox.path("real").metadata().unwrap().permissions().mode() & 0o777, 0o750);
}

#[test]
fn a_write_replaces_only_what_the_model_has_seen_and_spelled_out() {
    const OLD: &str = "\u{FEFF}one\r\ntwo\r\nthree\r\n";
    for (request, content, after, report) in [
        ("go", "new\n", OLD, "have not read"),
        ("redo f.c", "1\n// remaining code as before\n", OLD, "leaves out"),
        ("redo f.c", "one\n2\n", "\u{FEFF}one\r\n2\r\n", "Changed"),
    ] {
        let arguments = json!({ "path": "f.c", "content": content });
        let (told, sandbox) = result("write_file", arguments, request, |sandbox| sandbox.write("f.c", OLD));
        assert_has(&told, report);
        assert_eq!(sandbox.read("f.c"), after);
    }
    let (_, sandbox) = result("write_file", json!({ "path": "new/deep/f", "content": "x" }), "go", |_| {});
    assert_eq!(sandbox.read("new/deep/f"), "x");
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
        ("read_file", json!({ "path": "blob" }), "blob: the file is not UTF-8 text"),
        ("list_dir", json!({ "path": "." }), ".env\n.gitignore\nblob\nlong.txt\nsrc/\n"),
        ("search", json!({ "pattern": "two$" }), "src/a.rs:2:key two\n"),
    ] {
        let (told, _) = result(name, arguments, "go", prepare);
        assert!(told.ends_with(ending), "{name}: {told}");
    }
    assert_eq!(result("search", json!({ "pattern": "key" }), "go", prepare).0, "src/a.rs:2:key two\n");
}

#[test]
fn commands_end_and_report_in_bounded_space() {
    for (command, timeout, ending) in [
        ("seq 1 2000000; echo FAILED >&2; exit 3", 100, "2000000\nFAILED\n[exit 3]"),
        ("yes", 1, "[timed out after 1 s]"),
        ("(while :; do sleep 1; done) & echo up", 100, "up\n[exit 0]"),
        ("read x; read y </dev/tty 2>/dev/null || echo \"none$HAKO_API_KEY\"", 100, "none\n[exit 0]"),
        ("printf '\\347\\214'", 100, "\u{FFFD}\n[exit 0]"),
    ] {
        let (told, _) = result("run_shell", json!({ "cmd": command, "timeout": timeout }), "go", |_| {});
        assert!(told.ends_with(ending) && told.len() < 49_000, "{command}: {told}");
    }
}
