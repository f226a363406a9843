//! The ways of talking to the agent. Each only translates.

pub mod embedded;
pub mod oneshot;
pub mod repl;
pub mod wizard;

use std::{path::Path, time::Duration};

use anyhow::{Context, Result};

use crate::{
    agent::{
        Agent,
        setup::{self, Chosen},
    },
    command,
    config::{Level, Settings},
    context,
    event::{Event, Frontend},
    permit::{Permissions, trust},
    plugin,
    session::{
        Session,
        store::{self, Listed},
    },
    term::Terminal,
    workspace::Workspace,
};

/// How long after its last use the prompt takes a session up again unasked.
const FRESH: Duration = Duration::from_secs(7 * 24 * 3600);

/// What the flags ask of a run.
#[derive(Default)]
pub struct Launch {
    pub model: Option<String>,
    pub context: Option<usize>,
    pub max_cost: Option<f64>,
    pub trust: bool,
    pub yes: bool,
    pub level: Option<Level>,
    pub no_sandbox: bool,
    pub auto_docs: bool,
    pub exposes: bool,
    pub resume: Resume,
    pub compact: bool,
    pub animation: Option<&'static str>,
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
        setup::prefer_local(settings)?;
        settings.read_access_variables();
        settings.look.compact |= self.compact;
        settings.look.animation = self.animation.unwrap_or(settings.look.animation);
        settings.context = self.context.or(settings.context);
        settings.policy.level = self.level.unwrap_or(settings.policy.level);
        settings.policy.max_cost = self.max_cost.or(settings.policy.max_cost);
        settings.policy.auto_docs |= self.auto_docs;
        settings.policy.sandbox &= !self.no_sandbox;
        Ok(())
    }

    /// Asks what must be asked, and loads nothing.
    fn plan(&self, terminal: &mut Terminal) -> Result<Plan> {
        let workspace = Workspace::new(Path::new(".")).context("the current folder")?;
        let folder = workspace.root();
        let mut trusted = self.trust || trust::is_granted(folder)?;
        let mut settings = self.settings(trusted.then_some(folder), terminal)?;
        terminal.set_look(settings.look);
        wizard::first_run(&mut settings, terminal)?;
        let plugins = if folder.join(plugin::FOLDER).exists() { ", and will run its plugins" } else { "" };
        let question =
            format!("Trust {}? hako can then read and change its files{plugins}.", folder.display());
        if !trusted && terminal.confirm(&question)? {
            trust::grant(folder)?;
            trusted = true;
            self.refine(&mut settings, Some(folder), terminal)?;
        }
        let earlier = match &self.resume {
            Resume::Nothing => None,
            Resume::Fresh => store::sessions(folder)?.next().filter(|last| last.age < FRESH),
            Resume::Last => {
                Some(store::sessions(folder)?.next().context("this folder has no session to continue")?)
            }
            Resume::Named(id) => Some(store::find(folder, id)?),
        };
        Ok(Plan {
            model: Chosen::new(&settings, terminal)?,
            permissions: Permissions {
                trusted,
                yes: self.yes,
                policy: settings.policy.clone(),
                log: Vec::new(),
            },
            session: Session::new(folder)?,
            earlier,
            must_resume: !matches!(self.resume, Resume::Fresh),
            exposes: self.exposes,
            workspace,
            settings,
        })
    }
}

/// All that is known before the model is loaded and the session is read.
struct Plan {
    workspace: Workspace,
    settings: Settings,
    permissions: Permissions,
    model: Chosen,
    /// A new one, and the one to take up in its place.
    session: Session,
    earlier: Option<Listed>,
    must_resume: bool,
    exposes: bool,
}

impl Plan {
    fn session_id(&self) -> &str {
        self.earlier.as_ref().map_or(&self.session.id, |earlier| &earlier.id)
    }

    fn start(self, front: &mut dyn Frontend) -> Result<(Agent, Settings)> {
        let provider = self.model.load(&self.settings, front)?;
        if !self.permissions.trusted {
            front.show(Event::Warning(
                "this folder is not trusted, so the model has no tools; use --trust or :trust",
            ));
        }
        let mut agent = Agent::new(provider, self.workspace, self.permissions, self.session);
        agent.at_launch = self.settings.clone();
        match self.earlier.map(|listed| command::take_up(&mut agent, listed, front)) {
            Some(Ok(report)) if !agent.session().history.turns.is_empty() => {
                front.show(Event::Notice(&report))
            }
            Some(Err(error)) if self.must_resume => return Err(error),
            Some(Err(error)) => {
                front.show(Event::Warning(&format!(
                    "{error:#}; this is a new session, {}",
                    agent.session().id
                )));
            }
            _ => {}
        }
        agent.settle(Some(context::home()?), front);
        if self.exposes {
            let file = agent.expose(front)?;
            front.show(Event::Notice(&format!("the context is in {file}")));
        }
        Ok((agent, self.settings))
    }
}
