//! `:find-code`

use anyhow::{Result, ensure};

use super::{Context, Response, Usage, say_lines};
use crate::{event::Event, map::CodeMap};

const MAX_HITS: usize = 10;
const MAX_SKIPPED_NAMED: usize = 3;

pub fn find(Context { agent, front, .. }: Context, question: &str) -> Result<Response> {
    ensure!(!question.is_empty(), Usage);
    let map = CodeMap::open(agent.workspace().root())?;
    for skipped in map.skipped.iter().take(MAX_SKIPPED_NAMED) {
        front.show(Event::Notice(&skipped.to_string()));
    }
    if let more @ 1.. = map.skipped.len().saturating_sub(MAX_SKIPPED_NAMED) {
        front.show(Event::Notice(&format!("skipped {more} more, which `hako scan` names")));
    }
    say_lines(map.find(question, MAX_HITS).iter().map(ToString::to_string), "No definition matches.")
}
