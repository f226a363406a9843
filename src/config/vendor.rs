//! Who runs the model: the built-in engine, or a row of `vendors.toml`.

use std::{fmt, str::FromStr, sync::LazyLock};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::variable;

const BUILT_IN: [&str; 3] = ["mithraeum", "hakm", "koi"];

#[derive(Clone, Copy, Default, PartialEq)]
pub enum ProviderKind {
    #[default]
    BuiltIn,
    Remote(&'static Vendor),
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Vendor {
    names: Vec<String>,
    pub base: Option<String>,
    /// Those that may hold its key. With none, it needs no key.
    pub variables: Vec<String>,
    /// Where keys are made.
    pub console: String,
    pub default: Option<KnownModel>,
    /// For any other model.
    pub context: Option<usize>,
    pub limit_key: Option<String>,
    pub extra: Extra,
}

#[derive(Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct KnownModel {
    pub model: String,
    pub context: Option<usize>,
    pub price: Option<[f64; 3]>,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Extra {
    pub body: Map<String, Value>,
    pub reply: Map<String, Value>,
    pub call: Map<String, Value>,
}

impl Vendor {
    pub fn all() -> &'static [Self] {
        #[derive(Deserialize)]
        struct Rows {
            vendor: Vec<Vendor>,
        }
        static ROWS: LazyLock<Rows> =
            LazyLock::new(|| toml_edit::de::from_str(include_str!("vendors.toml")).expect("valid rows"));
        &ROWS.vendor
    }

    pub fn custom() -> &'static Self {
        Self::all().last().expect("custom is the last row")
    }

    pub fn name(&self) -> &str {
        &self.names[0]
    }

    /// The variable that holds its key, if one does.
    pub fn key_variable(&self) -> Option<&str> {
        self.variables.iter().map(String::as_str).find(|name| variable(name).is_some())
    }
}

impl ProviderKind {
    pub fn names() -> impl Iterator<Item = &'static str> {
        [BUILT_IN[0]].into_iter().chain(Vendor::all().iter().map(Vendor::name))
    }
}

impl FromStr for ProviderKind {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> Result<Self> {
        let wanted = name.to_lowercase();
        if BUILT_IN.contains(&wanted.as_str()) {
            return Ok(Self::BuiltIn);
        }
        Vendor::all().iter().find(|vendor| vendor.names.contains(&wanted)).map(Self::Remote).with_context(
            || {
                format!(
                    "there is no provider {name:?}; hako has {}",
                    Self::names().collect::<Vec<_>>().join(", ")
                )
            },
        )
    }
}

impl fmt::Display for ProviderKind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(if let Self::Remote(vendor) = self { vendor.name() } else { BUILT_IN[0] })
    }
}
