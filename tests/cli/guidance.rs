//! Guides, the stack, rules, modes, the user's commands and prompts, and what hako writes of them.

use std::os::unix::fs::symlink;

use crate::support::{
    Sandbox, assert_has, assert_lacks,
    chat::{Chat, read, say, write},
    from_windows,
    pty::Pty,
};

const WAYS_TO_SAVE: [fn(&str) -> String; 2] = [str::to_owned, from_windows];

#[test]
fn every_kind_of_guide_is_read_however_it_was_saved() {
    let files = [
        ("~/.hako/HAKO.md", "GLOBAL\n"),
        (".hako/HAKO.md", "OWN\n"),
        (
            "AGENTS.md",
            "# A\nAGENTS\n## Mine :nocontext:\nHIDDEN\n```\n# code\n```\n### Deep\nHIDDEN\n## B\nAFTER\n",
        ),
        ("CLAUDE.md", "HIDDEN\n"),
        ("AGENTS.org", "* Mine   :x:NoContext:\nHIDDEN\n** Deep\nHIDDEN\n* B\nORG\n"),
        (".hactar.guide.md", "HACTAR\n# Mine <!-- nocontext -->\nHIDDEN\n"),
        (".hactar.rules", "RULES\n* Mine :nocontext:\nHIDDEN\n"),
        (".hako/rules/r.md", "---\nfiles: *.py\n---\nHIDDEN\n"),
        (".hako/rules/s.md", "---\nstack: Rust\n---\n\nRULE\n"),
        ("Cargo.toml", "[package]\nname = 'a'\n"),
        (".hako/commands/go.md", "---\ndescription: Go\n---\nCOMMAND\n$1\n"),
        ("~/.hako/prompts/system.md", "OPENING\n"),
        ("~/.hako/skills/s/SKILL.md", "---\nname: s\ndescription: >\n  SKILL\n  TEXT\n---\nHIDDEN\n"),
    ];
    let [clean, saved] = WAYS_TO_SAVE.map(|save| {
        let (chat, sandbox) = Chat::start([say("Hi.")]);
        files.iter().for_each(|(name, text)| sandbox.write(name, save(text)));
        assert_lacks(&sandbox.type_in(":go now").stderr, "!");
        chat.prompt()
    });
    assert_eq!(clean, saved);
    let order = "OPENING GLOBAL OWN AGENTS\n AFTER ORG\n HACTAR RULES RULE\n SKILL COMMAND\nnow".split(' ');
    assert!(order.map(|word| clean.find(word).expect(word)).is_sorted(), "{clean}");
    assert_lacks(&clean, "HIDDEN");
}

#[test]
fn a_projects_guides_need_trust_and_cannot_lead_to_other_files() {
    let (chat, sandbox) = Chat::start([say("Hi.")]);
    sandbox.write("claude.md", "PROJECT");
    sandbox.write("~/.hako/HAKO.md", "GLOBAL");
    sandbox.feed(&[], "one\n:trust\ntwo\n:trust revoke\nthree").ok();
    let has =
        |word| chat.requests().iter().map(|request| request.to_string().contains(word)).collect::<Vec<_>>();
    assert_eq!((has("PROJECT"), has("GLOBAL")), (vec![false, true, false], vec![true; 3]));

    ["~/private", ".env", ".git/config"].iter().for_each(|name| sandbox.write(name, "SECRET"));
    sandbox.write(".hako/rules/x", "");
    sandbox.write(".agents/skills/x/y", "");
    for (link, target) in [
        ("AGENTS.md", "~/private"),
        ("AGENTS.org", ".env"),
        (".hako/rules/r.md", ".git/config"),
        (".agents/skills/s.md", "~/private"),
    ] {
        symlink(sandbox.path(target), sandbox.path(link)).unwrap();
    }
    assert_eq!(sandbox.ask("hi").ok().stderr.matches("leads outside the project").count(), 4);
    assert_lacks(&chat.prompt(), "SECRET");
}

#[test]
fn a_long_guide_warns_and_a_huge_one_is_refused() {
    let (chat, sandbox) = Chat::start([say("Hi.")]);
    for (text, warning, is_sent) in [
        ("é".repeat(30_000 - 1), "", true),
        ("é".repeat(30_001), "AGENTS.md has over 30,000 characters", true),
        ("é".repeat(100_001), "AGENTS.md: the file is over the limit of 200 kB", false),
    ] {
        sandbox.write("AGENTS.md", &text);
        let run = sandbox.ask("hi").ends(0, warning);
        assert_eq!(
            (run.stderr.contains("AGENTS.md"), chat.prompt().contains(&text)),
            (!warning.is_empty(), is_sent)
        );
    }
}

#[test]
fn nested_guides_and_rules_for_files_are_appended_when_those_are_touched() {
    let (chat, sandbox) = Chat::playing([("look", vec![read("db/deep/q.sql"), read("db/deep/q.sql")])]);
    sandbox.write("AGENTS.md", "ROOT\n");
    sandbox.write("db/CLAUDE.md", "NESTED");
    sandbox.write("web/AGENTS.md", "ELSEWHERE");
    sandbox.write("db/deep/q.sql", "select 1");
    sandbox.write(".hako/rules/sql.md", "---\nglobs: [\"*.{sql,psql}\"]\n---\nCAPITALS");
    sandbox.type_in("first\nlook\n!echo MORE >> AGENTS.md\nagain");
    sandbox.type_in("after a restart");
    chat.assert_only_grew();
    assert!(!chat.requests()[1].to_string().contains("NESTED") && chat.told(2).contains("NESTED"));
    let counts = ["NESTED", "CAPITALS", "ELSEWHERE", "+MORE"].map(|word| chat.prompt().matches(word).count());
    assert_eq!(counts, [1, 1, 0, 1]);
}

#[test]
fn the_stack_comes_from_manifests_and_lock_files() {
    const NEEDS_REACT: (&str, &str) =
        ("package.json", r#"{"dependencies": {"react": "^19.0.0", "@a/b": "*"}}"#);
    const LOCKED_REACT: &str = "node, @a/b 2.0.0, react 19.2.1";
    let cases: &[(&[(&str, &str)], &str)] = &[
        (
            &[
                (
                    "Cargo.toml",
                    "[package]\nrust-version = '1.90'\n[dependencies]\nrand = '0.8'\nj = { package = 'serde_json', version = '1' }\n",
                ),
                (
                    "Cargo.lock",
                    "[[package]]\nname = \"rand\"\nversion = \"0.8.5\"\n\n[[package]]\nname = \"rand\"\nversion = \"0.9.1\"\n",
                ),
            ],
            "rust 1.90, rand 0.8.5, serde_json 1",
        ),
        (&[NEEDS_REACT, ("tsconfig.json", "{}")], "node, typescript, @a/b, react 19.0.0"),
        (
            &[
                NEEDS_REACT,
                (
                    "package-lock.json",
                    r#"{"packages": {"": {}, "node_modules/react": {"version": "19.2.1"}, "node_modules/@a/b": {"version": "2.0.0"}, "node_modules/x/node_modules/@a/b": {"version": "1.0.0"}}}"#,
                ),
            ],
            LOCKED_REACT,
        ),
        (
            &[
                NEEDS_REACT,
                ("yarn.lock", "\"@a/b@*\":\n  version \"2.0.0\"\n\nreact@^19.0.0:\n  version: 19.2.1\n"),
            ],
            LOCKED_REACT,
        ),
        (
            &[
                ("apps/web/package.json", NEEDS_REACT.1),
                ("pnpm-lock.yaml", "packages:\n  '@a/b@2.0.0':\n  react@19.2.1(x@1):\n"),
            ],
            LOCKED_REACT,
        ),
        (
            &[
                NEEDS_REACT,
                ("bun.lock", "{\n  \"react\": [\"react@19.2.1\", \"\"],\n  \"@a/b\": [\"@a/b@2.0.0\"],\n}"),
            ],
            LOCKED_REACT,
        ),
        (
            &[
                (
                    "pyproject.toml",
                    "[project]\nrequires-python = '>=3.11'\ndependencies = ['Flask>=2', 'httpx[http2]>=0.2']\n",
                ),
                ("uv.lock", "[[package]]\nname = \"flask\"\nversion = \"3.1.0\"\n"),
            ],
            "python 3.11, Flask 3.1.0, httpx",
        ),
        (
            &[("requirements.txt", "# pins\n-r more.txt\ndjango==5.1 ; os_name\ngit+ssh://x\n")],
            "python, django 5.1",
        ),
        (
            &[("go.mod", "go 1.24\nrequire (\n\ta.org/b v1.2.3\n\ta.org/c v1.0.0 // indirect\n)\n")],
            "go 1.24, a.org/b 1.2.3",
        ),
        (
            &[
                ("Gemfile", "ruby '3.3.0'\ngem \"rails\", \"~> 7.1\"\n"),
                ("Gemfile.lock", "GEM\n  specs:\n    rails (7.1.4)\n"),
            ],
            "ruby 3.3.0, rails 7.1.4",
        ),
    ];
    for (files, stack) in cases {
        for save in WAYS_TO_SAVE {
            let (_chat, sandbox) = Chat::start([]);
            files.iter().for_each(|(name, text)| sandbox.write(name, save(text)));
            assert_eq!(sandbox.type_in(":stack").stdout.trim(), *stack);
        }
    }
    let (_chat, sandbox) = Chat::start([]);
    sandbox.write("package.json", "{ broken");
    assert_has(&sandbox.type_in(":stack").stderr, "the stack may be incomplete: package.json: key must be");
}

#[test]
fn modes_follow_the_stack_unless_the_user_switches_them() {
    let react = |version| format!(r#"{{"dependencies": {{"react": "{version}"}}}}"#);
    let (chat, sandbox) = Chat::playing([("go", vec![write("package.json", &react("19.0.0"))])]);
    let run = sandbox.type_in("go\n:modes\n:rules");
    assert_has(&run.stdout, "on  react ");
    assert_has(&run.stdout, "off rails ");
    assert_has(&run.stdout, "on  react-19 (dependency react@19, mode react)");
    assert!(chat.told(1).contains("`npm test`") && chat.told(1).contains("forwardRef"));
    chat.assert_only_grew();
    sandbox.write("package.json", react("190.0.0"));
    sandbox.type_in(":mode Go\nnext");
    assert_eq!(
        ["forwardRef", "call hooks", "In Go"].map(|text| chat.prompt().contains(text)),
        [false, true, true]
    );
    sandbox.type_in(":mode off react\n:mode off go");
    sandbox.type_in("next");
    assert_eq!(
        ["call hooks", "In Go", "npm test"].map(|text| chat.prompt().contains(text)),
        [false, false, true]
    );
    sandbox.feed(&["--trust"], ":mode cobol").ends(1, "there is no mode cobol");
}

#[test]
fn markdown_files_are_commands_and_what_is_typed_stays_text() {
    let (chat, sandbox) = Chat::start([say("Hi.")]);
    sandbox.write(
        ".claude/commands/git/Review.md",
        "---\nargument-hint: [a] [b]\n---\nReview $2 for $1: $ARGUMENTS, $10",
    );
    sandbox.write("~/.hako/commands/plain.md", "Do it.");
    sandbox.write("~/.hako/commands/undo.md", "Not this.");
    let run = sandbox.type_in("/review '$2 x' $(id)\n:plain now\n:help\n:undo");
    assert_eq!([chat.told(0), chat.told(1)], ["Review $(id) for $2 x: '$2 x' $(id), $10", "Do it.\n\nnow"]);
    assert!(run.stdout.contains(":review") && run.stdout.contains("Undone"));
    sandbox.feed(&[], ":review").ends(1, "no command :review");
    let pty = Pty::spawn(sandbox.command(&["--trust", "--new"]));
    pty.expect(" tokens");
    pty.edit(":pla\t", ":plain |");
}

#[test]
fn parts_of_the_system_prompt_can_be_replaced() {
    let (chat, sandbox) = Chat::start([say("Hi.")]);
    for (name, text) in [("system", "ANY"), ("tools", "TOOLS"), ("installed", ""), ("sistem", "SLIP")] {
        sandbox.write(&format!("~/.hako/prompts/{name}.md"), text);
    }
    sandbox.ask("hi").ends(0, "sistem.md replaces nothing");
    assert_eq!(chat.context()[0], "TOOLS");
    sandbox.run(&["-p", "hi"]).ok();
    assert_eq!(chat.context()[0], "ANY");
}

fn with_code(replies: &[&str]) -> (Chat, Sandbox) {
    let (chat, sandbox) = Chat::start(replies.iter().map(|text| say(text)).collect::<Vec<_>>());
    sandbox.write("requirements.txt", "flask==3.1\n");
    sandbox.write("app.py", "def send_invoice(to):\n    pass\n");
    sandbox.write("~/flask.md", "# Flask invoices\nSend each invoice once.\n");
    sandbox.run(&["import", "~/flask.md", "--covers", "flask@3"]).ok();
    (chat, sandbox)
}

#[test]
fn a_guide_is_written_from_the_map_and_updated_around_the_users_text() {
    let (_chat, sandbox) = with_code(&["It bills.", "It pays."]);
    sandbox.type_in(":guides-gen");
    let first = sandbox.read("AGENTS.md");
    ["It bills.", "flask 3.1", "pytest", "send_invoice(to)", "- flask.md"]
        .iter()
        .for_each(|fact| assert_has(&first, fact));
    sandbox.feed(&["--trust"], ":guides-gen").ends(1, "AGENTS.md is there already");

    let mine = from_windows(&format!("# Mine\n{first}More of mine"));
    sandbox.write("AGENTS.md", &mine);
    sandbox.write("app.py", "def pay_invoice(to):\n    pass\n");
    sandbox.type_in(":guides-update");
    assert_eq!(sandbox.read("AGENTS.md"), mine.replace("bills", "pays").replace("send_", "pay_"));
    sandbox.type_in(":undo");
    assert_eq!(sandbox.read("AGENTS.md"), mine);
    sandbox.feed(&["--trust", "--level", "read-only"], ":guides-update").ends(1, "read-only");
}

#[test]
fn docs_are_written_from_the_map_and_the_library() {
    let (chat, sandbox) = with_code(&["Invoices go out once."]);
    sandbox.write("docs/api.md", "Mine");
    sandbox.type_in(":docs-gen\n:docs-gen ../sending an invoice");
    assert!(chat.told(1).contains("Send each invoice once.") && chat.told(1).contains("send_invoice"));
    assert!(
        sandbox.read("docs/api.md").starts_with("Mine\n\n")
            && sandbox.read("docs/api.md").contains("send_invoice")
    );
    let page = sandbox.read("docs/sending-an-invoice.md");
    assert!(page.contains("Invoices go out once.") && page.contains("app.py:1"), "{page}");
}

#[test]
fn a_rule_is_shown_and_saved_only_if_the_user_agrees() {
    let (chat, sandbox) = with_code(&["Use blueprints."]);
    let run = sandbox.feed(&["--trust"], ":gen-rule flask routes in *.py use blueprints").ok();
    assert!(run.stderr.contains("+Use blueprints.") && !sandbox.path(".hako/rules").exists());
    sandbox.type_in(":gen-rule flask routes in *.py use blueprints\n:clear\nhello there\nexplain app.py");
    let saved = sandbox.read(".hako/rules/flask-routes-blueprints.md");
    assert_eq!(saved, "---\ndependency: [\"flask\"]\nfiles: [\"*.py\"]\n---\nUse blueprints.\n");
    assert!(
        !chat.requests()[2].to_string().contains("blueprints") && chat.told(3).contains("Use blueprints.")
    );
}
