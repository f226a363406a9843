//! The tasks, and the judge of their outcomes. Nothing outside `eval` may know a task.

use std::{collections::BTreeMap, fs, path::Path, time::Duration};

use anyhow::{Result, bail, ensure};
use regex::RegexBuilder;
use serde::Deserialize;

use crate::{
    process::{self, Job, Until, sandbox::Sandbox},
    workspace::{self, MAX_FILE_BYTES, disk, text::plain},
};

pub const PYTHON: &str = "python3";
const CHECK_TIME: Duration = Duration::from_secs(20);
const SETS: [(&str, &str); 2] =
    [("tuned", include_str!("tuned.toml")), ("held-out", include_str!("held_out.toml"))];

/// Each file's text by its path.
type Files = BTreeMap<String, String>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Set {
    projects: BTreeMap<String, Files>,
    tasks: Vec<Task>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Task {
    pub name: String,
    pub request: String,
    project: String,
    /// Patterns that the answer must match and must not, in any letter case.
    answer: Option<String>,
    wrong: Option<String>,
    /// The only files that may change.
    changes: Vec<String>,
    /// Each of those files must have the first text replaced with the second, and no other change.
    replaces: Option<[String; 2]>,
    /// Python that must then run without an error.
    check: Option<String>,
    /// A script that solves the task, with which tests check the judge.
    #[serde(rename = "solution")]
    _solution: String,
    #[serde(skip)]
    pub set: &'static str,
    #[serde(skip)]
    files: Files,
}

pub fn all() -> Vec<Task> {
    let read = |(set, text)| {
        let Set { projects, tasks } = toml_edit::de::from_str(text).expect("valid tasks");
        tasks.into_iter().map(move |task| Task { set, files: projects[&task.project].clone(), ..task })
    };
    SETS.into_iter().flat_map(read).collect()
}

impl Task {
    pub fn lay_out(&self, folder: &Path) -> Result<()> {
        for (name, text) in &self.files {
            let path = folder.join(name);
            fs::create_dir_all(path.parent().expect("a file is in a folder"))?;
            fs::write(path, text)?;
        }
        Ok(())
    }

    /// The error says what is wrong with the outcome.
    pub fn judge(&self, folder: &Path, answer: &str) -> Result<()> {
        let found = files_in(folder)?;
        for name in found.keys().chain(self.files.keys()) {
            let changed = found.get(name) != self.files.get(name);
            ensure!(!changed || self.changes.contains(name), "{name} should have been left alone");
        }
        let says = |pattern: &String| {
            RegexBuilder::new(pattern)
                .case_insensitive(true)
                .build()
                .expect("a valid pattern")
                .is_match(answer)
        };
        ensure!(self.answer.iter().all(says) && !self.wrong.iter().any(says), "the answer is wrong");
        for name in &self.changes {
            let Some(text) = found.get(name).filter(|&text| Some(text) != self.files.get(name)) else {
                bail!("{name} was not written");
            };
            if let Some([old, new]) = &self.replaces {
                let expected = self.files[name].replace(old, new);
                ensure!(filled_lines(text).eq(filled_lines(&expected)), "{name} was changed wrongly");
            }
        }
        self.check.iter().try_for_each(|check| run_check(check, folder))
    }
}

fn filled_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim_end).filter(|line| !line.is_empty())
}

fn files_in(folder: &Path) -> Result<Files> {
    let mut files = Files::new();
    for entry in workspace::walk(folder).standard_filters(false).build() {
        let path = entry?.into_path();
        if path.is_file() && !path.iter().any(|part| part == "__pycache__") {
            let name = path.strip_prefix(folder)?.to_string_lossy().into_owned();
            files.insert(name, plain(disk::read(&path, MAX_FILE_BYTES)?));
        }
    }
    Ok(files)
}

/// The check runs code that a model wrote, so it gets the sandbox.
fn run_check(check: &str, folder: &Path) -> Result<()> {
    let mut python = process::command(PYTHON, folder);
    // Python would take a file for unchanged if it had the same size within the same second.
    python.args(["-B", "-X", "pycache_prefix=none", "-c", check]);
    let mut job = Job::start(&python, Some(&Sandbox { network: false, writable: Vec::new() }))?;
    job.watch(Until::CommandEnds, CHECK_TIME, &mut |_| {})?;
    let output = job.report(1000);
    let last_line = output.lines().last().unwrap_or("it did not end");
    ensure!(job.status.is_some_and(|status| status.success()), "the check failed: {last_line}");
    Ok(())
}
