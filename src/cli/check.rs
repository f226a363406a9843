//! `hako check`

use std::{env, io::IsTerminal};

use anyhow::{Result, ensure};

use super::{Arguments, agent::with_model};
use crate::{
    command::check::{Finding, Grade, findings},
    config::{Settings, variable},
    event::Warnings,
    permit::trust,
    term::Terminal,
};

pub fn check(arguments: &Arguments, terminal: &mut Terminal) -> Result<()> {
    arguments.exactly([])?;
    let (launch, folder, mut warnings) = (with_model(arguments)?, env::current_dir()?, Warnings::default());
    let loaded = launch.settings(trust::is_granted(&folder)?.then_some(&*folder), &mut warnings);
    let warning = |warning| Finding::poor("settings", warning, "correct or remove that line");
    let mut all: Vec<_> = warnings.0.into_iter().map(warning).collect();
    match &loaded {
        Err(error) => {
            all.push(Finding::broken("settings", error, "correct it; the checks below use the defaults"))
        }
        Ok(_) if all.is_empty() => all.push(Finding::good("settings", "no problems")),
        Ok(_) => {}
    }
    let settings: Settings = loaded.unwrap_or_default();
    all.extend(terminal.while_busy(|_| findings(&settings, &folder, true)));
    all.push(screen(terminal));
    all.iter().try_for_each(|finding| terminal.print_line(&finding.to_string()))?;
    ensure!(all.iter().all(|finding| finding.grade != Grade::Broken), "the set-up needs fixing");
    Ok(())
}

fn screen(terminal: &Terminal) -> Finding {
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(variable);
    match (terminal.describe(), locale.filter(|locale| !locale.to_lowercase().contains("utf"))) {
        (Some(_), Some(locale)) => {
            Finding::poor("terminal", format!("the locale {locale} is not UTF-8"), "set LC_ALL=C.UTF-8")
        }
        (Some(state), None) => Finding::good("terminal", state),
        _ if std::io::stderr().is_terminal() => {
            Finding::poor("terminal", "TERM is dumb, so there is no line editor", "set TERM=xterm-256color")
        }
        _ => Finding::good("terminal", "none, so lines are plain"),
    }
}
