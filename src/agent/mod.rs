//! The loop: ask the model, run its actions, append the results, and ask again.
//!
//! The conversation only grows, so the KV cache and servers' prompt caches keep hitting.

mod attach;
mod calls;
mod fence;
mod instructions;
mod intent;
mod named;
mod screen;
pub mod setup;
mod spacing;
mod whole_file;

use anyhow::{Result, anyhow, bail, ensure};

use crate::{
    config::EditForm,
    event::{Event, Frontend, Unit},
    interrupt,
    message::{Call, CallResult, Message, Reply},
    permit::{Permissions, Verdict},
    provider::{Delta, Provider, Request},
    tool::{self, Action, Outcome},
    workspace::Workspace,
};
use attach::Attachments;
use intent::{Intent, Task};
use screen::Screen;

const MAX_STEPS: usize = 50;
/// Malformed replies in a row that go back to the model as feedback.
const MAX_CORRECTIONS: usize = 3;
/// The longest tool result or attached file, in bytes.
const MAX_REPORT_BYTES: usize = 48_000;
const CUT_OFF: &str =
    "Your reply was cut off at the length limit, so nothing in it was run. Send a shorter one.";

pub struct Agent {
    pub provider: Box<dyn Provider>,
    pub permissions: Permissions,
    workspace: Workspace,
    attachments: Attachments,
    messages: Vec<Message>,
    calls_made: usize,
}

/// A reply, taken apart.
struct Heard {
    prose: String,
    calls: Vec<Call>,
    /// Why a call in the text could not be read.
    malformed: Option<String>,
    cut_off: bool,
}

enum Next {
    Answer(String),
    Continue,
    /// The model was told of this mistake, and may try again.
    Correct(String),
}

impl Agent {
    pub fn new(provider: Box<dyn Provider>, workspace: Workspace, permissions: Permissions) -> Self {
        Self {
            provider,
            permissions,
            workspace,
            attachments: Attachments::default(),
            messages: Vec::new(),
            calls_made: 0,
        }
    }

    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    pub fn clear(&mut self) {
        self.messages.clear();
        self.forget_files();
    }

    fn forget_files(&mut self) {
        self.attachments = Attachments::default();
        self.workspace.forget_seen();
    }

    /// Carries out one request, and returns the model's last words. `input` is material that came
    /// with the request, and is not searched for file names.
    pub fn turn(&mut self, request: &str, input: &str, front: &mut dyn Frontend) -> Result<String> {
        let start = self.messages.len();
        let answer = self.open_turn(request, input, front).and_then(|task| self.work(&task, front));
        // A request that got no reply is withdrawn, so that one which did not fit spoils nothing.
        if answer.is_err() && self.messages.len() <= start + 1 {
            self.messages.truncate(start);
            self.forget_files();
        }
        answer
    }

    fn work(&mut self, task: &Task, front: &mut dyn Frontend) -> Result<String> {
        let mut corrections = 0;
        for _ in 0..MAX_STEPS {
            let heard = self.ask_model(task, front)?;
            let next = if heard.calls.is_empty() {
                self.conclude(task, heard, front)?
            } else {
                self.run_calls(&heard, front)?
            };
            match next {
                Next::Answer(answer) => return Ok(answer),
                Next::Continue => corrections = 0,
                Next::Correct(mistake) if corrections == MAX_CORRECTIONS => {
                    bail!("stopped after {} unusable replies in a row; the last: {mistake}", corrections + 1);
                }
                Next::Correct(_) => corrections += 1,
            }
        }
        bail!("stopped after {MAX_STEPS} steps without an answer")
    }

    /// How the model may change files. In an untrusted folder it may not.
    fn edit_form(&self) -> Option<EditForm> {
        self.permissions.trusted.then_some(self.provider.traits().edit_form)
    }

    /// A file and its rewritten form must both fit in the context, at three or four bytes a token.
    fn report_bytes(&self) -> usize {
        self.provider
            .traits()
            .context
            .map_or(MAX_REPORT_BYTES, |context| (context * 5 / 4).min(MAX_REPORT_BYTES))
    }

    /// Appends the model's next reply.
    fn ask_model(&mut self, task: &Task, front: &mut dyn Frontend) -> Result<Heard> {
        let (system, tools) = instructions::fixed_prompt(self.edit_form());
        let opening = task.opening.as_deref().unwrap_or_default();
        let request = Request { system, tools, messages: &self.messages, opening };
        let mut screen = Screen::default();
        let completion = self.provider.complete(&request, &mut |delta| match delta {
            Delta::Reading { done, total } => {
                front.advance("reading", done as u64, total as u64, Unit::Tokens)
            }
            Delta::Text(text) => {
                front.show(Event::Text(screen.push(text)));
                // A led reply is over when its file is.
                !(interrupt::requested() || (task.opening.is_some() && screen.closed_a_block()))
            }
        });
        let (unshown, written) = screen.finish();
        front.show(Event::Text(&unshown));
        front.show(Event::ReplyEnded);
        interrupt::check()?;
        let completion = completion?;

        // A call that is written out as well as sent apart is still one call.
        let (mut calls, malformed) = if completion.calls.is_empty() {
            (written.calls, written.malformed)
        } else {
            (completion.calls, None)
        };
        for call in &mut calls {
            self.calls_made += 1;
            if call.id.is_empty() {
                call.id = format!("call{:05}", self.calls_made);
            }
        }
        let text = if malformed.is_some() { written.raw } else { written.prose.trim().to_owned() };
        self.messages.push(Message::Assistant(Reply {
            text,
            calls: calls.clone(),
            transcript: completion.transcript,
        }));
        Ok(Heard { prose: written.prose, calls, malformed, cut_off: completion.cut_off })
    }

    /// Gives every call a result, whatever happens, because providers reject a call without one.
    fn run_calls(&mut self, heard: &Heard, front: &mut dyn Frontend) -> Result<Next> {
        let (mut results, mut next) = (Vec::new(), Next::Continue);
        for call in &heard.calls {
            let action =
                if heard.cut_off { Err(anyhow!(CUT_OFF)) } else { tool::parse(call, &self.workspace) };
            let report = action
                .inspect_err(|mistake| next = Next::Correct(format!("{mistake:#}")))
                .and_then(|action| Ok(self.perform(&action, front)?.report));
            let text = report.unwrap_or_else(|error| {
                if !interrupt::requested() {
                    front.show(Event::Warning(&format!("{error:#}")));
                }
                format!("Error: {error:#}")
            });
            results.push(CallResult { call_id: call.id.clone(), text });
        }
        self.messages.push(Message::Results(results));
        interrupt::check()?;
        Ok(next)
    }

    /// Deals with a reply that has no calls: an answer, retyped files, or a mistake.
    fn conclude(&mut self, task: &Task, heard: Heard, front: &mut dyn Frontend) -> Result<Next> {
        let files = match heard.malformed {
            Some(_) if heard.cut_off => Err(anyhow!(CUT_OFF)),
            Some(mistake) => {
                Err(anyhow!("That call could not be read: {mistake}. Send it again as valid JSON."))
            }
            None if heard.cut_off => {
                bail!("the reply was cut off at the model's length limit, and no file was written from it")
            }
            None => whole_file::actions(&heard.prose, task, &self.workspace),
        };
        let actions = match files {
            Ok(actions) => actions,
            Err(mistake) => {
                let mistake = format!("{mistake:#}");
                front.show(Event::Warning(&mistake));
                self.messages.push(Message::User(mistake.clone()));
                return Ok(Next::Correct(mistake));
            }
        };
        if actions.is_empty() {
            let wanted_a_file = !matches!(task.intent, Intent::Ask | Intent::Unclear);
            if wanted_a_file && self.edit_form() == Some(EditForm::WholeFile) {
                front.show(Event::Warning("no file was written; to have one written, name just that file"));
            }
            return Ok(Next::Answer(heard.prose.trim().to_owned()));
        }
        // Asked to go on, a small model only writes the file again. So the turn ends here.
        let outcomes =
            actions.iter().map(|action| self.perform(action, front)).collect::<Result<Vec<_>>>()?;
        let report = outcomes.iter().map(|outcome| &*outcome.report).collect::<Vec<_>>().join("\n");
        ensure!(outcomes.iter().any(|outcome| outcome.diff.is_some()), "the model made no change: {report}");
        Ok(Next::Answer(report))
    }

    /// The one road for every effect.
    fn perform(&mut self, action: &Action, front: &mut dyn Frontend) -> Result<Outcome> {
        interrupt::check()?;
        front.show(Event::Action(&action.describe()));
        if let Verdict::Refused(reason) = self.permissions.decide(action, front)? {
            bail!(reason);
        }
        let most_bytes = self.report_bytes();
        let outcome = action.run(&mut self.workspace, most_bytes)?;
        match (&outcome.diff, action) {
            (Some(diff), _) => front.show(Event::Changed(diff)),
            (None, Action::Shell { .. }) => front.show(Event::Output(&outcome.report)),
            (None, _) => {}
        }
        Ok(outcome)
    }
}
