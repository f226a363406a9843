//! Finds what a model should be told of the user and the project. It knows nothing of models.

pub mod commands;
pub mod exposed;
pub mod guides;
pub mod rules;
pub mod skills;
pub mod sources;
mod stack;

use std::{collections::BTreeMap, path::Path, sync::Arc};

use anyhow::Result;

pub use stack::Stack;

use crate::{
    config,
    event::Frontend,
    plugin::{self, Plugin, Setting},
    tool::guarded,
    workspace::{
        Place,
        shelf::{self, Shelf},
    },
};
use rules::Rules;
use skills::Skill;
use stack::Evidence;

const PROMPTS: &str = ".hako/prompts";

/// All that the user's folders and a trusted project's hold.
#[derive(Default)]
pub struct Surroundings {
    /// The project's first.
    pub shelves: Vec<Shelf>,
    pub plugins: Vec<Arc<Plugin>>,
    pub rules: Rules,
    pub commands: Vec<commands::Command>,
    pub skills: Vec<Skill>,
    /// The user's words for parts of the system prompt, by name.
    pub prompts: BTreeMap<String, String>,
    pub stack: Stack,
    evidence: Evidence,
}

pub fn home() -> Result<Shelf> {
    let root = config::home()?.parent().expect("it is in the home folder").to_owned();
    Ok(Shelf { root, admits: None })
}

/// `project` is given only when it is trusted.
pub fn shelves(project: Option<&Path>, home: Option<Shelf>) -> Vec<Shelf> {
    fn admits(root: &Path, real: &Path) -> bool {
        let place = Place::within(root, real.into());
        place.in_project && !guarded::is_secret(&place) && !place.name.split('/').any(|part| part == ".git")
    }
    // In the home folder, `.hako` is the user's own.
    let is_home = |root: &Path| {
        home.as_ref().is_some_and(|home| home.root.canonicalize().is_ok_and(|real| real == root))
    };
    let project = project.filter(|root| !is_home(root));
    project.map(|root| Shelf { root: root.into(), admits: Some(admits) }).into_iter().chain(home).collect()
}

impl Surroundings {
    pub fn project(&self) -> Option<&Shelf> {
        self.shelves.iter().find(|shelf| !shelf.is_users())
    }

    /// Skills and prompts. They decide the tools and the start of the prompt, so they change only when asked to.
    pub fn load(&mut self, shelves: Vec<Shelf>, problems: &mut Vec<String>) {
        self.shelves = shelves;
        self.skills = skills::load(&self.shelves, problems);
        self.prompts.clear();
        for home in self.shelves.iter().filter(|shelf| shelf.is_users()) {
            for path in shelf::entries(&home.root.join(PROMPTS)) {
                match shelf::markdown_stem(&path).map(|name| (name, home.read(&path))) {
                    Some((name, Ok(text))) => {
                        drop(self.prompts.insert(name.to_lowercase(), text.trim().into()))
                    }
                    Some((_, Err(error))) => problems.push(format!("a prompt is left out: {error:#}")),
                    None => {}
                }
            }
        }
    }

    /// All the rest. Returns whether the stack has changed.
    pub fn refresh(
        &mut self,
        setting: Setting,
        problems: &mut Vec<String>,
        front: &mut dyn Frontend,
    ) -> bool {
        self.plugins = plugin::load(&self.shelves, problems);
        self.rules = Rules::load(&self.shelves, &self.plugins, problems);
        self.commands = commands::load(&self.shelves, &self.plugins, problems);
        let evidence =
            self.project().map_or_default(|project| Evidence::gather(&project.root, &self.plugins));
        if evidence == self.evidence {
            return false;
        }
        let analyze = |project| Stack::analyze(project, &evidence, &self.plugins, setting, front);
        let (stack, more_problems) = self.project().map_or_default(analyze);
        problems.extend(more_problems);
        self.evidence = evidence;
        std::mem::replace(&mut self.stack, stack) != self.stack
    }
}
