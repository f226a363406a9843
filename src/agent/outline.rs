//! Gives the model the code map, cut to suit its speed.

use std::time::Duration;

use super::Agent;
use crate::{
    config::Technique,
    event::{Event, Frontend},
    map::CodeMap,
    provider::BYTES_PER_TOKEN,
    session::part::{Key, Kind, Part},
    workspace::walk,
};

/// It must not hold up the first answer.
const PATIENCE: Duration = Duration::from_millis(500);
/// A larger folder with no repository or manifest, such as a home, is no project.
const MAX_LOOSE_ENTRIES: usize = 2000;

pub fn key() -> Key {
    Kind::Map.key("map")
}

impl Agent {
    /// In its system prompt, a map only makes a led model slower and worse. That model gets one with a question.
    pub(super) fn map_part(&mut self, front: &mut dyn Frontend) -> Option<Part> {
        let is_asked_for = self.session.history.pins.iter().any(|pin| pin.key() == key());
        if self.edit_form().is_none() || !(is_asked_for || (!self.is_led() && self.may_map())) {
            return None;
        } else if self.stock.map.is_none() {
            let held = self.session.conversation.held(&key()).map(|held| held.part.text.clone());
            self.stock.map = held.or_else(|| Some(self.outline("", is_asked_for, front)));
        }
        self.stock.map.as_ref().filter(|map| !map.is_empty()).map(|map| Part::new(key(), map))
    }

    /// For a question about the whole project, unless the model has the map already.
    pub(super) fn map_for(&self, question: &str, front: &mut dyn Frontend) -> Option<String> {
        let is_lacking = self.may_map() && self.stock.sizes.iter().all(|(own, _)| *own != key());
        let outline = is_lacking.then(|| self.outline(question, false, front)).filter(|map| !map.is_empty());
        outline.map(|outline| Part::new(key(), outline).whole())
    }

    fn may_map(&self) -> bool {
        self.at_launch.uses(Technique::Map) && !self.session.history.dropped.contains(&key())
    }

    /// Empty if there is none to be had.
    fn outline(&self, about: &str, is_asked_for: bool, front: &mut dyn Frontend) -> String {
        let (root, traits) = (self.workspace.root(), self.provider.traits());
        let is_a_project = || {
            !self.around.stack.languages.is_empty()
                || root.ancestors().any(|folder| folder.join(".git").exists())
                || walk(root).build().nth(MAX_LOOSE_ENTRIES).is_none()
        };
        let map = match is_asked_for {
            true => CodeMap::open(root).map(Some),
            false if is_a_project() => CodeMap::open_within(root, PATIENCE),
            false => return String::new(),
        };
        let most_tokens = traits.map_tokens.min(traits.context.map_or(usize::MAX, |all| all / 16));
        let problem = match map {
            Ok(Some(map)) => return map.outline(about, most_tokens * BYTES_PER_TOKEN),
            Ok(None) => "the code map is not ready yet; `:add map` waits for it".into(),
            Err(error) => format!("there is no code map: {error:#}"),
        };
        front.show(Event::Notice(&problem));
        String::new()
    }
}
