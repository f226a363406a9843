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
        let so_far = |key| Value::of(&call[..checked], key);
        match (Value::of(call, "path"), so_far("old").zip(Value::of(call, "old"))) {
            (Some(path), _) if !so_far("path").is_some_and(|path| path.is_closed) => {
                self.leads_somewhere(&path, tool == EDIT)
            }
            (Some(path), Some((start, old))) if !start.is_closed => {
                self.with_file(&path.text, |file| self.goes_on_in(file, &start.text, &old)).unwrap_or(true)
            }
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
        // An address cannot be checked, but a model is not to be steered away from one that it was given.
        let was_given =
            |message: &Message| message.text().contains(&path.text) && message.text().contains("://");
        if !must_be_a_file && path.text.starts_with("http") && self.messages.iter().any(was_given) {
            return true;
        }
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
        names.iter().any(|name| {
            name.strip_prefix(start).is_some_and(|rest| path.may_go_on_with(rest)) && is_open(name)
        })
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

    /// Until its `start` fits just one place, to steer `old` would be to choose the place for the model.
    fn goes_on_in(&self, file: &Known, start: &str, old: &Value) -> bool {
        let is_placed = |at: &usize| !start.is_empty() && file.text.rfind(start) == Some(*at);
        let Some(place) = file.text.find(start).filter(is_placed) else { return true };
        let was_shown = |message: &Message| match message {
            Message::Results(results) => results.iter().any(|result| result.text.contains(&old.text)),
            message => message.text().contains(&old.text),
        };
        file.text[place..].strip_prefix(&old.text).is_some_and(|rest| old.may_go_on_with(rest))
            && (file.is_whole || self.messages.iter().any(was_shown))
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
