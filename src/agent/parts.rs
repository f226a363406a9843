//! Keeps the model's context in step with what it should hold. What is new or changed is appended, what
//! no longer applies is taken out, and what does not fit is named.

use std::collections::BTreeSet;

use super::{Agent, compact::ROOMY, instructions};
use crate::{
    config::EditForm,
    context::{guides, rules::Situation, skills},
    event::Frontend,
    message::Message,
    provider::Request,
    session::{
        Record,
        part::{self, Given, Key, Kind, Part, Pin},
    },
    words::split_lines,
    workspace::{
        Place,
        text::{self, plain},
    },
};

/// A diff that is longer than the new text by more than this is no help.
const DIFF_ALLOWANCE: usize = 400;

#[derive(Default)]
pub struct Stock {
    /// For the next request.
    coming: Vec<Given>,
    /// Each part that the model has or is about to get, with its tokens.
    pub sizes: Vec<(Key, usize)>,
    /// With the reason.
    pub left_out: Vec<(Key, String)>,
    /// The project's paths that have been read or changed.
    pub(super) touched: BTreeSet<String>,
    /// Made once for a session, so that edits do not disturb the prompt.
    pub(super) map: Option<String>,
}

impl Agent {
    /// Works out what the next request must bring along.
    pub(super) fn take_stock(&mut self, front: &mut dyn Frontend) {
        let mut problems = Vec::new();
        let map = self.map_part(front);
        let (pinned, mut left_out) = self.pinned_parts();
        let wanted = [
            self.standing_parts(&mut problems),
            Vec::from_iter(map),
            pinned,
            self.notes().into_iter().collect(),
        ]
        .concat();
        let (mut room, mut kept, mut sizes) = (self.room_for_parts(), Vec::new(), Vec::new());
        for part in wanted {
            match self.admit(&part, &mut room) {
                Ok(tokens) => {
                    sizes.push((part.key.clone(), tokens));
                    kept.push(part);
                }
                Err(why) => left_out.push((part.key, why)),
            }
        }
        let held = self.session.conversation.parts.iter().map(|held| held.part.key.clone());
        for key in held.filter(|key| kept.iter().all(|part| part.key != *key)).collect::<Vec<_>>() {
            self.take_out(Record::LeftOut(key));
        }
        let coming: Vec<_> = kept.into_iter().filter_map(|part| self.news(part)).collect();
        let earlier = std::mem::replace(&mut self.stock.coming, coming);
        problems.extend(left_out.iter().map(|(key, why)| format!("{} is left out: {why}", key.name)));
        (self.stock.sizes, self.stock.left_out) = (sizes, left_out);
        self.problems.tell(problems, front);
        self.vouch();
        self.announce_changes(&earlier, front);
    }

    /// To those files that someone else has changed since the last look.
    fn announce_changes(&mut self, earlier: &[Given], front: &mut dyn Frontend) {
        let is_news = |Given { part, diff }: &&Given| {
            let waiting = earlier.iter().map(|given| &given.part).find(|known| known.key == part.key);
            let known = waiting.or(self.session.conversation.held(&part.key).map(|held| &held.part));
            part.key.kind == Kind::File
                && diff.as_deref() != Some("")
                && known.is_some_and(|known| known.text != part.text)
        };
        let names = self.stock.coming.iter().filter(is_news).map(|given| given.part.key.name.clone());
        for name in names.collect::<Vec<_>>() {
            self.announce_change(split_lines(&name).0, front);
        }
    }

    /// Records something that rewrites the conversation without a part.
    pub(super) fn take_out(&mut self, record: Record) {
        if matches!(&record, Record::Dropped(key) | Record::LeftOut(key) if key.kind == Kind::File) {
            self.workspace.seen.forget(true);
        }
        self.session.record(record);
        self.counted = None;
    }

    pub fn situation(&self) -> Situation<'_> {
        let (history, held) = (&self.session.history, &self.session.conversation.parts);
        let pinned = history
            .pins
            .iter()
            .filter_map(|pin| if let Pin::File { path, .. } = pin { Some(path) } else { None });
        // In a session that was resumed, the parts are all that tells of earlier use.
        let causes = held.iter().filter_map(|held| held.part.cause.as_ref());
        let touched = self.stock.touched.iter().chain(pinned).chain(causes).map(String::as_str);
        Situation {
            stack: &self.around.stack,
            touched: touched.filter(|name| !name.starts_with('/')).collect(),
            history,
        }
    }

    fn standing_parts(&self, problems: &mut Vec<String>) -> Vec<Part> {
        let (now, around) = (self.situation(), &self.around);
        let invitation = self.can_read_skills().then(|| instructions::skills(&around.prompts));
        let mut parts = [
            guides::load(&around.shelves, now.touched.iter().copied(), problems),
            around.rules.parts(&now),
            skills::parts(&around.skills, invitation),
        ]
        .concat();
        parts.retain(|part| !now.history.dropped.contains(&part.key));
        parts
    }

    /// With more than this, a compaction could never make room.
    fn room_for_parts(&self) -> usize {
        let fixed = || self.provider.measure(&self.layout().without_head().of(&[]).request());
        self.provider.traits().context.map_or(usize::MAX, |all| (all * ROOMY / 100).saturating_sub(fixed()))
    }

    pub(super) fn room_left(&self) -> usize {
        self.room_for_parts().saturating_sub(self.stock.sizes.iter().map(|(_, tokens)| tokens).sum())
    }

    pub(super) fn tokens_of(&self, messages: &[Message]) -> usize {
        let measure = |messages| self.provider.measure(&Request { messages, ..Request::default() });
        measure(messages) - measure(&[])
    }

    /// Takes the part's tokens out of `room` and returns them, or says why it cannot be given.
    pub(super) fn admit(&self, part: &Part, room: &mut usize) -> Result<usize, String> {
        let traits = self.provider.traits();
        if part.image.is_some() && !traits.sees {
            return Err(format!("it is an image, and {} cannot see images", traits.name));
        }
        let tokens = self.tokens_of(&part.messages().collect::<Vec<_>>());
        let too_long =
            || format!("its {tokens} tokens do not fit in a context of {}", traits.context.unwrap_or(0));
        *room = room.checked_sub(tokens).ok_or_else(too_long)?;
        Ok(tokens)
    }

    /// `None` if the model has it as it is.
    fn news(&self, part: Part) -> Option<Given> {
        let diff = match self.session.conversation.held(&part.key).map(|held| &held.part) {
            Some(held) if held.text == part.text => return None,
            Some(held) if held.image.is_none() && part.image.is_none() => {
                let file = self.whole_file(&part);
                let is_its_own_work =
                    file.is_some_and(|(file, stored)| self.workspace.seen.knows(&file, &stored));
                let [before, after] = [held, &part].map(|part| part.text.as_bytes());
                Some(if is_its_own_work { String::new() } else { text::diff(before, after) })
            }
            _ => None,
        };
        Some(Given { diff: diff.filter(|diff| diff.len() < part.text.len() + DIFF_ALLOWANCE), part })
    }

    /// The file of which the part is all, as it now stands.
    fn whole_file(&self, part: &Part) -> Option<(Place, Vec<u8>)> {
        let file = self.workspace.revisit(&part.key.name).ok().filter(|_| part.key.kind == Kind::File)?;
        let stored = self.workspace.read(&file).ok()??;
        (plain(&stored) == part.text).then_some((file, stored))
    }

    /// The part that spares a request from attaching this file. A model that retypes files would overlook a diff.
    pub(super) fn at_hand(&self, name: &str) -> Option<&Part> {
        let key = Kind::File.key(name);
        let coming = self.stock.coming.iter().find(|given| given.part.key == key);
        let held = || self.session.conversation.held(&key).map(|held| (&held.part, held.is_in_one_piece));
        let (part, is_in_one_piece) =
            coming.map(|given| (&given.part, given.diff.is_none())).or_else(held)?;
        (is_in_one_piece || self.edit_form() == Some(EditForm::Tools)).then_some(part)
    }

    /// An added file counts as read, so the model may replace it.
    pub(super) fn vouch(&mut self) {
        let parts = self.stock.sizes.iter().filter_map(|(key, _)| self.at_hand(&key.name));
        for (file, stored) in parts.filter_map(|part| self.whole_file(part)).collect::<Vec<_>>() {
            if !self.workspace.seen.was_given(&file, &stored) {
                self.workspace.seen.give(&file, &stored, 0, None);
            }
        }
    }

    /// The end of the system prompt, which is fixed from the first request on.
    pub(super) fn head(&self) -> String {
        match self.session.conversation.messages.is_empty() {
            true => part::head(self.stock.coming.iter().map(|given| &given.part)),
            false => self.session.conversation.head.clone(),
        }
    }

    /// What will stand before the next request.
    pub(super) fn coming_messages(&self) -> Vec<Message> {
        let is_first = self.session.conversation.messages.is_empty();
        let appended =
            self.stock.coming.iter().filter(|given| !(is_first && given.part.key.kind.is_standing()));
        appended.flat_map(|given| given.messages(true)).collect()
    }

    pub(super) fn begin_turn(&mut self, prompt: &str, input: &str, text: String) {
        self.session.begin_turn(prompt, input, text, std::mem::take(&mut self.stock.coming));
        self.vouch();
    }

    /// Between the steps of a turn.
    pub(super) fn append_news(&mut self, front: &mut dyn Frontend) {
        self.catch_up(front);
        std::mem::take(&mut self.stock.coming)
            .into_iter()
            .for_each(|given| self.session.record(Record::Part(given)));
    }
}
