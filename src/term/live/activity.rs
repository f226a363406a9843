//! The row that shows that hako is at work: a spinner, or a bar for a job of known length.

use std::time::{Duration, Instant};

use crate::{
    event::{Unit, human_size, human_time},
    term::{row::Row, theme::Ink},
};

/// Anything quicker is over before it could be read.
const QUIET_TIME: Duration = Duration::from_millis(200);
const FRAME_MILLISECONDS: usize = 100;
const LABEL_SECONDS: usize = 3;
const LABELS: [&str; 6] = ["thinking", "working", "pondering", "weighing", "shaping", "mulling"];
const BAR_COLUMNS: usize = 14;

#[derive(Default)]
pub struct Activity {
    /// When the turn or command began.
    pub began: Option<Instant>,
    pub runs_a_tool: bool,
    pub job: Option<Job>,
}

pub struct Job {
    label: String,
    began: Instant,
    /// What was done before then says nothing of the rate.
    at_first: u64,
    done: u64,
    total: u64,
    unit: Unit,
}

impl Activity {
    pub fn is_on(&self) -> bool {
        self.began.is_some() || self.job.is_some()
    }

    /// Whatever was under way is over.
    pub fn move_on(&mut self) {
        (self.job, self.runs_a_tool) = (None, false);
    }

    pub fn advance(&mut self, label: &str, done: u64, total: u64, unit: Unit) {
        let earlier = self.job.take().filter(|job| job.label == label);
        let (began, at_first) = earlier.map_or((Instant::now(), done), |job| (job.began, job.at_first));
        self.move_on();
        self.job = Some(Job { label: label.into(), began, at_first, done, total, unit });
    }

    /// With no `animation`, the spinner stands still.
    pub fn row(&self, animation: Option<&str>) -> Option<Row> {
        if let Some(job) = self.job.as_ref().filter(|job| job.began.elapsed() >= QUIET_TIME) {
            return Some(job.row());
        }
        let time = Some(self.began?.elapsed()).filter(|&time| time >= QUIET_TIME)?;
        let Some(animation) = animation else { return Some(Row::of(Ink::FAINT, "· working")) };
        let frames: Vec<_> = animation.split('|').collect();
        let frame = frames[time.as_millis() as usize / FRAME_MILLISECONDS % frames.len()];
        let seconds = time.as_secs() as usize;
        let label = if self.runs_a_tool { "running" } else { LABELS[seconds / LABEL_SECONDS % LABELS.len()] };
        Some(Row::of(Ink::FRAME, frame).and(Ink::FAINT, &format!(" {label} · {seconds} s")))
    }
}

impl Job {
    fn row(&self) -> Row {
        let Self { label, done, total, .. } = self;
        let full = (*done.min(total) as f64 / *total.max(&1) as f64 * BAR_COLUMNS as f64) as usize;
        let mut words = match self.unit {
            Unit::Bytes => format!(" {} of {}", human_size(*done), human_size(*total)),
            Unit::Tokens => format!(" {done} of {total} tokens"),
        };
        if *done > self.at_first {
            let left = total.saturating_sub(*done) as f64 / (done - self.at_first) as f64;
            let seconds = (self.began.elapsed().as_secs_f64() * left).ceil() as u64;
            words += &format!(", {} left", human_time(Duration::from_secs(seconds)));
        }
        let bar = Row::of(Ink::FRAME, &"━".repeat(full)).and(Ink::FAINT, &"─".repeat(BAR_COLUMNS - full));
        Row::of(Ink::FAINT, &format!("{label} ")).then(bar).and(Ink::FAINT, &words)
    }
}
