//! The loop: ask the model, run its actions, append the results, and ask again.
//!
//! The conversation only grows, so the KV cache and servers' prompt caches keep hitting.

mod attach;
mod author;
pub mod blocks;
mod by_hand;
mod calls;
mod choice;
mod claims;
mod clues;
mod commit;
mod compact;
mod constraint;
mod cost;
mod docs;
mod excerpt;
mod expose;
mod guard;
mod hooks;
mod images;
mod instructions;
mod intent;
mod lead;
mod named;
mod outline;
mod parts;
mod perform;
mod pins;
mod prompt;
mod react;
mod rename;
mod reply;
mod results;
mod runner;
mod screen;
pub mod setup;
mod small_talk;
mod spacing;
mod surroundings;
mod undo;
mod whole_file;

use std::collections::HashMap;

use anyhow::{Result, anyhow, bail, ensure};

use crate::{
    config::{EditForm, Settings, Technique},
    context::Surroundings,
    event::{Event, Frontend, Usage},
    message::Image,
    permit::{Permissions, Refusal, seal::Seal},
    provider::Provider,
    session::{Record, Session},
    tool::Shell,
    workspace::{Place, Seen, Workspace},
};
use guard::CallGuard;
use intent::{Intent, Task};
use lead::Lead;
use reply::Heard;

/// Malformed replies in a row that go back to the model as feedback.
const MAX_CORRECTIONS: usize = 3;
/// The longest tool result or attached file, in bytes.
const MAX_REPORT_BYTES: usize = 48_000;
const CUT_OFF: &str =
    "Your reply was cut off at the length limit, so nothing in it was run. Send a shorter one.";

pub struct Agent {
    pub provider: Box<dyn Provider>,
    /// For `:reset`, and to choose the cheap and the embedding model, which are loaded only when needed.
    pub at_launch: Settings,
    pub permissions: Permissions,
    pub around: Surroundings,
    pub stock: parts::Stock,
    problems: surroundings::Problems,
    exposure: Option<expose::Exposure>,
    /// What hooks have for the model, and is not yet recorded.
    asides: Vec<String>,
    /// Whatever session they were spent in.
    run_dollars: f64,
    /// Read, and not yet recorded.
    images: Vec<Image>,
    /// Of the latest turn.
    usage: Usage,
    /// What the conversation's length was when the provider last told it, if it has not changed since.
    counted: Option<usize>,
    /// The user has added this for the next request.
    pub material: String,
    /// The latest request and its input, if it got no reply and so is no turn.
    unanswered: Option<(String, String)>,
    session: Session,
    workspace: Workspace,
    /// The one file that the last request was about, for a follow-up that names none.
    subject: Option<Place>,
    /// The files of which this turn has shown only a part, by name.
    excerpts: HashMap<String, String>,
    /// Before `seal`, so that its jobs have ended when the seal is checked.
    pub shell: Shell,
    /// In place for as long as any command runs.
    seal: Option<Seal>,
    /// A seal could not be stored, so a command's change to a hook may have gone unrecorded.
    lost_a_seal: bool,
    has_checked_sandbox: bool,
}

enum Next {
    Answer(String),
    Continue,
    /// The model was told of this mistake, and may try again.
    Correct(String),
}

impl Agent {
    pub fn new(
        provider: Box<dyn Provider>,
        workspace: Workspace,
        permissions: Permissions,
        session: Session,
    ) -> Self {
        Self {
            provider,
            at_launch: Settings::default(),
            around: Surroundings::default(),
            stock: parts::Stock::default(),
            problems: surroundings::Problems::default(),
            exposure: None,
            asides: Vec::new(),
            permissions,
            run_dollars: 0.0,
            images: Vec::new(),
            usage: Usage::default(),
            counted: None,
            material: String::new(),
            unanswered: None,
            session,
            workspace,
            subject: None,
            excerpts: HashMap::new(),
            shell: Shell::default(),
            seal: None,
            lost_a_seal: false,
            has_checked_sandbox: false,
        }
    }

    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    pub fn last_usage(&self) -> Usage {
        self.usage
    }

    pub fn reset_usage(&mut self) {
        self.usage = Usage::default();
        self.session.record(Record::SpendingReset);
    }

    pub fn change_provider(&mut self, provider: Box<dyn Provider>) {
        (self.provider, self.counted) = (provider, None);
    }

    pub fn switch_to(&mut self, session: Session, front: &mut dyn Frontend) {
        self.session = session;
        self.material.clear();
        self.stock = parts::Stock::default();
        self.session.touch();
        self.follow_session();
        self.tell_trouble(front);
    }

    /// For when the conversation has been rewritten.
    fn follow_session(&mut self) {
        (self.subject, self.workspace.seen) = (None, Seen::default());
        (self.counted, self.unanswered) = (None, None);
        let latest = |(name, chain): (String, Vec<_>)| {
            Some((name, self.session.versions.revisions(&chain).ok()?.pop()?.after?))
        };
        self.workspace.staged = self.session.history.staged().0.into_iter().filter_map(latest).collect();
    }

    fn tell_trouble(&mut self, front: &mut dyn Frontend) {
        if let Some(trouble) = self.session.take_trouble() {
            front.show(Event::Warning(&trouble));
        }
    }

    /// Carries out one request, and returns the model's last words. The material goes with it, and is not
    /// searched for file names.
    pub fn turn(&mut self, request: &str, front: &mut dyn Frontend) -> Result<String> {
        self.lift_seal();
        (self.usage, self.unanswered, self.images) = (Usage::default(), None, Vec::new());
        self.provider.explore();
        self.catch_up(front);
        let input = &std::mem::take(&mut self.material);
        let earlier = self.session.history.last_number;
        let answer =
            self.open_turn(request, input, front).and_then(|(task, lead)| self.work(task, lead, front));
        let turn = self.session.history.turns.last().filter(|turn| turn.number > earlier);
        // A request that got no reply is withdrawn, so that one which did not fit spoils nothing.
        if !turn.is_some_and(|turn| turn.records.iter().any(|record| matches!(record, Record::Reply(_)))) {
            if turn.is_some() {
                self.session.record(Record::Withdrawn);
            }
            self.follow_session();
            self.unanswered = Some((request.into(), input.into()));
        } else if answer.is_ok() {
            self.after_turn(front);
        }
        self.tell_trouble(front);
        front.show(Event::Usage(self.usage));
        answer
    }

    fn after_turn(&mut self, front: &mut dyn Frontend) {
        if !self.workspace.staged.is_empty() {
            let files = self.session.history.staged().names();
            front.show(Event::Notice(&format!("staged, for :apply or :discard: {files}")));
        }
        if self.session.history.turns.last().is_some_and(|turn| !turn.changes().0.is_empty()) {
            self.autocommit(front);
        }
    }

    fn work(&mut self, mut task: Task, mut lead: Option<Lead>, front: &mut dyn Frontend) -> Result<String> {
        let (mut corrections, mut guard) = (0, CallGuard::default());
        let max_steps = self.permissions.policy.max_steps;
        for _ in 0..max_steps {
            let heard = self.ask_model(&task, front)?;
            let next = if heard.calls.is_empty() {
                self.conclude(&task, heard, front)?
            } else {
                self.run_calls(&mut task, &heard, &mut guard, front)?
            };
            match next {
                Next::Answer(mut answer) => {
                    let step = lead.as_mut().map(|lead| self.next_step(lead, &task, &mut answer, front));
                    let Some(step) = step.transpose()?.flatten() else { return Ok(answer) };
                    (task, corrections) = (step, 0);
                }
                Next::Continue => corrections = 0,
                Next::Correct(mistake) if corrections == MAX_CORRECTIONS => {
                    bail!("stopped after {} unusable replies in a row; the last: {mistake}", corrections + 1);
                }
                Next::Correct(_) => corrections += 1,
            }
        }
        bail!("stopped after {max_steps} steps without an answer; the max_steps setting raises the limit")
    }

    /// How the model may change files. In an untrusted folder, or with the tools off, it may not.
    fn edit_form(&self) -> Option<EditForm> {
        (self.permissions.trusted && self.permissions.policy.tools)
            .then_some(self.provider.traits().edit_form)
    }

    fn is_led(&self) -> bool {
        self.edit_form().is_some() && self.provider.traits().aids.contains(&Technique::Steps)
    }

    fn retypes(&self) -> bool {
        matches!(self.edit_form(), Some(EditForm::WholeFile | EditForm::Both))
    }

    /// The user's own skills need no trust.
    fn can_read_skills(&self) -> bool {
        self.permissions.policy.tools
            && self.provider.traits().edit_form != EditForm::WholeFile
            && self.around.skills.iter().any(|skill| !skill.is_flat)
    }

    /// A file and its rewritten form must both fit in the context, at three or four bytes a token.
    fn report_bytes(&self) -> usize {
        self.provider
            .traits()
            .context
            .map_or(MAX_REPORT_BYTES, |context| (context * 5 / 4).min(MAX_REPORT_BYTES))
    }

    /// Deals with a reply that has no calls: an answer, edits or files in its text, or a mistake.
    fn conclude(&mut self, task: &Task, heard: Heard, front: &mut dyn Frontend) -> Result<Next> {
        // A led reply is as short as it can be already.
        match heard.malformed {
            _ if heard.cut_off && (task.has_edits(&heard.prose) || heard.malformed.is_some()) => {
                return Ok(self.reject(&anyhow!(CUT_OFF), front));
            }
            Some(mistake) => {
                let mistake = anyhow!("That call could not be read: {mistake}. Send it again as valid JSON.");
                return Ok(self.reject(&mistake, front));
            }
            None if heard.cut_off => {
                bail!("the reply was cut off at the model's length limit, and no file was written from it")
            }
            None => {}
        }
        if let Some(next) = self.apply_blocks(task, &heard.prose, front)? {
            return Ok(next);
        }
        let actions = match whole_file::actions(&heard.prose, task, &self.workspace) {
            Ok(actions) => actions,
            Err(mistake) => return Ok(self.reject(&mistake, front)),
        };
        if actions.is_empty() {
            let wanted_a_file = !matches!(task.intent, Intent::Ask | Intent::Unclear);
            if wanted_a_file && self.edit_form() == Some(EditForm::WholeFile) {
                front.show(Event::Warning("no file was written; to have one written, name just that file"));
            }
            return Ok(Next::Answer(heard.prose.trim().to_owned()));
        }
        // Asked to go on, a small model only writes the file again. So the turn ends here.
        let (mut reports, mut changed) = (Vec::new(), false);
        for action in &actions {
            match self.perform(action, front) {
                Ok(outcome) => {
                    changed |= outcome.changed;
                    reports.push(outcome.report);
                }
                // A led model must write the file again, which is of use only if it was told why not.
                Err(error)
                    if error
                        .downcast_ref()
                        .is_some_and(|no: &Refusal| no.has_reason || task.opening.is_none()) =>
                {
                    return Ok(self.correct(&error, front));
                }
                Err(error) => {
                    self.note(format!("That was not written: {error:#}"));
                    return Err(error);
                }
            }
        }
        let report = reports.join("\n");
        ensure!(changed, "the model made no change: {report}");
        Ok(Next::Answer(report))
    }

    fn note(&mut self, text: String) {
        self.session.record(Record::Note { text });
    }

    /// Sends back a reply that is malformed.
    fn reject(&mut self, mistake: &anyhow::Error, front: &mut dyn Frontend) -> Next {
        self.usage.malformed += 1;
        self.correct(mistake, front)
    }

    fn correct(&mut self, mistake: &anyhow::Error, front: &mut dyn Frontend) -> Next {
        let mistake = format!("{mistake:#}");
        front.show(Event::Warning(&mistake));
        self.note(mistake.clone());
        Next::Correct(mistake)
    }
}
