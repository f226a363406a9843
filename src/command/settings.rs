//! Commands that change settings.

use anyhow::{Context as _, Result};

use super::{Context, Response, say, switch};
use crate::{
    agent::setup,
    config::{self, Policy, Settings, THEMES, Theme},
};

pub fn think(context: Context, argument: &str) -> Result<Response> {
    say(format!("Thinking is {}.", switch(&mut context.agent.permissions.policy.think, argument)?))
}

pub fn theme(Context { settings, .. }: Context, name: &str) -> Result<Response> {
    if name.is_empty() {
        let names = THEMES.map(|(name, _)| name).join(", ");
        return say(format!("The theme is {}, of {names}.", settings.look.theme.name()));
    }
    set_theme(settings, Theme::named(name)?)?;
    say(format!("The theme is {}.", settings.look.theme.name()))
}

fn set_theme(settings: &mut Settings, theme: Theme) -> Result<()> {
    settings.look.theme = theme;
    config::remember(&[("theme", Some(theme.name()))]).context("the theme holds only for this run")
}

/// Trust, rules and the conversation are not settings, and stay.
pub fn reset(Context { agent, settings, front }: Context, _: &str) -> Result<Response> {
    let at_launch = &agent.at_launch.clone();
    if (settings.provider, &settings.model) != (at_launch.provider, &at_launch.model) {
        agent.change_provider(setup::connect(at_launch, front)?);
    }
    agent.permissions.policy = Policy::clone(&at_launch.policy);
    if std::mem::replace(settings, at_launch.clone()).look.theme != at_launch.look.theme {
        set_theme(settings, at_launch.look.theme)?;
    }
    say("The settings are as they were at launch.")
}
