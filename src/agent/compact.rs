//! Makes room in the context: first by clearing old tool output, then by summarizing old turns.

use anyhow::Result;

use super::{Agent, instructions};
use crate::{
    event::{Event, Frontend},
    message::Message,
    provider::{BYTES_PER_TOKEN, Overflow},
    session::{Keep, Record},
    words::clip,
};

/// Percentages of the context. The gap keeps the cache from being spoilt at every step.
const CROWDED: usize = 80;
pub const ROOMY: usize = 60;
const MIN_SUMMARY_BYTES: usize = 250;
const MAX_SUMMARY_BYTES: usize = 4000;
const MAX_QUOTE_BYTES: usize = 300;

impl Agent {
    /// Compacts if the conversation and `coming_bytes` more would crowd the context, and says if it did.
    pub(super) fn make_room(
        &mut self,
        coming_bytes: usize,
        keep: Keep,
        front: &mut dyn Frontend,
    ) -> Result<bool> {
        let (Some(context), coming) = (self.provider.traits().context, coming_bytes / BYTES_PER_TOKEN) else {
            return Ok(false);
        };
        let fills = |agent: &Self, percent| {
            (agent.measure(&agent.session.conversation.messages) + coming) * 100 > context * percent
        };
        // Nothing is given up for a request that cannot fit anyway.
        if !fills(self, CROWDED) || self.measure(self.session.conversation.kept(keep)) + coming > context {
            return Ok(false);
        }
        let cleared = self.clear_output(keep, front);
        Ok((fills(self, ROOMY) && self.summarize(keep, front)?) || cleared)
    }

    /// The provider has refused a request as too long. Returns whether it is worth sending again.
    pub(super) fn recover_from_overflow(&mut self, front: &mut dyn Frontend) -> Result<bool> {
        let request = self.measure(self.session.conversation.kept(Keep::Request));
        if self.provider.traits().context.is_some_and(|context| request > context) {
            return Ok(false);
        }
        let summarized = self.summarize(Keep::RequestAndLastStep, front)?;
        Ok(self.clear_output(Keep::Request, front) || summarized)
    }

    /// `:compact`. Returns whether there was anything to summarize.
    pub fn compact(&mut self, front: &mut dyn Frontend) -> Result<bool> {
        self.summarize(Keep::Nothing, front)
    }

    fn clear_output(&mut self, keep: Keep, front: &mut dyn Frontend) -> bool {
        let clears = self.session.conversation.can_clear(keep);
        if clears {
            self.session.record(Record::Cleared { keep });
            self.workspace.seen.forget(keep == Keep::Request);
            front.show(Event::Notice(
                "the context is nearly full, so old tool output and attached files were cleared",
            ));
        }
        clears
    }

    fn summarize(&mut self, keep: Keep, front: &mut dyn Frontend) -> Result<bool> {
        if !self.session.conversation.can_summarize(keep) {
            return Ok(false);
        }
        front.show(Event::Notice("summarizing the earlier conversation to make room in the context"));
        let older = self.session.conversation.older(keep).to_vec();
        // An unknown context may be no larger than what is being summarized.
        let room = self.provider.traits().context.unwrap_or_else(|| self.measure(&older));
        let most_bytes = (room / 4).clamp(MIN_SUMMARY_BYTES, MAX_SUMMARY_BYTES);
        let summary =
            self.delegate(front, |agent, _, front| agent.write_summary(&older, most_bytes, front))?;
        let question = self.facts(keep, most_bytes) + "What has happened so far?";
        let text = if summary.is_empty() { "Only what you list is on record.".into() } else { summary };
        self.session.record(Record::Summary { question, text, keep });
        self.workspace.seen.forget(false);
        Ok(true)
    }

    fn write_summary(
        &mut self,
        older: &[Message],
        most_bytes: usize,
        front: &mut dyn Frontend,
    ) -> Result<String> {
        let context = self.provider.traits().context;
        let fits =
            |tokens: usize| context.is_none_or(|context| tokens + most_bytes / BYTES_PER_TOKEN < context);
        // Where all of it does not fit, the last summary and the latest messages are what is read.
        let (last_summary, since) = older.split_at(self.session.conversation.summary_length);
        let mut latest = since;
        let summary = loop {
            let read = [last_summary, latest].concat();
            if read.is_empty() {
                break String::new();
            } else if fits(self.measure(&read)) || latest.is_empty() {
                match self.ask_aside(read, instructions::SUMMARIZE, most_bytes, front) {
                    Err(error) if error.is::<Overflow>() && latest.is_empty() => break String::new(),
                    Err(error) if error.is::<Overflow>() => {}
                    answer => break answer?,
                }
            }
            latest = &latest[latest.len().div_ceil(2)..];
            latest =
                &latest[latest.iter().take_while(|message| matches!(message, Message::Results(_))).count()..];
        };
        if latest.len() < since.len() {
            let left_out = since.len() - latest.len();
            front.show(Event::Warning(&format!(
                "the summary leaves out {left_out} of the older messages, which did not fit"
            )));
        }
        Ok(summary)
    }

    /// What need not rest on a small model's summary: the user's own words, and the files changed.
    fn facts(&self, keep: Keep, most_bytes: usize) -> String {
        let history = &self.session.history;
        let turns = &history.turns[..history.turns.len().saturating_sub(usize::from(keep != Keep::Nothing))];
        let quote = |text: &str| clip(text, MAX_QUOTE_BYTES, " […]");
        // The first request often sets the goal. After it come as many of the latest as fit.
        let mut quotes = turns.iter().map(|turn| format!("- {}\n", quote(turn.prompt())));
        let first = quotes.next().map_or_default(|first| format!("My earlier requests:\n{first}"));
        let mut used = first.len();
        let mut latest: Vec<_> = quotes
            .rev()
            .take_while(|quote| {
                used += quote.len();
                used <= most_bytes
            })
            .collect();
        latest.reverse();
        let files = history.changes.names();
        let files =
            if files.is_empty() { files } else { format!("Files changed so far: {}\n", quote(&files)) };
        [first, latest.concat(), files].concat()
    }
}
