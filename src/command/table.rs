//! The commands. This table drives dispatch, `:help`, TAB and `docs/commands.md`.

use anyhow::Result;

use super::{
    Context, Response, changes, check, code, context, guidance, library, one_line, own, permissions,
    providers, say_lines, sessions, settings, skills, tools,
};

pub struct Command {
    /// Its names, of which `:help` shows the first.
    names: &'static str,
    /// TAB offers its lower-case words, and knows what some of the others stand for.
    pub argument: &'static str,
    help: &'static str,
    pub run: fn(Context, &str) -> Result<Response>,
}

const fn command(
    names: &'static str,
    argument: &'static str,
    help: &'static str,
    run: fn(Context, &str) -> Result<Response>,
) -> Command {
    Command { names, argument, help, run }
}

const GROUPS: &[(&str, &[Command])] = &[
    (
        "General",
        &[
            command("help h ?", "", "List the commands and keys", help),
            command("copy", "", "Copy the last reply", sessions::copy),
            command("usage", "[reset]", "Show this session's tokens and cost", sessions::usage),
            command("dump", "", "Print what a bug report needs", check::dump),
            command("q quit exit", "", "Leave", |_, _| Ok(Response::Quit)),
        ],
    ),
    (
        "Turns and changes",
        &[
            command("undo", "[N]", "Take back the last turn, or N, with the edits", changes::undo),
            command("redo", "[N]", "Bring back what was undone", changes::redo),
            command("retry", "", "Undo the last turn and send its message again", changes::retry),
            command("edit", "", "Undo the last turn and edit its message", changes::edit),
            command("diff", "", "Show all that this session changed or staged", changes::diff),
            command("apply", "[FILE]", "Write staged changes", changes::apply),
            command("discard", "[FILE]", "Drop staged changes", changes::discard),
            command("commit", "[MESSAGE]", "Commit hako's changes, and only those", changes::commit),
            command("autocommit", "[on|off]", "Commit after each turn, for this run", changes::autocommit),
        ],
    ),
    (
        "Sessions",
        &[
            command("clear", "", "Start afresh; the old session can be resumed", |context, _| {
                sessions::session(context, "new")
            }),
            command("compact", "", "Replace the conversation with a summary", sessions::compact),
            command("session", "[new]", "Show this session, or start a new one", sessions::session),
            command("sessions", "", "List this folder's sessions", sessions::sessions),
            command("resume", "ID", "Go on with one of them", sessions::resume),
            command(
                "history",
                "[local|global]",
                "List the last 50 requests, here or anywhere",
                sessions::history,
            ),
        ],
    ),
    (
        "Tools",
        &[
            command("tools", "[on|off]", "List the tools, or switch them all", tools::tools),
            command("toolgate", "[on|off]", "When on, small talk gets no tool calls", tools::gate),
            command(
                "toolmode",
                "[auto|native|react]",
                "Show or set how the model calls tools",
                providers::tool_mode,
            ),
            command(tools::CALL, "TOOL KEY=VALUE...", "Run a tool by hand, as a turn", tools::call),
            command("jobs", "[stop N]", "List the background commands, or stop one", tools::jobs),
        ],
    ),
    (
        "Permissions",
        &[
            command("trust", "[revoke]", "Trust this folder, or stop trusting it", permissions::trust),
            command(
                "level",
                "[read-only|ask|default]",
                "Show or set what goes ahead unasked",
                permissions::level,
            ),
            command("allow", "COMMAND", "Allow commands that start like this", permissions::allow),
            command("deny", "COMMAND", "Refuse them, even with --yes", permissions::deny),
            command(
                "permissions",
                "[log|clear|reset]",
                "Show the rules or decisions, or drop them",
                permissions::permissions,
            ),
        ],
    ),
    (
        "Models",
        &[
            command("model", "[M]", "Show the model, or change it for this run", providers::model),
            command("models", "[PROVIDER] [TEXT]", "List the models, or those with TEXT", providers::models),
            command(
                "provider",
                "[PROVIDER]",
                "Show the provider, or change it for this run",
                providers::provider,
            ),
            command("providers", "", "List the providers", providers::providers),
            command(providers::LOGIN, "[PROVIDER]", "Check a key, and save it", providers::login),
            command("logout", "[PROVIDER]", "Remove a saved key", providers::logout),
            command("accounts", "", "Show where each provider's key comes from", providers::accounts),
        ],
    ),
    (
        "Context",
        &[
            command("add", "PATH...", "Add files, globs, FILE:10-20, images or sources", context::add),
            command("drop", "[PART...]", "Drop them, or all that you added", context::drop),
            command("context", "", "List each part of the prompt with its tokens", context::show),
            command("find-code", "TEXT", "Find definitions by a symbol or plain words", code::find),
        ],
    ),
    (
        "The library",
        &[
            command("docs-find", "TEXT", "Search the library", library::find),
            command("docs-add", "N...|TEXT", "Add those sections, or the best for TEXT", context::add_docs),
            command("docs-drop", "[N...|TEXT]", "Drop those docs, or all", context::drop_docs),
            command(
                "docs-guess",
                "[TEXT]",
                "Add what bears on TEXT or the last request",
                context::guess_docs,
            ),
            command("auto-docs", "[on|off]", "Attach that to each request, for this run", context::auto_docs),
            command("errors", "[add|import|find|rm]", "List, keep or find known errors", library::errors),
        ],
    ),
    (
        "Guidance",
        &[
            command("stack", "", "Show the languages and dependencies", guidance::stack),
            command("modes", "", "List the modes", guidance::modes),
            command("mode", "[off] MODE", "Switch one on or off for this session", guidance::mode),
            command("rules", "", "List the rules, and when each applies", guidance::rules),
            command("gen-rule", "TEXT", "Draft a rule, and save it if you agree", guidance::generate_rule),
            command("guides-gen", "", "Write AGENTS.md", guidance::generate_guide),
            command("guides-update", "", "Rewrite hako's stretch of the guide", guidance::update_guide),
            command("docs-gen", "[TOPIC]", "Write a page on TOPIC, or on the API", guidance::generate_docs),
            command("skills", "[reload|search|doc]", "List, search or show the skills", skills::in_session),
            command("skill", "install|uninstall|load|validate", "Do that with one", skills::in_session),
        ],
    ),
    (
        "Settings",
        &[
            command("think", "[on|off]", "Let a local model think first, for this run", settings::think),
            command("theme", "[THEME]", "Show the theme, or change it for good", settings::theme),
            command("reset", "", "Put the settings back as they were at launch", settings::reset),
        ],
    ),
];

const BESIDES: &str = "
!COMMAND runs a command, and offers its output to the conversation.
Alt-Enter adds a line, TAB completes, Ctrl-R searches, Ctrl-X Ctrl-E opens
$EDITOR, Shift-TAB changes the level, Esc interrupts, and Ctrl-D leaves.";

impl Command {
    pub fn all() -> impl Iterator<Item = &'static Self> {
        GROUPS.iter().flat_map(|(_, commands)| *commands)
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        Self::all().find(|command| command.names.split(' ').any(|known| known.eq_ignore_ascii_case(name)))
    }

    /// The name that is the fewest typing errors from `name`, and how many that is.
    pub fn nearest(name: &str) -> (usize, &'static str) {
        let name: String = name.to_lowercase().chars().take(40).collect();
        let distance = |known: &'static str| {
            (if known.starts_with(&name) { 1 } else { strsim::damerau_levenshtein(known, &name) }, known)
        };
        let names = Self::all().flat_map(|command| command.names.split(' ')).filter(|known| known.len() > 1);
        names.map(distance).min_by_key(|&(distance, _)| distance).expect("there are commands")
    }

    pub fn name(&self) -> &'static str {
        self.names.split(' ').next().unwrap_or_default()
    }

    pub fn usage(&self) -> String {
        format!(":{} {}", self.name(), self.argument).trim_end().into()
    }
}

fn help(context: Context, _: &str) -> Result<Response> {
    let row = |usage: String, help: &str| format!(" {usage:30} {help}");
    let own = own::all(context.agent).map(|own| row(format!(":{}", own.name), &one_line(&own.description)));
    let mut own = own.peekable();
    let title = own.peek().map(|_| "Your own".into());
    let group = |(title, commands): &'static (&str, &[Command])| {
        let rows = commands.iter().map(|command| row(command.usage(), command.help));
        [title.to_string()].into_iter().chain(rows)
    };
    say_lines(GROUPS.iter().flat_map(group).chain(title).chain(own).chain([BESIDES.into()]), "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reference_page_is_the_table() {
        let row =
            |command: &Command| format!("| `{}` | {} |\n", command.usage().replace('|', "\\|"), command.help);
        let section = |(title, commands): &(&str, &[Command])| {
            format!(
                "## {title}\n\n| Command | Effect |\n|---|---|\n{}\n",
                commands.iter().map(row).collect::<String>()
            )
        };
        let tables = GROUPS.iter().map(section).collect::<String>() + "## Details";
        assert!(
            include_str!("../../docs/commands.md").contains(&tables),
            "docs/commands.md must have:\n{tables}"
        );
    }
}
