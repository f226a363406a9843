//! SEARCH/REPLACE blocks in a reply, which are `edit_file` in another form.

use anyhow::{Context, Result, anyhow, ensure};

use super::{
    Agent, Next,
    intent::{Intent, Task},
    named::labelled,
};
use crate::{
    event::{Event, Frontend},
    interrupt,
    tool::{Action, Change},
    workspace::Workspace,
};

pub fn opens(line: &str) -> bool {
    is_marker(line, '<', "SEARCH")
}

pub fn closes(line: &str) -> bool {
    is_marker(line, '>', "REPLACE")
}

/// Models miscount the seven signs.
fn is_marker(line: &str, sign: char, word: &str) -> bool {
    let rest = line.trim_start_matches(sign);
    (5..=9).contains(&(line.len() - rest.len())) && rest.trim().eq_ignore_ascii_case(word)
}

impl Agent {
    /// `None` if the reply has no blocks that are meant as edits.
    pub(super) fn apply_blocks(
        &mut self,
        task: &Task,
        reply: &str,
        front: &mut dyn Frontend,
    ) -> Result<Option<Next>> {
        // In a file that is being retyped, a block is only text.
        if self.edit_form().is_none()
            || task.is_small_talk
            || task.opening.is_some()
            || !reply.lines().any(opens)
        {
            return Ok(None);
        } else if task.intent == Intent::Ask {
            front.show(Event::Notice("the request reads as a question, so these edits were not applied"));
            return Ok(None);
        }
        let mut reports = Vec::new();
        let actions = actions(reply, task, &self.workspace).inspect_err(|_| self.usage.malformed += 1);
        let applied = actions.and_then(|actions| {
            actions.iter().try_for_each(|action| {
                self.perform(action, front).map(|outcome| reports.push(outcome.report))
            })
        });
        interrupt::check()?;
        Ok(Some(match (applied, reports.len()) {
            (Ok(()), _) => {
                reports.dedup();
                Next::Answer(reports.join("\n"))
            }
            (Err(error), 0) => self.correct(&anyhow!("No block was applied: {error:#}"), front),
            (Err(error), done) => self.correct(
                &anyhow!("Only the blocks before block {} were applied: {error:#}", done + 1),
                front,
            ),
        }))
    }
}

fn actions(reply: &str, task: &Task, workspace: &Workspace) -> Result<Vec<Action>> {
    let (mut actions, mut lines, mut label, mut file) = (Vec::new(), reply.lines(), "", task.subject.clone());
    while let Some(line) = lines.next() {
        if !opens(line) {
            label = if line.trim().is_empty() || line.trim().starts_with("```") { label } else { line };
            continue;
        }
        let length = lines.clone().position(closes).context("a block has no `>>>>>>> REPLACE` line")?;
        let body: Vec<_> = lines.by_ref().take(length).collect();
        lines.next();
        let parts: Vec<_> = body.split(|line| line.trim_end() == "=======").collect();
        ensure!(
            parts.len() == 2 && !body.iter().any(|line| opens(line)),
            "a block needs exactly one `=======` line"
        );
        let [old, new] =
            [parts[0], parts[1]].map(|lines| lines.iter().flat_map(|line| [line, "\n"]).collect());
        // "Now in `b.py`:" names a file too, and must not be taken for the last one.
        let label = std::mem::take(&mut label);
        let mut mentioned = label
            .split_whitespace()
            .filter_map(|word| labelled(word, workspace))
            .filter(|file| workspace.has_file(file));
        file = labelled(label, workspace).or_else(|| mentioned.next_back()).or(file);
        let file = file.clone().context("put the file's path on a line of its own before the block")?;
        actions.push(Action::Change(file, Change::Edit { old, new, whole_lines: true }));
    }
    Ok(actions)
}
