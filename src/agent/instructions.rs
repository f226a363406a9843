//! The fixed prompt. On a CPU every token of it is waiting time, and it holds nothing that varies.

use crate::{
    config::EditForm,
    tool::{SPECS, Spec},
};

const NO_TOOLS: &str = "You are hako, a coding assistant. You cannot see or change any files here, because the user \
    has not trusted this folder. Answer briefly.";

const TOOLS: &str = "You are hako, a coding agent in the user's project. Use the tools to look and to make changes. \
    Paths are relative to the project. Change only what is asked, then answer briefly.";

const WHOLE_FILE: &str = "You are hako, a coding assistant in the user's project. To change or create a file, reply \
    with the file name and the complete new file in a code block. Change only what is asked. Answer questions briefly.";

const BOTH: &str = "You are hako, a coding agent in the user's project. To change or create a file, reply with its \
    path on one line, then the complete new file in a code block. Use tools for the rest. Be brief.";

pub fn fixed_prompt(form: Option<EditForm>) -> (&'static str, &'static [Spec]) {
    match form {
        None => (NO_TOOLS, &[]),
        Some(EditForm::Tools) => (TOOLS, SPECS),
        Some(EditForm::WholeFile) => (WHOLE_FILE, &[]),
        Some(EditForm::Both) => (BOTH, SPECS),
    }
}

/// Follows a request for a change. Small models heed the end of a message more than the system prompt.
pub fn retype(name: &str) -> String {
    format!("Reply with the complete new {name} in a code block.")
}
