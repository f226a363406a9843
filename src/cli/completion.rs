//! Completion for shells. Each script only hands the words so far to `hako --complete`, and offers files
//! when that prints nothing.

use std::{env, ffi::OsString};

use anyhow::Result;

use super::{Arguments, bad_usage, table::Subcommand};
use crate::{
    command::completion::{models, sessions},
    config::ANIMATIONS,
    term::Terminal,
};

pub const FLAG: &str = "--complete";

const SCRIPTS: [(&str, &str); 3] = [
    (
        "bash",
        r#"_hako() {
  COMPREPLY=()
  while IFS= read -r choice; do
    COMPREPLY+=("$(printf %q "$choice")")
  done < <(hako --complete "${COMP_WORDS[@]:1:COMP_CWORD}")
}
complete -o default -F _hako hako"#,
    ),
    (
        "zsh",
        r#"#compdef hako
_hako() {
  local -a choices
  choices=(${(f)"$(hako --complete "${(@)words[2,CURRENT]}")"})
  if (( $#choices )); then compadd -a choices; else _files; fi
}
if [[ $funcstack[1] == _hako ]]; then _hako "$@"; else compdef _hako hako; fi"#,
    ),
    (
        "fish",
        r#"function __hako_choices
    set -l word (commandline -ct)
    set -l choices (hako --complete (commandline -opc)[2..] "$word")
    if set -q choices[1]
        printf '%s\n' $choices
    else
        __fish_complete_path "$word"
    end
end
complete -c hako -f -a '(__hako_choices)'"#,
    ),
];

pub fn script(arguments: &Arguments, terminal: &mut Terminal) -> Result<()> {
    let [shell] = arguments.exactly(["SHELL"])?;
    let script = SCRIPTS.iter().find(|(name, _)| shell == name);
    Ok(terminal.print_line(script.ok_or_else(|| bad_usage("the shells are bash, zsh and fish"))?.1)?)
}

/// Prints what the last of `words` could become.
pub fn complete(words: &[OsString], terminal: &mut Terminal) -> Result<()> {
    let Some((word, before)) = words.split_last() else { return Ok(()) };
    let (word, subcommand) = (word.to_string_lossy(), Subcommand::find(before));
    let (own, given) = (subcommand.words().len(), before.len());
    let flag = before
        .last()
        .and_then(|last| subcommand.all_flags().find(|flag| flag.has_spelling(&last.to_string_lossy())));
    let choices = match flag.map(|flag| flag.1).filter(|value| !value.is_empty()) {
        Some(value) => values(value),
        None if word.starts_with('-') => {
            subcommand.all_flags().flat_map(|flag| flag.0.split(' ')).map(String::from).collect()
        }
        None if given > own => Vec::new(),
        None => {
            let mut next: Vec<_> = subcommand
                .family()
                .filter_map(|other| other.words().get(own).map(|&word| word.into()))
                .collect();
            next.dedup();
            next.extend(subcommand.usage.split(' ').nth(own).into_iter().flat_map(values));
            next
        }
    };
    let wanted = choices.iter().filter(|choice| choice.starts_with(&*word));
    Ok(terminal.print(&wanted.map(|choice| format!("{choice}\n")).collect::<String>())?)
}

fn values(placeholder: &str) -> Vec<String> {
    match placeholder {
        "M" => models(),
        "NAME" => models().into_iter().filter(|name| !name.contains('/')).collect(),
        "LEVEL" => ["read-only", "ask", "default"].map(String::from).into(),
        "STYLE" => ANIMATIONS.map(|(name, _)| name.into()).into(),
        "SHELL" => SCRIPTS.map(|(name, _)| name.into()).into(),
        "ID" => sessions(&env::current_dir().unwrap_or_default()),
        _ => Vec::new(),
    }
}
