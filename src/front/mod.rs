//! The ways of talking to the agent. Each only translates.

pub mod oneshot;
pub mod repl;

use std::path::Path;

use anyhow::{Context, Result};

use crate::{
    agent::{Agent, setup},
    config::Settings,
    event::{Event, Frontend},
    permit::{Permissions, trust},
    workspace::Workspace,
};

/// What the flags ask of a run.
#[derive(Default)]
pub struct Launch {
    pub model: Option<String>,
    pub context: Option<usize>,
    pub trust: bool,
    pub yes: bool,
}

impl Launch {
    /// `project` is given only when it is trusted.
    pub fn settings(&self, project: Option<&Path>, front: &mut dyn Frontend) -> Result<Settings> {
        let mut settings = Settings::load(front)?;
        self.refine(&mut settings, project, front)?;
        Ok(settings)
    }

    fn refine(
        &self,
        settings: &mut Settings,
        project: Option<&Path>,
        front: &mut dyn Frontend,
    ) -> Result<()> {
        if let Some(project) = project {
            settings.add_project(project, front)?;
        }
        if let Some(model) = &self.model {
            settings.request_model(model);
        }
        settings.context = self.context.or(settings.context);
        Ok(())
    }

    /// Gets a model and the user's trust, as far as either is needed, and starts the agent.
    fn start(&self, front: &mut dyn Frontend) -> Result<(Agent, Settings)> {
        let workspace = Workspace::new(Path::new(".")).context("the current folder")?;
        let folder = workspace.root();
        let mut trusted = self.trust || trust::is_granted(folder)?;
        let mut settings = self.settings(trusted.then_some(folder), front)?;
        setup::ensure_model(&settings, front)?;
        if !trusted
            && front
                .confirm(&format!("Trust {}? hako can then read and change its files.", folder.display()))?
        {
            trust::grant(folder)?;
            trusted = true;
            self.refine(&mut settings, Some(folder), front)?;
        }
        let provider = setup::connect(&settings, front)?;
        if !trusted {
            front.show(Event::Warning(
                "this folder is not trusted, so the model has no tools; use --trust or :trust",
            ));
        }
        Ok((Agent::new(provider, workspace, Permissions { trusted, commands_approved: self.yes }), settings))
    }
}
