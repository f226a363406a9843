//! Gets an agent's settings and provider ready, offering a download where there is no model.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::{
    config::{self, Origin, ProviderKind, Settings},
    event::{Event, Frontend},
    machine,
    models::{self, Refused, Store, catalogue},
    permit::seal::{self, Tampering},
    provider::{OpenAiChat, Provider, local::Local},
};

/// Adds a trusted project's settings. A command's change to them counts only once it is approved.
pub fn add_project(settings: &mut Settings, project: &Path, front: &mut dyn Frontend) -> Result<()> {
    let tampering = seal::review(project, ".hako/", "use the project's settings", front)?;
    if let Some(Tampering { files, .. }) = &tampering {
        let warning = format!("a command changed {files}; the earlier settings hold until you approve that");
        front.show(Event::Warning(&warning));
    }
    let earlier = tampering.and_then(|tampering| tampering.earlier_settings);
    let text = earlier.map_or_else(|| config::read_text(&project.join(config::PROJECT_FILE)), Ok)?;
    settings.add_project(project, &text, front)
}

pub fn connect(settings: &Settings, front: &mut dyn Frontend) -> Result<Box<dyn Provider>> {
    if settings.provider == ProviderKind::Custom {
        return Ok(Box::new(OpenAiChat::new(settings)?));
    }
    let store = Store::open()?;
    let path = choose_model(&store, settings, front)?;
    let name = path.file_stem().unwrap_or_default().to_string_lossy();
    Ok(Box::new(Local::new(store.load(&path, front)?, &name, settings)?))
}

/// Makes sure that there is a model to run, without loading it.
pub fn ensure_model(settings: &Settings, front: &mut dyn Frontend) -> Result<()> {
    if settings.provider == ProviderKind::Mithraeum && settings.model.is_none() {
        best_or_offer(&Store::open()?, settings, front)?;
    }
    Ok(())
}

fn choose_model(store: &Store, settings: &Settings, front: &mut dyn Frontend) -> Result<PathBuf> {
    let Some(wanted) = &settings.model else { return best_or_offer(store, settings, front) };
    match (store.find(wanted), settings.model_origin, catalogue::find(wanted)) {
        (Some(path), ..) => Ok(path),
        (None, Origin::Request, Some(entry)) => offer(store, &[entry], settings, front),
        (None, Origin::Request, None) => store.require(wanted),
        (None, origin, _) => {
            front.show(Event::Warning(&format!("the configured model {wanted} is missing")));
            let path = best_or_offer(store, settings, front)?;
            let name = store.best().map(|best| best.name).unwrap_or_default();
            let setting = match (origin == Origin::UserFile).then(|| config::correct_model(&name)) {
                Some(Ok(())) => ", and the setting now says so".to_owned(),
                Some(Err(error)) => format!(", but the setting could not be corrected: {error:#}"),
                None => String::new(),
            };
            front.show(Event::Warning(&format!("using {name} instead{setting}")));
            Ok(path)
        }
    }
}

fn best_or_offer(store: &Store, settings: &Settings, front: &mut dyn Frontend) -> Result<PathBuf> {
    match store.best() {
        Some(mut best) => Ok(best.files.remove(0)),
        None => offer(store, &catalogue::offers(machine::memory()?), settings, front),
    }
}

/// Offers each model in turn, until one is installed. Nothing is fetched before the user agrees.
fn offer(
    store: &Store,
    offers: &[&catalogue::Entry],
    settings: &Settings,
    front: &mut dyn Frontend,
) -> Result<PathBuf> {
    for (index, entry) in offers.iter().enumerate() {
        let (name, last) = (&entry.name, index + 1 == offers.len());
        let question = format!("hako needs a model. Download {name} ({}; {})?", entry.sizes(), entry.licence);
        match front.choose(&question, if last { &["yes", "no"] } else { &["yes", "no", "another"] })? {
            Some(0) => {}
            Some(2) => continue,
            _ => bail!(
                "{name} is not installed; get it with `hako model pull {name}`, or see `hako model list`"
            ),
        }
        match models::pull(store, name, None, settings.engine_options()?, front) {
            Err(error) if !last && (error.is::<Refused>() || error.is::<models::Unusable>()) => {
                front.show(Event::Warning(&format!("{error:#}")));
            }
            pulled => return pulled,
        }
    }
    bail!("there is no model to offer")
}
