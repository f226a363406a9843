//! A progress bar on stderr, for jobs that last long enough to need one.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::harmless;
use crate::event::Unit;

const QUIET_TIME: Duration = Duration::from_millis(300);

#[derive(Default)]
pub struct Progress {
    job: Option<(String, Instant)>,
    bar: Option<ProgressBar>,
}

impl Progress {
    pub fn show(&mut self, label: &str, done: u64, total: u64, unit: Unit) {
        let Some((_, started)) = self.job.as_ref().filter(|(current, _)| current == label) else {
            self.end();
            self.job = Some((label.to_owned(), Instant::now()));
            return;
        };
        if started.elapsed() >= QUIET_TIME {
            self.bar.get_or_insert_with(|| new_bar(label, done, total, unit)).set_position(done);
        }
    }

    pub fn end(&mut self) {
        self.job = None;
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }
}

fn new_bar(label: &str, done: u64, total: u64, unit: Unit) -> ProgressBar {
    let template = match unit {
        Unit::Bytes => "{msg} {wide_bar} {decimal_bytes} of {decimal_total_bytes}, {eta} left",
        Unit::Tokens => "{msg} {wide_bar} {pos} of {len} tokens, {eta} left",
    };
    let style = ProgressStyle::with_template(template).expect("a valid template").progress_chars("━╸ ");
    let bar = ProgressBar::new(total).with_style(style).with_message(harmless(label)).with_position(done);
    // What was done before the bar appeared says nothing of the rate.
    bar.reset_eta();
    bar
}
