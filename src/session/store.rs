//! Where sessions are kept, and what can be told of one without opening it.

use std::{
    cmp::Reverse,
    fs::File,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::{Result, bail};

use super::record::{Reader, Record};
use crate::config::{self, project_folder};

pub struct Listed {
    pub id: String,
    pub path: PathBuf,
    pub age: Duration,
}

/// The project's sessions, from the last used.
pub fn sessions(project: &Path) -> Result<impl Iterator<Item = Listed>> {
    let shared = project_folder(project)?;
    let sessions = newest_first([shared.clone()]);
    let is_anothers = move |folder: &str| {
        folder != project.to_string_lossy() && project_folder(folder.as_ref()).is_ok_and(|its| its == shared)
    };
    let is_ours = move |session: &Listed| !matches!(session.records().next(), Some(Record::Session { folder, .. }) if is_anothers(&folder));
    Ok(sessions.into_iter().filter(is_ours))
}

pub fn sessions_of_all_projects() -> Result<Vec<Listed>> {
    Ok(newest_first(paths_in(&config::home()?.join("projects"))))
}

/// The start of an id is enough.
pub fn find(project: &Path, id: &str) -> Result<Listed> {
    let id = id.to_lowercase();
    let mut found: Vec<_> =
        sessions(project)?.filter(|session| session.id.to_lowercase().starts_with(&id)).collect();
    if found.iter().any(|session| session.id == id) {
        found.retain(|session| session.id == id);
    }
    match found.len() {
        0 => bail!("this folder has no session {id}; see :sessions"),
        1 => Ok(found.remove(0)),
        count => bail!("{count} sessions start with {id}; see :sessions"),
    }
}

fn paths_in(folder: &Path) -> Vec<PathBuf> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

fn newest_first(projects: impl IntoIterator<Item = PathBuf>) -> Vec<Listed> {
    let dated = |path: PathBuf| {
        let id = path.file_name()?.to_str()?.strip_suffix(".jsonl")?.to_owned();
        let used = path.metadata().ok().filter(|file| file.is_file())?.modified().ok()?;
        Some((used, Listed { id, path, age: SystemTime::now().duration_since(used).unwrap_or_default() }))
    };
    let paths = projects.into_iter().flat_map(|project| paths_in(&project.join("sessions")));
    let mut sessions: Vec<_> = paths.filter_map(dated).collect();
    sessions.sort_by_key(|&(used, _)| Reverse(used));
    sessions.into_iter().map(|(_, session)| session).collect()
}

impl Listed {
    /// Reads only as far as it is asked to.
    fn records(&self) -> impl Iterator<Item = Record> + use<> {
        let mut reader = Reader::default();
        let lines = File::open(&self.path).into_iter().flat_map(|file| BufReader::new(file).split(b'\n'));
        lines.map_while(Result::ok).flat_map(move |line| reader.read(&line)).map(|line| line.record)
    }

    /// What the user typed, from the first request on.
    pub fn prompts(&self) -> impl Iterator<Item = String> + use<> {
        self.records().filter_map(|record| {
            if let Record::Request { prompt, .. } = record { Some(prompt) } else { None }
        })
    }
}
