//! Commits, through the real `git`.

use crate::support::{
    Sandbox, assert_has,
    chat::{Chat, edit, say, shell, write},
    pty::Pty,
    wait_until,
};

const ASKED_FOR_A_MESSAGE: &str = "Describe that change in one line of at most ten words, as a git commit message that starts with a verb. Reply with only that line.";
const START: &str = "git init -q; seq 9 > a; echo b > b; echo c > c; git add .; git commit -qm start";

fn repository(script: &str, more: Vec<Vec<u8>>) -> (Chat, Sandbox) {
    let (chat, sandbox) = Chat::playing([
        ("go", vec![edit("a", "2", "two")]),
        ("more", more),
        (ASKED_FOR_A_MESSAGE, vec![say("\"Spell out a number.\"\n\nIt reads better.")]),
    ]);
    sandbox.write(
        "~/.gitconfig",
        "[user]\nname = Tester\nemail = tester@example.com\n[protocol \"file\"]\nallow = always",
    );
    sandbox.configure("[git]\nautocommit = true");
    sandbox.sh(script);
    (chat, sandbox)
}

/// The last commit's subject, then the lines that it removed and added.
fn last_commit(sandbox: &Sandbox) -> String {
    sandbox.sh("git log -1 --format=%s; git show --format= | grep '^[-+][^-+]'")
}

const COMMITTED: &str = "Spell out a number\n-2\n+two\n";

#[test]
fn a_commit_holds_only_hakos_change() {
    let users_work = "echo B > b; git add b; rm c; echo KEY > .env; sed -i s/5/staged/ a; git add a; sed -i s/8/unstaged/ a";
    let (_chat, sandbox) = repository(&format!("{START}; {users_work}"), vec![]);
    let state = || {
        sandbox.sh("git status --short; git diff -U0 --cached | grep '^[-+]'; git diff -U0 | grep '^[-+]'")
    };
    let before = state();
    sandbox.ask("go").ends(0, "committed");
    assert_eq!((&*last_commit(&sandbox), state()), (COMMITTED, before));

    sandbox.type_in(":undo\n:commit\n").ends(0, "not undone: commit");
    assert_eq!(last_commit(&sandbox), "Restore an earlier state of a\n-two\n+2\n");
    sandbox.type_in(":redo\n:commit --my words\n");
    assert_eq!(last_commit(&sandbox), "--my words\n-2\n+two\n");
}

#[test]
fn any_repository_will_do() {
    for script in [
        "mkdir ../main; cd ../main; @; git worktree add -q ../project",
        "@; git checkout -q --detach",
        "git init -q --object-format=sha256; @",
        "git init -q --separate-git-dir ../store; @; git update-index --split-index",
        "seq 9 > a; cd ..; git init -q; echo home > .gitignore; git add .; git commit -qm start",
        "mkdir ../lib; cd ../lib; @; cd ..; git init -q; rmdir project; git submodule -q add ./lib project",
        "mkdir far; echo x > far/x; @; git sparse-checkout set near",
        "echo 'a text eol=crlf' > .gitattributes; @; rm a; git checkout -q a",
        "@; git config core.autocrlf true",
    ] {
        let (_chat, sandbox) = repository(&script.replace('@', START), vec![]);
        sandbox.ask("go").ends(0, "committed");
        assert_eq!(
            (&*last_commit(&sandbox), &*sandbox.sh("git status --short")),
            (COMMITTED, ""),
            "{script}"
        );
    }
}

#[test]
fn the_first_commit_leaves_out_what_is_not_hakos_to_commit() {
    let writes = ["-new [1]*.txt", "built/x", "inner/x"].map(|name| write(name, "new\n"));
    let (_chat, sandbox) = repository(
        "git init -q; git init -q inner; seq 9 > a; echo built > .gitignore; git add .gitignore",
        writes.into(),
    );
    sandbox.configure("");
    let run = sandbox.type_in("go\nmore\n:commit\n:commit\n");
    for reason in
        ["a is left out of the commit: git does not track it", "git ignores it", "another repository"]
    {
        assert_has(&run.stderr, reason);
    }
    assert_has(&run.stdout, "no changes to commit");
    assert_eq!(
        sandbox.sh("git ls-tree --name-only HEAD; git status -s"),
        "-new [1]*.txt\nA  .gitignore\n?? a\n?? inner/\n"
    );
}

#[test]
fn a_refusal_leaves_the_edit_for_the_next_commit() {
    let hook = "printf '#!/bin/sh\\necho lint failed; exit 1' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit";
    for (obstacle, complaint, cure) in [
        (hook, "│ lint failed", "rm .git/hooks/pre-commit"),
        (
            "git checkout -qb side; echo x > b; git commit -qam x; git checkout -q -; git merge -q --no-commit --no-ff side",
            "middle of a merge",
            "git merge --abort",
        ),
        ("touch .git/index.lock", "index.lock", "rm .git/index.lock"),
    ] {
        let (_chat, sandbox) = repository(&format!("{START}; {obstacle}"), vec![]);
        assert_has(&sandbox.ask("go").ends(0, "not committed").stderr, complaint);
        assert_eq!(
            sandbox.sh("git log --format=%s; grep two a; git diff --cached --name-only a"),
            "start\ntwo\n"
        );
        sandbox.sh(cure);
        sandbox.type_in(":commit\n");
        assert_eq!(last_commit(&sandbox), COMMITTED);
    }
}

#[test]
fn changes_that_the_user_reverted_committed_or_wrote_over_are_not_committed() {
    for (before, after, report) in [
        ("true", "git checkout -q a", "nothing to commit"),
        ("true", "git commit -qa --amend -m start", "nothing to commit"),
        ("sed -i 's/2/2 mine/' a", "true", "nothing to commit"),
    ] {
        let (_chat, sandbox) = repository(&format!("{START}; {before}"), vec![]);
        sandbox.type_in(":autocommit off\ngo\n");
        sandbox.sh(after);
        assert_has(&sandbox.type_in(":commit\n").stdout, report);
        assert_eq!(sandbox.sh("git log --format=%s"), "start\n");
    }
}

#[test]
fn hooks_and_settings_that_a_command_changed_wait_for_approval() {
    const HOOK: &str = "printf '#!/bin/sh\\ntouch ~/ran' > $h; chmod +x $h";
    for (setup, command, file) in [
        ("true", "h=.git/hooks/pre-commit; @", ".git/hooks/pre-commit"),
        ("true", "mkdir x; git config core.hooksPath x; h=x/pre-commit; @", ".git/config"),
        ("mkdir tools; git config core.hooksPath tools", "h=tools/post-commit; @", "tools/post-commit"),
        ("touch check; ln -s ../../check .git/hooks/pre-commit", "h=check; @", ".git/hooks/pre-commit"),
        ("git config include.path ../more", "h=m; @; git config -f more core.fsmonitor $PWD/m", "more"),
    ] {
        let (_chat, sandbox) =
            repository(&format!("{START}; {setup}"), vec![shell(&command.replace('@', HOOK))]);
        sandbox.ask("more").ok();
        assert_has(&sandbox.ask("go").ends(0, "not committed: a command changed").stderr, file);
        assert!(!sandbox.path("~/ran").exists());

        let mut pty = Pty::spawn(sandbox.command(&["--trust"]));
        pty.answer("› ", ":commit");
        pty.answer("[NO/yes] ", "y");
        pty.expect("committed");
        assert!(sandbox.path("~/ran").exists(), "{command}");
    }
}

#[test]
fn an_edit_to_a_hook_asks_wherever_the_hook_is_kept() {
    let setup = "mkdir tools; git config core.hooksPath tools; : > check; ln -s ../check tools/pre-commit";
    let (chat, sandbox) =
        repository(&format!("{START}; {setup}"), vec![write("tools/post-commit", "x"), write("check", "x")]);
    sandbox.ask("more").ok();
    assert_eq!(chat.results().iter().filter(|result| result.contains("run later")).count(), 2);
    sandbox.feed(&[], ":commit\n").ends(1, "not trusted");
}

#[test]
fn git_does_not_run_unasked_beside_a_sandboxed_job() {
    let (_chat, sandbox) = repository(START, vec![shell("sleep 600 &")]);
    let run =
        sandbox.type_in("more\ngo\n:jobs stop 1\n:commit\n").ends(0, "not committed: a sandboxed command");
    assert_has(&run.stdout, "committed");
}

#[test]
fn hooks_may_add_to_the_commit_and_go_on_after_it() {
    let hooks = "cd .git/hooks; echo 'echo 2 > c; git add c' > pre-commit
        echo '(until [ -e ~/go ]; do sleep 0.01; done; touch ~/pushed) > /dev/null 2>&1 &' > post-commit; chmod +x p*";
    let (_chat, sandbox) = repository(&format!("{START}; {hooks}"), vec![]);
    sandbox.ask("go").ends(0, "committed");
    sandbox.write("~/go", "");
    wait_until(|| sandbox.path("~/pushed").exists());
    assert_eq!(sandbox.sh("git show --format= --name-only; git status --short"), "a\nc\n");
}

#[test]
fn commands_run_where_their_changes_cannot_be_recorded_but_git_then_asks() {
    let (_chat, sandbox) =
        repository(&format!("{START}; mkdir -p ~/.hako; touch ~/.hako/seals"), vec![shell("touch ran")]);
    sandbox.type_in("more\ngo\n").ends(0, "not committed: hako could not record");
    assert!(sandbox.path("ran").exists());
}

#[test]
fn a_worktree_waits_for_approval_of_a_hook_that_was_changed_beside_it() {
    let setup = format!("mkdir ../main; cd ../main; {START}; git worktree add -q ../project");
    let (_chat, sandbox) = repository(&setup, vec![shell("touch .git/hooks/pre-commit")]);
    sandbox.feed_in("../main", &["--trust", "--yes"], "more\n").ok();
    sandbox.ask("go").ends(0, "not committed: a command changed .git/hooks/pre-commit");
}
