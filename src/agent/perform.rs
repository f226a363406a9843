//! The one road for every effect: an action is shown, permitted, run and recorded.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::{Agent, images, results::failure_report};
use crate::{
    context::skills,
    event::{Event, Frontend},
    interrupt, library,
    permit::{Leave, Need, seal::Seal},
    plugin::Moment,
    process::sandbox::Sandbox,
    session::Record,
    tool::{Action, Change, Invocation, Look},
    workspace::{Place, Revision},
};

pub struct Outcome {
    /// What the model is told.
    pub report: String,
    /// A file was changed or staged.
    pub changed: bool,
}

impl From<String> for Outcome {
    fn from(report: String) -> Self {
        Self { report, changed: false }
    }
}

impl Agent {
    pub(super) fn perform(&mut self, action: &Action, front: &mut dyn Frontend) -> Result<Outcome> {
        interrupt::check()?;
        front.show(Event::Action(&action.describe()));
        self.consult_hooks(action, front)?;
        let outcome = self.carry_out(action, front);
        if let (Action::Look(place, _) | Action::Change(place, _), Ok(_)) = (action, &outcome) {
            self.stock.touched.extend((place.in_project && place.name != ".").then(|| place.name.clone()));
        }
        let details = |_: &Self| {
            let mut call = action.as_call();
            call["failed"] = outcome.is_err().into();
            call["result"] =
                outcome.as_ref().map_or_else(failure_report, |outcome| outcome.report.clone()).into();
            call
        };
        self.announce(Moment::AfterTool, details, front);
        outcome
    }

    fn carry_out(&mut self, action: &Action, front: &mut dyn Frontend) -> Result<Outcome> {
        let most_bytes = self.report_bytes();
        let report = match action {
            Action::Browse { address, window } => {
                self.permissions.obtain(Need::Browse(address), &self.workspace, front)?;
                window.of(&library::read_page_at_origin(address)?, address, most_bytes).map(|(page, _)| page)
            }
            Action::Skill { name, file, window } => {
                ensure!(self.permissions.policy.tools, "the user has switched the tools off");
                let text = skills::find(&self.around.skills, name)?.read(file.as_deref())?;
                window.of(&text, name, most_bytes).map(|(page, _)| page)
            }
            Action::Change(file, change) => return self.change(file, change, front),
            Action::Look(place, look) => {
                self.permissions.obtain(Need::Read(place), &self.workspace, front)?;
                match look {
                    Look::Read(_) if self.read_image(place)? => Ok(images::ATTACHED.into()),
                    _ => look.run(place, &mut self.workspace, most_bytes),
                }
            }
            Action::Run { command, timeout, background } => {
                self.run_command(command, (!background).then_some(*timeout), front)
            }
            Action::Job { number, patience, stop } => {
                ensure!(self.edit_form().is_some(), "this folder is not trusted, or the tools are off");
                self.attend_job(*number, *patience, *stop, front)
            }
        };
        report.map(Outcome::from)
    }

    fn change(&mut self, file: &Place, change: &Change, front: &mut dyn Frontend) -> Result<Outcome> {
        let revision = match change.plan(file, &self.workspace) {
            Ok(revision) if revision.before != revision.after => revision,
            // Even a failure, or the news that nothing would change, tells the model about the file.
            planned => {
                self.permissions.obtain(Need::Read(file), &self.workspace, front)?;
                return planned.map(|_| format!("{} is unchanged", file.name).into());
            }
        };
        let mut diff = revision.diff();
        if diff.is_empty() && revision.before.is_some() {
            diff += "(only line ends differ)";
        }
        let leave = self.permissions.obtain(Need::Change(file, &diff), &self.workspace, front)?;
        let report = self.revise(file, &revision, &diff, leave, front)?;
        Ok(Outcome { report, changed: true })
    }

    /// Writes or stages a change that has been permitted.
    pub(super) fn revise(
        &mut self,
        file: &Place,
        revision: &Revision,
        diff: &str,
        leave: Leave,
        front: &mut dyn Frontend,
    ) -> Result<String> {
        let after = revision.after.as_deref().expect("no tool removes a file");
        let report = if !self.permissions.policy.autowrite || self.workspace.staged.contains_key(&file.name) {
            self.session.stage(file, revision);
            self.workspace.staged.insert(file.name.clone(), after.to_vec());
            format!("Staged {}; only read_file shows that until the user applies it", file.name)
        } else {
            self.session.write(file, revision, false).with_context(|| file.name.clone())?;
            format!("{} {}", if revision.before.is_some() { "Changed" } else { "Created" }, file.name)
        };
        self.workspace.seen.follow(file, revision.before.as_deref(), after);
        front.show(Event::Changed { diff, was_proposed: leave == Leave::Personal });
        if !self.workspace.staged.contains_key(&file.name) {
            self.announce_change(&file.name, front);
        }
        Ok(report)
    }

    /// For what runs without the user's own approval.
    pub(super) fn sandbox(&self) -> Option<Sandbox> {
        let policy = &self.permissions.policy;
        policy
            .sandbox
            .then(|| Sandbox { network: policy.sandbox_network, writable: policy.sandbox_writable.clone() })
    }

    fn run_command(
        &mut self,
        line: &str,
        timeout: Option<Duration>,
        front: &mut dyn Frontend,
    ) -> Result<String> {
        let leave = self.permissions.obtain(Need::Run(line), &self.workspace, front)?;
        let (most_bytes, policy, folder) =
            (self.report_bytes(), &self.permissions.policy, self.workspace.root());
        let sandbox = self.sandbox().filter(|_| leave == Leave::Standing);
        if let Some(sandbox) = &sandbox
            && !std::mem::replace(&mut self.has_checked_sandbox, true)
            && let Some(shortfall) = sandbox.shortfall()
        {
            front.show(Event::Warning(shortfall));
        }
        if self.seal.is_none() {
            self.lost_a_seal |= !self.seal.insert(Seal::place(folder)?).is_stored();
        }
        self.session.record(Record::Command { line: line.into() });
        let invocation = Invocation { line, program: policy.shell.as_deref(), folder, sandbox, timeout };
        let report = self.shell.run(invocation, most_bytes, front);
        self.lift_seal();
        Ok(self.with_solutions(report?, front))
    }

    pub fn attend_job(
        &mut self,
        number: usize,
        patience: Duration,
        stop: bool,
        front: &mut dyn Frontend,
    ) -> Result<String> {
        let report = self.shell.attend(number, patience, stop, self.report_bytes(), front);
        self.lift_seal();
        report
    }

    /// What changes while no command runs is the user's own doing.
    pub(super) fn lift_seal(&mut self) {
        if self.shell.running().next().is_none() {
            self.seal = None;
        }
    }
}
