//! What a call's paths and `old` text should be, given the files. It uses nothing that the model could
//! not have read without asking, so the model can learn nothing from being steered.

use std::{cell::RefCell, collections::HashMap, path::Path};

use super::syntax::Value;
use crate::{
    message::Message,
    permit::reads_freely,
    workspace::{Workspace, text::plain},
};

const NEED_A_PATH: [&str; 4] = ["read_file", "list_dir", "search", EDIT];
const EDIT: &str = "edit_file";

pub struct Ground<'a> {
    workspace: &'a Workspace,
    messages: &'a [Message],
    /// By the path as the model wrote it.
    folders: RefCell<HashMap<String, Vec<String>>>,
    files: RefCell<HashMap<String, Option<Known>>>,
}

struct Known {
    text: String,
    /// The model has been given all of it.
    is_whole: bool,
}

impl<'a> Ground<'a> {
    pub fn new(workspace: &'a Workspace, messages: &'a [Message]) -> Self {
        Self { workspace, messages, folders: RefCell::default(), files: RefCell::default() }
    }

    /// Whether a call, from the tool's name on, may yet be about things that exist. Its first `checked`
    /// bytes are known to be.
    pub fn bears_out(&self, call: &[u8], checked: usize) -> bool {
        let Some(&tool) = NEED_A_PATH.iter().find(|tool| call.starts_with(tool.as_bytes())) else {
            return true;
        };
        let is_done = |key| Value::of(&call[..checked], key).is_some_and(|value| value.is_closed);
        match (Value::of(call, "path"), Value::of(call, "old")) {
            (Some(path), _) if !is_done("path") => self.leads_somewhere(&path, tool == EDIT),
            (Some(path), Some(old)) if !is_done("old") => self.is_in_file(&old, &path.text),
            _ => true,
        }
    }

    /// The file that a call is about to quote, as it would be spelled in JSON.
    pub fn quoted_file(&self, call: &[u8]) -> Option<String> {
        let path =
            Value::of(call, "path").filter(|path| path.is_closed && call.starts_with(EDIT.as_bytes()))?;
        self.with_file(&path.text, |file| file.is_whole.then(|| serde_json::json!(file.text).to_string()))?
    }

    fn leads_somewhere(&self, path: &Value, must_be_a_file: bool) -> bool {
        let (folder, start) = path.text.split_at(path.text.rfind('/').map_or(0, |slash| slash + 1));
        let Ok(place) = self.workspace.locate(if path.is_closed { &path.text } else { folder }) else {
            return false;
        };
        if !reads_freely(&place) {
            return true;
        } else if path.is_closed {
            return self.workspace.has_file(&place) || (place.real.is_dir() && !must_be_a_file);
        }
        let mut folders = self.folders.borrow_mut();
        let names = folders.entry(folder.to_owned()).or_insert_with(|| self.names_in(&place.real));
        let is_open = |name: &String| {
            name == ".."
                || self.workspace.locate(&format!("{folder}{name}")).is_ok_and(|to| reads_freely(&to))
        };
        names.iter().any(|name| name.starts_with(start) && is_open(name))
    }

    fn names_in(&self, folder: &Path) -> Vec<String> {
        let stored = folder
            .read_dir()
            .map(|entries| entries.flatten().map(|entry| entry.file_name()).chain(["..".into()]));
        let staged = self.workspace.staged.keys().filter_map(|name| {
            Some(self.workspace.root().join(name).strip_prefix(folder).ok()?.iter().next()?.to_owned())
        });
        stored.into_iter().flatten().chain(staged).filter_map(|name| name.into_string().ok()).collect()
    }

    fn is_in_file(&self, old: &Value, path: &str) -> bool {
        let was_shown = || {
            self.messages.iter().any(|message| match message {
                Message::User(text) => text.contains(&old.text),
                Message::Results(results) => results.iter().any(|result| result.text.contains(&old.text)),
                Message::Assistant(_) => false,
            })
        };
        let is_there = |file: &Known| {
            !(old.is_closed && old.text.is_empty())
                && (file.is_whole || was_shown())
                && file.text.contains(&old.text)
        };
        self.with_file(path, is_there).unwrap_or(true)
    }

    fn with_file<T>(&self, path: &str, look: impl FnOnce(&Known) -> T) -> Option<T> {
        let read = || {
            let place = self.workspace.locate(path).ok()?;
            let stored = self.workspace.read(&place).ok()??;
            let is_whole = self.workspace.seen.was_given(&place, &stored);
            (is_whole || reads_freely(&place)).then(|| Known { text: plain(stored), is_whole })
        };
        self.files.borrow_mut().entry(path.to_owned()).or_insert_with(read).as_ref().map(look)
    }
}
