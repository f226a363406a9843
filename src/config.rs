//! Settings: the user's file, then a trusted project's, then the environment, then flags.

use std::{
    env, fs, io,
    num::NonZero,
    path::{Path, PathBuf},
    str::FromStr,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use hako_engine::{Cpu, Options};
use toml_edit::{Document, DocumentMut, Item};

use crate::{
    event::{Event, Frontend},
    workspace,
};

const VERSION: i64 = 1;
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_THREADS: usize = 1024;
/// Settings that decide where text and keys are sent, which a project's file may not.
const USER_ONLY: [&str; 3] = ["provider", "endpoint", "api_key"];
const VARIABLES: [(&str, &str); 5] = [
    ("HAKO_PROVIDER", "provider"),
    ("HAKO_MODEL", "model"),
    ("HAKO_ENDPOINT", "endpoint"),
    ("HAKO_API_KEY", "api_key"),
    ("HAKO_THREADS", "threads"),
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ProviderKind {
    /// The built-in engine.
    #[default]
    Mithraeum,
    Custom,
}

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
    pub model: Option<String>,
    pub model_origin: Origin,
    pub endpoint: Option<String>,
    pub api_key: Option<String>,
    pub context: Option<usize>,
    pub threads: Option<usize>,
    pub edit_form: Option<EditForm>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Origin {
    #[default]
    UserFile,
    ProjectFile,
    Environment,
    /// A flag or a command.
    Request,
}

/// `~/.hako`
pub fn home() -> Result<PathBuf> {
    Ok(env::home_dir().context("there is no home folder; set HOME")?.join(".hako"))
}

fn user_file() -> Result<PathBuf> {
    Ok(home()?.join("config.toml"))
}

pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

impl Settings {
    /// The user's file and the environment.
    pub fn load(front: &mut dyn Frontend) -> Result<Self> {
        let mut settings = Self::default();
        settings.read_file(&user_file()?, Origin::UserFile, front)?;
        settings.read_environment()?;
        Ok(settings)
    }

    /// Puts a trusted project's file between the two.
    pub fn add_project(&mut self, project: &Path, front: &mut dyn Frontend) -> Result<()> {
        let file = project.join(".hako/config.toml");
        if file.canonicalize().ok() != user_file()?.canonicalize().ok() {
            self.read_file(&file, Origin::ProjectFile, front)?;
        }
        self.read_environment()
    }

    fn read_environment(&mut self) -> Result<()> {
        for (name, key) in VARIABLES {
            if let Some(value) = variable(name) {
                self.set(key, &value, Origin::Environment).context(name)?;
            }
        }
        Ok(())
    }

    /// Takes a model's name or path, or `PROVIDER/MODEL`.
    pub fn request_model(&mut self, model: &str) {
        let qualified = model.split_once('/').filter(|_| !Path::new(model).exists());
        let qualified = qualified.and_then(|(provider, model)| Some((provider.parse().ok()?, model)));
        let (provider, model) = qualified.unwrap_or((self.provider, model));
        (self.provider, self.model, self.model_origin) = (provider, Some(model.to_owned()), Origin::Request);
    }

    pub fn engine_options(&self) -> Result<Options> {
        let default = Options::default();
        let cpu =
            variable("HAKO_ISA").map_or(Ok(default.cpu), |name| Cpu::named(&name)).context("HAKO_ISA")?;
        Ok(Options { cpu, threads: self.threads.unwrap_or(default.threads) })
    }

    fn read_file(&mut self, path: &Path, origin: Origin, front: &mut dyn Frontend) -> Result<()> {
        let text = read_text(path)?;
        let line_at = |span: Option<std::ops::Range<usize>>| {
            format!(
                "{}, line {}",
                path.display(),
                text[..span.map_or(0, |span| span.start)].split('\n').count()
            )
        };
        // The parser's own message quotes the line, which may hold a key.
        let document = Document::parse(&*text)
            .map_err(|error| anyhow!("{}: {}", line_at(error.span()), error.message()))?;
        let mut entries: Vec<_> = document.iter().map(|(key, item)| (key.to_lowercase(), item)).collect();
        // A new provider forgets the model, so it must come first.
        entries.sort_by_key(|(key, _)| (key != "version", key != "provider"));
        for (key, item) in entries {
            if origin == Origin::ProjectFile && USER_ONLY.contains(&key.as_str()) {
                front.show(Event::Warning(&format!("{}: a project cannot set {key}", line_at(item.span()))));
            } else if !self
                .set_item(&key, item, origin)
                .with_context(|| format!("{}: {key}", line_at(item.span())))?
            {
                front.show(Event::Warning(&format!("{}: unknown setting {key}", line_at(item.span()))));
            }
        }
        Ok(())
    }

    fn set_item(&mut self, key: &str, item: &Item, origin: Origin) -> Result<bool> {
        let value = item.as_str().map(|text| text.trim().to_owned());
        let value = value.or(item.as_integer().map(|number| number.to_string()));
        self.set(key, &value.unwrap_or_default(), origin)
    }

    /// Returns whether the key is a setting.
    fn set(&mut self, key: &str, value: &str, origin: Origin) -> Result<bool> {
        let text = || Some(value.to_owned()).filter(|text| !text.is_empty()).context("expected some text");
        match key {
            "version" => {
                ensure!(value.parse() == Ok(VERSION), "this hako reads version {VERSION} of the settings");
            }
            "provider" => {
                let provider = value.parse()?;
                if provider != self.provider {
                    (self.provider, self.model) = (provider, None);
                }
            }
            "model" => (self.model, self.model_origin) = (Some(text()?), origin),
            "endpoint" => self.endpoint = Some(text()?),
            "api_key" => self.api_key = Some(text()?),
            "context" => self.context = Some(count(value)?),
            "threads" => self.threads = Some(thread_count(value)?),
            "edit_form" => {
                let form = serde_json::from_value(value.to_lowercase().into());
                self.edit_form = Some(form.ok().context("expected \"tools\", \"whole-file\" or \"both\"")?);
            }
            _ => return Ok(false),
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

/// Changes the model in the user's file, and keeps the rest of the file as it is.
pub fn correct_model(model: &str) -> Result<()> {
    let path = user_file()?.canonicalize()?;
    let mut document: DocumentMut = read_text(&path)?.parse()?;
    let values = document.iter_mut().filter(|(key, _)| key.eq_ignore_ascii_case("model"));
    for value in values.filter_map(|(_, item)| item.as_value_mut()) {
        let comments = value.decor().clone();
        *value = model.into();
        *value.decor_mut() = comments;
    }
    let styled = workspace::in_style_of(&fs::read_to_string(&path)?, &document.to_string());
    workspace::replace(&path, styled.as_bytes()).with_context(|| path.display().to_string())
}

/// A missing file reads as an empty one.
fn read_text(path: &Path) -> Result<String> {
    match workspace::read_text(path, MAX_FILE_BYTES) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        text => Ok(workspace::plain(&text.with_context(|| path.display().to_string())?)),
    }
}

impl FromStr for ProviderKind {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> Result<Self> {
        Ok(match name.to_lowercase().as_str() {
            "mithraeum" | "hakm" | "koi" => Self::Mithraeum,
            "custom" => Self::Custom,
            _ => bail!("there is no provider {name:?}; hako has mithraeum (built in) and custom"),
        })
    }
}
