//! Helps the user to a model: a local one, a provider whose key is at hand, or a login.

use anyhow::{Context, Result, ensure};

use crate::{
    agent::setup::{self, Offered},
    config::{self, Origin, ProviderKind, Settings, Vendor, keys},
    event::{Event, Frontend},
    term::Terminal,
};

const LOGIN: &str = "login";

/// Asks only if there is no model at all.
pub fn first_run(settings: &mut Settings, terminal: &mut Terminal) -> Result<()> {
    if terminal.has_user() && setup::lacks_a_model(settings)? { run(settings, terminal) } else { Ok(()) }
}

/// The choice is stored in the user's settings.
pub fn run(settings: &mut Settings, terminal: &mut Terminal) -> Result<()> {
    ensure!(terminal.has_user(), "this needs a terminal; see `hako model list` and the provider setting");
    let at_hand: Vec<_> =
        Vendor::all().iter().filter_map(|vendor| Some((vendor, vendor.key_variable()?))).collect();
    let row = |(vendor, variable): &(&Vendor, &str)| format!("{:12}the key in {variable}\n", vendor.name());
    terminal.show(Event::Notice(&format!(
        "Welcome. Answer with one of these:\n\
         {:12}a local model, which runs here, offline and for free\n\
         {}{LOGIN:12}a key that you paste\n\
         With a key, your requests and the files that they need go to its provider.",
        "yes",
        at_hand.iter().map(row).collect::<String>()
    )));
    let others: Vec<_> = at_hand.iter().map(|(vendor, _)| vendor.name()).chain([LOGIN]).collect();
    let provider = match setup::offer_local(settings, &others, terminal)? {
        Offered::Installed(_) => ProviderKind::BuiltIn,
        Offered::Instead(index) => ProviderKind::Remote(
            at_hand.get(index).map_or_else(|| login(terminal), |&(vendor, _)| Ok(vendor))?,
        ),
    };
    if provider != settings.provider {
        settings.choose_provider(provider, Origin::UserFile);
        config::remember_provider(provider).context("cannot store the choice")?;
    }
    Ok(())
}

fn login(terminal: &mut Terminal) -> Result<&'static Vendor> {
    let vendors: Vec<_> = Vendor::all().iter().filter(|vendor| !vendor.variables.is_empty()).collect();
    let names: Vec<_> = vendors.iter().map(|vendor| vendor.name()).collect();
    let vendor = vendors[terminal.choose("Which provider?", &names)?.context("no provider was chosen")?];
    let key =
        terminal.ask_secret(&format!("Paste a key from https://{}", vendor.console))?.unwrap_or_default();
    let key = key.trim();
    ensure!(
        !key.is_empty() && key.chars().all(|c| c.is_ascii_graphic()),
        "that is not a key, so nothing was stored"
    );
    keys::store(vendor, key)?;
    Ok(vendor)
}
