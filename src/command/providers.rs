//! Commands about providers, their models and the keys to them.

use anyhow::{Context as _, Result, bail, ensure};

use super::{Context, Response, listing, say, say_lines};
use crate::{
    agent::setup,
    config::{ProviderKind, Settings, ToolMode, Vendor, keys},
    provider::login::log_in,
};

pub const LOGIN: &str = "login";

pub fn model(mut context: Context, wanted: &str) -> Result<Response> {
    if !wanted.is_empty() {
        let mut settings = context.settings.clone();
        settings.request_model(wanted);
        setup::prefer_local(&mut settings)?;
        change(&mut context, settings)?;
    }
    let role = |role, settings: Option<Settings>| {
        let name =
            |settings: Settings| format!("{}/{}", settings.provider, settings.model.unwrap_or_default());
        settings
            .filter(|_| wanted.is_empty())
            .map(|settings| format!(" The {role} one is {}.", name(settings)))
    };
    let others = [role("cheap", context.settings.cheap()), role("embedding", context.settings.embedding())];
    say(format!(
        "The model is {}.{}",
        context.agent.provider.traits().name,
        others.into_iter().flatten().collect::<String>()
    ))
}

pub fn provider(mut context: Context, name: &str) -> Result<Response> {
    if !name.is_empty() {
        let mut settings = context.settings.clone();
        settings.request_provider(name.parse()?);
        // The original hako's way to paste a key.
        if let (ProviderKind::Remote(vendor), true) = (settings.provider, asks_for_a_paste(name))
            && settings.access(vendor)?.key().is_err()
        {
            log_in(vendor, true, &settings, context.front)?;
        }
        change(&mut context, settings)?;
    }
    say(format!(
        "The provider is {}, with {}.",
        context.settings.provider,
        context.agent.provider.traits().name
    ))
}

/// Nothing changes unless the new model is ready.
fn change(context: &mut Context, mut settings: Settings) -> Result<()> {
    settings.succeed(context.settings, &context.agent.at_launch);
    context.agent.change_provider(setup::connect(&settings, context.front)?);
    *context.settings = settings;
    Ok(())
}

pub fn models(Context { agent, settings, front, .. }: Context, argument: &str) -> Result<Response> {
    let (first, rest) = argument.split_once(' ').unwrap_or((argument, ""));
    let (provider, filter) =
        first.parse().map_or((settings.provider, argument), |named| (named, rest.trim()));
    let mut sections = Vec::new();
    if provider == ProviderKind::BuiltIn || argument.is_empty() {
        sections.push(listing::model_listing()?);
    }
    if let ProviderKind::Remote(vendor) = provider {
        sections.push(listing::remote_listing(
            vendor,
            filter,
            &agent.provider.traits().name,
            settings,
            front,
        )?);
    }
    say(sections.join("\n\n"))
}

pub fn providers(Context { settings, .. }: Context, _: &str) -> Result<Response> {
    let saved = keys::accounts()?;
    let row = |provider: ProviderKind| {
        let access =
            if let ProviderKind::Remote(vendor) = provider { settings.access(vendor).ok() } else { None };
        let is_saved = access.as_ref().is_some_and(|access| saved.contains(&access.account()));
        let given =
            access.and_then(|access| access.key().ok()?).map(|key| format!("key from {}", key.origin()));
        let marks = [(provider == settings.provider, '*'), (is_saved, '+')]
            .map(|(on, mark)| if on { mark } else { ' ' });
        format!(" {}{} {:14}{}", marks[0], marks[1], provider.to_string(), given.unwrap_or_default())
            .trim_end()
            .to_owned()
    };
    let group_of = |provider: ProviderKind| match provider {
        ProviderKind::Remote(vendor) if vendor.is_users => 3,
        ProviderKind::Remote(vendor) if vendor.needs_a_key() => 2,
        ProviderKind::Remote(_) => 1,
        ProviderKind::BuiltIn => 0,
    };
    let mut lines = Vec::new();
    for (group, title) in
        ["Built in", "Your own server", "Cloud", "From your settings"].into_iter().enumerate()
    {
        let rows: Vec<_> =
            ProviderKind::all().filter(|&provider| group_of(provider) == group).map(row).collect();
        lines.extend((!rows.is_empty()).then(|| format!("{title}\n{}", rows.join("\n"))));
    }
    say(lines.join("\n") + "\n\n* is in use, and + has a saved key.")
}

pub fn accounts(Context { settings, .. }: Context, _: &str) -> Result<Response> {
    let mut saved = keys::accounts()?;
    let mut rows = Vec::new();
    for access in Vendor::all().iter().filter_map(|vendor| settings.access(vendor).ok()) {
        let (Ok(Some(key)), account) = (access.key(), access.account()) else { continue };
        let is_hidden = saved.contains(&account) && access.given_key.is_some();
        rows.push(format!(
            "{account:13} from {}{}",
            key.origin(),
            if is_hidden { ", before a login" } else { "" }
        ));
        saved.retain(|other| *other != account);
    }
    rows.extend(
        saved.iter().map(|account| format!("{account:13} from a login, for an address that is not set")),
    );
    say_lines(rows, "There are no keys. :login adds one.")
}

pub fn login(Context { settings, front, .. }: Context, name: &str) -> Result<Response> {
    // An error must not repeat a key that was typed here.
    ensure!(
        name.len() < 30 && !name.contains(' '),
        "give only a provider's name; hako then asks for the key unseen"
    );
    let vendor = match if name.is_empty() { settings.provider } else { name.parse()? } {
        ProviderKind::Remote(vendor) => vendor,
        ProviderKind::BuiltIn if name.is_empty() => setup::ask_for_a_vendor(front)?,
        ProviderKind::BuiltIn => bail!("the built-in engine needs no login"),
    };
    let report = log_in(vendor, asks_for_a_paste(name), settings, front)?;
    let is_in_use = settings.provider == ProviderKind::Remote(vendor);
    say(if is_in_use { report } else { format!("{report} `:provider {}` changes to it.", vendor.name) })
}

pub fn logout(Context { settings, .. }: Context, name: &str) -> Result<Response> {
    let provider = if name.is_empty() { Ok(settings.provider) } else { name.parse() };
    let access = match provider {
        Ok(ProviderKind::Remote(vendor)) => Some(settings.access(vendor)?),
        Ok(ProviderKind::BuiltIn) => bail!("name the provider; :accounts lists the keys"),
        // The settings may no longer have it.
        Err(error) => {
            keys::accounts()?.iter().any(|account| account == name).then_some(None).context(error)?
        }
    };
    let account = access.as_ref().map_or(name.into(), |access| access.account());
    let removed = if keys::set(&account, None)? { "The saved key is removed" } else { "No key was saved" };
    let other = access
        .and_then(|access| access.key().ok()?)
        .map(|key| format!(" The one in {} still counts.", key.origin()));
    say(format!("{removed} for {account}.{}", other.unwrap_or_default()))
}

pub fn tool_mode(Context { agent, .. }: Context, name: &str) -> Result<Response> {
    if !name.is_empty() {
        agent.permissions.policy.tool_mode = ToolMode::named(name)?;
    }
    let mode = if agent.tool_mode() == ToolMode::React { "react" } else { "native" };
    let by = if agent.permissions.policy.tool_mode.is_some() { "" } else { ", and follows the model" };
    say(format!("The tool mode is {mode}{by}."))
}

fn asks_for_a_paste(name: &str) -> bool {
    name.to_lowercase().ends_with("-api")
}
