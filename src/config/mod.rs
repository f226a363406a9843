//! Settings: the user's files, then a trusted project's, then the environment, then flags.

mod access;
mod file;
pub mod keys;
mod look;
mod original;
mod policy;
mod technique;
mod vendor;

use std::{
    env,
    num::NonZero,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use anyhow::{Context, Result, ensure};
use hako_engine::{Cpu, Options};

use crate::{
    event::{Event, Frontend},
    workspace::{disk, expand_home, resolve},
};
use access::Owned;
use file::Value;
pub use file::{read_text, remember, remember_provider};
pub use look::{ANIMATIONS, Look, THEMES, Theme};
pub use policy::{Level, Policy};
pub use technique::Technique;
pub use vendor::{ProviderKind, Vendor};

const VERSION: i64 = 1;
const MAX_THREADS: usize = 1024;
const MAX_FILE_BYTES: u64 = 1 << 20;
/// The longest name that file systems take.
const MAX_NAME_BYTES: usize = 255;
pub const PROJECT_FILE: &str = ".hako/config.toml";
/// Settings that decide where text and keys are sent or kept, which a project's file may not.
const USER_ONLY: [&str; 4] = ["provider", "endpoint", "api_key", "prompt_cache_mb"];
const CHOICE_OF_MODEL: [&str; 4] = ["provider", "model", "endpoint", "api_key"];
const VARIABLES: [(&str, &str); 4] = [
    ("HAKO_PROVIDER", "provider"),
    ("HAKO_MODEL", "model"),
    ("HAKO_THREADS", "threads"),
    ("HAKO_WITHOUT", "without"),
];
/// Keys that are in no vendor's row.
const OTHER_SECRETS: [&str; 4] = ["HAKO_API_KEY", "HF_TOKEN", "COPILOT_GITHUB_TOKEN", "MISTRAL_API_KEY"];

/// How a model is asked to change files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EditForm {
    Tools,
    /// It retypes the file in a code block, and is offered no tools.
    WholeFile,
    /// It may do either.
    Both,
}

#[derive(Clone, Default)]
pub struct Settings {
    pub provider: ProviderKind,
    provider_origin: Option<Origin>,
    pub model: Option<String>,
    pub model_origin: Origin,
    endpoint: Owned,
    api_key: Owned,
    variable_key: Owned,
    pub context: Option<usize>,
    /// The most tokens in one reply.
    pub reply_limit: Option<usize>,
    pub threads: Option<usize>,
    pub edit_form: Option<EditForm>,
    /// A folder in place of `~/.hako/cache/prompts`.
    pub prompt_cache: Option<PathBuf>,
    pub prompt_cache_bytes: Option<u64>,
    pub seed: Option<u64>,
    pub temperature: Option<f32>,
    pub without: Vec<Technique>,
    pub policy: Policy,
    pub look: Look,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Origin {
    /// The original hako's files count as the user's.
    #[default]
    UserFile,
    ProjectFile,
    Environment,
    /// A flag or a command.
    Request,
}

/// Where the user's settings and keys really are. Links often lead into a repository of dotfiles.
pub static OWN_PATHS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let paths = ["~/.hako", "~/.hako/config.toml", "~/.hako/credentials", "~/.hako/keys.json", "~/.hakorc"];
    paths.iter().filter_map(|path| resolve(&expand_home(path)).ok()).collect()
});

/// `~/.hako`
pub fn home() -> Result<PathBuf> {
    Ok(env::home_dir().context("there is no home folder; set HOME")?.join(".hako"))
}

/// The original hako's name for a project's folder. `/a/b-c` and `/a/b/c` share one.
pub fn project_folder(project: &Path) -> Result<PathBuf> {
    let name = project.to_string_lossy().replace('/', "-");
    let name = if name.len() > MAX_NAME_BYTES { disk::digest(&name) } else { name };
    Ok(home()?.join("projects").join(name))
}

fn user_file() -> Result<PathBuf> {
    Ok(home()?.join("config.toml"))
}

/// Keys to models, which no child inherits.
pub fn secret_variables() -> impl Iterator<Item = &'static str> {
    Vendor::all().iter().flat_map(|vendor| &vendor.variables).map(String::as_str).chain(OTHER_SECRETS)
}

pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

impl Settings {
    /// The user's files and the environment.
    pub fn load(front: &mut dyn Frontend) -> Result<Self> {
        let (mut settings, path) = (Self::default(), user_file()?);
        let entries = file::entries(&path, &read_text(&path)?)?;
        let has_chosen = entries.iter().any(|entry| CHOICE_OF_MODEL.contains(&&*entry.key));
        settings.read_original(has_chosen, front)?;
        settings.read(entries, Origin::UserFile, front)?;
        settings.read_environment()?;
        Ok(settings)
    }

    /// Puts `text`, from a trusted project's file, between the two.
    pub fn add_project(&mut self, project: &Path, text: &str, front: &mut dyn Frontend) -> Result<()> {
        let path = project.join(PROJECT_FILE);
        if path.canonicalize().ok() != user_file()?.canonicalize().ok() || !user_file()?.exists() {
            self.read(file::entries(&path, text)?, Origin::ProjectFile, front)?;
        }
        self.read_environment()
    }

    fn read_environment(&mut self) -> Result<()> {
        for (name, key) in VARIABLES {
            if let Some(value) = variable(name) {
                self.set(key, &Value::One(value), Origin::Environment).context(name)?;
            }
        }
        Ok(())
    }

    /// A new provider forgets the model.
    pub fn choose_provider(&mut self, provider: ProviderKind, origin: Origin) {
        self.provider_origin = Some(origin);
        if provider != self.provider {
            (self.provider, self.model) = (provider, None);
        }
    }

    /// Takes a model's name or path, or `PROVIDER/MODEL`. `PROVIDER/` is its default model.
    pub fn request_model(&mut self, model: &str) {
        let qualified = model.split_once('/').filter(|_| !Path::new(model).exists());
        let qualified = qualified.and_then(|(provider, model)| Some((provider.parse().ok()?, model)));
        self.provider_origin = qualified.map(|_| Origin::Request);
        let (provider, model) = qualified.unwrap_or((self.provider, model));
        let model = Some(model.to_owned()).filter(|model| !model.is_empty());
        (self.provider, self.model, self.model_origin) = (provider, model, Origin::Request);
    }

    /// The model's name, if it was given apart from the provider's.
    pub fn unattached_model(&self) -> Option<&str> {
        self.model.as_deref().filter(|_| self.provider_origin != Some(self.model_origin))
    }

    pub fn uses(&self, technique: Technique) -> bool {
        !self.without.contains(&technique)
    }

    pub fn engine_options(&self) -> Result<Options> {
        let default = Options::default();
        let cpu =
            variable("HAKO_ISA").map_or(Ok(default.cpu), |name| Cpu::named(&name)).context("HAKO_ISA")?;
        Ok(Options { cpu, threads: self.threads.unwrap_or(default.threads) })
    }

    fn read(
        &mut self,
        mut entries: Vec<file::Entry>,
        origin: Origin,
        front: &mut dyn Frontend,
    ) -> Result<()> {
        // The model, address and key are those of the provider, so it comes first.
        entries.sort_by_key(|entry| (entry.key != "version", entry.key != "provider"));
        for file::Entry { key, value, place } in entries {
            let mut changed = self.clone();
            let known = changed.set(&key, &value, origin).with_context(|| format!("{place}: {key}"))?;
            let oversteps = USER_ONLY.contains(&key.as_str()) || changed.policy.is_wider_than(&self.policy);
            if !known {
                front.show(Event::Warning(&format!("{place}: unknown setting {key}")));
            } else if origin == Origin::ProjectFile && oversteps {
                front.show(Event::Warning(&format!("{place}: a project cannot set {key} like this")));
            } else {
                *self = changed;
            }
        }
        Ok(())
    }

    /// Returns whether the key is a setting.
    fn set(&mut self, key: &str, value: &Value, origin: Origin) -> Result<bool> {
        match key {
            "version" => {
                ensure!(
                    value.text()?.parse() == Ok(VERSION),
                    "this hako reads version {VERSION} of the settings"
                );
            }
            "provider" if origin == Origin::ProjectFile => {}
            "provider" => self.choose_provider(value.text()?.parse()?, origin),
            "model" => (self.model, self.model_origin) = (Some(value.text()?.into()), origin),
            "endpoint" => self.endpoint = self.owned(value.text()?),
            "api_key" => self.api_key = self.owned(value.text()?),
            "ai_max_tokens" => self.reply_limit = Some(count(value.text()?)?),
            "context" => self.context = Some(count(value.text()?)?),
            "threads" => self.threads = Some(thread_count(value.text()?)?),
            "temperature" => {
                let temperature = value.text()?.parse().ok().filter(|heat| (0.0..=100.0).contains(heat));
                self.temperature = Some(temperature.context("expected a number from 0 to 100")?);
            }
            "seed" => self.seed = Some(value.text()?.parse().ok().context("expected a whole number")?),
            "prompt_cache_mb" => {
                let megabytes: u32 = value.text()?.parse().ok().context("expected a whole number")?;
                self.prompt_cache_bytes = Some(u64::from(megabytes) * 1_000_000);
            }
            "without" => {
                let names = value.list()?.iter().flat_map(|names| names.split([',', ' ']));
                self.without =
                    names.filter(|name| !name.is_empty()).map(str::parse).collect::<Result<_>>()?;
            }
            "edit_form" => {
                let form = serde_json::from_value(value.text()?.to_lowercase().into());
                self.edit_form = Some(form.ok().context("expected \"tools\", \"whole-file\" or \"both\"")?);
            }
            _ => return Ok(self.look.set(key, value)? || self.policy.set(key, value)?),
        }
        Ok(true)
    }
}

pub fn count(text: &str) -> Result<usize> {
    text.parse().map(NonZero::get).ok().context("expected a whole number above zero")
}

pub fn thread_count(text: &str) -> Result<usize> {
    Some(count(text)?)
        .filter(|&threads| threads <= MAX_THREADS)
        .with_context(|| format!("at most {MAX_THREADS} threads"))
}

/// What `name`, in any letter case, stands for in a table of one kind of thing.
fn one_of<T: Copy>(table: &[(&str, T)], kind: &str, name: &str) -> Result<T> {
    let found = table.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
    found.map(|&(_, value)| value).with_context(|| {
        let names: Vec<_> = table.iter().map(|&(name, _)| name).collect();
        format!("there is no {kind} {name:?}; they are {}", names.join(", "))
    })
}
