//! Gets one reply from the model, and takes it apart.

use anyhow::{Result, bail};
use hako_engine::Constraint;
use serde_json::json;

use super::{
    Agent,
    claims::Claims,
    constraint::{Calls, Grammar, Ground, ReplyConstraint},
    guard::TextGuard,
    instructions::Question,
    intent::Task,
    screen::{Screen, THINK_TAGS, Written},
    whole_file,
};
use crate::{
    config::ToolMode,
    event::{Event, Frontend, Unit},
    interrupt,
    message::{Call, Message, Reply},
    plugin::Moment,
    provider::{Completion, Delta, Overflow, Request, ToolsRejected},
    session::{Keep, Record},
};

const MAX_FORM_BYTES: usize = 300;
/// Text in which no kind of call can open.
const ONLY_WORDS: &str = "[^<{]*";

pub struct Heard {
    pub prose: String,
    pub calls: Vec<Call>,
    /// Why a call in the text could not be read.
    pub malformed: Option<String>,
    pub cut_off: bool,
}

/// What a reply is wanted for.
#[derive(Clone, Copy)]
enum Purpose<'a> {
    Work(&'a Task),
    /// hako's own use. The reply is not shown, and is cut short after this many bytes.
    Aside(&'a [Message], usize),
    /// Also hako's own use. The reply starts with the text, and the rest fits the grammar.
    Form(&'a [Message], &'a str, &'a Grammar),
}

struct Streamed {
    written: Written,
    completion: Completion,
    /// The length of the text before it began to repeat itself.
    repeats_after: Option<usize>,
}

impl Agent {
    /// Appends the model's next reply.
    pub(super) fn ask_model(&mut self, task: &Task, front: &mut dyn Frontend) -> Result<Heard> {
        if self.make_room(0, Keep::RequestAndLastStep, front)? {
            self.vouch();
        }
        let Streamed { written, completion, repeats_after } = match self.stream(Purpose::Work(task), front) {
            Err(error) if error.is::<Overflow>() && self.recover_from_overflow(front)? => {
                self.stream(Purpose::Work(task), front)?
            }
            Ok(cut)
                if cut.completion.cut_off
                    && self.make_room(cut.written.raw.len(), Keep::RequestAndLastStep, front)? =>
            {
                self.stream(Purpose::Work(task), front)?
            }
            streamed => streamed?,
        };
        self.workspace.seen.deliver();
        if let Some(length) = repeats_after {
            let text = format!("{}\n[stopped for repeating itself]", written.raw[..length].trim());
            self.session.record(Record::Reply(Reply { text, ..Reply::default() }));
            bail!("stopped: the model kept repeating the same text");
        }

        // Left in the conversation, an unchanged copy would only be copied again.
        if task.may_plan && whole_file::is_unchanged(&written.prose, task, &self.workspace) {
            let planned = self.with_plan(task, front)?;
            return self.ask_model(&planned, front);
        }

        // What a wire would send back in place of the reply lacks the calls that were only in its text.
        let provenance =
            completion.provenance.filter(|_| written.calls.is_empty() || !completion.calls.is_empty());
        // A call that is written out as well as sent apart is still one call.
        let (mut calls, malformed) = if completion.calls.is_empty() {
            (written.calls, written.malformed)
        } else {
            (completion.calls, None)
        };
        calls.iter_mut().for_each(Call::ensure_id);
        let text = if malformed.is_some() { written.raw } else { written.prose.trim().to_owned() };
        self.session.record(Record::Reply(Reply {
            text,
            calls: calls.clone(),
            transcript: completion.transcript,
            provenance,
        }));
        if !written.prose.trim().is_empty() {
            let details = |_: &Self| json!({ "text": written.prose.trim(), "has_calls": !calls.is_empty() });
            self.announce(Moment::AfterReply, details, front);
        }
        Ok(Heard { prose: written.prose, calls, malformed, cut_off: completion.cut_off })
    }

    /// Asks something that stays out of the conversation. Asked after `earlier`, it leaves the cache whole.
    pub(super) fn ask_aside(
        &mut self,
        mut earlier: Vec<Message>,
        question: &str,
        most_bytes: usize,
        front: &mut dyn Frontend,
    ) -> Result<String> {
        earlier.push(Message::User(question.into()));
        let Streamed { written, repeats_after, .. } =
            self.stream(Purpose::Aside(&earlier, most_bytes), front)?;
        let (kept, lost) =
            written.prose.split_at(written.prose.floor_char_boundary(repeats_after.unwrap_or(most_bytes)));
        let last_full_stop = kept.rfind('\n').max(kept.rfind(". ")).filter(|_| !lost.is_empty());
        Ok(last_full_stop.map_or(kept, |at| &kept[..=at]).trim().to_owned())
    }

    /// Asks, outside the conversation, for a short reply that goes on from its opening as `form` allows.
    pub(super) fn ask_for_form(
        &mut self,
        question: &Question,
        form: &Grammar,
        front: &mut dyn Frontend,
    ) -> Result<String> {
        let messages =
            [&self.session.conversation.messages[..], &[Message::User(question.text.into())]].concat();
        let reply = self.stream(Purpose::Form(&messages, question.opening, form), front)?.written.raw;
        Ok(reply.strip_prefix(question.opening).unwrap_or_default().to_owned())
    }

    /// A model that turns out to take no tools is asked again, with the tools in its text.
    fn stream(&mut self, purpose: Purpose, front: &mut dyn Frontend) -> Result<Streamed> {
        match self.stream_once(purpose, front) {
            Err(error) if error.is::<ToolsRejected>() && self.tool_mode() == ToolMode::React => {
                let name = &self.provider.traits().name;
                front.show(Event::Notice(&format!("{name} takes no tools, so the tool mode is now react")));
                self.stream_once(purpose, front)
            }
            streamed => streamed,
        }
    }

    fn stream_once(&mut self, purpose: Purpose, front: &mut dyn Frontend) -> Result<Streamed> {
        self.check_cost()?;
        let (messages, task, opening, most_bytes) = match purpose {
            Purpose::Work(task) => {
                (&self.session.conversation.messages[..], Some(task), task.opening.as_deref(), usize::MAX)
            }
            Purpose::Aside(messages, most_bytes) => (messages, None, None, most_bytes),
            Purpose::Form(messages, opening, _) => (messages, None, Some(opening), MAX_FORM_BYTES),
        };
        let (policy, forbids_calls) = (&self.permissions.policy, task.is_some_and(|task| task.is_small_talk));
        let prompt = self.layout().of(messages);
        let request = Request {
            opening: opening.unwrap_or_default(),
            forbids_calls,
            thinks: policy.think && task.is_some(),
            is_blocking: !policy.stream,
            ..prompt.request()
        };
        let tools = request.tools;
        let syntax = self.provider.traits().call_syntax.filter(|_| task.is_some() && !tools.is_empty());
        let calls =
            syntax.map(|syntax| Calls { syntax, tools, ground: Ground::new(&self.workspace, messages) });
        let constraint: &mut dyn Constraint = match purpose {
            Purpose::Form(.., form) => &mut form.clone(),
            _ if forbids_calls && calls.is_some() => &mut Grammar::new(ONLY_WORDS, &[]),
            _ => &mut ReplyConstraint::new(calls, request.thinks),
        };
        let (mut screen, mut repeats_after) = (Screen::new(prompt.reacts), None);
        let mut guard = TextGuard::new(task.map_or(0, |task| task.retyped_bytes));
        let is_work = |record: &Record| matches!(record, Record::Changed(_) | Record::Command { .. });
        let turn = self.session.history.turns.last();
        let mut claims =
            Claims::new(turn.is_some_and(|turn| turn.records.iter().any(is_work)), opening.is_some());
        let (mut prose_bytes, streams) = (0, task.is_some() && policy.stream);
        let (mut thought, mut spent) = (String::new(), Vec::new());
        // Any tool or job is over, and the wait is for the model.
        front.show(Event::Text(""));
        let completion = self.provider.complete(&request, constraint, &mut |delta| match delta {
            Delta::Restoring { done, total } => {
                front.advance("restoring", done as u64, total as u64, Unit::Tokens)
            }
            Delta::Reading { done, total } => {
                front.advance("reading", done as u64, total as u64, Unit::Tokens)
            }
            Delta::Thought(more) => {
                if policy.think && thought.is_empty() {
                    front.show(Event::Notice("thinking"));
                }
                thought.push_str(more);
                !interrupt::requested()
            }
            Delta::Warning(warning) => {
                front.show(Event::Warning(warning));
                true
            }
            Delta::Spent(usage) => {
                spent.push(usage);
                true
            }
            Delta::Text(text) => {
                let was_thinking = screen.is_thinking();
                let prose = screen.push(text);
                prose_bytes += prose.len();
                front.show(Event::Text(&claims.push(if streams { prose } else { "" })));
                if policy.think && screen.is_thinking() && !was_thinking {
                    front.show(Event::Notice("thinking"));
                }
                repeats_after = repeats_after.or(guard.observe(screen.raw(), screen.in_code()));
                // A led reply is over when its file is.
                let is_over = prose_bytes > most_bytes
                    || screen.invents_a_result()
                    || (opening.is_some() && screen.closed_a_block());
                !(interrupt::requested() || is_over || repeats_after.is_some())
            }
        });
        let (unshown, written) = screen.finish();
        let apart = completion.as_ref().map_or(&[][..], |completion| &completion.calls);
        if let Some(task) = task {
            let has_calls = !apart.is_empty() || !written.calls.is_empty() || written.malformed.is_some();
            let acts = has_calls || task.has_edits(&written.prose);
            front.show(Event::Text(&claims.finish(if streams { &unshown } else { &written.prose }, acts)));
        }
        front.show(Event::ReplyEnded);
        let apart: String = apart.iter().map(|call| format!("\n{} {}", call.name, call.arguments)).collect();
        let thought = if thought.is_empty() { thought } else { THINK_TAGS.join(&thought) };
        front.show(Event::Raw(&format!("{thought}{}{apart}", written.raw)));
        let last = spent.last().filter(|usage| task.is_some() && completion.is_ok() && usage.written > 0);
        self.counted = last.map(|usage| usage.read + usage.cached + usage.written);
        spent.into_iter().for_each(|usage| self.add_usage(usage));
        interrupt::check()?;
        Ok(Streamed { written, completion: completion?, repeats_after })
    }
}
