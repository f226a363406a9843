//! A terminal that can redraw its last rows.
//!
//! The agent's thread adds output to the [`Scene`]. A second thread reads keys, follows signals and keeps time,
//! so that typing never waits for the model.

mod activity;
mod controls;
mod fit;
mod pane;
mod prompt;
mod scene;

use std::{
    io::{self, Read, Write},
    os::unix::net::UnixStream,
    sync::{
        Arc, Condvar, Mutex, MutexGuard,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use signal_hook::consts::{SIGCONT, SIGINT, SIGTSTP, SIGWINCH};

pub use pane::Frame;
pub use prompt::{Prompt, Status};
pub use scene::Scene;

use super::{
    editor::{
        Editor,
        keys::{Key, Keyboard},
    },
    row::Row,
    theme::{Ink, Palette},
    tty,
};
use crate::interrupt;
use prompt::Question;

const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
/// A question waits for a pause this long, so that the rest of a draft is not taken for its answer.
const PAUSE: Duration = Duration::from_millis(800);
const MIN_ANSWER_COLUMNS: usize = 12;
/// No context has room for a longer draft.
const MAX_PREPARED_BYTES: usize = 200_000;
const NEWS_INTERVAL: Duration = Duration::from_millis(200);

pub struct Live {
    shared: Arc<Shared>,
    /// A byte written here wakes the second thread.
    bell: UnixStream,
}

struct Shared {
    scene: Mutex<Scene>,
    /// The second thread has done something.
    news: Condvar,
    is_stopped: Arc<AtomicBool>,
    is_continued: Arc<AtomicBool>,
}

impl Live {
    pub fn start(palette: Palette) -> io::Result<Self> {
        let (bell, ear) = UnixStream::pair()?;
        bell.set_nonblocking(true)?;
        let (news, is_stopped, is_continued) = Default::default();
        let shared =
            Arc::new(Shared { scene: Mutex::new(Scene::new(palette)), news, is_stopped, is_continued });
        let theirs = Arc::clone(&shared);
        thread::Builder::new().name("terminal".into()).spawn(move || theirs.attend(&ear))?;
        Ok(Self { shared, bell })
    }

    pub fn take_keyboard(&self) -> io::Result<()> {
        signal_hook::flag::register(SIGTSTP, Arc::clone(&self.shared.is_stopped))?;
        signal_hook::flag::register(SIGCONT, Arc::clone(&self.shared.is_continued))?;
        for signal in [SIGWINCH, SIGTSTP, SIGCONT, SIGINT] {
            signal_hook::low_level::pipe::register(signal, self.bell.try_clone()?)?;
        }
        tty::enter_raw_mode()?;
        self.shared.lock().prompt = Some(Prompt::default());
        self.ring();
        Ok(())
    }

    fn ring(&self) {
        _ = (&self.bell).write(&[0]);
    }

    pub fn update<T>(&self, change: impl FnOnce(&mut Scene) -> T) -> T {
        self.change(change, Scene::draw)
    }

    /// For what may come thousands of times a second.
    pub fn stream(&self, change: impl FnOnce(&mut Scene)) {
        self.change(change, Scene::draw_soon);
    }

    fn change<T>(&self, change: impl FnOnce(&mut Scene) -> T, draw: fn(&mut Scene)) -> T {
        let mut scene = self.shared.lock();
        let ticked = scene.ticks();
        let outcome = change(&mut scene);
        draw(&mut scene);
        if scene.ticks() && !ticked {
            self.ring();
        }
        outcome
    }

    /// `None` unless hako has the keyboard. Nothing is drawn.
    pub fn with_prompt<T>(&self, work: impl FnOnce(&mut Prompt) -> T) -> Option<T> {
        self.shared.lock().prompt.as_mut().map(work)
    }

    /// Waits for the user's next line. Meanwhile `watch` is shown each new draft, or `None` for a Ctrl-C.
    /// `has_news` is asked now and then, and ends the wait with an empty line. The draft stays.
    pub fn read_request(
        &self,
        watch: &mut dyn FnMut(Option<&str>),
        has_news: Option<&dyn Fn() -> bool>,
    ) -> Option<String> {
        let mut scene = self.shared.lock();
        loop {
            let (is_interrupted, prompt) = (interrupt::take(), scene.prompt.as_mut()?);
            let (is_touched, draft) = (std::mem::take(&mut prompt.is_touched), prompt.editor.draft.text());
            if let Some(line) = prompt.entered.pop_front() {
                prompt.is_touched = is_touched;
                scene.add_message(line.trim());
                scene.activity.began = Some(Instant::now());
                scene.draw();
                self.ring();
                return Some(line);
            } else if prompt.has_left || prompt.is_hung_up {
                return None;
            } else if is_interrupted || (is_touched && draft.len() <= MAX_PREPARED_BYTES) {
                let draft = (!is_interrupted).then(|| draft.to_owned());
                drop(scene);
                watch(draft.as_deref());
                scene = self.shared.lock();
            } else if let Some(has_news) = has_news {
                if has_news() {
                    return Some(String::new());
                }
                scene =
                    self.shared.news.wait_timeout(scene, NEWS_INTERVAL).expect("drawing does not panic").0;
            } else {
                scene = self.shared.wait(scene);
            }
        }
    }

    /// The answer, or `None` if the user gives none.
    pub fn ask(&self, label: &str, is_secret: bool) -> io::Result<Option<String>> {
        let is_typing = |prompt: &mut Prompt| {
            !prompt.editor.draft.text().is_empty()
                && prompt.last_key.is_some_and(|last| last.elapsed() < PAUSE)
        };
        while self.with_prompt(is_typing) == Some(true) {
            interrupt::check()?;
            thread::sleep(interrupt::TICK);
        }
        let mut scene = self.shared.lock();
        let mut label = Row::of(Ink::BOLD, &format!("  {label} "));
        if label.width() + MIN_ANSWER_COLUMNS > scene.fit.room().columns {
            scene.add_rows(vec![std::mem::replace(&mut label, Row::of(Ink::BOLD, "  > "))]);
        }
        let question = Question { label: label.clone(), is_secret, editor: Editor::default(), answer: None };
        scene.prompt.as_mut().expect("hako has the keyboard").question = Some(question);
        scene.draw();
        let is_open = |prompt: &Prompt| {
            !prompt.is_hung_up && prompt.question.as_ref().is_some_and(|open| open.answer.is_none())
        };
        while scene.prompt.as_ref().is_some_and(is_open) && !interrupt::requested() {
            scene = self.shared.wait(scene);
        }
        let answer = scene.prompt.as_mut().and_then(|prompt| prompt.question.take()?.answer?);
        scene.add_rows(vec![
            label.and(Ink::PLAIN, answer.as_deref().filter(|_| !is_secret).unwrap_or_default()),
        ]);
        scene.draw();
        interrupt::check().map(|()| answer)
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        // The shell would get the terminal's answer as if it were typed.
        while self.shared.lock().fit.awaits_an_answer() {
            thread::sleep(Duration::from_millis(5));
        }
        let mut scene = self.shared.lock();
        scene.settle();
        scene.withdraw();
        (scene.is_closed, scene.prompt) = (true, None);
        tty::restore();
        self.ring();
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Scene> {
        self.scene.lock().expect("drawing does not panic")
    }

    fn wait<'a>(&self, scene: MutexGuard<'a, Scene>) -> MutexGuard<'a, Scene> {
        self.news.wait(scene).expect("drawing does not panic")
    }

    fn attend(&self, mut ear: &UnixStream) {
        tty::hurry_this_thread();
        let (mut keyboard, mut keys, stdin) = (Keyboard::default(), Vec::new(), io::stdin());
        loop {
            let mut scene = self.lock();
            if scene.is_closed {
                return;
            }
            self.handle(&mut scene, keys, keyboard.is_closed);
            let (listens, ticks) = (scene.prompt.is_some() && !keyboard.is_closed, scene.ticks());
            drop(scene);
            self.news.notify_all();

            let mut sources = [PollFd::new(ear, PollFlags::IN), PollFd::new(&stdin, PollFlags::IN)];
            _ = poll(&mut sources[..1 + usize::from(listens)], ticks.then_some(&TICK));
            let [has_rung, has_keys] = sources.map(|source| !source.revents().is_empty());
            if has_rung {
                _ = ear.read(&mut [0; 256]);
            }
            keys = if has_keys { keyboard.burst() } else { Vec::new() };
        }
    }

    fn handle(&self, scene: &mut Scene, keys: Vec<Key>, is_hung_up: bool) {
        if self.is_stopped.swap(false, Relaxed) {
            scene.suspend();
        }
        if self.is_continued.swap(false, Relaxed) {
            scene.resume();
        }
        let has_typed = keys.iter().any(|key| !matches!(key, Key::CursorAt { .. }));
        keys.into_iter().for_each(|key| scene.press(key));
        scene.draw();
        let Some(prompt) = &mut scene.prompt else { return };
        prompt.is_hung_up |= is_hung_up;
        // Without colour, a suggestion would look like the draft.
        if has_typed && scene.palette.has_colour() && prompt.editor.suggest() {
            scene.draw();
        }
    }
}
