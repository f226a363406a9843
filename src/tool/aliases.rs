//! The names that models learned elsewhere. Letter case, `_` and `-` make no difference.

/// Each row is hako's name, then the others.
type Table = &'static [&'static str];

pub const TOOLS: Table = &[
    "read_file read view view_file open_file cat file_read read_text_file get_file web_fetch fetch_url read_url",
    "list_dir ls list list_directory list_files list_folder",
    "search grep rg ripgrep grep_search grep_files search_files search_code search_file_content",
    "edit_file edit replace str_replace search_replace replace_in_file replace_string_in_file file_edit insert",
    "write_file write create create_file write_to_file save_file file_write",
    "run_shell bash sh shell run exec execute terminal run_command exec_command execute_command execute_bash \
     shell_command run_shell_command run_terminal_cmd run_in_terminal",
    "read_skill skill load_skill use_skill activate_skill",
];

/// One tool that does the work of several, and names which in its `command`.
const EDITORS: Table = &["text_editor str_replace_based_edit_tool str_replace_editor"];

/// Stands for parameters that can be passed over without changing what a call does.
pub const IGNORED: &str = "description";

pub const PARAMETERS: Table = &[
    "path file file_path file_name target_file absolute_path relative_path dir directory dir_path folder url",
    "skill skill_name",
    "offset start_line from_line line_start",
    "limit max_lines num_lines line_count",
    "end_line to_line line_end",
    "view_range",
    "pattern query regex",
    "old old_string old_str old_text old_content search find",
    "new new_string new_str new_text new_content replace replacement insert_text",
    "insert_line",
    "content contents file_text file_content text data",
    "cmd command script command_line",
    "timeout timeout_seconds timeout_secs",
    "timeout_ms",
    "background run_in_background is_background",
    // An edit wants one match whatever `replace_all` says.
    "description explanation reason justification instruction instructions thought requires_approval \
     overwrite replace_all expected_replacements",
];

pub fn canonical(table: Table, name: &str) -> Option<&'static str> {
    let letters = |name: &str| name.replace(['_', '-'], "").to_lowercase();
    let wanted = letters(name);
    table.iter().find(|row| row.split(' ').any(|known| letters(known) == wanted))?.split(' ').next()
}

pub fn is_editor(name: &str) -> bool {
    canonical(EDITORS, name).is_some()
}
