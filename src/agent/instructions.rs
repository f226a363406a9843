//! The fixed prompt. On a CPU every token of it is waiting time, and nothing in it varies between
//! requests.

use std::{collections::BTreeMap, sync::LazyLock};

use super::intent::Task;
use crate::{config::EditForm, words::is_among};

const NO_TOOLS: &str = "You are hako, a coding assistant. You cannot see or change any files here, because the user \
    has not allowed that. Answer briefly.";

const TOOLS: &str = "You are hako, a coding agent in the user's project. Use the tools to look and to make changes. \
    Paths are relative to the project. Change only what is asked, then answer briefly.";

const WHOLE_FILE: &str = "You are hako, a coding assistant in the user's project. To change or create a file, reply \
    with the file name and the complete new file in a code block. Change only what is asked. Answer questions briefly.";

const BOTH: &str = "You are hako, a coding agent in the user's project. To change or create a file, reply with its \
    path on one line, then the complete new file in a code block. Use tools for the rest. Be brief.";

/// Before and after the list of tools.
pub const REACT: [&str; 2] = [
    "\n\nTools:",
    "\n\nTo use a tool, write its name and its arguments in JSON, and then stop:\n\
    <tool name=\"read_file\">{\"path\": \"README.md\"}</tool>\n\
    The result comes back in <observation> tags. When you need no tool, answer in plain words.",
];

const PROGRAMS: &str =
    "python3 uv node npm pnpm yarn bun deno cargo go make cmake cc java mvn gradle ruby perl php dotnet git";

/// Saves the model from finding out by trial and error.
static INSTALLED: LazyLock<String> = LazyLock::new(|| {
    let found: Vec<_> = PROGRAMS.split(' ').filter(|program| which::which(program).is_ok()).collect();
    if found.is_empty() { String::new() } else { format!("Installed: {}.", found.join(" ")) }
});

const SKILLS: &str = "When a task fits one of these skills, first read it with read_skill:";

/// The user's words for parts of the system prompt, by the names below.
type Prompts = BTreeMap<String, String>;
const PARTS: &str = "system no-tools tools whole-file both installed skills";

pub fn unknown_prompts(prompts: &Prompts) -> impl Iterator<Item = String> {
    let unknown = prompts.keys().filter(|name| !is_among(PARTS, name));
    unknown.map(|name| format!("~/.hako/prompts/{name}.md replaces nothing; the parts are {PARTS}"))
}

pub fn fixed_prompt(form: Option<EditForm>, prompts: &Prompts) -> String {
    let (name, text) = match form {
        None => ("no-tools", NO_TOOLS),
        Some(EditForm::Tools) => ("tools", TOOLS),
        Some(EditForm::WholeFile) => ("whole-file", WHOLE_FILE),
        Some(EditForm::Both) => ("both", BOTH),
    };
    let opening = prompts.get(name).or(prompts.get("system")).map_or(text, String::as_str);
    let runs_commands = matches!(form, Some(EditForm::Tools | EditForm::Both));
    let installed = if runs_commands { prompts.get("installed").unwrap_or_else(|| &INSTALLED) } else { "" };
    format!("{opening} {installed}").trim().into()
}

pub fn skills(prompts: &Prompts) -> &str {
    prompts.get("skills").map_or(SKILLS, String::as_str)
}

pub const OVERVIEW: &str = "In three or four sentences, tell a new developer what this project is and how its code \
    is organized. Use only the facts above. Use no tools, lists or code blocks.";

pub fn explain(topic: &str) -> String {
    format!(
        "From the facts above alone, and with no tools or code blocks, explain this to a new developer: {topic}"
    )
}

pub fn rule(wish: &str) -> String {
    format!(
        "Rewrite this as one short rule for programmers, in the imperative. Reply with only the rule.\n\n{wish}"
    )
}

pub const SUMMARIZE: &str = "Summarize our conversation so far in a few sentences, so that the work can go on from \
    the summary alone: the facts I gave, what was done, and what remains. Use no tools and no code blocks.";

pub const COMMIT_MESSAGE: &str = "Describe that change in one line of at most ten words, as a git commit message \
    that starts with a verb. Reply with only that line.";

/// Follows a request for a change. Small models heed the end of a message more than the system prompt.
pub fn retype(task: &Task) -> String {
    let file = task.target.as_ref().filter(|_| task.part.is_none());
    let name = file.map_or("version of that code", |file| &file.name);
    format!("Reply with the complete new {name} in a code block.")
}

pub fn answer(request: &str) -> String {
    format!("Now answer briefly: {request}")
}

/// Something that a led model is asked.
pub struct Question {
    pub text: &'static str,
    /// The start of the reply, and a pattern for the rest. For a choice, the options follow that.
    pub opening: &'static str,
    pub form: &'static str,
}

const fn question(text: &'static str, opening: &'static str, form: &'static str) -> Question {
    Question { text, opening, form }
}

pub const WHICH_STEP: Question = question("What does the user ask for?", "The user asks me to", " ");
pub const WHICH_FILE: Question = question("Which file must be changed?", "", "");
pub const WHICH_WORD: Question =
    question("Which word should I search the project for?", "Search for `", "[A-Za-z_][A-Za-z0-9_]{2,}`");
pub const WHICH_COMMAND: Question =
    question("Which shell command should I run?", "Run `", r"[a-z.][^`\x00-\x1F]*`");
pub const WHICH_NAME: Question = question(
    "Which file should that be written to?",
    "It should be written to `",
    "[A-Za-z0-9_.][A-Za-z0-9_./-]*`",
);
pub const WHAT_CHANGE: Question = question("First, what must change?", "We need to", r" [^\n]+\n?");
