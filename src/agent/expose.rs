//! `--context-expose`: keeps an org file and the context in step, both ways.

use std::{
    collections::{HashMap, HashSet},
    fs, io,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, test_kill_process};

use super::Agent;
use crate::{
    context::{
        exposed::{self, Entry},
        sources,
    },
    event::{Event, Frontend, Warnings},
    git, interrupt, library,
    markup::org,
    session::part::{Key, Kind, Part, Pin},
    tool::guarded::is_exposed_context,
    workspace::{
        disk, shelf,
        text::{self, plain},
    },
};

const MAX_BYTES: u64 = 64_000_000;
/// An editor that saves in place leaves the file unfinished for a moment.
const SAVING: Duration = Duration::from_millis(150);

type Stamps = Vec<Option<SystemTime>>;

pub struct Exposure {
    path: PathBuf,
    /// hako's entries, each with its content as it was last written.
    written: HashMap<Key, String>,
    /// The gists of all that was ever written, which an editor that has not reloaded the file may save again.
    gists: HashSet<String>,
    /// Entries that could not be added. They stay as the user's own text.
    refused: HashSet<Key>,
    notes: String,
    /// The file and those that it shows, as they were at the last look.
    watched: (Vec<PathBuf>, Stamps),
}

fn stamps(paths: &[PathBuf]) -> Stamps {
    paths.iter().map(|path| path.metadata().ok()?.modified().ok()).collect()
}

fn is_being_saved(time: &SystemTime) -> bool {
    time.elapsed().is_ok_and(|age| age < SAVING)
}

/// Editors change white space unasked.
fn gist(content: &str) -> String {
    disk::digest(content.split_whitespace().collect::<String>())
}

/// The file of a hako that has ended, which stays only for the notes in it.
fn abandoned(folder: &Path) -> Option<PathBuf> {
    shelf::entries(folder).into_iter().find(|path| {
        let owner = path
            .file_name()
            .and_then(|name| name.to_str()?.strip_circumfix("context.", ".org")?.parse().ok());
        let is_gone = |pid| test_kill_process(pid) == Err(rustix::io::Errno::SRCH);
        owner.filter(|&pid| pid > 0).and_then(Pid::from_raw).is_some_and(is_gone) && !path.is_symlink()
    })
}

impl Agent {
    /// Returns the file's name.
    pub fn expose(&mut self, front: &mut dyn Frontend) -> Result<String> {
        ensure!(self.permissions.trusted, "--context-expose needs a trusted folder; use --trust");
        let file = self.workspace.locate(&format!(".hako/context.{}.org", std::process::id()))?;
        ensure!(is_exposed_context(Path::new(&file.name)), "--context-expose cannot write through a link");
        // With the copies that editors keep beside a file.
        git::exclude(self.workspace.root(), "**/.hako/*context.*.org*")?;
        if !file.real.exists() {
            match file.real.parent().and_then(abandoned) {
                Some(earlier) => fs::rename(earlier, &file.real)?,
                None => disk::replace_private(&file.real, exposed::blank().as_bytes())?,
            }
        }
        let (written, gists, refused, notes, watched) = Default::default();
        self.exposure = Some(Exposure { path: file.real, written, gists, refused, notes, watched });
        self.follow_exposed(front);
        Ok(file.name)
    }

    /// Whether the org file, or a file that it shows, has been saved since the last look.
    pub fn watch_exposed(&self) -> Option<impl Fn() -> bool + use<>> {
        let (paths, then) = self.exposure.as_ref()?.watched.clone();
        Some(move || {
            Some(stamps(&paths)).is_some_and(|now| now != then && !now.iter().flatten().any(is_being_saved))
        })
    }

    pub(super) fn notes(&self) -> Option<Part> {
        let notes = &self.exposure.as_ref().filter(|_| self.permissions.trusted)?.notes;
        (!notes.is_empty()).then(|| Part::new(Kind::Notes.key("notes"), format!("{notes}\n")))
    }

    pub(super) fn follow_exposed(&mut self, front: &mut dyn Frontend) {
        let Some(mut exposure) = self.exposure.take() else { return };
        let outcome = if self.permissions.trusted { self.reconcile(&mut exposure, front) } else { Ok(()) };
        let problem = outcome.with_context(|| exposure.path.display().to_string()).err();
        self.problems.tell(problem.iter().map(|error| format!("{error:#}")).collect(), front);
        self.exposure = Some(exposure);
        self.take_stock(front);
    }

    fn reconcile(&mut self, exposure: &mut Exposure, front: &mut dyn Frontend) -> Result<()> {
        let files = self.added_files().into_iter().map(|file| file.real);
        let paths: Vec<_> = [exposure.path.clone()].into_iter().chain(files).collect();
        exposure.watched = (paths.clone(), stamps(&paths));
        self.workspace.revisit(&exposure.path.to_string_lossy())?;
        let stored = disk::read_if_any(&exposure.path, MAX_BYTES)?;
        if stored.as_ref().is_none_or(Vec::is_empty) {
            // Editors also move a file away to save it.
            interrupt::sleep(SAVING)?;
            if disk::read_if_any(&exposure.path, MAX_BYTES)? != stored {
                return Ok(());
            } else if stored.is_none() {
                exposure.written.clear();
                return Ok(disk::replace_private(&exposure.path, exposed::blank().as_bytes())?);
            }
        }
        let stored = stored.unwrap_or_default();
        let (before, entries) = (plain(&stored), exposed::entries(&plain(&stored)));
        self.obey(exposure, &entries, front);

        let mut parts = self.pinned_parts().0;
        parts.retain(|part| matches!(part.key.kind, Kind::File | Kind::Doc));
        exposure.gists.extend(parts.iter().map(|part| gist(&part.text)));
        let after = exposure.redraw(&before, &entries, &parts, front);
        let saved = if after == before { None } else { Some(text::rewrite(&stored, &after)?) };
        if let Some(saved) = saved.filter(|saved| *saved != stored) {
            let is_as_read =
                || (fs::read(&exposure.path)? == stored).ok_or(io::Error::other("it is being saved"));
            disk::replace_if(&exposure.path, &saved, &is_as_read)?;
        }
        exposure.written = parts.iter().map(|part| (part.key.clone(), exposed::content(part))).collect();
        exposure.notes = exposed::notes(&exposure.users_text(&after), true);
        Ok(())
    }

    /// Drops what the user has deleted from the file, and adds what they have put in.
    fn obey(&mut self, exposure: &mut Exposure, entries: &[Entry], front: &mut dyn Frontend) {
        let keys: HashSet<_> = entries.iter().map(|entry| &entry.key).collect();
        let pins: Vec<_> = self.session.history.pins.iter().map(Pin::key).collect();
        for key in pins.into_iter().filter(|key| exposure.written.contains_key(key) && !keys.contains(key)) {
            front.show(Event::Notice(&format!("dropped {}", key.name)));
            self.drop_part(key);
        }
        exposure.refused.retain(|key| keys.contains(key));
        for Entry { key, .. } in entries {
            if exposure.written.contains_key(key) || exposure.refused.contains(key) {
                continue;
            }
            match self.add_entry(key, front) {
                Ok(name) => {
                    front.show(Event::Notice(&format!("added {name}")));
                    let part = self.pinned_parts().0.into_iter().find(|part| part.key.name == name);
                    exposure.written.insert(key.clone(), part.as_ref().map_or_default(exposed::content));
                }
                Err(error) => {
                    front.show(Event::Warning(&format!("{error:#}; that stays as a note")));
                    exposure.refused.insert(key.clone());
                }
            }
        }
    }

    /// A command can write to the file too, so nothing is fetched unless the user agrees.
    fn add_entry(&mut self, Key { kind, name }: &Key, front: &mut dyn Frontend) -> Result<String> {
        if sources::is_source(name, &self.around.plugins) {
            let is_stored = library::is_package(name) && self.is_in_library(name)?;
            ensure!(is_stored || front.confirm(&format!("Fetch {name}?"))?, "{name} is not fetched");
        } else if *kind == Kind::Doc && name.trim_prefix("doc:").parse::<i64>().is_err() {
            let mut found = self.find_docs(name, false, 10, front)?.into_iter();
            let section = found.find(|section| section.title.to_lowercase().contains(&name.to_lowercase()));
            let id = section.with_context(|| format!("the library has no section called {name}"))?.id;
            return Ok(self.add_docs(&id.to_string(), front)?.0.name);
        }
        let added =
            if *kind == Kind::Doc { vec![self.add_docs(name, front)?] } else { self.add(name, front)? };
        Ok(added.into_iter().map(|(key, _)| key.name).collect::<Vec<_>>().join(", "))
    }
}

impl Exposure {
    /// The text with an entry for each part, and no other of hako's.
    fn redraw(&self, text: &str, entries: &[Entry], parts: &[Part], front: &mut dyn Frontend) -> String {
        let (mut drawn, mut at, mut lacking) = (String::new(), 0, Vec::from_iter(parts));
        for (entry, written) in
            entries.iter().filter_map(|entry| Some((entry, self.written.get(&entry.key)?)))
        {
            drawn += &text[at..entry.range.start];
            at = entry.range.end;
            let part = lacking.extract_if(.., |part| part.key == entry.key).next();
            if part.is_some_and(|part| exposed::content(part) == entry.content) {
                drawn += &text[entry.range.clone()];
                continue;
            }
            drawn.extend(part.map(exposed::entry));
            if !entry.content.trim().is_empty() && !self.gists.contains(&gist(&entry.content)) {
                let name = &entry.key.name;
                front.show(Event::Warning(&format!(
                    "{name} is not changed; your edit of its block stays as a note"
                )));
                drawn += &format!(
                    "My edit of {name}:\n{}",
                    org::block("diff", &text::diff(written.as_bytes(), entry.content.as_bytes()))
                );
            }
        }
        drawn += &text[at..];
        for kind in [Kind::File, Kind::Doc] {
            let new: String = lacking
                .iter()
                .filter(|part| part.key.kind == kind)
                .map(|part| exposed::entry(part))
                .collect();
            if !new.is_empty() {
                exposed::insert(&mut drawn, kind, &new);
            }
        }
        drawn
    }

    fn users_text(&self, text: &str) -> String {
        self.redraw(text, &exposed::entries(text), &[], &mut Warnings::default())
    }
}

/// The user's own text stays for the next run.
impl Drop for Exposure {
    fn drop(&mut self) {
        let Some(stored) = disk::read(&self.path, MAX_BYTES).ok().filter(|_| !self.path.is_symlink()) else {
            return;
        };
        let own = self.users_text(&plain(&stored));
        if exposed::notes(&own, false).is_empty() {
            _ = fs::remove_file(&self.path);
            _ = self.path.parent().map(fs::remove_dir);
        } else if let Ok(own) = text::rewrite(&stored, &own) {
            _ = disk::replace(&self.path, &own);
        }
    }
}
