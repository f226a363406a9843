//! hako on a pseudo-terminal, whose screen is kept by Alacritty's emulator.

use std::{
    fs::File,
    io::{Read, Write},
    os::unix::process::CommandExt,
    process::{Child, Command, ExitStatus},
    sync::{Arc, Condvar, Mutex},
    thread,
    time::Duration,
};

use alacritty_terminal::{
    Term,
    event::{Event, EventListener},
    grid::Dimensions,
    index::{Column, Line},
    term::{
        Config, TermMode,
        cell::{Cell, Flags},
        test::TermSize,
    },
    vte::ansi::Processor,
};
use rustix::{
    process::{Pid, Signal, ioctl_tiocsctty, kill_process, setsid},
    pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt},
    termios::{Winsize, tcgetattr, tcsetwinsize},
};

pub const ESC: &str = "\x1B";
pub const UP: &str = "\x1B[A";
pub const DOWN: &str = "\x1B[B";
pub const RIGHT: &str = "\x1B[C";
pub const LEFT: &str = "\x1B[D";

pub fn pasted(text: &str) -> String {
    format!("\x1B[200~{text}\x1B[201~")
}

pub struct Pty {
    child: Child,
    keys: File,
    screen: Arc<(Mutex<Screen>, Condvar)>,
    /// The row of the last prompt or question that was answered, from the top of the scrollback.
    answered: Option<usize>,
    /// The terminal's modes before hako ran.
    pub modes_at_first: String,
}

pub struct Screen {
    terminal: Term<Replies>,
    /// All that the terminal has been sent.
    pub bytes: Vec<u8>,
}

struct Replies(File);

impl EventListener for Replies {
    fn send_event(&self, event: Event) {
        if let Event::PtyWrite(reply) = event {
            _ = (&self.0).write_all(reply.as_bytes());
        }
    }
}

impl Screen {
    fn cells(&self, row: usize) -> impl Iterator<Item = &Cell> {
        let line = &self.terminal.grid()[Line(row as i32 - self.terminal.history_size() as i32)];
        (0..self.terminal.columns()).map(|column| &line[Column(column)])
    }

    fn spell<'a>(cells: impl Iterator<Item = &'a Cell>) -> String {
        let shown = cells
            .filter(|cell| !cell.flags.intersects(Flags::WIDE_CHAR_SPACER | Flags::LEADING_WIDE_CHAR_SPACER));
        shown
            .flat_map(|cell| [cell.c].into_iter().chain(cell.zerowidth().into_iter().flatten().copied()))
            .collect()
    }

    /// Rows are counted from the top of the scrollback.
    pub fn row(&self, row: usize) -> String {
        Self::spell(self.cells(row)).trim_end().into()
    }

    pub fn cursor_row(&self) -> usize {
        self.terminal.history_size() + self.terminal.grid().cursor.point.line.0 as usize
    }

    pub fn before_cursor(&self) -> String {
        Self::spell(self.cells(self.cursor_row()).take(self.terminal.grid().cursor.point.column.0))
    }

    /// What the terminal has wrapped is one line.
    pub fn text_from(&self, first_row: usize) -> String {
        let line = |row| match self.cells(row).last().unwrap().flags.contains(Flags::WRAPLINE) {
            true => Self::spell(self.cells(row)),
            false => self.row(row) + "\n",
        };
        (first_row..self.terminal.total_lines()).map(line).collect::<String>().trim_end().into()
    }

    pub fn text(&self) -> String {
        self.text_from(0)
    }

    /// The screen, without the scrollback.
    pub fn visible(&self) -> String {
        self.text_from(self.terminal.history_size())
    }

    /// The rows from the last `›` on, without their margins, and with `|` where the cursor is.
    pub fn draft(&self) -> String {
        let Some(first) = (0..=self.cursor_row()).rfind(|&row| self.row(row).starts_with('›')) else {
            return "none".into();
        };
        let marked = |row| {
            let (mut text, before) = (Self::spell(self.cells(row)), self.before_cursor());
            if row == self.cursor_row() {
                text.insert(before.len(), '|');
            }
            text.trim_end().chars().skip(2).collect::<String>()
        };
        (first..self.terminal.total_lines()).map(marked).collect::<Vec<_>>().join("\n").trim_end().into()
    }

    /// The first cell of the last place where `text` stands.
    pub fn cell_of(&self, text: &str) -> Cell {
        let row = (0..self.terminal.total_lines()).rfind(|&row| self.row(row).contains(text)).expect(text);
        let before = self.row(row).split(text).next().unwrap().chars().count();
        self.cells(row).nth(before).unwrap().clone()
    }

    pub fn is_ordinary(&self) -> bool {
        let mode = self.terminal.mode();
        mode.contains(TermMode::SHOW_CURSOR | TermMode::LINE_WRAP)
            && !mode.contains(TermMode::BRACKETED_PASTE)
    }
}

impl Pty {
    /// 100 columns and 30 rows, with no colour unless the command names a `TERM`.
    #[allow(unsafe_code)]
    pub fn spawn(mut command: Command) -> Self {
        let keys =
            File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap());
        grantpt(&keys).and_then(|()| unlockpt(&keys)).unwrap();
        tcsetwinsize(&keys, Winsize { ws_row: 30, ws_col: 100, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
        let name = ptsname(&keys, Vec::new()).unwrap().into_string().unwrap();
        let side = || File::options().read(true).write(true).open(&name).unwrap();
        if !command.get_envs().any(|(name, _)| name == "TERM") {
            command.env("TERM", "xterm").env("NO_COLOR", "1");
        }
        // SAFETY: between fork and exec it makes only two system calls.
        unsafe { command.pre_exec(|| Ok(setsid().and_then(|_| ioctl_tiocsctty(rustix::stdio::stdin()))?)) };
        let modes_at_first = format!("{:?}", tcgetattr(&keys).unwrap());
        let child = command.stdin(side()).stdout(side()).stderr(side()).spawn().unwrap();

        let terminal =
            Term::new(Config::default(), &TermSize::new(100, 30), Replies(keys.try_clone().unwrap()));
        let screen = Arc::new((Mutex::new(Screen { terminal, bytes: Vec::new() }), Condvar::new()));
        let (mut output, shared) = (keys.try_clone().unwrap(), Arc::clone(&screen));
        thread::spawn(move || {
            let (mut parser, mut buffer): (Processor, _) = (Processor::new(), [0; 4096]);
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                let Ok(mut screen) = shared.0.lock() else { return };
                parser.advance(&mut screen.terminal, &buffer[..length]);
                screen.bytes.extend(&buffer[..length]);
                shared.1.notify_all();
            }
        });
        Self { child, keys, screen, answered: None, modes_at_first }
    }

    /// Waits until `look` finds something.
    #[track_caller]
    pub fn until<T>(&self, what: &str, look: impl Fn(&Screen) -> Option<T>) -> T {
        let (screen, changed) = &*self.screen;
        let is_missing = |screen: &mut Screen| look(screen).is_none();
        let screen = changed
            .wait_timeout_while(screen.lock().unwrap(), Duration::from_secs(60), is_missing)
            .unwrap()
            .0;
        let Some(found) = look(&screen) else {
            panic!("{what:?} never came:\n{}\nThe draft is {:?}", screen.text(), screen.draft())
        };
        found
    }

    pub fn look<T>(&self, look: impl Fn(&Screen) -> T) -> T {
        look(&self.screen.0.lock().unwrap())
    }

    /// Waits for `text`, and returns all that is shown from the last answer on.
    #[track_caller]
    pub fn expect(&self, text: &str) -> String {
        self.until(text, |screen| Some(self.news(screen)).filter(|news| news.contains(text)))
    }

    fn news(&self, screen: &Screen) -> String {
        screen.text_from(self.answered.unwrap_or(0))
    }

    /// See [`Screen::draft`].
    #[track_caller]
    pub fn expect_draft(&self, draft: &str) {
        self.until(draft, |screen| (screen.draft() == draft).then_some(()));
    }

    /// Waits until the cursor stands after a new `prompt`, and returns what is shown from the last answer on.
    #[track_caller]
    pub fn await_prompt(&self, prompt: &str) -> String {
        let is_there = |screen: &Screen| {
            {
                // While the model loads, the status line has no figures, and notices may yet move the prompt down.
                let is_loading = screen.row(screen.cursor_row().saturating_sub(1)).ends_with("· default");
                Some(screen.cursor_row()) > self.answered
                    && screen.before_cursor().ends_with(prompt)
                    && !is_loading
            }
        };
        self.until(prompt, |screen| is_there(screen).then(|| self.news(screen)))
    }

    #[track_caller]
    pub fn answer(&mut self, prompt: &str, line: &str) -> String {
        let before = self.await_prompt(prompt);
        self.press(line);
        self.enter();
        before
    }

    /// Sends what has been typed.
    pub fn enter(&mut self) {
        self.answered = Some(self.look(Screen::cursor_row));
        self.press("\r");
    }

    /// Enters a line at the prompt, and returns what comes of it.
    #[track_caller]
    pub fn say(&mut self, line: &str) -> String {
        self.answer("› ", line);
        self.await_prompt("› ")
    }

    pub fn press(&self, keys: &str) {
        (&self.keys).write_all(keys.as_bytes()).unwrap();
    }

    /// Presses keys, and waits for their effect.
    #[track_caller]
    pub fn edit(&self, keys: &str, draft: &str) {
        self.press(keys);
        self.expect_draft(draft);
    }

    pub fn resize(&self, columns: u16, rows: u16) {
        let mut screen = self.screen.0.lock().unwrap();
        // The emulator needs room for one wide character.
        screen.terminal.resize(TermSize::new(columns.max(2).into(), rows.into()));
        tcsetwinsize(&self.keys, Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 })
            .unwrap();
    }

    pub fn modes(&self) -> String {
        format!("{:?}", tcgetattr(&self.keys).unwrap())
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn status(&mut self) -> ExitStatus {
        self.child.wait().unwrap()
    }

    pub fn exit_code(&mut self) -> i32 {
        self.status().code().unwrap()
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
