//! Turns the files that a reply retypes into write actions, unless that would lose the user's lines.

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};

use super::{
    excerpt,
    intent::{Intent, Task},
    named::labelled,
    spacing::with_spacing_of,
};
use crate::{
    markup::fence::{Fences, Line},
    tool::{Action, Change},
    workspace::{Place, Workspace, text::plain},
};

struct Block<'a> {
    /// The last line of prose before it.
    label: &'a str,
    content: String,
    closed: bool,
}

/// The error tells the model what to send instead.
pub fn actions(reply: &str, task: &Task, workspace: &Workspace) -> Result<Vec<Action>> {
    if !task.accepts_files {
        return Ok(Vec::new());
    }
    let blocks = blocks(reply);
    let mut files: Vec<_> =
        blocks.iter().filter_map(|block| Some((labelled(block.label, workspace)?, block))).collect();
    if let ([], [block], Some(target)) = (&files[..], &blocks[..], &task.target) {
        files.push((target.clone(), block));
    }
    let mut written = HashSet::new();
    let action = |(file, block): (Place, &Block)| {
        let name = &file.name;
        ensure!(block.closed, "The code block for {name} does not end. Send the complete file.");
        ensure!(
            written.insert(file.real.clone()),
            "There are two code blocks for {name}. Send the complete file once."
        );
        // Nothing is permitted yet, so feedback may quote only a file that the model has seen.
        let part = task.part.clone().filter(|_| task.target.as_ref() == Some(&file));
        let (old, new) = match &part {
            Some(part) => (part.clone(), excerpt::at_depth_of(part, &block.content)),
            None => (plain(workspace.read_if_given(&file).unwrap_or_default()), block.content.clone()),
        };
        if let Some(lost) = first_loss(&old, &new, task.intent) {
            bail!(
                "That is only part of {name}: it lacks `{lost}`. Send the complete file, with the change and all its other lines."
            );
        }
        let spaced = with_spacing_of(&old, &new);
        // If spacing is all that changed, it is what was asked for.
        let mut content = if task.intent == Intent::Shrink || spaced == old { new } else { spaced };
        // A code block always ends its last line, whether or not the file does.
        if !old.is_empty() && !old.ends_with('\n') && content.ends_with('\n') {
            content.pop();
        }
        let change = match part {
            Some(old) => Change::Edit { old, new: content, whole_lines: true },
            None => Change::Write { content },
        };
        Ok(Action::Change(file, change))
    };
    files.into_iter().map(action).collect()
}

/// Whether a reply is the task's file as it already is.
pub fn is_unchanged(reply: &str, task: &Task, workspace: &Workspace) -> bool {
    let old = task.part.clone().or_else(|| workspace.read_if_given(task.target.as_ref()?).map(plain));
    matches!((old, &blocks(reply)[..]), (Some(old), [block]) if old.trim_end() == excerpt::at_depth_of(&old, &block.content).trim_end())
}

fn blocks(reply: &str) -> Vec<Block<'_>> {
    let (mut blocks, mut fences, mut label) = (Vec::<Block>::new(), Fences::default(), "");
    for line in reply.lines() {
        match (fences.classify(line), blocks.last_mut()) {
            (Line::Opens, _) => blocks.push(Block {
                label: std::mem::take(&mut label),
                content: String::new(),
                closed: false,
            }),
            (Line::Code, Some(block)) => block.content.extend([line, "\n"]),
            (Line::Closes, Some(block)) => block.closed = true,
            _ if line.trim().is_empty() => {}
            _ => label = line,
        }
    }
    blocks
}

/// Small models often send just the part that they changed. Returns a line that such a reply lacks.
fn first_loss<'a>(old: &'a str, new: &str, intent: Intent) -> Option<&'a str> {
    let lines =
        |text| str::lines(text).map(str::trim).filter(|line| !line.is_empty()).collect::<HashSet<_>>();
    let (old_lines, new_lines) = (lines(old), lines(new));
    let (lost, gained) = (old_lines.difference(&new_lines).count(), new_lines.difference(&old_lines).count());
    let mostly_lost = 2 * lost > old_lines.len();
    let partial = match intent {
        Intent::Shrink => new_lines.is_empty() || (lost > 3 && 3 * new.len() < old.len()),
        Intent::Add => lost > gained || (mostly_lost && new_lines.len() <= old_lines.len()),
        _ => lost > gained + 1 || (mostly_lost && 2 * new.len() < old.len()),
    };
    old.lines().map(str::trim).find(|line| partial && !line.is_empty() && !new_lines.contains(line))
}
