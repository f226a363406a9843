//! Runs a reply's calls, and records their results.

use anyhow::{Result, anyhow, ensure};

use super::{
    Agent, CUT_OFF, Next,
    guard::CallGuard,
    intent::{Intent, Task},
    reply::Heard,
};
use crate::{
    event::{Event, Frontend},
    interrupt,
    message::CallResult,
    session::Record,
    tool::{self, Action},
};

const SMALL_TALK: &str = "Nothing was run, because no work was asked for. Answer in words.";

impl Agent {
    /// Gives every call a result, whatever happens, because providers reject a call without one.
    pub(super) fn run_calls(
        &mut self,
        task: &mut Task,
        heard: &Heard,
        guard: &mut CallGuard,
        front: &mut dyn Frontend,
    ) -> Result<Next> {
        let mut next = Next::Continue;
        if !heard.cut_off
            && let Some(Next::Answer(report)) = self.apply_blocks(task, &heard.prose, front)?
        {
            self.note(report);
        }
        let mut remarks = Vec::new();
        for call in &heard.calls {
            let action = match (heard.cut_off, task.is_small_talk) {
                (true, _) => Err(anyhow!(CUT_OFF)),
                (_, true) => Err(anyhow!(SMALL_TALK)),
                _ => tool::parse(call, &self.workspace),
            };
            let report = match action {
                _ if interrupt::requested() => Err("[not run: the user interrupted]".into()),
                _ if !remarks.is_empty() => Err("[not run: the user has said something new]".into()),
                Ok(action) => {
                    let outcome = self.perform(&action, front);
                    let failed = outcome.is_err();
                    let outcome = outcome.unwrap_or_else(|error| failure(&error, front).into());
                    // Waiting for a job is no loop.
                    let waits = matches!(action, Action::Job { .. }) && self.shell.running().next().is_some();
                    let remark = if waits { "" } else { guard.observe(call, &outcome) };
                    (if failed { Err } else { Ok })(outcome.report + remark)
                }
                Err(mistake) => {
                    self.usage.malformed += 1;
                    next = Next::Correct(format!("{mistake:#}"));
                    Err(failure(&mistake, front))
                }
            };
            let (failed, Ok(text) | Err(text)) = (report.is_err(), report);
            self.session.record(Record::Result(CallResult { call_id: call.id.clone(), text, failed }));
            remarks.extend(front.take_remarks());
        }
        self.record_images();
        self.append_news(front);
        self.record_asides();
        if !remarks.is_empty() {
            // What the request alone ruled out may now be wanted.
            (task.is_small_talk, task.intent) = (false, Intent::Unclear);
            self.note(remarks.join("\n\n"));
        }
        interrupt::check()?;
        ensure!(!guard.is_stuck(), "stopped: the model kept making the same calls, with the same results");
        Ok(next)
    }
}

/// Shows why a call failed, and returns what the model is told.
fn failure(error: &anyhow::Error, front: &mut dyn Frontend) -> String {
    if !interrupt::requested() {
        front.show(Event::Warning(&format!("{error:#}")));
    }
    failure_report(error)
}

pub fn failure_report(error: &anyhow::Error) -> String {
    match interrupt::requested() {
        true => "[the user interrupted this; it may be partly done]".into(),
        false => format!("Error: {error:#}"),
    }
}
