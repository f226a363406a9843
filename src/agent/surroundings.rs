//! Follows the user's folders and the project as they change.

use std::collections::HashSet;

use serde_json::json;

use super::{Agent, instructions};
use crate::{
    context,
    event::{Event, Frontend},
    plugin::{Moment, Setting},
    workspace::shelf::Shelf,
};

/// Each is shown once in a run.
#[derive(Default)]
pub struct Problems(HashSet<String>);

impl Problems {
    pub fn tell(&mut self, problems: Vec<String>, front: &mut dyn Frontend) {
        for problem in problems.into_iter().filter(|problem| self.0.insert(problem.clone())) {
            front.show(Event::Warning(&problem));
        }
    }
}

impl Agent {
    /// Reads the user's folders, if `home` is given, and the project's. Then it runs the start hooks.
    pub fn settle(&mut self, home: Option<Shelf>, front: &mut dyn Frontend) {
        self.load_surroundings(home, front);
        self.refresh_surroundings(front);
        self.announce(Moment::Start, |agent| json!(agent.around.stack), front);
    }

    /// For when trust or the skills have changed.
    pub fn reload(&mut self, front: &mut dyn Frontend) {
        self.load_surroundings(self.around.shelves.iter().find(|shelf| shelf.is_users()).cloned(), front);
        self.catch_up(front);
    }

    fn load_surroundings(&mut self, home: Option<Shelf>, front: &mut dyn Frontend) {
        let (project, mut problems) = (self.permissions.trusted.then_some(self.workspace.root()), Vec::new());
        self.around.load(context::shelves(project, home), &mut problems);
        problems.extend(instructions::unknown_prompts(&self.around.prompts));
        self.problems.tell(problems, front);
    }

    fn refresh_surroundings(&mut self, front: &mut dyn Frontend) -> bool {
        let (sandbox, mut problems) = (self.sandbox(), Vec::new());
        let setting = Setting { project: self.workspace.root(), sandbox: sandbox.as_ref() };
        let has_a_new_stack = self.around.refresh(setting, &mut problems, front);
        self.problems.tell(problems, front);
        has_a_new_stack
    }

    /// Takes in whatever has changed on the disk.
    pub fn catch_up(&mut self, front: &mut dyn Frontend) {
        if self.refresh_surroundings(front) {
            self.announce(Moment::StackChanged, |agent| json!(agent.around.stack), front);
        }
        self.take_stock(front);
        self.follow_exposed(front);
    }
}
