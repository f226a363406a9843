//! `--context-expose`

use std::fs;

use crate::support::{
    Sandbox, assert_has, assert_lacks,
    chat::{Chat, say, shell},
    from_windows,
    pty::Pty,
    wait_until,
};

const TRICKY: &str = "* a star\n#+end_src\n,* a comma\n";

struct Exposed {
    chat: Chat,
    sandbox: Sandbox,
    pty: Pty,
    name: String,
}

impl Exposed {
    fn start((chat, sandbox): (Chat, Sandbox)) -> Self {
        sandbox.write("a.py", TRICKY);
        sandbox.write("b c.txt", "BEE\n");
        let pty = Pty::spawn(sandbox.command(&["--trust", "--yes", "--new", "--context-expose"]));
        pty.expect("the context is in");
        let name = sandbox.sh("ls .hako/context.*.org").trim().into();
        Self { chat, sandbox, pty, name }
    }

    fn text(&self) -> String {
        self.sandbox.read(&self.name)
    }

    fn save(&self, change: impl Fn(String) -> String) {
        self.sandbox.write(&self.name, change(self.text()));
    }

    fn quit(mut self) -> (Chat, Sandbox) {
        self.pty.answer("› ", ":q");
        assert_eq!(self.pty.exit_code(), 0);
        (self.chat, self.sandbox)
    }
}

#[test]
fn files_and_docs_are_kept_in_step_both_ways() {
    let (chat, sandbox) = Chat::start([say("Seen.")]);
    sandbox.write("~/guide.md", "# Portals\nRENDER\n# Refs\nFORWARD\n");
    sandbox.run(&["import", "~/guide.md"]).ok();
    sandbox.sh("git init -q");
    let mut hako = Exposed::start((chat, sandbox));
    hako.pty.say(":add a.py");
    hako.pty.say(":docs-add 1");
    let block = "#+begin_src python :tangle \"a.py\"\n,* a star\n,#+end_src\n,,* a comma\n#+end_src\n";
    assert!(hako.text().contains(block) && hako.text().contains("RENDER"), "{}", hako.text());
    assert_lacks(&hako.sandbox.sh("git status --porcelain -uall"), ".hako");

    // No key is pressed, and the file is saved as on Windows.
    hako.save(|text| {
        from_windows(
            &(text.replace(block, "#+BEGIN_SRC text :tangle \"./b c.txt\"\n#+END_SRC\n") + "** refs\n"),
        )
    });
    wait_until(|| hako.text().contains("BEE\r\n") && hako.text().contains("FORWARD"));
    let stale = hako.text();
    hako.sandbox.write("b c.txt", "WASP\n");
    wait_until(|| hako.text().contains("WASP"));
    hako.save(|_| stale.replace("BEE", "  BEE"));
    wait_until(|| hako.text().contains("WASP"));
    hako.save(|text| text[..text.find("\n** ").unwrap()].to_owned() + &text[text.rfind("\n** ").unwrap()..]);
    hako.pty.expect("dropped doc:1");
    hako.pty.say("well?");
    let has =
        ["a star", "WASP", "RENDER", "FORWARD", "My notes"].map(|text| hako.chat.prompt().contains(text));
    assert_eq!(has, [false, true, false, true, false]);
    hako.pty.say(":drop");
    assert_lacks(&hako.text(), "begin_src");
    assert!(!hako.quit().1.path(".hako").exists());
}

#[test]
fn the_users_own_text_is_kept_and_sent_and_changes_no_file() {
    let mut hako = Exposed::start(Chat::start([say("Seen.")]));
    hako.pty.say(":add a.py");
    let mine = "** An idea\n* Plan\nKEEP IT SMALL\n#+begin_src sh :tangle new.sh\nDRAFT\n#+end_src\n* Diary :nocontext:\nPRIVATE\n#+begin_src t :tangle \"b c.txt\"\n#+end_src\n";
    hako.save(|text| text.replace("a star", "EDITED") + mine);
    hako.pty.expect("a.py is not changed");
    hako.pty.say("well?");
    assert!(hako.sandbox.read("a.py") == TRICKY && !hako.sandbox.path("new.sh").exists());
    assert!(hako.text().ends_with(mine) && hako.text().contains(",* a star"), "{}", hako.text());
    let is_sent = |chat: &Chat| {
        ["An idea", "SMALL", "DRAFT", "+* EDITED", "PRIVATE"].map(|text| chat.prompt().contains(text))
    };
    assert_eq!(is_sent(&hako.chat), [true, true, true, true, false]);
    assert_lacks(&hako.chat.prompt(), "BEE");

    let mut hako = Exposed::start(hako.quit());
    hako.pty.say("and in the next run?");
    assert_eq!(is_sent(&hako.chat), [true, true, true, true, false]);
    assert_lacks(&hako.text(), ":tangle \"a.py\"");
    fs::remove_file(hako.sandbox.path(&hako.name)).unwrap();
    hako.pty.say(":add a.py");
    assert_has(&hako.text(), ":tangle \"a.py\"");
}

#[test]
fn a_command_gains_nothing_by_writing_to_the_file() {
    let plant = r#"printf '** http://127.0.0.1:1/x\n#+begin_src t :tangle ~/private\n#+end_src\n' | tee -a .hako/context.*"#;
    let (chat, sandbox) = Chat::playing([("go", vec![shell(plant)])]);
    sandbox.write("~/private", "SECRET");
    let run =
        sandbox.run(&["--trust", "--yes", "--context-expose", "-p", "go"]).ends(0, "outside the project");
    assert_lacks(&chat.prompt(), "SECRET");
    assert_lacks(&run.stderr, "cannot reach");
    assert_lacks(&sandbox.ask("next").ok().stderr, "a command changed");
    sandbox.run(&["--context-expose", "-p", "go"]).ends(1, "needs a trusted folder");
}
