//! Commits what hako has changed, with a message that the model writes.

use anyhow::{Result, bail, ensure};

use super::{Agent, instructions};
use crate::{
    event::{Event, Frontend},
    git::Draft,
    interrupt,
    markup::fence,
    permit::seal,
    session::Record,
    tool::guarded,
    workspace::{Place, Revision},
};

const MAX_DIFF_BYTES: usize = 3000;
const MAX_SUBJECT_BYTES: usize = 72;

impl Agent {
    /// A commit that fails leaves the edits as they are, for the next one.
    pub(super) fn autocommit(&mut self, front: &mut dyn Frontend) {
        if self.permissions.policy.autocommit {
            match self.commit("", front) {
                Ok(report) => front.show(Event::Notice(&report)),
                Err(error) => front.show(Event::Warning(&format!("not committed: {error:#}"))),
            }
        }
    }

    /// The model writes the message if none is given. Returns what to tell the user.
    pub fn commit(&mut self, message: &str, front: &mut dyn Frontend) -> Result<String> {
        ensure!(self.permissions.trusted, "this folder is not trusted, so its git hooks may not run");
        let changes = self.session.history.uncommitted.clone();
        if changes.0.is_empty() {
            return Ok("hako has no changes to commit".into());
        }
        self.lift_seal();
        if let Some(tampering) = seal::review_for_git(self.workspace.root(), front)? {
            bail!("a command changed {}; approve that with :commit at the prompt", tampering.files);
        }
        let doubt = (self.lost_a_seal.then_some("hako could not record what commands changed"))
            .or(self.shell.has_confined_job().then_some("a sandboxed command is still running"));
        if let Some(doubt) = doubt {
            ensure!(front.confirm(&format!("Run git's hooks, although {doubt}?"))?, doubt);
        }
        let (mut draft, mut patch) = (Draft::new(self.workspace.root())?, String::new());
        for path in changes.0.keys() {
            match self.pending_changes(path).and_then(|(file, revisions)| draft.add(&file.real, revisions)) {
                Ok(added) => {
                    patch.extend(added.iter().map(|revision| format!("{path}\n{}", revision.diff())))
                }
                Err(error) => {
                    front.show(Event::Warning(&format!("{path} is left out of the commit: {error:#}")))
                }
            }
        }
        let (id, report) = if patch.is_empty() {
            (String::new(), "there was nothing to commit".into())
        } else {
            let message = match message {
                // Shown a removal, a small model describes what was removed.
                "" if changes.0.values().flatten().all(|change| change.restoring) => {
                    format!("Restore an earlier state of {}", changes.names())
                }
                "" => self.write_message(&patch, front)?,
                given => given.into(),
            };
            let id = draft.commit(&message, front)?;
            (id.clone(), format!("committed {id}: {message}"))
        };
        self.session.record(Record::Committed { id, paths: changes.0.into_keys().collect() });
        Ok(report)
    }

    /// Less those that the user has taken out of the file again.
    fn pending_changes(&self, path: &str) -> Result<(Place, Vec<Revision>)> {
        let file = self.workspace.revisit(path)?;
        ensure!(file.in_project, "it is outside the project");
        ensure!(!guarded::is_secret(&file), "it may hold secrets");
        let current = file.stored()?;
        let mut revisions = self.session.versions.revisions(&self.session.history.uncommitted.0[path])?;
        revisions.retain(|revision| {
            revision.replay(current.clone()).map_or(current.is_some(), |again| again == current)
        });
        Ok((file, revisions))
    }

    /// A small model may give nothing usable, and then the request serves.
    fn write_message(&mut self, patch: &str, front: &mut dyn Frontend) -> Result<String> {
        let patch = fence::block("", &patch[..patch.floor_char_boundary(MAX_DIFF_BYTES)]);
        let question = format!("{patch}\n\n{}", instructions::COMMIT_MESSAGE);
        let reply = self.delegate(front, |agent, is_cheap, front| {
            // The main model has the conversation in its cache. Another would have to read it all.
            let earlier = if is_cheap { Vec::new() } else { agent.session.conversation.messages.clone() };
            agent.ask_aside(earlier, &question, 4 * MAX_SUBJECT_BYTES, front)
        });
        interrupt::check()?;
        let reply = reply.unwrap_or_default();
        let written = subject(&reply).filter(|line| line.len() <= MAX_SUBJECT_BYTES && line.contains(' '));
        let request = self.session.history.turns.last().and_then(|turn| subject(turn.prompt()));
        let line = written.or(request).unwrap_or("Change files");
        Ok(line[..line.floor_char_boundary(MAX_SUBJECT_BYTES)].replace(char::is_control, " "))
    }
}

/// The first line that says something, without the quotes or full stop around it.
fn subject(text: &str) -> Option<&str> {
    let mut lines = text.lines().map(str::trim).take_while(|line| !line.starts_with("```"));
    let line = lines.find(|line| !line.is_empty() && !line.ends_with(':'))?.trim_end_matches('.');
    let unquoted = ['"', '`', '\''].into_iter().find_map(|quote| line.strip_circumfix(quote, quote));
    Some(unquoted.unwrap_or(line).trim_end_matches('.')).filter(|line| !line.is_empty())
}
