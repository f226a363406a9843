//! Undo, redo, the diff and staged changes. Each `type_in` is a restart.

use crate::support::{
    Sandbox, assert_has,
    chat::{Chat, edit, read, shell, write},
};

const A: &str = "\u{FEFF}one\r\ntwo\r\nthree\r\nfour\r\nfive";

fn project() -> (Chat, Sandbox) {
    let (chat, sandbox) = Chat::playing([
        (
            "first",
            vec![
                edit("a", "one", "1"),
                write("new/deep/b", "b\n"),
                write("new/c", ""),
                edit("a", "1", "ONE"),
                read("a"),
            ],
        ),
        ("second", vec![edit("a", "ONE", "uno"), shell("touch made")]),
    ]);
    sandbox.write("a", A);
    (chat, sandbox)
}

#[test]
fn undo_takes_back_turns_and_edits_and_redo_returns() {
    let (chat, sandbox) = project();
    sandbox.type_in("first\nsecond\n");
    let run = sandbox.type_in(":undo\n").ends(0, "not undone: whatever this command did: touch made");
    assert_eq!((&*run.stdout, sandbox.read("a")), ("Undone: second\n", A.replace("one", "ONE")));
    assert_eq!(sandbox.type_in(":redo\n:undo 5\n:undo\n").stdout.lines().count(), 4);
    assert_eq!((&*sandbox.read("a"), &*sandbox.sh("ls -A")), (A, "a\nmade\n"));
    assert_has(&sandbox.type_in(":diff\n").stdout, "no file");

    sandbox.type_in(":redo\nthird\n");
    assert_eq!(sandbox.sh("cat new/deep/b new/c"), "b\n");
    assert!(chat.context().contains(&"first".into()) && !chat.context().contains(&"second".into()));
    assert_eq!(sandbox.type_in(":redo\n").stdout, "There is nothing to redo.\n");
    sandbox.feed(&[], ":undo all\n").ends(1, "usage: :undo [N]");
}

#[test]
fn undo_never_discards_the_users_later_changes() {
    let (_chat, sandbox) = project();
    sandbox.type_in("first\n");
    sandbox.sh("sed -i s/four/mine/ a; echo mine >> new/deep/b");
    sandbox.type_in(":undo\n").ends(0, "new/deep/b is left as it is");
    assert_eq!((sandbox.read("a"), &*sandbox.read("new/deep/b")), (A.replace("four", "mine"), "b\nmine\n"));
    assert!(!sandbox.path("new/c").exists());

    sandbox.type_in(":redo\n");
    sandbox.sh("sed -i s/ONE/also/ a; : > ~/c; ln -sf ~/c new/c");
    let run =
        sandbox.type_in(":undo\n").ends(0, "a is left as it is: it has other changes in the same place");
    assert_has(&run.stderr, "new/c is left as it is: it has become a link");
    assert!(
        sandbox.read("a") == A.replace("four", "mine").replace("one", "also") && sandbox.path("~/c").exists()
    );
}

#[test]
fn a_lost_copy_is_named_and_the_file_is_left() {
    let (_chat, sandbox) = project();
    sandbox.type_in("first\n");
    sandbox.sh("for copy in ~/.hako/projects/*/versions/*; do echo junk > $copy; done");
    sandbox.type_in(":undo\n").ends(0, "a is left as it is: hako's copy of it is lost or damaged");
    assert_eq!(sandbox.read("a"), A.replace("one", "ONE"));
}

#[test]
fn the_diff_is_a_patch_of_hakos_changes_alone() {
    let (_chat, sandbox) = project();
    sandbox.type_in("first\nsecond\n");
    sandbox.sh("echo mine >> a");
    assert_eq!(
        sandbox.type_in(":diff\n").ends(0, "commands also ran").stdout,
        "--- a/a\n+++ b/a\n@@ -1,3 +1,3 @@\n-one\n+uno\n two\n three\n\
         --- /dev/null\n+++ b/new/c\n--- /dev/null\n+++ b/new/deep/b\n@@ -0,0 +1 @@\n+b\n"
    );
}

#[test]
fn with_autowrite_off_changes_wait_for_apply_or_discard() {
    for (file, setting) in [
        ("~/.hakorc", "# mine\r\nai_provider=groq\r\nai_autowrite=0\r\n"),
        (".hako/config.toml", "ai_autowrite = 0"),
    ] {
        let (chat, sandbox) = project();
        sandbox.write(file, setting);
        sandbox.ask("first").ends(0, "staged, for :apply or :discard: a, new/c, new/deep/b");
        assert!(
            chat.results()[4].starts_with("ONE\n") && sandbox.read("a") == A && !sandbox.path("new").exists()
        );
        assert_has(
            &sandbox.type_in("second\n:undo\n:diff\n").stdout,
            "+++ b/a\t(staged)\n@@ -1,3 +1,3 @@\n-one\n+ONE",
        );

        sandbox.sh("sed -i s/four/mine/ a; mkdir new; echo mine > new/c");
        sandbox.feed(&["--trust"], ":discard new/deep/b\n:apply\n").ends(1, "new/c is left as it is");
        assert_eq!(sandbox.read("a"), A.replace("one", "ONE").replace("four", "mine"));
        sandbox.feed(&["--trust"], ":discard\n:undo\n:apply\n").ends(1, "nothing is staged");
        assert_eq!(
            (sandbox.read("a"), &*sandbox.sh("ls new; cat new/c")),
            (A.replace("four", "mine"), "c\nmine\n")
        );
    }
}
