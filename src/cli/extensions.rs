//! `hako skill`, `hako plugin`, and the web commands of plugins.

use std::{env, ffi::OsString, path::PathBuf, sync::Arc};

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::json;

use super::{Arguments, bad_usage, table::Flag};
use crate::{
    command,
    context::{self, skills},
    event::{Event, Frontend},
    git,
    permit::trust,
    plugin::{self, Plugin, Setting, manage},
    term::Terminal,
    workspace::{package, shelf::Shelf},
};

pub const TRUST: Flag = Flag("--trust", "", "Trust this folder's plugins and skills for this run");

/// What the user's folders hold, and the current folder if it is trusted.
fn load<T>(trusts: bool, terminal: &mut Terminal, load: fn(&[Shelf], &mut Vec<String>) -> T) -> Result<T> {
    let (folder, mut problems) = (env::current_dir()?, Vec::new());
    let project = (trusts || trust::is_granted(&folder)?).then_some(&*folder);
    let loaded = load(&context::shelves(project, Some(context::home()?)), &mut problems);
    problems.iter().for_each(|problem| terminal.show(Event::Warning(problem)));
    Ok(loaded)
}

pub fn plugins(arguments: &Arguments, terminal: &mut Terminal) -> Result<Vec<Arc<Plugin>>> {
    load(arguments.has("--trust"), terminal, plugin::load)
}

pub fn skill(verb: &str, arguments: &Arguments, terminal: &mut Terminal) -> Result<()> {
    let operand = match verb {
        "list" => arguments.exactly([]).map(|_| String::new())?,
        "search" => super::library::words(arguments)?,
        _ => arguments.exactly(["the skill"])?[0].to_string_lossy().into(),
    };
    let all = load(arguments.has("--trust"), terminal, skills::load)?;
    let report = terminal.while_busy(|_| command::skills::run(verb, &operand, &all))?;
    Ok(terminal.print_line(&report)?)
}

fn name(arguments: &Arguments) -> Result<String> {
    Ok(arguments.exactly(["PLUGIN"])?[0].to_string_lossy().into())
}

fn describe(plugin: &Plugin) -> String {
    let owner = if plugin.is_projects { " (this project's)" } else { "" };
    let contents: String = plugin.manifest.contents().iter().map(|row| format!("\n  {row}")).collect();
    format!("{}{owner}  {}{contents}", plugin.name, plugin.manifest.description)
}

pub fn list_plugins(arguments: &Arguments, terminal: &mut Terminal) -> Result<()> {
    arguments.exactly([])?;
    let all = plugins(arguments, terminal)?;
    let rows: Vec<_> =
        all.iter().filter(|plugin| !plugin.folder.is_empty()).map(|plugin| describe(plugin)).collect();
    Ok(terminal.print_line(&if rows.is_empty() {
        "There are no plugins.".into()
    } else {
        rows.join("\n")
    })?)
}

pub fn new_plugin(arguments: &Arguments, terminal: &mut Terminal) -> Result<()> {
    let folder = manage::create(&context::home()?, &name(arguments)?)?;
    Ok(terminal.print_line(&folder.display().to_string())?)
}

pub fn install_plugin(arguments: &Arguments, terminal: &mut Terminal) -> Result<()> {
    let (source, home) = (arguments.exactly(["SOURCE"])?[0].to_string_lossy(), context::home()?);
    let plugin = terminal.while_busy(|_| manage::install(&home, &source))?;
    Ok(terminal.print_line(&format!("Installed {}", describe(&plugin)))?)
}

pub fn update_plugins(arguments: &Arguments, terminal: &mut Terminal) -> Result<()> {
    let (home, mut has_failed) = (context::home()?, false);
    let only = (!arguments.operands.is_empty()).then(|| name(arguments)).transpose()?;
    for folder in manage::installed(&home, only.as_deref())? {
        let name = folder.file_name().unwrap_or_default().display();
        match terminal.while_busy(|_| manage::update(&home, &folder)) {
            Ok(state) => terminal.print_line(&format!("{name} {state}"))?,
            Err(error) => {
                has_failed = true;
                terminal.error(&error.context(name.to_string()));
            }
        }
    }
    ensure!(!has_failed, "not every plugin was updated");
    Ok(())
}

pub fn remove_plugin(arguments: &Arguments, terminal: &mut Terminal) -> Result<()> {
    let name = name(arguments)?;
    let folder: PathBuf = manage::installed(&context::home()?, Some(&name))?.remove(0);
    if !git::has_origin(&folder) && !folder.is_symlink() {
        let answer =
            terminal.choose(&format!("This may be the only copy of {name}. Delete it?"), &["no", "yes"])?;
        ensure!(answer != Some(0), "{name} stays");
    }
    package::remove(&folder)?;
    Ok(terminal.print_line(&format!("Removed {name}"))?)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Page {
    markdown: String,
}

/// `hako NAME WORD...`
pub fn web_command(name: &OsString, words: &[OsString], terminal: &mut Terminal) -> Result<()> {
    let all = load(false, terminal, plugin::load)?;
    let mut commands = all.iter().flat_map(|plugin| plugin.manifest.web.iter().map(move |web| (plugin, web)));
    let found = commands.find(|(_, web)| *name == *web.name);
    let (plugin, web) = found.ok_or_else(|| bad_usage(format!("unexpected argument {}", name.display())))?;
    let words: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
    let (input, folder) =
        (json!({ "event": "web", "name": web.name, "arguments": words }), env::current_dir()?);
    let setting = Setting { project: &folder, sandbox: None };
    let Page { markdown } = terminal.while_busy(|terminal| plugin.run(&web.run, input, setting, terminal))?;
    Ok(terminal.print_line(markdown.trim_end())?)
}
