//! Sessions: resuming, damage, crashes and company.

use std::{collections::HashSet, fs, path::Path, thread, time::Instant};

use crate::support::{
    Sandbox, assert_has,
    chat::{Chat, edit, read, shell, texts, write},
    wait_until,
};

fn id(session: &Path) -> &str {
    session.file_stem().unwrap().to_str().unwrap()
}

/// Puts a file where the original hako would, and returns its path.
fn plant(sandbox: &Sandbox, id: &str, content: &str) -> String {
    let folder = sandbox.path("").canonicalize().unwrap().to_str().unwrap().replace('/', "-");
    let name = format!("~/.hako/projects/{folder}/sessions/{id}.jsonl");
    sandbox.write(&name, content);
    name
}

#[test]
fn the_prompt_resumes_for_a_week_and_one_turn_only_when_asked() {
    let (chat, sandbox) = Chat::playing([("one", vec![read("f")])]);
    sandbox.write("f", "text");
    let said = |arguments: &[&str], input| {
        sandbox.feed(&[&["--trust"], arguments].concat(), input).ok();
        chat.context()[1..].join("|").replace("|Done.", "")
    };
    sandbox.run(&["--continue", "-p", "hi"]).ends(1, "no session to continue");
    assert_eq!(said(&["-p", "one"], ""), "one||text");
    let (first, saved) = (sandbox.sessions().remove(0), chat.requests().pop().unwrap());
    let written = fs::read(&first).unwrap();
    assert_eq!(said(&[], "two\n"), "one||text|two");
    assert!(
        chat.requests().pop().unwrap()["messages"]
            .as_array()
            .unwrap()
            .starts_with(saved["messages"].as_array().unwrap())
    );
    assert!(fs::read(&first).unwrap().starts_with(&written));

    assert_eq!(said(&["-p", "three"], ""), "three");
    assert_eq!(said(&["--continue", "-p", "four"], ""), "three|four");
    assert_eq!(said(&["--resume", id(&first), "-p", "five"], ""), "one||text|two|five");
    sandbox.sh("touch -d '8 days ago' ~/.hako/projects/*/sessions/*");
    assert_eq!(said(&[], "six\n:session new\n"), "six");
    assert_eq!(said(&[], "seven\n"), "seven");
    assert_eq!(said(&[], &format!(":resume {}\neight\n", id(&first))), "one||text|two|five|eight");

    let listing = sandbox.type_in(":sessions\n").stdout;
    assert!(listing.starts_with(&format!("* {}", id(&first))) && listing.lines().count() == 4, "{listing}");
    assert_has(&listing, "8 days ago  three");
    sandbox.feed(&[], ":resume ../x\n").ends(1, "no session ../x");
    assert_eq!(
        sandbox.sh("stat -c %a ~/.hako/projects/*/sessions/* ~/.hako/projects/* | sort -u"),
        "600\n700\n"
    );
}

#[test]
fn folders_whose_names_encode_alike_keep_their_own_sessions() {
    let (chat, sandbox) = Chat::playing([]);
    let long = ["x".repeat(200), "y".repeat(200)].join("/");
    let from = |folder: &str, lines: &str| {
        fs::create_dir_all(sandbox.path(folder)).unwrap();
        sandbox.feed_in(folder, &[], lines).ok().stdout
    };
    for (round, length) in [("first", 2), ("second", 4)] {
        for (number, folder) in ["a/b-c", "a/b/c", &long].into_iter().enumerate() {
            from(folder, &format!("{round} {number}\n"));
            assert_eq!(chat.context().len(), length);
        }
    }
    assert_eq!(from("a/b/c", ":history\n"), "first 1\nsecond 1\n");
    assert_eq!(from("", ":history global\n").lines().count(), 6);
}

#[test]
fn stored_sessions_open() {
    let original = "{\"ts\":1,\"role\":\"user\",\"content\":\"caf\\u00e9?\"}\r\n\r\n{\"ts\":2,\"role\":\"assistant\",\"content\":\"Tea.\"}";
    let (chat, sandbox) = Chat::playing([]);
    plant(&sandbox, "6772f1a0beef", &format!("\u{FEFF}{original}"));
    assert!(!sandbox.type_in("more\n").stderr.contains("damaged"));
    sandbox.type_in(":undo\nother\n");
    assert_eq!(chat.context()[1..], ["café?", "Tea.", "other"]);

    let folder = sandbox.path("").canonicalize().unwrap();
    let version_1 = include_str!("fixtures/session-v1.jsonl").replace("/project", folder.to_str().unwrap());
    let name = plant(&sandbox, "0001", &version_1);
    let run = sandbox
        .feed(&["--trust", "--resume", "0001"], ":history\nnext\n:undo 2\nlast\n")
        .ends(0, "not undone: commit 1a2b3c4");
    assert!(!run.stderr.contains("damaged lines"));
    assert_eq!(
        texts(&chat.requests()[2])[1..],
        ["So far?", "In short.", "change a", "", "Changed a", "Done.", "A note.\n\nnext"]
    );
    assert_eq!(chat.context()[1..], ["see a\n\nwhat is a?", "A letter.", "last"]);

    sandbox.write(&name, version_1.replace("\"version\":1", "\"version\":2"));
    sandbox.feed(&["--resume", "0001"], "").ends(1, "written by a newer hako");
}

#[test]
fn a_version_1_session_opens_with_its_parts() {
    let (chat, sandbox) = Chat::playing([]);
    let folder = sandbox.path("").canonicalize().unwrap();
    let stored =
        include_str!("fixtures/session-v1-parts.jsonl").replace("/project", folder.to_str().unwrap());
    plant(&sandbox, "0002", &stored);
    sandbox.write("AGENTS.md", "Be kind.\n");
    sandbox.write("a.txt", "two\n");
    let run = sandbox.feed(&["--trust", "--resume", "0002"], "next").ok();
    assert!(!run.stderr.contains("damaged lines"));
    let context = chat.context();
    assert!(
        context[0].ends_with("Instructions from AGENTS.md:\nBe kind.\n\nIn Go, indent with tabs."),
        "{context:?}"
    );
    assert_eq!(context[1], "a.txt\n```text\none\n```\n\nDocumentation:\n```\nRefs\n```\n\nfirst");
    assert!(
        context[3].starts_with("a.txt has changed:\n```\n-one\n+two\n```\n\n")
            && context[3].contains("go vet")
    );
}

#[test]
fn damage_costs_only_the_damaged_record() {
    let (chat, sandbox) = Chat::playing([("one", vec![read("f"), read("g")])]);
    sandbox.sh("echo F > f; echo G > g");
    sandbox.type_in("one\ntwo\n");
    let path = sandbox.sessions().remove(0);
    let whole = fs::read_to_string(&path).unwrap();
    let lines: Vec<_> = whole.split_inclusive('\n').collect();
    let harms: [fn(&str) -> Vec<u8>; 3] = [
        |line| line.as_bytes()[..line.len() / 2].into(),
        |line| vec![0; line.len()],
        |_| b"\xFF\xFE{]\n".into(),
    ];
    for (at, harm) in (0..lines.len()).flat_map(|at| harms.map(|harm| (at, harm))) {
        fs::write(
            &path,
            [lines[..at].concat().into(), harm(lines[at]), lines[at + 1..].concat().into()].concat(),
        )
        .unwrap();
        sandbox.type_in("three\n").ends(0, "damaged");
        sandbox.type_in("four\n");
        let context = chat.context();
        let found =
            |text: &&str| context.iter().flat_map(|message| message.lines()).any(|line| line == text.trim());
        let lost: Vec<_> =
            ["one", "F\n", "G\n", "two", "three"].into_iter().filter(|text| !found(text)).collect();
        assert!(
            lost.iter().all(|text| lines[at].contains(&format!("\"{}", text.trim()))),
            "line {at} cost {lost:?}"
        );
    }
}

#[test]
fn a_killed_call_is_not_run_again_and_a_live_session_is_not_shared() {
    let (chat, sandbox) = Chat::playing([("go", vec![shell("echo ran >> log; sleep 600")])]);
    let mut first = sandbox.spawn(&["--trust", "--yes", "-p", "go"]);
    wait_until(|| sandbox.path("log").exists());
    let session = sandbox.sessions().remove(0);
    let resume = ["--trust", "--yes", "--resume", id(&session), "-p", "and?"];
    sandbox.run(&resume).ends(1, "open in another hako");
    sandbox.type_in("hi\n").ends(0, "this is a new session");

    first.kill().and(first.wait()).unwrap();
    sandbox.run(&resume).ok();
    assert_has(&chat.results()[0], "interrupted, effect unknown");
    assert!(sandbox.read("log") == "ran\n" && !chat.context().contains(&"hi".into()));
}

#[test]
fn a_write_in_place_that_a_crash_tore_is_put_right() {
    let (_chat, sandbox) = Chat::playing([("go", vec![edit("f", "one two three", "1 2")])]);
    for (left, repaired) in [("1 2 two three", "one two three"), ("1 2", "1 2"), ("mine", "mine")] {
        sandbox.sh("printf 'one two three' > f; ln -f f twin");
        sandbox.ask("go").ok();
        sandbox.sh(&format!("sed -i '/\"changed\"/,$d' {}", sandbox.sessions().pop().unwrap().display()));
        sandbox.write("f", left);
        sandbox.type_in("");
        assert_eq!(sandbox.read("twin"), repaired);
        sandbox.type_in(":undo\n");
        assert_eq!(sandbox.read("twin"), repaired.replace("1 2", "one two three"));
    }
}

#[test]
fn after_a_kill_at_any_point_every_file_is_whole_and_the_session_resumes() {
    let filler = "some line of text\r\n".repeat(10_000);
    let versions = ["first", "2nd", "the third"].map(|word| format!("{word}\r\n{filler}"));
    let script = vec![
        edit("a", "first", "2nd"),
        write("new/b", "b\n"),
        edit("linked", "first", "2nd"),
        shell("true"),
        edit("a", "2nd", "the third"),
        edit("linked", "2nd", "the third"),
    ];
    let (_chat, sandbox) = Chat::playing([("go", script)]);
    ["a", "twin"].iter().for_each(|name| sandbox.write(name, &versions[0]));
    sandbox.sh("ln twin linked");
    let arguments = ["--trust", "--yes", "-p", "go"];
    let version = |name| versions.iter().position(|version| *version == sandbox.read(name)).expect(name);

    let (mut rng, mut states) = (fastrand::Rng::with_seed(4), HashSet::new());
    let mut length = Default::default();
    for round in 0..220 {
        let started = Instant::now();
        let mut hako = sandbox.spawn(&arguments);
        // Every so often a run is left to finish, to measure how long one takes just now.
        if round % 11 == 0 {
            assert!(hako.wait().unwrap().success());
            length = started.elapsed();
        } else {
            thread::sleep(length.mul_f64(rng.f64()));
            hako.kill().and(hako.wait()).unwrap();
            // A child that it was starting has the lock until its program is loaded, which a busy disk delays.
            let sessions = sandbox.sh("ls ~/.hako/projects/*/sessions/* || true");
            sessions.lines().for_each(|path| fs::File::open(path).unwrap().lock().unwrap());
        }
        let created = fs::read(sandbox.path("new/b")).ok();
        assert!(created.as_ref().is_none_or(|content| content == b"b\n"));
        let edited = version("a");
        let resumed = sandbox.type_in("and?\n");
        assert_eq!(resumed.stdout, "Done.\n");
        states.insert((edited, created.is_some(), version("twin")));
        let undone = sandbox.type_in(":undo 2\n");
        assert_eq!(
            (version("a"), version("twin"), &*sandbox.sh("ls -A; rm -r ~/.hako")),
            (0, 0, "a\nlinked\ntwin\n"),
            "{round}\n{}{}",
            resumed.stderr,
            undone.stderr
        );
    }
    assert!(states.len() >= 5, "{states:?}");
}

#[test]
fn instances_that_edit_one_file_at_once_lose_nothing() {
    let edits = |letter| (0..40).map(|number| edit("f", &format!("{letter}{number}."), "done")).collect();
    let (_chat, sandbox) = Chat::playing([("a", edits('a')), ("b", edits('b'))]);
    sandbox.write("f", (0..40).map(|number| format!("a{number}.\nb{number}.\n")).collect::<String>());
    let runs = thread::scope(|scope| {
        let sandbox = &sandbox;
        ["a", "b"]
            .map(|request| scope.spawn(move || sandbox.ask(request).ok()))
            .map(|run| run.join().unwrap())
    });
    let shown: usize = runs.iter().map(|run| run.stderr.matches("\n  +done").count()).sum();
    assert!(shown > 0 && sandbox.sessions().len() == 2);
    assert_eq!(sandbox.read("f").matches("done").count(), shown);
}
