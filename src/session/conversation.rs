//! The messages that a model is sent, worked out from a session's records.

use std::{ops::Range, sync::Arc};

use super::{
    part::{self, Given, Key, Part},
    record::{Keep, Record},
};
use crate::message::{CallResult, Image, Message, Reply};

/// A call's result until its real one is recorded, so that no crash can leave a call without one.
const UNKNOWN: &str = "[interrupted, effect unknown; check before running it again]";
const CLEARED: &str = "[output cleared to make room]";
/// Shorter output, such as an error or a refusal, is worth more than its room.
const WORTH_CLEARING: usize = 200;

#[derive(Default)]
pub struct Conversation {
    pub messages: Vec<Message>,
    /// Each request's place among the messages, and its words without what was attached.
    requests: Vec<(usize, String)>,
    /// How many messages at the start stand for earlier ones.
    pub summary_length: usize,
    /// The end of the system prompt.
    pub head: String,
    pub parts: Vec<Held>,
    /// The places of the messages that gave them.
    part_places: Vec<Range<usize>>,
}

/// A part in the latest state that the model was given.
pub struct Held {
    pub part: Part,
    /// No diff has followed its text.
    pub is_in_one_piece: bool,
}

impl Conversation {
    pub(super) fn add(&mut self, record: &Record) {
        match record {
            Record::Part(given) => self.give(given, false),
            Record::Request { prompt, text, parts, .. } => {
                let is_first = self.messages.is_empty();
                parts.iter().for_each(|given| self.give(given, is_first));
                self.requests.push((self.messages.len(), prompt.clone()));
                self.messages.push(Message::User(text.clone()));
            }
            Record::Note { text } => self.messages.push(Message::User(text.clone())),
            Record::Image(image) => self.messages.push(Message::Image(image.clone())),
            Record::Reply(reply) => {
                self.messages.push(Message::Assistant(reply.clone()));
                let unknown = reply.calls.iter().map(|call| CallResult {
                    call_id: call.id.clone(),
                    text: UNKNOWN.into(),
                    failed: false,
                });
                self.messages.extend((!reply.calls.is_empty()).then(|| Message::Results(unknown.collect())));
            }
            Record::Result(result) => self.answer(result),
            Record::Cleared { keep } => self.clear(*keep),
            Record::Summary { question, text, keep } => self.summarize(question, text, *keep),
            _ => {}
        }
    }

    pub fn held(&self, key: &Key) -> Option<&Held> {
        self.parts.iter().find(|held| held.part.key == *key)
    }

    fn give(&mut self, given: &Given, is_first: bool) {
        let earlier = self.parts.iter().position(|held| held.part.key == given.part.key);
        if is_first && given.part.key.kind.is_standing() {
            self.head += &part::head([&given.part]);
        } else {
            let start = self.messages.len();
            self.messages.extend(given.messages(earlier.is_some()));
            self.part_places.push(start..self.messages.len());
        }
        let held =
            Held { part: given.part.clone(), is_in_one_piece: given.diff.is_none() || earlier.is_none() };
        match earlier {
            Some(at) => self.parts[at] = held,
            None => self.parts.push(held),
        }
    }

    /// The user's own images stay until they are dropped.
    fn is_pinned(parts: &[Held], image: &Image) -> bool {
        parts
            .iter()
            .filter_map(|held| held.part.image.as_ref())
            .any(|own| Arc::ptr_eq(&own.data, &image.data))
    }

    fn answer(&mut self, result: &CallResult) {
        let last = self
            .messages
            .iter_mut()
            .rfind(|message| !matches!(message, Message::User(_) | Message::Image(_)));
        if let Some(Message::Results(results)) = last
            && let Some(open) =
                results.iter_mut().find(|open| open.call_id == result.call_id && open.text == UNKNOWN)
        {
            open.clone_from(result);
        } else {
            self.messages
                .push(Message::User(format!("The result of a call whose record is lost:\n{}", result.text)));
        }
    }

    /// The place of the request that a compaction keeps.
    fn kept_request(&self, keep: Keep) -> Option<usize> {
        self.requests.last().filter(|_| keep != Keep::Nothing).map(|&(at, _)| at)
    }

    /// The places of that request and its images.
    fn kept_places(&self, keep: Keep) -> Range<usize> {
        let Some(at) = self.kept_request(keep) else { return 0..0 };
        let images =
            self.messages[at + 1..].iter().take_while(|message| matches!(message, Message::Image(_)));
        at..at + 1 + images.count()
    }

    /// The request that a compaction keeps.
    pub fn kept(&self, keep: Keep) -> &[Message] {
        &self.messages[self.kept_places(keep)]
    }

    /// The messages before those that a compaction keeps at the end.
    pub fn older(&self, keep: Keep) -> &[Message] {
        let request = self.kept_request(keep).filter(|_| keep == Keep::RequestAndLastStep);
        let last_step = request.and_then(|request| {
            self.messages
                .iter()
                .rposition(|message| matches!(message, Message::Assistant(_)))
                .filter(|&at| at > request)
        });
        &self.messages[..last_step.unwrap_or(self.messages.len())]
    }

    pub fn can_clear(&self, keep: Keep) -> bool {
        let is_long = |result: &CallResult| result.text.len() > WORTH_CLEARING;
        let kept = self.kept_places(keep);
        let has_output = |(at, message): (usize, &Message)| match message {
            Message::Results(results) => results.iter().any(is_long),
            Message::Image(image) => !kept.contains(&at) && !Self::is_pinned(&self.parts, image),
            _ => false,
        };
        let has_attachments = |(at, prompt): &(usize, String)| {
            Some(*at) != self.kept_request(keep)
                && matches!(&self.messages[*at], Message::User(text) if text != prompt)
        };
        self.older(keep).iter().enumerate().any(has_output) || self.requests.iter().any(has_attachments)
    }

    fn clear(&mut self, keep: Keep) {
        let (older, kept) = (self.older(keep).len(), self.kept_places(keep));
        for (at, message) in self.messages[..older].iter_mut().enumerate() {
            match message {
                Message::Results(results) => {
                    let long = results.iter_mut().filter(|result| result.text.len() > WORTH_CLEARING);
                    long.for_each(|result| result.text = CLEARED.into());
                }
                Message::Image(image) if !kept.contains(&at) && !Self::is_pinned(&self.parts, image) => {
                    *message = Message::User(format!("[the image {} was cleared to make room]", image.name));
                }
                _ => {}
            }
        }
        for (at, prompt) in self.requests.iter().filter(|(at, _)| !kept.contains(at)) {
            self.messages[*at] = Message::User(prompt.clone());
        }
    }

    pub fn can_summarize(&self, keep: Keep) -> bool {
        self.older(keep).len() > self.summary_length + self.kept_places(keep).len()
    }

    fn summarize(&mut self, question: &str, summary: &str, keep: Keep) {
        // Every part is given afresh, in its latest state.
        let (older, part_places) = (self.older(keep).len(), std::mem::take(&mut self.part_places));
        let last_step = self.messages.split_off(older).into_iter().zip(older..);
        let last_step = last_step.filter(|(_, at)| !part_places.iter().any(|places| places.contains(at)));
        let request = self.kept(keep).to_vec();
        let answer = Message::Assistant(Reply { text: summary.into(), ..Reply::default() });
        self.parts.iter_mut().for_each(|held| held.is_in_one_piece = true);
        let parts = self.parts.iter().map(|held| &held.part);
        self.head = part::head(parts.clone());
        self.messages = parts.filter(|part| !part.key.kind.is_standing()).flat_map(Part::messages).collect();
        self.messages.extend([Message::User(question.into()), answer]);
        self.summary_length = self.messages.len();
        let prompt = self.requests.pop().filter(|_| !request.is_empty());
        self.requests = prompt.map(|(_, prompt)| (self.summary_length, prompt)).into_iter().collect();
        self.messages.extend(request.into_iter().chain(last_step.map(|(message, _)| message)));
    }
}
