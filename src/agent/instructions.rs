//! The fixed prompt. On a CPU every token of it is waiting time, and nothing in it varies between
//! requests.

use std::sync::LazyLock;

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

const PROGRAMS: &str =
    "python3 uv node npm pnpm yarn bun deno cargo go make cmake cc java mvn gradle ruby perl php dotnet git";

/// Saves the model from finding out by trial and error.
static INSTALLED: LazyLock<String> = LazyLock::new(|| {
    let found: Vec<_> = PROGRAMS.split(' ').filter(|program| which::which(program).is_ok()).collect();
    if found.is_empty() { String::new() } else { format!(" Installed: {}.", found.join(" ")) }
});

pub fn fixed_prompt(form: Option<EditForm>) -> (String, &'static [Spec]) {
    match form {
        None => (NO_TOOLS.into(), &[]),
        Some(EditForm::Tools) => (format!("{TOOLS}{}", *INSTALLED), SPECS),
        Some(EditForm::WholeFile) => (WHOLE_FILE.into(), &[]),
        Some(EditForm::Both) => (format!("{BOTH}{}", *INSTALLED), SPECS),
    }
}

pub const SUMMARIZE: &str = "Summarize our conversation so far in a few sentences, so that the work can go on from \
    the summary alone: the facts I gave, what was done, and what remains. Use no tools and no code blocks.";

pub const COMMIT_MESSAGE: &str = "Describe that change in one line of at most ten words, as a git commit message \
    that starts with a verb. Reply with only that line.";

/// Follows a request for a change. Small models heed the end of a message more than the system prompt.
pub fn retype(name: &str) -> String {
    format!("Reply with the complete new {name} in a code block.")
}

pub fn answer(request: &str) -> String {
    format!("Now answer briefly: {request}")
}

// A led model's choices: each a question, and the start of its reply.
pub const WHICH_STEP: [&str; 2] =
    ["What should you do next? Reply with one word: answer, find, edit, create or run.", ""];
pub const WHICH_FILE: [&str; 2] = ["Which file must be changed?", ""];
pub const WHICH_WORD: [&str; 2] = ["Which word should I search the project for?", "Search for `"];
pub const WHICH_COMMAND: [&str; 2] = ["Which shell command should I run?", "Run `"];
pub const WHICH_NAME: [&str; 2] = ["What should the new file be named?", "The file should be named `"];
