//! The engine, and a thread that uses it while the user thinks: it reads what is already known of the next
//! prompt, and stores it.

use std::{
    sync::{
        Arc, Mutex, MutexGuard,
        mpsc::{self, Sender},
    },
    thread::{self, JoinHandle},
};

use hako_engine::{DiskCache, State, Token};

use crate::interrupt;

/// A request waits for at most this many tokens, and only if it needs them.
const STRIDE: usize = 128;

pub struct Engine {
    pub state: State,
    pub disk: Option<DiskCache>,
    /// The state may hold words that the user has not sent, and so is not stored.
    pub holds_a_draft: bool,
}

pub struct Background {
    shared: Arc<Shared>,
    worker: Option<(Sender<Job>, JoinHandle<()>)>,
}

struct Shared {
    engine: Mutex<Engine>,
    /// The number of the latest job or request, and its tokens.
    wanted: Mutex<(u64, Arc<[Token]>)>,
}

struct Job {
    number: u64,
    tokens: Arc<[Token]>,
    is_draft: bool,
}

impl Background {
    pub fn new(engine: Engine) -> Self {
        let shared = Arc::new(Shared { engine: Mutex::new(engine), wanted: Mutex::default() });
        let ((jobs, queue), ours) = (mpsc::channel(), Arc::clone(&shared));
        let worker = thread::spawn(move || queue.iter().for_each(|job| ours.work(&job)));
        Self { shared, worker: Some((jobs, worker)) }
    }

    /// Returns at once. The work takes the place of any that is under way.
    pub fn prepare(&self, tokens: &[Token], is_draft: bool) {
        let (number, tokens) = self.shared.want(tokens);
        self.worker
            .iter()
            .for_each(|(jobs, _)| _ = jobs.send(Job { number, tokens: tokens.clone(), is_draft }));
    }

    pub fn rest(&self) {
        self.shared.want(&[]);
    }

    pub fn claim(&self, prompt: &[Token]) -> MutexGuard<'_, Engine> {
        self.shared.want(prompt);
        lock(&self.shared.engine)
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.claim(&[]).save(|| !interrupt::requested());
        if let Some((jobs, worker)) = self.worker.take() {
            drop(jobs);
            _ = worker.join();
        }
    }
}

impl Engine {
    pub fn restore(&mut self, tokens: &[Token], proceed: &mut dyn FnMut(usize, usize) -> bool) {
        self.state.truncate(hako_engine::shared_length(self.state.tokens(), tokens));
        self.holds_a_draft = false;
        if let Some(disk) = &mut self.disk {
            disk.restore(&mut self.state, tokens, proceed);
        }
    }

    /// A cache that cannot be written costs only time.
    fn save(&mut self, proceed: impl Fn() -> bool) {
        if let Some(disk) = self.disk.as_mut().filter(|_| !self.holds_a_draft) {
            _ = disk.save(&self.state, &mut |_, _| proceed());
        }
    }
}

impl Shared {
    fn want(&self, tokens: &[Token]) -> (u64, Arc<[Token]>) {
        let mut wanted = lock(&self.wanted);
        *wanted = (wanted.0 + 1, tokens.into());
        wanted.clone()
    }

    fn work(&self, Job { number, tokens, is_draft }: &Job) {
        let is_latest = || lock(&self.wanted).0 == *number && !interrupt::requested();
        let is_wanted = |end| lock(&self.wanted).1.starts_with(&tokens[..end]) && !interrupt::requested();
        let mut engine = lock(&self.engine);
        if !is_latest() {
            return;
        }
        // The first pass brings the weights into memory, so one is made even if the disk has every token.
        let stored = tokens.len().saturating_sub(usize::from(engine.state.tokens().is_empty()));
        engine.restore(&tokens[..stored], &mut |_, _| is_latest());
        engine.holds_a_draft = *is_draft;
        for stride in tokens[engine.state.tokens().len()..].chunks(STRIDE) {
            let end = engine.state.tokens().len() + stride.len();
            if !is_latest() || engine.state.feed(stride, 0, &mut |_| is_wanted(end)).is_err() {
                return;
            }
        }
        engine.save(is_latest);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("the engine does not panic")
}
