//! The line editor, read off the screen.

use std::{thread, time::Duration};

use crate::support::{
    Sandbox, assert_has,
    chat::{Chat, say},
    pty::{DOWN, LEFT, Pty, RIGHT, Screen, UP, pasted},
};

const HISTORY: &str = "~/.hako/input_history";

fn prompt(sandbox: &Sandbox) -> Pty {
    let pty = Pty::spawn(sandbox.command(&["--trust", "--new"]));
    pty.await_prompt("› ");
    pty
}

fn prompts_shown(screen: &Screen) -> usize {
    screen.text().matches("· default ·").count()
}

#[test]
fn the_keys_of_readline_work() {
    let (chat, sandbox) = Chat::start([say("Hi.")]);
    let mut pty = prompt(&sandbox);
    for (keys, draft) in [
        ("one two.py three", "one two.py three|"),
        ("\x1Bb\x1B[1;5D", "one two.|py three"),
        ("\x01\x1Bf\x06", "one |two.py three"),
        ("\x1Bd\x1Bd", "one | three"),
        ("\x05\x19", "one  threetwo.py|"),
        ("\x17", "one  |"),
        ("\x1B[H\x19\x1By", "two.py|one"),
        ("\x0B", "two.py|"),
        ("\x1B\x7F", "two.|"),
        ("\x1F\x1F", "two.py|one"),
        ("\x14", "two.poy|ne"),
        ("\x1B[3~\x04\x7F\x02", "two.p|o"),
        ("\x15", "|o"),
        ("\x1B[F\\\r", "o\n|"),
        ("second\x1B\rthird", "o\nsecond\nthird|"),
        (UP, "o\nsecon|d\nthird"),
        (UP, "o  |\nsecond\nthird"),
        (DOWN, "o\nsec|ond\nthird"),
        ("\x03", "|"),
        ("\x1F", "o\nsec|ond\nthird"),
    ] {
        pty.edit(keys, draft);
    }
    pty.enter();
    pty.expect("◆ Hi.");
    assert_eq!(chat.told(0), "o  \nsecond\nthird");
}

#[test]
fn a_paste_is_one_draft_with_or_without_its_marks() {
    let (chat, sandbox) = Chat::start([say("Hi.")]);
    let mut pty = prompt(&sandbox);
    for keys in [pasted(":a\r\tb\r\nc\r"), ":a\r\tb\r\nc\r".into(), ":a\n\tb\nc\n".into()] {
        pty.edit(&keys, ":a\n    b\nc\n|");
        pty.edit("\x1B<\x04", "|a\n    b\nc");
        pty.enter();
        pty.await_prompt("› ");
    }
    assert_eq!([0, 1, 2].map(|request| chat.told(request)), ["a\n\tb\nc"; 3]);
    pty.edit(&pasted("\x1B[2J\x03\u{202E}"), "␛[2J␃\u{FFFD}|");
}

#[test]
fn a_huge_paste_is_sent_whole_and_a_larger_one_is_refused() {
    let (chat, sandbox) = Chat::start([say("Hi.")]);
    let (mut pty, text) = (prompt(&sandbox), "some words\n".repeat(100_000) + "end");
    pty.press(&pasted(&text));
    assert_has(&pty.expect("  end\n  1 MB in all"), "⋮ some words");
    pty.press(&pasted(&"x".repeat(7_000_000)));
    pty.expect("not added: a message has at most 8 MB");
    pty.enter();
    assert!(pty.expect("◆ Hi.").len() < 1000 && chat.told(0) == text);
}

#[test]
fn one_visible_character_goes_at_each_press() {
    let (_chat, sandbox) = Chat::start([say("Hi.")]);
    let pty = prompt(&sandbox);
    let full_rows = format!("{}\n", "한".repeat(48)).repeat(12);
    pty.edit(&pasted(&"한".repeat(48 * 12 + 4)), &format!("{full_rows}한한한한|"));
    for (keys, last_row) in [
        (" 漢字👩‍💻e\u{301}", "한한한한 漢字👩‍💻e\u{301}|"),
        (LEFT, "한한한한 漢字👩‍💻|e\u{301}"),
        ("\x7F", "한한한한 漢字|e\u{301}"),
        ("\x04\x7F", "한한한한 漢|"),
        ("\x1Bb", "한한한한 |漢"),
    ] {
        pty.edit(keys, &format!("{full_rows}{last_row}"));
    }
    pty.press(&pasted(&"한".repeat(1500)));
    pty.press(&"\x1Bb\x7F".repeat(3));
    pty.until("the start", |screen| screen.draft().starts_with("|한").then_some(()));
}

#[test]
fn history_is_browsed_searched_and_read_as_it_was_saved() {
    let (_chat, sandbox) = Chat::start([say("Hi.")]);
    sandbox.write(HISTORY, "\u{FEFF}Fix C:\\new\r\n\r\nfix two\r\n\tlines\r\nother\r\n");
    let mut pty = prompt(&sandbox);
    for (keys, draft) in [
        ("mine", "mine|"),
        (UP, "other|"),
        (UP, "fix two\nlines|"),
        (UP, "Fix C:\\new|"),
        (&DOWN.repeat(3), "mine|"),
        ("\x12fix\x07!", "mine!|"),
        ("\x12fix\x12\x01", "|Fix C:\\new"),
    ] {
        pty.edit(keys, draft);
    }
    pty.press("\x12two");
    pty.expect("search: two\n› fix two␊lines");
    pty.enter();
    pty.say(" not this");
    assert_eq!(sandbox.read(HISTORY), "Fix C:\\new\nother\nfix two\n\tlines\n");
    assert_eq!(sandbox.sh("stat -c %a ~/.hako/input_history"), "600\n");
}

#[test]
fn several_instances_keep_the_last_500_between_them() {
    let (_chat, sandbox) = Chat::start([say("Hi.")]);
    sandbox.write(HISTORY, (0..490).map(|number| format!("old {number}\n")).collect::<String>());
    thread::scope(|scope| {
        for mut pty in [prompt(&sandbox), prompt(&sandbox), prompt(&sandbox)] {
            scope.spawn(move || (0..10).for_each(|_| drop(pty.say(&format!(":x{}", fastrand::u64(..))))));
        }
    });
    let history = sandbox.read(HISTORY);
    assert_eq!((history.lines().count(), history.matches(":x").count()), (500, 30));
    assert!(history.starts_with("old 20\n"));
}

#[test]
fn the_users_editor_gets_the_draft_and_an_ordinary_terminal() {
    let (_chat, sandbox) = Chat::start([say("Hi.")]);
    sandbox.write(
        "edit",
        "stty -a > modes; grep -q bad \"$1\" && exit 3; printf ' edited\\r\\nbad\\r\\n' >> \"$1\"",
    );
    let sandbox = sandbox.with("EDITOR", "sh edit");
    let pty = prompt(&sandbox);
    pty.edit("draft\x18\x05", "draft edited\nbad|");
    pty.edit("\x18\x05", "draft edited\nbad|\nthe draft is unchanged: sh edit ended with exit status: 3");
    assert_has(&sandbox.read("modes"), " icanon");
}

#[test]
fn tab_completes_and_ghost_text_suggests() {
    let (_chat, sandbox) = Chat::start([say("Hi.")]);
    for name in ["src/main.rs", "src/mod.rs", "my notes.txt", ".hidden", "~/.hako/models/mine.mlf2"] {
        sandbox.write(name, "");
    }
    sandbox.write(HISTORY, "what is new?\n");
    sandbox.ask("hi").ok();
    let session = sandbox.sessions()[0].file_stem().unwrap().to_str().unwrap().to_owned();
    let sandbox = sandbox.with("TERM", "xterm-256color");
    let pty = prompt(&sandbox);
    for (keys, draft) in [
        (":autoc", ":autoc|ommit"),
        ("\t", ":autocommit |"),
        ("\x15/theme n\t", "/theme nord |"),
        ("\x15:provider mi\t", ":provider mi|\nmithraeum  mistral"),
        ("\t", ":provider mithraeum|\nmithraeum  mistral"),
        ("\x15:model min\t", ":model mine |"),
        ("\x15:model groq\t", ":model groq/openai/gpt-oss-120b |"),
        ("\x15:resume \t", &format!(":resume {session} |")),
        ("\x15:tool-call read_file p\t", ":tool-call read_file path=|"),
        ("\x15see S\t", "see src/|"),
        ("\t", "see src/m|\nmain.rs  mod.rs"),
        ("a", "see src/ma|in.rs"),
        (RIGHT, "see src/main.rs|"),
        (" my\t", "see src/main.rs `my notes.txt` |"),
        ("\x15wh", "wh|at is new?"),
        ("o", "who|"),
    ] {
        pty.edit(keys, draft);
    }
    pty.edit("\x15what", "what| is new?");
    assert!(pty.look(|screen| screen.cell_of("is new").fg != screen.cell_of("what").fg));
}

#[test]
fn a_wrapped_draft_follows_resizes_and_is_shown_once() {
    let (_chat, sandbox) = Chat::start([say("Hi.")]);
    let pty = prompt(&sandbox);
    let rows = |across: usize| {
        let row = |first: usize| "漢".repeat(across.min(100 - first));
        (0..100).step_by(across).map(row).collect::<Vec<_>>().join("\n") + "|"
    };
    pty.edit(&"漢".repeat(100), &rows(48));
    for columns in [120, 20, 1, 120, 60, 100] {
        let asked = |screen: &Screen| screen.bytes.windows(4).filter(|bytes| bytes == b"\x1B[6n").count();
        let before = pty.look(asked);
        pty.resize(columns, 30);
        pty.until("a question", |screen| (asked(screen) > before).then_some(()));
        if columns > 20 {
            pty.expect_draft(&rows(usize::from(columns - 3) / 2));
            let is_single =
                |screen: &Screen| prompts_shown(screen) == 1 && screen.text().matches('漢').count() == 100;
            pty.until("one prompt", |screen| is_single(screen).then_some(()));
        } else {
            // The terminal may have scrolled the draft out of reach, and then hako does nothing that shows.
            thread::sleep(Duration::from_millis(300));
        }
    }
    pty.press("\x0C");
    pty.until("a clear screen", |screen| {
        (!screen.visible().contains("hako") && screen.draft() == rows(48)).then_some(())
    });
}

/// The draft as a list of what the user sees as characters, each with its width.
#[derive(Default)]
struct Model {
    glyphs: Vec<(&'static str, usize)>,
    cursor: usize,
    killed: Vec<(&'static str, usize)>,
}

const GLYPHS: [(&str, usize); 8] =
    [("a", 1), ("Z", 1), (" ", 1), ("漢", 2), ("e\u{301}", 1), ("🦀", 2), ("\t", 4), ("\n", 0)];

impl Model {
    fn insert(&mut self, glyphs: &[(&'static str, usize)]) -> String {
        self.glyphs.splice(self.cursor..self.cursor, glyphs.iter().copied());
        self.cursor += glyphs.len();
        glyphs.iter().map(|(text, _)| *text).collect()
    }

    /// Makes a random edit, and returns the keys for it.
    fn edit(&mut self, random: &mut fastrand::Rng) -> String {
        let (before, after) = self.glyphs.split_at(self.cursor);
        let start = before.iter().rposition(|glyph| glyph.0 == "\n").map_or(0, |at| at + 1);
        let end = self.cursor + after.iter().position(|glyph| glyph.0 == "\n").unwrap_or(after.len());
        let (left, right) = (self.cursor.saturating_sub(1), self.glyphs.len().min(self.cursor + 1));
        let (keys, removed, cursor) = match random.u8(if self.glyphs.len() > 40 { 4..11 } else { 0..11 }) {
            0 => return self.insert(&[GLYPHS[random.usize(..6)]]),
            1 => return pasted(&self.insert(&[(); 12].map(|()| GLYPHS[random.usize(..7)]))),
            2 if self.glyphs.iter().filter(|glyph| glyph.0 == "\n").count() < 4 => {
                return self.insert(&GLYPHS[7..]).replace('\n', "\x1B\r");
            }
            2 | 3 => {
                self.insert(&self.killed.clone());
                return "\x19".into();
            }
            4 => (LEFT, 0..0, left),
            5 => (RIGHT, 0..0, right),
            6 => ("\x01", 0..0, start),
            7 => ("\x05", 0..0, end),
            8 => ("\x7F", left..self.cursor, left),
            9 => ("\x1B[3~", self.cursor..right, self.cursor),
            _ => {
                let killed = &self.glyphs[self.cursor..end.max(right)];
                self.killed = if killed.is_empty() { &self.killed[..] } else { killed }.to_vec();
                // The second key keeps kills from adding up.
                ("\x0B\x07", self.cursor..end.max(right), self.cursor)
            }
        };
        self.glyphs.drain(removed);
        self.cursor = cursor;
        keys.into()
    }

    fn shown(&self, columns: usize) -> String {
        let (mut rows, mut used) = (vec![String::new()], 0);
        for (index, &(text, width)) in self.glyphs.iter().chain(&[("", 0)]).enumerate() {
            if used + width > columns - 3 {
                rows.push(String::new());
                used = 0;
            }
            *rows.last_mut().unwrap() += &format!("{}{text}", if index == self.cursor { "|" } else { "" });
            used = if text == "\n" { 0 } else { used + width };
        }
        let text = rows.join("\n").replace('\t', "    ");
        text.split('\n').map(str::trim_end).collect::<Vec<_>>().join("\n").trim_end().into()
    }
}

#[test]
fn the_screen_matches_the_draft_through_keys_pastes_and_resizes() {
    let (chat, sandbox) = Chat::start([say("Hi.")]);
    for seed in 0..8 {
        let (mut pty, mut random) = (prompt(&sandbox), fastrand::Rng::with_seed(seed));
        let (mut model, mut columns) = (Model::default(), 100);
        pty.say(":help");
        for _ in 0..250 {
            let keys = if random.u8(..12) == 0 {
                columns = random.u16(30..140);
                pty.resize(columns, 30);
                model.insert(&GLYPHS[..1])
            } else {
                model.edit(&mut random)
            };
            pty.edit(&keys, &model.shown(columns.into()));
        }
        assert_eq!(pty.look(|screen| screen.text().matches('›').count()), 2, "{}", pty.look(Screen::text));
        pty.press("a");
        model.insert(&GLYPHS[..1]);
        pty.enter();
        pty.until("the reply", |screen| screen.text().contains("◆ Hi.").then_some(()));
        let sent: String = model.glyphs.iter().map(|(text, _)| *text).collect();
        assert_eq!(chat.told(seed as usize), sent.trim());
    }
}

#[test]
fn no_run_of_bytes_or_sizes_makes_it_panic() {
    let (_chat, sandbox) = Chat::start([say("# Hi\n| a | b |\n|-|-|\n```py\n'x'")]);
    let sandbox = sandbox.with("TERM", "xterm-256color");
    // A path among the keys would lead to a question.
    sandbox.configure("ai_tools_enabled = false");
    let pieces = "\x1B[200~|\x1B[201~|\x1B[|\x1B[9;9R|\x1B[Z|\x1B[A|\x1B[B|\x1By|\x1Bb|\x1Bd|:t|.|/|`|漢|\u{301}|\u{200D}|👩|🇩|\\|a| |\t";
    let pieces: Vec<_> =
        pieces.split('|').map(|piece| piece.replace("\x1B[200~", &pasted("\u{301}x\n"))).collect();
    for seed in 0..6 {
        let (mut pty, mut random) = (prompt(&sandbox), fastrand::Rng::with_seed(seed));
        for _ in 0..1500 {
            match random.u8(..100) {
                0 => pty.resize(random.u16(2..50), random.u16(1..12)),
                // Any control key but those that leave, or open an editor.
                1..40 => pty.press(&char::from(random.u8(5..0x20)).to_string().replace('\x18', "")),
                _ => pty.press(&pieces[random.usize(..pieces.len())]),
            }
            thread::sleep(Duration::from_micros(100));
        }
        pty.resize(100, 30);
        pty.press("   \x07\x1B>\x1B\rthe end");
        pty.until("the end", |screen| screen.text().contains("the end").then_some(()));
        pty.signal(rustix::process::Signal::TERM);
        assert_eq!(pty.status().code(), None, "{}", pty.look(Screen::text));
    }
}
