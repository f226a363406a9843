//! Decides whether an action may run, asking the user where it must.

mod command_line;
pub mod rules;
pub mod seal;
pub mod trust;

use anyhow::Result;

use crate::{
    config::{Level, Policy},
    event::{Answer, Approval, Event, Frontend},
    tool::guarded,
    workspace::{Place, Workspace},
};
use command_line::CommandLine;
use rules::{Rule, Rules};

#[derive(Clone, Copy)]
pub enum Need<'a> {
    Read(&'a Place),
    /// With the diff, which the user sees before being asked.
    Change(&'a Place, &'a str),
    Run(&'a str),
    Browse(&'a str),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Leave {
    /// The user saw this very action and agreed.
    Personal,
    /// The level, a rule or `--yes` covers it.
    Standing,
}

/// Its words are what the model is told.
#[derive(Debug, thiserror::Error)]
#[error("{why}")]
pub struct Refusal {
    why: String,
    /// The user said what they want instead.
    pub has_reason: bool,
}

impl From<String> for Refusal {
    fn from(why: String) -> Self {
        Self { why, has_reason: false }
    }
}

pub struct Permissions {
    /// An untrusted folder gets no tools at all.
    pub trusted: bool,
    /// `--yes`
    pub yes: bool,
    pub policy: Policy,
    /// Every decision of this run that was not a matter of course.
    pub log: Vec<String>,
}

enum Standing {
    Free,
    Covered(&'static str),
    Ask(&'static str),
    Refused(String),
}

impl Need<'_> {
    fn describe(self) -> String {
        match self {
            Self::Read(place) => format!("read {}", place.name),
            Self::Change(place, _) => format!("change {}", place.name),
            Self::Run(line) => format!("run {line}"),
            Self::Browse(address) => format!("read {address}"),
        }
    }
}

impl Permissions {
    pub fn obtain(&mut self, need: Need, workspace: &Workspace, front: &mut dyn Frontend) -> Result<Leave> {
        self.follow_level(front);
        let decision = match self.standing(need, workspace)? {
            Standing::Free => return Ok(Leave::Standing),
            Standing::Covered(why) => Ok((Leave::Standing, why)),
            Standing::Refused(why) => Err(why.into()),
            Standing::Ask(concern) => ask(need, concern, workspace, front)?.map(|why| (Leave::Personal, why)),
        };
        self.log.push(match &decision {
            Ok((_, why)) => format!("allowed  {} ({why})", need.describe()),
            Err(refusal) => format!("refused  {} ({refusal})", need.describe()),
        });
        Ok(decision?.0)
    }

    /// Asks a question whose default is no. Where there is nobody to ask, `--yes` answers.
    pub fn confirm(&self, question: &str, front: &mut dyn Frontend) -> Result<bool> {
        Ok(front.choose(question, &["no", "yes"])?.map_or(self.yes, |chosen| chosen == 1))
    }

    pub fn follow_level(&mut self, front: &mut dyn Frontend) {
        self.policy.level = front.take_level().unwrap_or(self.policy.level);
    }

    fn standing(&self, need: Need, workspace: &Workspace) -> Result<Standing> {
        if !self.trusted {
            return Ok(Standing::Refused("this folder is not trusted".into()));
        } else if !self.policy.tools {
            return Ok(Standing::Refused("the user has switched the tools off".into()));
        } else if self.policy.level == Level::ReadOnly && !matches!(need, Need::Read(_) | Need::Browse(_)) {
            return Ok(Standing::Refused("the user has set the level to read-only".into()));
        }
        let rules = Rules::load(workspace.root())?;
        let standing = match need {
            Need::Run(line) => self.for_command(line, &rules, workspace),
            Need::Browse(_) => Standing::Ask("an address can carry your data to its server"),
            Need::Read(place) => concern(place, guarded::for_reading).map_or(Standing::Free, Standing::Ask),
            Need::Change(place, _) => {
                let controls = || seal::controls(workspace.root(), &place.real).then_some(guarded::RUNS_CODE);
                match concern(place, guarded::for_changing).or_else(controls) {
                    Some(concern) => Standing::Ask(concern),
                    None if self.policy.level > Level::Ask => Standing::Free,
                    None if self.yes => Standing::Covered("--yes"),
                    None => Standing::Ask("each edit needs approval"),
                }
            }
        };
        let remembered = rules.has(&Rule::Always(need.describe()));
        Ok(if remembered && matches!(standing, Standing::Ask(_)) {
            Standing::Covered("always")
        } else {
            standing
        })
    }

    fn for_command(&self, line: &str, rules: &Rules, workspace: &Workspace) -> Standing {
        let command = CommandLine::read(line);
        let denied: Vec<_> = self.policy.deny.iter().chain(rules.denied()).collect();
        let allowed: Vec<_> = self.policy.allow.iter().chain(rules.allowed()).collect();
        let places = || command.operands().filter_map(|word| workspace.locate(word).ok());
        if let Some(rule) = denied.iter().find(|rule| command.may_run(rule)) {
            Standing::Refused(format!("the user's rules deny `{rule}`"))
        } else if !denied.is_empty() && command.hides_a_program() {
            Standing::Ask("hako cannot tell whether it runs a denied command")
        } else if places().any(|place| place.in_project && guarded::is_secret(&place) && place.real.exists())
        {
            Standing::Ask("it names a file that may hold secrets")
        } else if self.yes {
            Standing::Covered("--yes")
        } else if !command.is_within(&allowed) {
            Standing::Ask("commands need approval")
        } else if places().any(|place| concern(&place, guarded::for_changing).is_some()) {
            Standing::Ask("it names an outside or guarded path")
        } else {
            Standing::Covered("an allow rule")
        }
    }
}

/// Whether, in a trusted folder, a path may be read without asking.
pub fn reads_freely(place: &Place) -> bool {
    concern(place, guarded::for_reading).is_none()
}

fn concern(place: &Place, guard: fn(&Place) -> Option<&'static str>) -> Option<&'static str> {
    (!place.in_project).then_some("it is outside the project").or(guard(place))
}

fn ask(
    need: Need,
    concern: &str,
    workspace: &Workspace,
    front: &mut dyn Frontend,
) -> Result<Result<&'static str, Refusal>> {
    if let Need::Change(_, diff) = need {
        front.show(Event::Proposed(diff));
    }
    let action = need.describe();
    let (why, has_reason) = match front.approve(&Approval { action: &action, concern })? {
        Some(Answer::Once) => return Ok(Ok("once")),
        Some(Answer::Always) => {
            if let Err(error) = Rules::add(workspace.root(), Rule::Always(action)) {
                front.show(Event::Warning(&format!("the answer is not remembered: {error:#}")));
            }
            return Ok(Ok("always"));
        }
        Some(Answer::No(reason)) if reason.is_empty() => (concern.to_owned(), false),
        Some(Answer::No(reason)) => (reason, true),
        None => (format!("{concern}, and there is nobody to ask"), false),
    };
    Ok(Err(Refusal { why: format!("the user did not allow this: {why}"), has_reason }))
}
