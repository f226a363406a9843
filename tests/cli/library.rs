//! Importing, searching and known errors. `web.rs` has the sources that are on servers.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};

use crate::support::{
    Sandbox, assert_has,
    chat::{Chat, say},
    http::{response, serve},
};

const DATABASE: &str = "~/.hako/library.db";
const GUIDE: &str = "---\ntitle: Client\n---\nA small client.\n\n# Requests\n\n## Retries [![b](b.svg)](c)\n\n\
    A failed call is sent again.\n\n```sh\n# not a heading\n```\n\nTimeouts\n--------\n\n\
    Set `connectTimeout`. It does not retry.\n\n## The `with` block\n\n关闭连接\n";
const ANIMALS: &str = "# Cats\nThey purr.\n# Dogs\nThey bark.\n";

/// The id and title of each section that is found.
fn found(sandbox: &Sandbox, query: &str) -> Vec<(String, String)> {
    let columns = |line: &str| {
        let columns: Vec<_> = line.trim().splitn(3, "  ").collect();
        (columns[0].into(), columns[2].into())
    };
    sandbox.run(&["docs", "find", "-n", "100", "--", query]).ok().stdout.lines().map(columns).collect()
}

pub fn titles(sandbox: &Sandbox, query: &str) -> Vec<String> {
    found(sandbox, query).into_iter().map(|(_, title)| title).collect()
}

fn best_text(sandbox: &Sandbox, query: &str) -> String {
    sandbox.run(&["docs", "show", &found(sandbox, query)[0].0]).ok().stdout
}

fn import(sandbox: &Sandbox, name: &str, text: impl AsRef<[u8]>) -> String {
    sandbox.write(name, text);
    sandbox.run(&["import", name]).ok().stderr
}

#[test]
fn markdown_is_split_by_heading_and_found_by_plain_questions() {
    for text in [GUIDE.into(), format!("\u{FEFF}{}", GUIDE.replace('\n', "\r\n"))] {
        let sandbox = Sandbox::new();
        assert_has(&import(&sandbox, "guide.md", text), "guide.md: 4 sections");
        let under = |heading: &str| format!("guide.md > Client > Requests > {heading}");
        assert_eq!(titles(&sandbox, "How do I retry?"), [under("Retries b"), under("Timeouts")]);
        for (query, heading) in [
            ("connecting", "Timeouts"),
            ("CONNECTTIMEOUT", "Timeouts"),
            ("with", "The with block"),
            ("连接", "The with block"),
            ("\"failed OR* NEAR(x) title:^y -", "Retries b"),
        ] {
            assert_eq!(titles(&sandbox, query), [under(heading)], "{query}");
        }
        assert_eq!(
            best_text(&sandbox, "timeouts"),
            "Timeouts\n--------\n\nSet `connectTimeout`. It does not retry.\n"
        );
        sandbox.run(&["docs", "find", "(*)"]).ends(0, "no section matches");
    }
}

#[test]
fn a_folder_has_each_format_split_and_what_is_skipped_named() {
    let sandbox = Sandbox::new();
    sandbox.write("d/a.org", "* Top :tag:\n** Inner\nzebra\n#+begin_src sh\n* code\n#+end_src\n");
    sandbox.write("d/b.html", "<nav>zebra</nav><h1>Top</h1><script>zebra</script><h2>Inner</h2><p>zebra");
    sandbox.write("d/c.rst", "===\nTop\n===\n\nFirst\n~~~~~\n\nx\n\nInner\n~~~~~\n\nzebra\n");
    sandbox.write("d/binary.md", b"zebra\0");
    sandbox.write("d/huge.md", "zebra ".repeat(3_000_000));
    sandbox.write("d/code.py", "# zebra");
    sandbox.write("d/node_modules/e.md", "zebra");
    let run = sandbox.run(&["import", "d", "--tags", "team, wiki", "--covers", "zoo@2"]).ok();
    assert_has(&run.stderr, "skipped binary.md: it is not text");
    assert_has(&run.stderr, "skipped huge.md: it is over the limit of 16 MB");
    let mut titles = titles(&sandbox, "zebra");
    titles.sort();
    assert_eq!(titles, ["a.org", "b.html", "c.rst"].map(|name| format!("{name} > Top > Inner")));
    assert_has(&sandbox.run(&["docs"]).ok().stdout, "/d  4 sections; covers zoo@2; tags team, wiki\n");
    assert_eq!(found(&sandbox, "wiki").len(), 4);
}

#[test]
fn a_long_section_is_cut_between_paragraphs_and_loses_nothing() {
    let sandbox = Sandbox::new();
    let block = format!("```\n{}```", "let x = 1;\n\n".repeat(100));
    let text =
        format!("# Long\n\n{}", vec![format!("{}\n\n{block}", "word ".repeat(150).trim()); 6].join("\n\n"));
    import(&sandbox, "a.md", &text);
    let pieces: Vec<_> = (1..=found(&sandbox, "long").len())
        .map(|id| sandbox.run(&["docs", "show", &id.to_string()]).ok().stdout)
        .collect();
    assert!(pieces.iter().all(|piece| piece.len() <= 4001 && piece.matches("```").count() % 2 == 0));
    assert_eq!(pieces.join("\n"), text + "\n");
    assert_has(&import(&sandbox, "b.md", "é".repeat(5000)), "3 sections");
}

#[test]
fn a_common_word_finds_its_best_section_among_more_than_are_read() {
    let sandbox = Sandbox::new();
    import(&sandbox, "a.md", "# A\nvalue\n".repeat(10_500) + "# Value\nvalue\n# B\nrare\n");
    assert_eq!(titles(&sandbox, "value")[0], "a.md > Value");
    assert_eq!(titles(&sandbox, "rare value")[..2], ["a.md > B", "a.md > Value"]);
}

#[test]
fn importing_again_replaces_a_source_and_never_reuses_an_id() {
    let sandbox = Sandbox::new();
    import(&sandbox, "a.md", ANIMALS);
    import(&sandbox, "a.md", ANIMALS);
    assert_eq!(found(&sandbox, "purr"), [("1".into(), "a.md > Cats".into())]);

    sandbox.write("a.md", "\n");
    sandbox.run(&["import", "a.md"]).ends(1, "has no text to import");
    assert_eq!(titles(&sandbox, "purr"), ["a.md > Cats"]);

    import(&sandbox, "./a.md", "# Cows\nThey moo.");
    assert_eq!(found(&sandbox, "purr moo"), [("3".into(), "a.md > Cows".into())]);
    sandbox.run(&["docs", "show", "1"]).ends(1, "there is no section 1");

    fs::remove_file(sandbox.path("a.md")).unwrap();
    sandbox.run(&["docs", "rm", "a.md"]).ends(0, "deleted");
    sandbox.run(&["docs", "rm", "a.md"]).ends(1, "nothing was imported from a.md");
    import(&sandbox, "b.md", ANIMALS);
    assert_eq!(found(&sandbox, "purr moo"), [("4".into(), "b.md > Cats".into())]);
}

#[test]
fn bad_input_is_named_and_makes_no_library() {
    let sandbox = Sandbox::new();
    sandbox.write("empty/code.rs", "");
    sandbox.write("image.png", b"\x89PNG\0");
    for (line, code, saying) in [
        ("import missing.md", 1, "missing.md: No such file"),
        ("import empty", 1, "has no docs"),
        ("import image.png", 1, "image.png: it is not text"),
        ("import npm:../x", 1, "is not a package's name"),
        ("import ftp://127.0.0.1:1/a", 1, "not an http:// or https:// address"),
        ("import", 2, "SOURCE is missing"),
        ("docs", 0, "the library has no docs"),
        ("docs find", 2, "WORD is missing"),
        ("docs find x", 1, "the library is empty"),
        ("docs find x -n 0", 2, "above zero"),
        ("docs show x", 2, "ID is a number"),
    ] {
        sandbox.run(&line.split(' ').collect::<Vec<_>>()).ends(code, saying);
    }
    assert!(!sandbox.path(DATABASE).exists());
}

#[test]
fn a_repository_gives_its_docs_but_not_what_its_links_lead_to() {
    let sandbox = Sandbox::new();
    sandbox.write("~/private/secret.md", "zebra");
    for name in ["README", "docs/use.txt", "LICENSE.md", "templates/page.html"] {
        sandbox.write(&format!("repo/{name}"), "zebra");
    }
    sandbox.sh(
        "cd repo; ln -s ~/private/secret.md link.md; ln -s ~/private docs/folder; git init -q; git add .
        git -c user.name=T -c user.email=t@example.com commit -qm one; git tag v1; git rm -q README
        git -c user.name=T -c user.email=t@example.com commit -qm two; git clone -q --bare . ../bare.git",
    );
    let run = sandbox.run(&["import", "bare.git#v1"]).ends(0, "skipped link.md: it is a link");
    assert_has(&run.stderr, "not taken for docs: LICENSE.md, templates/page.html");
    assert_eq!(titles(&sandbox, "zebra"), ["README", "docs/use.txt"]);
    sandbox.run(&["docs", "rm", "bare.git#v1"]).ok();
    sandbox.run(&["import", "git:repo"]).ends(0, ": 1 section\n");
    sandbox.run(&["import", "missing.git"]).ends(1, "cannot clone the repository");
}

#[test]
fn processes_share_one_private_file() {
    let sandbox = Sandbox::new();
    let names = ["a.md", "b.md", "c.md", "d.md", "e.md", "a.md"];
    names.iter().for_each(|name| sandbox.write(name, ANIMALS.repeat(200)));
    for mut child in names.map(|name| sandbox.spawn(&["import", name])) {
        assert!(child.wait().unwrap().success());
    }
    assert_eq!(sandbox.run(&["docs"]).ok().stdout.matches("400 sections").count(), 5);
    assert_eq!(sandbox.path(DATABASE).metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let writer = rusqlite::Connection::open(sandbox.path(DATABASE)).unwrap();
    writer.execute_batch("BEGIN EXCLUSIVE; DELETE FROM sections").unwrap();
    assert_eq!(found(&sandbox, "purr").len(), 100);
}

#[test]
fn a_newer_or_damaged_library_is_left_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("a.md", ANIMALS);
    let is_refused = |saying| {
        let before = fs::read(sandbox.path(DATABASE)).unwrap();
        for arguments in [&["import", "a.md"][..], &["docs", "find", "cats"], &["docs", "rm", "a.md"]] {
            sandbox.run(arguments).ends(1, saying);
        }
        assert_eq!(fs::read(sandbox.path(DATABASE)).unwrap(), before);
    };
    rusqlite::Connection::open(sandbox.path(DATABASE))
        .unwrap()
        .execute_batch("PRAGMA user_version = 2")
        .unwrap();
    is_refused("library.db: the library has version 2, and this hako reads 1");
    sandbox.write(DATABASE, "my notes ".repeat(100));
    is_refused("library.db: file is not a database");
}

/// A model that knows that a kitten is a cat, and reads 300 bytes. Also gives the texts that it has read.
fn with_embeddings(sandbox: Sandbox) -> (Sandbox, Arc<Mutex<Vec<String>>>) {
    let read = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&read);
    let address = serve(move |request| {
        let body: Value = serde_json::from_slice(&request.body).unwrap();
        let texts: Vec<String> = serde_json::from_value(body["input"].clone()).unwrap();
        if texts.iter().any(|text| text.len() > 300) {
            return response(400, "", "the input length exceeds the context length");
        }
        let row = |text: &String| {
            let sign =
                |words: [&str; 2]| if words.iter().any(|word| text.contains(word)) { 1.0 } else { -1.0 };
            json!({ "embedding": [sign(["Cats", "kitten"]), sign(["Dogs", "puppy"]), 0.1] })
        };
        let rows: Vec<_> = texts.iter().map(row).collect();
        log.lock().unwrap().extend(texts);
        response(200, "", json!({ "data": rows }).to_string())
    });
    let sandbox = sandbox.with("HAKO_PROVIDER", "custom").with("HAKO_ENDPOINT", &address);
    (sandbox.with("HAKO_EMBEDDING_MODEL", "custom/one"), read)
}

#[test]
fn embeddings_find_by_meaning_and_catch_up_with_a_new_model() {
    let (sandbox, read) = with_embeddings(Sandbox::new());
    let take = || std::mem::take(&mut *read.lock().unwrap());
    import(
        &sandbox,
        "a.md",
        format!("{}{ANIMALS}{}", "# Fish\nThey swim.\n".repeat(40), "Loudly. ".repeat(99)),
    );
    assert!(take().contains(&"a.md > Cats\n# Cats\nThey purr.".into()));
    assert_eq!(titles(&sandbox, "puppy")[0], "a.md > Dogs");
    assert_eq!(take(), ["puppy"]);
    assert_eq!(titles(&sandbox, "kitten bark")[..2], ["a.md > Dogs", "a.md > Cats"]);

    let sandbox = sandbox.with("HAKO_EMBEDDING_MODEL", "custom/two");
    take();
    assert_eq!(titles(&sandbox, "kitten")[0], "a.md > Cats");
    assert_eq!(take().len(), 1 + 42);

    import(&sandbox, "b.md", "# Fish\nThey swim.\n".repeat(100));
    let sandbox = sandbox.with("HAKO_EMBEDDING_MODEL", "custom/three");
    let run = sandbox.run(&["docs", "find", "purr"]).ends(0, "142 sections have no vector from custom/three");
    assert_has(&run.stdout, "Cats");
    sandbox.run(&["docs", "find", "--embed"]).ok();
    assert_eq!(titles(&sandbox, "kitten")[0], "a.md > Cats");
}

#[test]
fn without_the_embedding_server_words_still_serve() {
    let sandbox = Sandbox::new().with("HAKO_EMBEDDING_MODEL", "custom/one");
    sandbox.configure("retries = 0\n[providers.custom]\nendpoint = 'http://127.0.0.1:1'");
    assert_has(
        &import(&sandbox, "a.md", ANIMALS),
        "is imported, but not all of it is embedded: cannot reach",
    );
    assert_has(
        &sandbox.run(&["docs", "find", "bark"]).ends(0, "by words alone: cannot reach").stdout,
        "Dogs",
    );
    sandbox.run(&["docs", "find", "--embed"]).ends(1, "cannot reach");
    let sandbox = sandbox.with("HAKO_EMBEDDING_MODEL", "small");
    assert_has(&sandbox.run(&["docs", "find", "bark"]).ends(0, "makes no embeddings").stdout, "Dogs");
}

#[test]
fn a_library_of_version_1_opens_whole() {
    let (_chat, sandbox) = Chat::start([say("")]);
    let database = rusqlite::Connection::open(sandbox.path(DATABASE)).unwrap();
    database.execute_batch(include_str!("fixtures/library-1.sql")).unwrap();
    assert_eq!(
        sandbox.run(&["docs"]).ok().stdout,
        "npm:zoo@1.2.0  2 sections; covers zoo@1.2.0; tags pets, old\n"
    );
    assert_eq!(best_text(&sandbox, "feeding"), "Call feedCats.\n");
    let said = sandbox.type_in(":docs-find runs\n:errors find E0382\n").stdout;
    assert_has(&said, "8  npm:zoo@1.2.0  README.md > Dogs\n");
    assert_has(&said, "3  rust E0382 Moved\n      Cause: It moved.\n      Solution: Lend it.\n");
    let (sandbox, read) = with_embeddings(sandbox);
    assert_eq!(titles(&sandbox, "puppy"), ["README.md > Dogs", "README.md > Cats"]);
    assert_eq!(*read.lock().unwrap(), ["puppy"]);
    import(&sandbox, "a.md", ANIMALS);
    assert_eq!(found(&sandbox, "purr kitten")[0].0, "9");
}

#[test]
fn errors_are_imported_added_found_and_removed() {
    let clean = include_str!("fixtures/errors.org");
    for text in [clean.into(), format!("\u{FEFF}{}", clean.replace('\n', "\r\n"))] {
        let (_chat, sandbox) = Chat::start([say("")]);
        let said = |line: &str| {
            let run = sandbox.feed(&["--trust"], &format!(":errors {line}\n"));
            run.stdout + &run.stderr
        };
        assert_has(&said(""), "No errors are known");
        sandbox.write("errors.org", &text);
        assert_has(
            &said("import errors.org"),
            "errors.org:30: skipped Not understood yet: it has no solution",
        );
        assert_has(&said("import errors.org"), "Errors imported: 2.");
        assert_has(&said("add x is not a function => Write () => x."), "Kept as error 3.");
        assert_has(
            &said(""),
            "1  rust E0382 A value is used after a move\n   2  node The port is taken\n   3  x is",
        );
        assert_has(
            &said("find error[E0382]: oh"),
            "Cause: The value has a new owner.\n      Solution: Lend it:\n      #+begin_src rust\n      greet(&names);",
        );
        assert_has(
            &said("find listen EADDRINUSE: address already in use 0.0.0.0:80"),
            "Stop the other server.",
        );
        assert_has(&said("find FUNCTION"), "Solution: Write () => x.");
        assert_has(&said("rm port-taken"), "Deleted The port is taken.");
        assert_has(&said("rm 1"), "Deleted A value");

        sandbox.write("twice.org", text.repeat(2));
        sandbox.write("none.org", "* Notes\n");
        for (line, saying) in [
            ("import twice.org", "the error at twice.org:4 is rust:E0382 too"),
            ("import none.org", "no usable org heading tagged :error:"),
            ("find E0382", "No known error matches."),
            ("rm 1", "there is no error 1"),
            ("add not found => Look.", "at least 3 fixed words"),
            ("add E0001", "usage: :errors add CODE|MESSAGE => SOLUTION"),
            ("forget 3", "usage: :errors"),
        ] {
            assert_has(&said(line), saying);
        }
    }
}
