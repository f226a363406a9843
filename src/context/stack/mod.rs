//! Finds a project's languages and dependencies, with their versions, from its files alone.

mod locks;
mod manifests;

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::json;

use crate::{
    event::Frontend,
    plugin::{Plugin, Setting},
    version::{are_compatible, fits, is_same_package, split_version, usual_spelling},
    workspace::{
        disk,
        shelf::{self, Shelf},
        text::plain,
    },
};
use locks::Locked;
use manifests::{ECOSYSTEMS, Ecosystem};

/// Manifests are looked for at the root, one folder down, and in the folders under these.
const MEMBER_FOLDERS: [&str; 3] = ["apps", "crates", "packages"];
const FOREIGN_FOLDERS: [&str; 7] = ["node_modules", "vendor", "target", "tests", "test", "examples", "docs"];
const MAX_FOLDERS: usize = 100;
const MAX_LOCK_BYTES: u64 = 64_000_000;

/// Names, each with its version where that is known.
#[derive(Clone, Default, PartialEq, Deserialize, serde::Serialize)]
#[serde(default)]
pub struct Stack {
    #[serde(rename = "stack")]
    pub languages: BTreeMap<String, Option<String>>,
    pub dependencies: BTreeMap<String, Option<String>>,
}

/// Tells whether the stack needs working out again.
#[derive(Default, PartialEq)]
pub struct Evidence(Vec<(PathBuf, u64, Option<SystemTime>)>);

impl Evidence {
    pub fn gather(root: &Path, plugins: &[Arc<Plugin>]) -> Self {
        let own = ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.locks.iter().chain([&ecosystem.manifest]));
        let in_folders = folders(root).flat_map(|folder| own.clone().map(move |name| folder.join(name)));
        let analyzers = plugins.iter().flat_map(|plugin| &plugin.manifest.analyzers);
        let declared = analyzers.flat_map(|analyzer| &analyzer.files).map(|name| root.join(name));
        let stamp = |path: PathBuf| path.metadata().ok().map(|file| (path, file.len(), file.modified().ok()));
        Self(in_folders.chain(declared).filter_map(stamp).collect())
    }

    fn has(&self, file: &Path) -> bool {
        self.0.iter().any(|(path, ..)| path == file)
    }
}

fn folders(root: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_own = |folder: &PathBuf| {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        !name.starts_with('.')
            && !FOREIGN_FOLDERS.contains(&&*name)
            && !folder.is_symlink()
            && folder.is_dir()
    };
    let parents = [root.to_owned()].into_iter().chain(MEMBER_FOLDERS.map(|name| root.join(name)));
    let below = parents.flat_map(|parent| shelf::entries(&parent)).filter(is_own);
    [root.to_owned()].into_iter().chain(below).take(MAX_FOLDERS)
}

impl Stack {
    pub fn analyze(
        project: &Shelf,
        evidence: &Evidence,
        plugins: &[Arc<Plugin>],
        setting: Setting,
        front: &mut dyn Frontend,
    ) -> (Self, Vec<String>) {
        let (mut stack, mut outcomes, mut locks) = (Self::default(), Vec::new(), HashMap::new());
        for (path, ..) in &evidence.0 {
            let ecosystem = ECOSYSTEMS.iter().find(|ecosystem| path.ends_with(ecosystem.manifest));
            outcomes.extend(ecosystem.map(|ecosystem| stack.read(project, path, ecosystem, &mut locks)));
        }
        for plugin in plugins {
            for analyzer in &plugin.manifest.analyzers {
                let files: Vec<_> =
                    analyzer.files.iter().filter(|name| evidence.has(&project.root.join(name))).collect();
                if files.is_empty() {
                    continue;
                }
                analyzer.stack.iter().for_each(|name| note(&mut stack.languages, name, None));
                let input = json!({ "event": "analyze", "files": files });
                let found = analyzer.run.as_ref().map(|line| plugin.run(line, input, setting, front));
                outcomes.extend(found.map(|found| found.map(|found| stack.merge(found))));
            }
        }
        let problems = outcomes.into_iter().filter_map(Result::err);
        (stack, problems.map(|error| format!("the stack may be incomplete: {error:#}")).collect())
    }

    fn merge(&mut self, Self { languages, dependencies }: Self) {
        languages.into_iter().for_each(|(name, version)| note(&mut self.languages, &name, version));
        dependencies.into_iter().for_each(|(name, version)| note(&mut self.dependencies, &name, version));
    }

    fn read(
        &mut self,
        project: &Shelf,
        manifest: &Path,
        ecosystem: &Ecosystem,
        locks: &mut HashMap<PathBuf, Locked>,
    ) -> Result<()> {
        let text = |path: &Path| anyhow::Ok(plain(disk::read(&project.check(path)?, MAX_LOCK_BYTES)?));
        note(&mut self.languages, ecosystem.language, None);
        let needs = text(manifest).and_then(|text| (ecosystem.read)(&text));
        let needs = needs.with_context(|| project.name(manifest))?;
        note(&mut self.languages, ecosystem.language, number(needs.language_version.trim_prefix(">=")));

        let folders = manifest.ancestors().skip(1).take_while(|folder| folder.starts_with(&project.root));
        let mut places =
            folders.flat_map(|folder| ecosystem.locks.iter().map(|&name| (folder.join(name), name)));
        let lock = places.find(|(path, _)| path.is_file());
        let mut outcome = Ok(());
        let locked = lock.map(|(path, name)| {
            &*locks.entry(path).or_insert_with_key(|path| {
                let locked = text(path).and_then(|text| locks::read(name, &text));
                locked.with_context(|| project.name(path)).unwrap_or_else(|error| {
                    outcome = Err(error);
                    Locked::new()
                })
            })
        });
        for (name, need) in &needs.dependencies {
            let (asked, exact) =
                (number(need), locked.and_then(|locked| locked.get(&Vec::from_iter(usual_spelling(name)))));
            let mut exact = exact.into_iter().flatten();
            let agrees =
                |version: &&String| asked.as_deref().is_some_and(|asked| are_compatible(version, asked));
            let version = exact.clone().find(agrees).or(exact.next_back()).cloned();
            note(&mut self.dependencies, name, version.or(asked));
        }
        outcome
    }

    /// `wanted` is a name, or `name@19`. Frameworks are dependencies, and count as part of the stack.
    pub fn has(&self, wanted: &str) -> bool {
        lists(&self.languages, wanted) || self.depends_on(wanted)
    }

    pub fn depends_on(&self, wanted: &str) -> bool {
        lists(&self.dependencies, wanted)
    }

    pub fn packages(&self) -> Vec<(String, Option<String>)> {
        self.languages.clone().into_iter().chain(self.dependencies.clone()).collect()
    }

    pub fn version_of(&self, dependency: &str) -> Option<&str> {
        self.dependencies.iter().find(|(name, _)| is_same_package(name, dependency))?.1.as_deref()
    }
}

impl fmt::Display for Stack {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let item = |(name, version): (String, Option<String>)| {
            version.map_or_else(|| name.clone(), |version| format!("{name} {version}"))
        };
        formatter.write_str(&self.packages().into_iter().map(item).collect::<Vec<_>>().join(", "))
    }
}

/// The first version that is known stays, so the root's outranks a member's.
fn note(list: &mut BTreeMap<String, Option<String>>, name: &str, version: Option<String>) {
    let known = list.entry(name.into()).or_default();
    *known = known.take().or(version);
}

fn lists(list: &BTreeMap<String, Option<String>>, wanted: &str) -> bool {
    let (name, start) = split_version(wanted);
    let is_right =
        |version: &Option<String>| start.is_empty() || version.as_ref().is_some_and(|own| fits(own, start));
    list.iter().any(|(own, version)| is_same_package(own, name) && is_right(version))
}

/// The version that a requirement stays close to. An open range such as `>=2` says nothing of what is installed.
fn number(need: &str) -> Option<String> {
    let need = need.trim_prefix("~>").trim_start_matches(['^', '~', '=', 'v', ' ']);
    let digits = need.split(|c: char| !c.is_ascii_digit() && c != '.').next()?.trim_end_matches('.');
    digits.starts_with(char::is_numeric).then(|| digits.into())
}
