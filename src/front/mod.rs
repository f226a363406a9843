//! The ways of talking to the agent. Each only translates.

pub mod oneshot;
pub mod repl;

use std::{path::Path, time::Duration};

use anyhow::{Context, Result};

use crate::{
    agent::{Agent, setup},
    command,
    config::{Level, Settings},
    event::{Event, Frontend},
    permit::{Permissions, trust},
    session::store,
    workspace::Workspace,
};

/// How long after its last use the prompt takes a session up again unasked.
const FRESH: Duration = Duration::from_secs(7 * 24 * 3600);

/// What the flags ask of a run.
#[derive(Default)]
pub struct Launch {
    pub model: Option<String>,
    pub context: Option<usize>,
    pub trust: bool,
    pub yes: bool,
    pub level: Option<Level>,
    pub no_sandbox: bool,
    pub resume: Resume,
}

#[derive(Default)]
pub enum Resume {
    #[default]
    Nothing,
    Fresh,
    Last,
    Named(String),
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
            setup::add_project(settings, project, front)?;
        }
        if let Some(model) = &self.model {
            settings.request_model(model);
        }
        settings.context = self.context.or(settings.context);
        settings.policy.level = self.level.unwrap_or(settings.policy.level);
        settings.policy.sandbox &= !self.no_sandbox;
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
        let permissions =
            Permissions { trusted, yes: self.yes, policy: settings.policy.clone(), log: Vec::new() };
        let mut agent = Agent::new(provider, workspace, permissions)?;
        agent.thinks = settings.think;
        self.resume(&mut agent, front)?;
        Ok((agent, settings))
    }

    fn resume(&self, agent: &mut Agent, front: &mut dyn Frontend) -> Result<()> {
        let folder = agent.workspace().root();
        let listed = match &self.resume {
            Resume::Nothing => None,
            Resume::Fresh => store::sessions(folder)?.next().filter(|last| last.age < FRESH),
            Resume::Last => {
                Some(store::sessions(folder)?.next().context("this folder has no session to continue")?)
            }
            Resume::Named(id) => Some(store::find(folder, id)?),
        };
        match listed.map(|listed| command::take_up(agent, listed, front)) {
            Some(Ok(report)) if !agent.session().history.turns.is_empty() => {
                front.show(Event::Notice(&report))
            }
            Some(Err(error)) if !matches!(self.resume, Resume::Fresh) => return Err(error),
            Some(Err(error)) => front.show(Event::Warning(&format!("{error:#}; this is a new session"))),
            _ => {}
        }
        Ok(())
    }
}
