//! A session: an append-only file of records, from which the conversation and every change follow.
//!
//! A running session and a resumed one work out their state in the same way, so they cannot differ.

mod conversation;
mod history;
pub mod part;
mod record;
pub mod store;
mod versions;

use std::{
    fs::{File, TryLockError},
    io::{self, BufRead, BufReader, Write},
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
    thread,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use anyhow::{Context, Result, ensure};

use crate::{
    config,
    workspace::{Place, Revision, Workspace, disk},
};
use conversation::Conversation;
pub use history::{Changes, History};
pub use record::{FileChange, Keep, Record};
use record::{Line, Reader, VERSION};
use store::Listed;
use versions::Versions;

pub struct Session {
    pub id: String,
    pub history: History,
    pub conversation: Conversation,
    pub versions: Versions,
    path: PathBuf,
    /// Locked for as long as this process has it. A new session has no file until it has a record.
    file: Option<File>,
    /// The record that names the format and the folder, until it has been written.
    header: Option<Record>,
    /// Lines that the disk has not taken yet.
    unsaved: Vec<u8>,
    trouble: Option<String>,
}

impl Session {
    pub fn new(project: &Path) -> Result<Self> {
        Ok(Self::stored_in(&config::project_folder(project)?, project))
    }

    pub fn stored_in(folder: &Path, project: &Path) -> Self {
        let id = format!("{:08x}{:04x}", now(), fastrand::u16(..));
        Self {
            history: History::default(),
            conversation: Conversation::default(),
            versions: Versions::new(folder.join("versions")),
            path: folder.join(format!("sessions/{id}.jsonl")),
            file: None,
            header: Some(Record::Session { version: VERSION, folder: project.to_string_lossy().into() }),
            unsaved: Vec::new(),
            trouble: None,
            id,
        }
    }

    pub fn open(Listed { id, path, .. }: Listed, workspace: &Workspace) -> Result<Self> {
        let file = File::options()
            .read(true)
            .append(true)
            .open(&path)
            .with_context(|| path.display().to_string())?;
        ensure!(claim(&file), "session {id} is open in another hako");
        let (mut session, mut reader) =
            (Self { id, path, ..Self::new(workspace.root())? }, Reader::default());
        for line in BufReader::with_capacity(1 << 16, &file).split(b'\n') {
            for line in reader.read(&line?) {
                if let Record::Session { version, .. } = line.record {
                    ensure!(version <= VERSION, "session {} was written by a newer hako", session.id);
                    session.header = None;
                }
                session.history.add(line);
            }
        }
        let mut last = *b"\n";
        file.read_at(&mut last, file.metadata()?.len().saturating_sub(1))?;
        session.unsaved.extend((last != *b"\n").then_some(b'\n'));
        session.file = Some(file);
        session.rebuild_conversation();
        if reader.damaged > 0 {
            session.trouble =
                Some(format!("{} damaged lines of the session were passed over", reader.damaged));
        }
        if let Some(change) = session.history.unfinished.take()
            && let Err(error) = session.recover(&change, workspace)
        {
            session.trouble =
                Some(format!("hako was stopped while writing {}; check it: {error:#}", change.path));
        }
        Ok(session)
    }

    /// Something that the user should be told, once.
    pub fn take_trouble(&mut self) -> Option<String> {
        self.trouble.take()
    }

    pub fn begin_turn(&mut self, prompt: &str, input: &str, text: String, parts: Vec<part::Given>) {
        self.record_for(
            self.history.last_number + 1,
            Record::Request { prompt: prompt.into(), input: input.into(), text, parts },
        );
    }

    /// Adds to the latest turn.
    pub fn record(&mut self, record: Record) {
        self.record_for(self.history.turns.last().map_or(0, |turn| turn.number), record);
    }

    pub fn record_for(&mut self, turn: u64, record: Record) {
        let line = Line { record, turn, ts: now() };
        self.save(Some(&line));
        self.conversation.add(&line.record);
        let rewrites = matches!(
            line.record,
            Record::Undo | Record::Redo | Record::Withdrawn | Record::Dropped(_) | Record::LeftOut(_)
        );
        self.history.add(line);
        if rewrites {
            self.rebuild_conversation();
        }
    }

    /// Makes this the folder's last session, even if nothing is said in it.
    pub fn touch(&mut self) {
        self.save(None);
    }

    fn rebuild_conversation(&mut self) {
        self.conversation = Conversation::default();
        self.history.records().for_each(|record| self.conversation.add(record));
    }

    /// A full disk does not stop the work. What is unsaved is written when there is room again.
    fn save(&mut self, line: Option<&Line>) {
        let was_failing = self.unsaved.len() > 1;
        let header = self.header.take().map(|record| Line { record, turn: 0, ts: now() });
        for line in header.iter().chain(line) {
            serde_json::to_writer(&mut self.unsaved, line).expect("records are plain data");
            self.unsaved.push(b'\n');
        }
        // A power cut must not leave a change that the session knows nothing of.
        let durable = line.is_some_and(|line| matches!(line.record, Record::Writing(_)));
        if let (Err(error), false) = (self.flush(durable), was_failing) {
            self.trouble = Some(format!("the session cannot be saved to {}: {error}", self.path.display()));
        }
    }

    fn flush(&mut self, durable: bool) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => {
                disk::make_private_folder(self.path.parent().expect("a session is in a folder"))?;
                let file =
                    none.insert(File::options().append(true).create_new(true).mode(0o600).open(&self.path)?);
                // Some network file systems have no locks.
                _ = file.lock();
                file
            }
        };
        while !self.unsaved.is_empty() {
            self.unsaved.drain(..file.write(&self.unsaved)?);
        }
        // The last session is found by this time, which the kernel itself sets only roughly.
        _ = file.set_modified(SystemTime::now());
        if durable { file.sync_data() } else { Ok(()) }
    }

    pub fn stage(&mut self, file: &Place, revision: &Revision) {
        let change = self.describe(file, revision, false);
        self.record(Record::Staged(change));
    }

    /// Changes a file on the disk, having first kept what is needed to take that back.
    pub fn write(&mut self, file: &Place, revision: &Revision, restoring: bool) -> io::Result<()> {
        let change = self.describe(file, revision, restoring);
        self.record(Record::Writing(change.clone()));
        // Two instances in one project take turns, so that neither writes over the other.
        let _lock = self.path.parent().and_then(disk::lock_folder);
        file.revise(revision).inspect_err(|_| file.remove_empty_folders(change.new_folders))?;
        self.record(Record::Changed(change));
        Ok(())
    }

    fn describe(&mut self, file: &Place, revision: &Revision, restoring: bool) -> FileChange {
        let [before, after] = [&revision.before, &revision.after]
            .map(|side| side.as_ref().map(|content| self.versions.keep(content)));
        let new_folders = file.real.ancestors().skip(1).take_while(|folder| !folder.exists()).count();
        FileChange { path: file.name.clone(), before, after, new_folders, restoring }
    }

    fn recover(&mut self, change: &FileChange, workspace: &Workspace) -> Result<()> {
        let file = workspace.revisit(&change.path)?;
        let Revision { before, after } = self.versions.revisions(std::slice::from_ref(change))?.remove(0);
        let current = file.stored()?;
        if current == after {
            self.record(Record::Changed(change.clone()));
        } else if let Some(after) = after {
            disk::repair(&file.real, &current.unwrap_or_default(), &before.unwrap_or_default(), &after)?;
            file.remove_empty_folders(change.new_folders);
        }
        Ok(())
    }
}

/// A child that a killed hako was just starting holds its lock for a moment longer.
fn claim(file: &File) -> bool {
    let is_free = || !matches!(file.try_lock(), Err(TryLockError::WouldBlock));
    (0..20).any(|_| {
        is_free() || {
            thread::sleep(Duration::from_millis(10));
            false
        }
    })
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}
