//! Takes changes back and makes them again: `:undo`, `:redo`, `:apply`, `:discard` and `:diff`.

use anyhow::{Context, Result, ensure};

use super::Agent;
use crate::{
    event::{Event, Frontend},
    session::{Changes, FileChange, Record},
    workspace::Revision,
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Replay {
    Undo,
    Redo,
    Apply,
}

impl Agent {
    /// Returns the request that was taken back, or `None` if there is none.
    pub fn undo(&mut self, front: &mut dyn Frontend) -> Option<String> {
        let turn = self.session.history.turns.last()?;
        let (prompt, changes) = (turn.prompt().to_owned(), turn.changes());
        let lasting: Vec<_> = (turn.records.iter())
            .filter_map(|record| match record {
                Record::Command { line } => Some(format!("whatever this command did: {line}")),
                Record::Committed { id, .. } if !id.is_empty() => Some(format!("commit {id}")),
                _ => None,
            })
            .collect();
        // Files first: after a crash in between, undoing again is harmless.
        self.replay_all(&changes, Replay::Undo, front);
        self.session.record(Record::Undo);
        self.follow_session();
        lasting.iter().for_each(|effect| front.show(Event::Warning(&format!("not undone: {effect}"))));
        self.tell_trouble(front);
        Some(prompt)
    }

    /// Takes back the latest request, answered or not, and returns it. What came with it goes with the next.
    pub fn take_back(&mut self, front: &mut dyn Frontend) -> Option<String> {
        let (request, input) = self.unanswered.take().or_else(|| {
            let input = self.session.history.turns.last()?.input().to_owned();
            Some((self.undo(front)?, input))
        })?;
        self.material.insert_str(0, &input);
        Some(request)
    }

    pub fn redo(&mut self, front: &mut dyn Frontend) -> Option<String> {
        let turn = self.session.history.undone.last()?;
        let (number, prompt, changes) = (turn.number, turn.prompt().to_owned(), turn.changes());
        self.replay_all(&changes, Replay::Redo, front);
        self.session.record_for(number, Record::Redo);
        self.follow_session();
        self.tell_trouble(front);
        Some(prompt)
    }

    /// Writes the staged changes, to one file or all. One that cannot be written stays staged.
    pub fn apply(&mut self, only: &str, front: &mut dyn Frontend) -> Result<String> {
        let staged = self.staged(only)?;
        let written = self.replay_all(&staged, Replay::Apply, front);
        written.iter().for_each(|path| self.unstage(path));
        self.autocommit(front);
        ensure!(
            written.len() == staged.0.len(),
            "some changes are still staged; :diff shows them and :discard drops them"
        );
        Ok(staged.names())
    }

    /// Returns the files' names.
    pub fn discard(&mut self, only: &str) -> Result<String> {
        let staged = self.staged(only)?;
        staged.0.keys().for_each(|path| self.unstage(path));
        let files = staged.names();
        self.session.record(Record::Note { text: format!("I discarded your staged changes to {files}.") });
        Ok(files)
    }

    fn staged(&self, only: &str) -> Result<Changes> {
        let (mut staged, file) = (self.session.history.staged(), self.workspace.locate(only)?);
        staged.0.retain(|path, _| only.is_empty() || *path == file.name);
        ensure!(
            !staged.0.is_empty(),
            "nothing is staged{}",
            if only.is_empty() { "" } else { " for that file" }
        );
        Ok(staged)
    }

    fn unstage(&mut self, path: &str) {
        self.session.record(Record::Unstaged { path: path.into() });
        self.workspace.staged.remove(path);
    }

    /// All that the session has changed or staged, as a patch.
    pub fn diff(&self, front: &mut dyn Frontend) -> Result<String> {
        if self.session.history.records().any(|record| matches!(record, Record::Command { .. })) {
            front.show(Event::Notice("commands also ran, and what they changed is not shown"));
        }
        let mut patch = String::new();
        for (changes, remark) in
            [(&self.session.history.changes, ""), (&self.session.history.staged(), "\t(staged)")]
        {
            for (path, chain) in &changes.0 {
                let name = |side: &Option<_>, prefix| match side {
                    Some(_) => format!("{prefix}/{}", path.trim_start_matches('/').replace('\n', "\\n")),
                    None => "/dev/null".into(),
                };
                for revision in self.session.versions.revisions(chain).with_context(|| path.clone())? {
                    let (before, after) = (name(&revision.before, "a"), name(&revision.after, "b"));
                    patch += &format!("--- {before}\n+++ {after}{remark}\n{}", revision.diff());
                }
            }
        }
        Ok(patch)
    }

    /// Returns the files for which it worked, and names the others to the user.
    fn replay_all(&mut self, changes: &Changes, replay: Replay, front: &mut dyn Frontend) -> Vec<String> {
        let mut done = Vec::new();
        for (path, chain) in &changes.0 {
            match self.replay(path, chain, replay, front) {
                Ok(()) => done.push(path.clone()),
                Err(error) => front.show(Event::Warning(&format!("{path} is left as it is: {error:#}"))),
            }
        }
        // A new folder may have held several of the files.
        for change in changes.0.values().flatten().filter(|_| replay == Replay::Undo) {
            _ = self
                .workspace
                .revisit(&change.path)
                .map(|file| file.remove_empty_folders(change.new_folders));
        }
        done
    }

    fn replay(
        &mut self,
        path: &str,
        chain: &[FileChange],
        replay: Replay,
        front: &mut dyn Frontend,
    ) -> Result<()> {
        let (file, mut revisions) = (self.workspace.revisit(path)?, self.session.versions.revisions(chain)?);
        if replay == Replay::Undo {
            revisions = revisions.into_iter().rev().map(Revision::reversed).collect();
        }
        let before = file.stored()?;
        let after =
            revisions.iter().try_fold(before.clone(), |content, revision| revision.replay(content))?;
        let revision = Revision { before, after };
        if revision.before != revision.after {
            self.session.write(&file, &revision, replay != Replay::Apply)?;
            let verb = match replay {
                _ if revision.after.is_none() => "remove",
                Replay::Undo => "restore",
                Replay::Redo | Replay::Apply => "write",
            };
            front.show(Event::Action(&format!("{verb} {path}")));
            front.show(Event::Changed { diff: &revision.diff(), was_proposed: false });
        }
        Ok(())
    }
}
