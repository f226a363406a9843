//! Where a remote model is, and the key to it.
//!
//! An address or key belongs to the provider that was chosen when it was given, and goes to no other.

use anyhow::{Context, Result, ensure};

use super::{ProviderKind, Settings, Vendor, keys, variable};

/// A setting, and whose it is.
pub(super) type Owned = Option<(&'static Vendor, String)>;

pub struct Key {
    pub secret: String,
    /// Where it was found.
    pub source: String,
}

impl Settings {
    pub(super) fn owned(&self, value: &str) -> Owned {
        Some((
            if let ProviderKind::Remote(vendor) = self.provider { vendor } else { Vendor::custom() },
            value.into(),
        ))
    }

    /// For when the flags have settled the provider at launch.
    pub fn read_access_variables(&mut self) {
        if let Some(endpoint) = variable("HAKO_ENDPOINT") {
            self.endpoint = self.owned(&endpoint);
        }
        if let Some(key) = variable("HAKO_API_KEY") {
            self.variable_key = self.owned(&key);
        }
    }

    /// What `/chat/completions` follows.
    pub fn base_url(&self, vendor: &Vendor) -> Result<String> {
        let Some(endpoint) = for_vendor(&self.endpoint, vendor) else {
            return vendor.base.clone().context("the custom provider needs an address; set HAKO_ENDPOINT");
        };
        let base = endpoint.trim_end_matches('/').trim_end_matches("/chat/completions");
        let is_version =
            |part: &str| part.strip_prefix('v').is_some_and(|rest| rest.starts_with(char::is_numeric));
        Ok(format!("{base}{}", if base.split('/').skip(3).any(is_version) { "" } else { "/v1" }))
    }

    /// `None` if the vendor needs none.
    pub fn key(&self, vendor: &Vendor) -> Result<Option<Key>> {
        let from =
            |source: &str, secret: Option<String>| Some(Key { secret: secret?, source: source.into() });
        let found = from("HAKO_API_KEY", for_vendor(&self.variable_key, vendor))
            .or_else(|| vendor.key_variable().and_then(|name| from(name, variable(name))))
            .or_else(|| from("the settings", for_vendor(&self.api_key, vendor)));
        let (None, Some(name)) = (&found, vendor.variables.first()) else { return Ok(found) };
        let stored = from("a login", keys::find(vendor)?);
        ensure!(stored.is_some(), "{} needs a key; set {name}, or run `hako setup`", vendor.name());
        Ok(stored)
    }
}

fn for_vendor(setting: &Owned, vendor: &Vendor) -> Option<String> {
    setting.clone().filter(|(owner, _)| *owner == vendor).map(|(_, value)| value)
}
