//! What the user runs without the model: `:tool-call` and `!`.

use std::time::Duration;

use anyhow::Result;

use super::{Agent, results::failure_report};
use crate::{
    event::Frontend,
    message::{Call, CallResult, Reply},
    session::Record,
    tool::{self, Action, Invocation},
};

impl Agent {
    /// The call is a turn of its own, named `line`, so that the model knows of it and it can be undone.
    /// Returns its report, unless that has been shown already.
    pub fn call_by_hand(
        &mut self,
        line: &str,
        mut call: Call,
        front: &mut dyn Frontend,
    ) -> Result<Option<String>> {
        let action = tool::parse(&call, &self.workspace)?;
        call.ensure_id();
        let call_id = call.id.clone();
        self.lift_seal();
        (self.counted, self.unanswered) = (None, None);
        self.begin_turn(line, "", format!("Call {}.", call.name));
        self.session.record(Record::Reply(Reply { calls: vec![call], ..Reply::default() }));
        let report = self.with_tools_on(|agent| agent.perform(&action, front)).map(|outcome| outcome.report);
        let text = report.as_ref().map_or_else(failure_report, String::clone);
        self.session.record(Record::Result(CallResult { call_id, text, failed: report.is_err() }));
        self.record_images();
        self.workspace.seen.deliver();
        let report = report?;
        self.after_turn(front);
        Ok((!matches!(action, Action::Run { .. } | Action::Job { .. })).then_some(report))
    }

    /// For what the user does by hand. The switch is for the model.
    pub(super) fn with_tools_on<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let tools = std::mem::replace(&mut self.permissions.policy.tools, true);
        let outcome = work(self);
        self.permissions.policy.tools = tools;
        outcome
    }

    /// Runs the user's own command, with all their rights and no time limit, and returns its report.
    pub fn run_by_hand(&mut self, line: &str, front: &mut dyn Frontend) -> Result<String> {
        self.lift_seal();
        let (program, folder) = (self.permissions.policy.shell.as_deref(), self.workspace.root());
        let invocation = Invocation { line, program, folder, sandbox: None, timeout: Some(Duration::MAX) };
        let report = self.shell.run(invocation, self.report_bytes(), front)?;
        Ok(self.with_solutions(report, front))
    }
}
