//! `:add`, `:drop`, `:context`, the map in the prompt, and docs for the model.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::{
    Sandbox, assert_has, assert_lacks,
    chat::{Chat, call, edit, read, say, shell, write},
    http::{response, serve},
    pty::Pty,
    puppet,
};

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n";

fn numbered(count: usize) -> String {
    (1..=count).map(|number| format!("line {number}\n")).collect()
}

#[test]
fn paths_globs_folders_and_lines_are_added_and_dropped() {
    let (chat, sandbox) = Chat::start([say("Seen.")]);
    let files =
        ["a.txt", "my notes.txt", "[id].txt", "src/b.txt", "src/deep/c.txt", "lib/d.txt", "src/skip.txt"];
    files.iter().for_each(|name| sandbox.write(name, format!("inside {name}\n")));
    sandbox.write(".gitignore", "skip.txt\n");
    sandbox.write("long.txt", numbered(30));
    let run =
        sandbox.type_in(":add a.txt [id].txt src/*.txt long.txt:10-11\n:add my notes.txt\n:add lib\nwhat?");
    assert_has(&run.stdout, "Added long.txt:10-11 (");
    let has = |name: &str| chat.prompt().contains(&format!("inside {name}\n"));
    assert_eq!(files.map(has), [true, true, true, true, false, true, false]);
    assert_has(&chat.prompt(), "\nline 10\nline 11\n```");

    // They outlast a restart and an undo, and a drop leaves no trace.
    sandbox.type_in(":undo\n:add src/**/*.txt\n:drop ./a.txt \"my notes.txt\" lib/ long.txt\nand now?");
    assert_eq!(files.map(has), [false, false, true, true, true, false, false]);
    assert_lacks(&chat.prompt(), "line 10");
    sandbox.type_in(":drop\nand now?");
    assert_lacks(&chat.prompt(), "inside");

    for (line, complaint) in [
        (":add nothing.txt", "there is no file nothing.txt"),
        (":add *.zig", "no file matches *.zig"),
        (":add long.txt:40-50", "long.txt has lines 1 to 30"),
        (":add long.txt:0-3", "long.txt has lines 1 to 30"),
        (":drop a.txt", "a.txt is not in the context"),
    ] {
        sandbox.feed(&["--trust"], line).ends(1, complaint);
    }
}

#[test]
fn a_change_is_appended_as_a_diff_unless_the_model_made_it() {
    let (chat, sandbox) = Chat::playing([
        ("edit it", vec![edit("f.txt", "line 5\n", "five\n")]),
        ("run", vec![shell("sed -i s/five/V/ f.txt")]),
    ]);
    sandbox.write("f.txt", numbered(30));
    sandbox
        .type_in("look at @f.txt, please\n!sed -i 's/line 20/twenty/' f.txt\nedit it\nand f.txt now?\nrun");
    let prompt = chat.prompt();
    assert_eq!(
        (prompt.matches("line 30").count(), prompt.matches("f.txt has changed").count()),
        (1, 2),
        "{prompt}"
    );
    assert_has(&prompt, "-line 20\n+twenty\n");
    assert_has(&prompt, "-five\n+V\n");
    sandbox.type_in("!rm f.txt\nand now?");
    assert_has(&chat.prompt(), "[this file does not exist]");
    chat.assert_only_grew();
}

#[test]
fn added_lines_follow_their_text() {
    let (chat, sandbox) = Chat::start([say("Seen.")]);
    sandbox.write("f.txt", numbered(30));
    sandbox.type_in(":add f.txt:10-12\nwhat?\n!sed -i '1i top' f.txt\nand now?");
    assert_lacks(&chat.prompt(), "has changed");
    sandbox.type_in("!sed -i 's/line 11/a\\nb/; s/line 13/c/' f.txt\nand now?");
    assert_has(&chat.prompt(), " line 10\n-line 11\n+a\n+b\n line 12\n```");
}

#[test]
fn an_added_file_may_be_replaced_until_it_is_dropped() {
    let (chat, sandbox) = Chat::playing([("one", vec![write("f", "1\n")]), ("two", vec![write("f", "2\n")])]);
    sandbox.write("f", "0\n");
    sandbox.type_in(":add f\none\n:drop f\ntwo");
    assert_eq!(sandbox.read("f"), "1\n");
    assert_has(&chat.results().pop().unwrap(), "text that you have not read");
}

#[test]
fn a_model_that_retypes_is_shown_an_added_file_as_it_now_is() {
    let (chat, sandbox) = Chat::start([say("Seen."), say("f.txt\n```\nport 2\nmine\n```")]);
    sandbox.configure("edit_form = 'whole-file'");
    sandbox.write("f.txt", "port 1\n");
    sandbox.type_in(":add f.txt\nwhat is it?\n!echo mine >> f.txt\nchange the port to 2");
    assert_has(&chat.told(1), "port 1\nmine\n```");
    assert_eq!(sandbox.read("f.txt"), "port 2\nmine\n");
}

#[test]
fn a_follow_up_is_not_taken_for_an_added_file_unless_that_was_added_since() {
    let (chat, sandbox) = Chat::start([say("b.txt\n```\n2\n```"), say("Which?")]);
    sandbox.configure("edit_form = 'whole-file'");
    ["a.txt", "b.txt"].iter().for_each(|name| sandbox.write(name, "1\n"));
    sandbox.type_in(
        ":add a.txt\nIn b.txt, change 1 to 2\nnow change it to 3\nwhat is b.txt?\n:add a.txt\nchange it to 4",
    );
    let is_for_the_added_file = |request| chat.told(request).contains("the complete new a.txt");
    assert_eq!([1, 3].map(is_for_the_added_file), [false, true]);
}

#[test]
fn what_does_not_fit_is_named_and_what_does_survives_a_summary() {
    let (chat, sandbox) = Chat::start([say("Seen.")]);
    sandbox.configure("context = 2000");
    sandbox.write("big.txt", numbered(1000));
    sandbox.write("small.txt", "PLUM\n");
    sandbox.write("AGENTS.md", "Be kind.");
    let run = sandbox.type_in(":add *.txt\nwhat?\n!echo PEAR > small.txt\nnow?\n:compact\n:context\nand?");
    assert_has(&run.stderr, "big.txt is not added: its 2");
    let sizes: Vec<(usize, &str)> = (run.stdout.lines().skip_while(|line| !line.contains("system")))
        .filter_map(|line| {
            line.trim().split_once("  ").and_then(|(size, name)| Some((size.parse().ok()?, name)))
        })
        .collect();
    let (all, parts) = sizes.split_last().unwrap();
    let names =
        ["system prompt", "system tools", "guide  AGENTS.md", "file   small.txt", "talk   the conversation"];
    assert_eq!(parts.iter().map(|part| part.1).collect::<Vec<_>>(), names);
    assert_eq!(*all, (parts.iter().map(|part| part.0).sum(), "tokens of 2000, estimated"));
    assert_has(&chat.context()[0], "Be kind.");
    assert!(chat.prompt().contains("```text\nPEAR\n```") && !chat.prompt().contains("PLUM"));

    let run = sandbox.type_in("!cp big.txt small.txt\n:context\nand?");
    assert_has(&run.stdout, "small.txt is left out: its");
    assert_has(&run.stderr, "small.txt is left out");
    assert_lacks(&chat.prompt(), "PEAR");
}

#[test]
fn secrets_and_outside_files_are_added_only_with_leave() {
    let (chat, sandbox) = Chat::start([say("Seen.")]);
    [".env", "~/private"].iter().for_each(|name| sandbox.write(name, "SECRET"));
    sandbox.write("f", "plain");
    sandbox.feed(&[], ":add f").ends(1, "not trusted");
    sandbox.feed(&["--trust", "--yes"], ":add .env").ends(1, "may hold secrets");
    sandbox.feed(&["--trust", "--yes"], ":add ~/private").ends(1, "outside the project");
    assert_has(&sandbox.type_in(":add .\nsee @.env and @../home/private").stderr, ".env is guarded");
    std::fs::remove_file(sandbox.path("f")).unwrap();
    symlink(sandbox.path("~/private"), sandbox.path("f")).unwrap();
    assert_has(&sandbox.type_in("and now?").stderr, "f is left out: it has become a link");
    assert!(chat.requests().iter().all(|request| !request.to_string().contains("SECRET")));
}

#[test]
fn an_image_is_sent_once_and_only_to_a_model_that_sees() {
    let (chat, sandbox) = Chat::start([say("A cat.")]);
    sandbox.write("cat.png", PNG);
    sandbox.type_in(":add cat.png\nwhat is cat.png?\nsure?\n:compact\nreally?");
    assert!(chat.requests().iter().all(|request| request.to_string().matches("data:image/png").count() == 1));

    let blind = Sandbox::new();
    puppet::install_saying(&blind, "", "Hi");
    blind.write("cat.png", PNG);
    blind.feed(&["--trust"], ":add cat.png").ends(1, "cannot see images");
}

#[test]
fn the_map_is_in_the_prompt_and_edits_do_not_disturb_it() {
    let (chat, sandbox) = Chat::playing([("go", vec![write("new.py", "def later(): pass\n")])]);
    let functions: String = (0..900).map(|number| format!("def helper_{number}(x): pass\n")).collect();
    sandbox.write("many.py", functions);
    sandbox.write("core.py", "def keystone(a, b): pass\n");
    ["x.py", "y.py"]
        .iter()
        .for_each(|name| sandbox.write(name, "from core import keystone\nkeystone(1, 2)\n"));
    sandbox.run(&["scan"]).ok();
    sandbox.type_in("go");
    sandbox.type_in("more");
    chat.assert_only_grew();
    let system = &chat.context()[0];
    assert!(system.contains("keystone(a, b)") && system.len() < 2000, "{system}");
    sandbox.type_in(":drop map\nmore");
    assert_lacks(&chat.prompt(), "keystone");
    sandbox.type_in(":add map\nmore");
    assert_has(&chat.prompt(), "keystone");
    sandbox.sh("mkdir loose; cd loose; touch $(seq 2001)");
    sandbox.type_in(":clear\nin a large folder that is no project");
    assert_lacks(&chat.prompt(), "keystone");
    sandbox.feed(&["--new"], "untrusted").ok();
    assert_lacks(&chat.prompt(), "keystone");
}

fn with_react_docs() -> (Chat, Sandbox) {
    let (chat, sandbox) = Chat::start([say("Seen.")]);
    for version in ["18", "19"] {
        let text =
            format!("# Forwarding refs\nForward a ref the {version} way.\n# Portals\nRender elsewhere.\n");
        sandbox.write(&format!("~/react{version}.md"), text);
        sandbox
            .run(&["import", &format!("~/react{version}.md"), "--covers", &format!("react@{version}")])
            .ok();
    }
    sandbox.write("package.json", r#"{"dependencies": {"react": "^19.1.0"}}"#);
    (chat, sandbox)
}

#[test]
fn one_section_of_the_docs_for_the_projects_version_is_added() {
    let (chat, sandbox) = with_react_docs();
    for adding in [":docs-add forwarding refs", ":docs-add 3", ":docs-guess explain forwarding refs"] {
        assert_has(&sandbox.type_in(&format!(":clear\n{adding}\nwell?")).stdout, "Added doc:3, ");
        let prompt = chat.prompt();
        assert!(prompt.contains("the 19 way") && !prompt.contains("18 way") && !prompt.contains("elsewhere"));
    }
    sandbox.type_in(":docs-drop forwarding\nwell?");
    assert_lacks(&chat.prompt(), "19 way");
    assert_lacks(&sandbox.type_in(":docs-find forwarding refs").stdout, "react18");
}

#[test]
fn auto_docs_attach_only_what_bears_on_a_request_and_only_once() {
    let (chat, sandbox) = with_react_docs();
    sandbox
        .feed(&["--trust", "--auto-docs"], "what is 2+2?\nexplain forwarding refs\nexplain forwarding refs")
        .ok();
    assert_eq!([0, 1, 2].map(|request| chat.told(request).contains("the 19 way")), [false, true, false]);
    assert_lacks(&chat.prompt(), "18 way");
    sandbox.ask("explain forwarding refs").ok();
    assert_lacks(&chat.prompt(), "19 way");
}

#[test]
fn a_page_is_added_for_as_long_as_it_fits() {
    let (chat, sandbox) = Chat::start([say("Seen.")]);
    sandbox.configure("context = 3000");
    let page: String =
        (1..=9).map(|number| format!("<h1>Part {number}</h1><p>{}</p>", "word ".repeat(200))).collect();
    let address = serve(move |_| response(200, "Content-Type: text/html\r\n", &page));
    let run = sandbox.type_in(&format!(":add {address}/guide\nwell?"));
    assert_has(&run.stderr, "6 of 9 sections, from \"");
    assert!(chat.prompt().contains("Part 3\n\nword") && !chat.prompt().contains("Part 5"));
    sandbox.type_in(&format!(":drop {address}/guide\nwell?"));
    assert_lacks(&chat.prompt(), "word");
}

#[test]
fn a_known_errors_solution_comes_with_the_failure() {
    let (chat, sandbox) =
        Chat::playing([("go", vec![shell("echo E0502"), shell("echo 'error[E0502]'; exit 1")])]);
    let error = "* Borrowed twice :error:\n:PROPERTIES:\n:CODE: E0502\n:STACK: rust\n:END:\n** Solution\nShorten the borrow.\n";
    sandbox.write("errors.org", error);
    sandbox.type_in(":errors import errors.org\ngo");
    let solved = "error[E0502]\nKnown error: Borrowed twice\nSolution: Shorten the borrow.\n[exit 1]";
    assert_eq!(chat.results(), ["E0502\n[exit 0]", solved]);
}

#[test]
fn the_model_reads_an_address_only_after_asking() {
    let (hits, count) = std::sync::mpsc::channel();
    let address = serve(move |_| {
        hits.send(()).unwrap();
        response(200, "Content-Type: text/html\r\n", "<h1>Title</h1><p>Body</p>")
    });
    let (chat, sandbox) = Chat::playing([
        ("read", vec![read(&address)]),
        ("fetch", vec![call("WebFetch", json!({ "url": address, "prompt": "sum it up" }))]),
    ]);
    sandbox.ask("read").ok();
    assert!(chat.results()[0].contains("nobody to ask") && count.try_recv().is_err());
    let mut pty = Pty::spawn(sandbox.command(&["--trust", "--new"]));
    pty.answer("› ", "fetch");
    pty.expect("can carry your data");
    pty.press("y\r");
    pty.expect("Done.");
    assert_eq!(chat.results()[0].trim(), "# Title\n\nBody");
}
