//! An evaluation's results, as lines of text or of JSON.

use std::time::Duration;

use serde_json::json;

use super::Attempt;
use crate::event::Usage;

pub fn line(Attempt { name, failure, time, .. }: &Attempt) -> String {
    let verdict = failure.as_ref().map_or("solved".into(), |why| format!("FAILED: {why}"));
    let verdict = console::truncate_str(verdict.lines().next().unwrap_or_default(), 80, "…");
    format!("{name:24}{:6.1} s  {verdict}", time.as_secs_f64())
}

pub fn json_line(Attempt { name, set, failure, time, usage }: &Attempt) -> String {
    let figures = json!({
        "task": name, "set": set, "solved": failure.is_none(), "failure": failure, "seconds": time.as_secs_f64(),
        "malformed": usage.malformed, "read": usage.read, "cached": usage.cached, "written": usage.written,
        "reading_seconds": usage.reading.as_secs_f64(), "writing_seconds": usage.writing.as_secs_f64(),
    });
    figures.to_string()
}

/// A row for each set of tasks, and one for all.
pub fn totals(attempts: &[Attempt]) -> String {
    let sets = attempts.chunk_by(|a, b| a.set == b.set).map(|set| (set[0].set, set));
    let row = |(label, attempts): (&str, &[Attempt])| {
        let solved = attempts.iter().filter(|attempt| attempt.failure.is_none()).count();
        let seconds = attempts.iter().map(|attempt| attempt.time).sum::<Duration>().as_secs_f64();
        let mut usage = Usage::default();
        attempts.iter().for_each(|attempt| usage += attempt.usage);
        let Usage { malformed, read, cached, written, .. } = usage;
        let (share, rate) = (format!("{solved} of {}", attempts.len()), 60.0 * solved as f64 / seconds);
        format!("\n{label:9}{share:>9}{malformed:11}{read:8}{cached:8}{written:9}{seconds:9.1}{rate:17.1}")
    };
    let rows: String = sets.chain([("all", attempts)]).map(row).collect();
    format!("\nTasks       Solved  Malformed    Read  Cached  Written  Seconds  Solved a minute{rows}")
}
