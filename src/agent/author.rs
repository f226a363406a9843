//! Writes guides, docs and rules. Code supplies the facts, and the model only the prose around them.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{Agent, clues, instructions, results::failure_report};
use crate::{
    config::Level,
    context::{guides, rules},
    event::{Event, Frontend},
    git,
    map::CodeMap,
    markup::{Markup, fence},
    message::Reply,
    permit::{Leave, Need, reads_freely},
    plugin::manifest::Trigger,
    session::Record,
    version::split_version,
    words::{self, clip},
    workspace::{
        Place, Revision, shelf,
        text::{self, plain},
    },
};

const MAX_PROSE_BYTES: usize = 900;
const MAX_RULE_BYTES: usize = 300;
/// A guide is read with every request.
const MAX_LAYOUT_BYTES: usize = 700;
const MAX_REFERENCE_BYTES: usize = 100_000;
const MAX_LISTED: usize = 20;
const MARKS: [&str; 2] = ["hako writes from here", "hako writes up to here"];

/// A title, and the text under it.
type Chapter = (&'static str, String);

impl Agent {
    /// Writes hako's own stretch of the project's guide, and leaves the rest. Returns what to tell the user.
    pub fn write_guide(&mut self, may_exist: bool, front: &mut dyn Frontend) -> Result<String> {
        let project = self.around.project().context("this folder is not a trusted project")?;
        let names: Vec<_> = guides::files(project).iter().map(|path| project.name(path)).collect();
        let is_marked =
            |name: &&String| project.read(&project.root.join(name)).is_ok_and(|text| text.contains(MARKS[0]));
        let shared = names.iter().find(|name| !name.starts_with(".hako/"));
        let existing = names.iter().find(is_marked).or(shared).or(names.first().filter(|_| may_exist));
        let name = existing.map_or("AGENTS.md", String::as_str);
        ensure!(may_exist || existing.is_none(), "{name} is there already; :guides-update adds to it");

        let (file, stack) = (self.workspace.locate(name)?, self.around.stack.to_string());
        let readme = shelf::find(&project.root, "README.md").and_then(|path| project.read(&path).ok());
        let checks = self.around.rules.modes_on(&self.situation());
        let checks = checks
            .iter()
            .flat_map(|(mode, _)| &mode.checks)
            .map(|(purpose, line)| format!("- {purpose}: `{line}`\n"));
        let (checks, layout) =
            (checks.collect(), CodeMap::open(self.workspace.root())?.outline("", MAX_LAYOUT_BYTES));
        let docs = self.find_docs(&stack, false, 100, front)?;
        let is_ours = |cover: &String| self.around.stack.has(split_version(cover).0);
        let mut sources: Vec<_> = docs
            .iter()
            .filter(|section| section.covers.iter().any(is_ours))
            .map(|section| format!("- {}\n", citation(&section.source)))
            .collect();
        sources.sort();
        sources.dedup();
        let facts = [
            ("Stack", clip(&stack, MAX_PROSE_BYTES, " and more")),
            ("Usual checks", checks),
            ("Code", listing(&layout)),
            ("Docs in the library", sources.concat()),
        ];
        let readme = ("README", listing(&clip(&readme.unwrap_or_default(), 2 * MAX_PROSE_BYTES, "")));
        let overview =
            self.compose(&[&facts[..], &[readme]].concat(), instructions::OVERVIEW, MAX_PROSE_BYTES, front)?;
        self.write_stretch(&file, &[&[("Overview", overview)], &facts[..]].concat(), front)
    }

    /// A page on a topic, or without one a reference to the project's API.
    pub fn write_docs(&mut self, topic: &str, front: &mut dyn Frontend) -> Result<String> {
        ensure!(self.permissions.trusted, "this folder is not trusted");
        let (map, room) = (CodeMap::open(self.workspace.root())?, self.report_bytes() / 4);
        let (code, excerpt) = match topic {
            "" => (map.outline("", MAX_REFERENCE_BYTES), map.outline("", room)),
            _ => (
                map.find(topic, MAX_LISTED).iter().map(|hit| format!("{hit}\n")).collect(),
                map.outline(topic, room),
            ),
        };
        let sections = if topic.is_empty() { Vec::new() } else { self.find_docs(topic, false, 3, front)? };
        ensure!(
            !code.is_empty() || !sections.is_empty(),
            "neither the code map nor the library has anything on that"
        );
        let docs: String =
            sections.iter().map(|section| format!("{}\n{}\n\n", section.title, section.text)).collect();
        let material = [("Code", listing(&excerpt)), ("Docs", listing(&clip(&docs, room, "")))];
        let question =
            if topic.is_empty() { instructions::OVERVIEW.into() } else { instructions::explain(topic) };
        let prose = self.compose(&material, &question, 3 * MAX_PROSE_BYTES, front)?;
        let reading = sections
            .iter()
            .map(|section| format!("- {} ({})\n", section.title, citation(&section.source)))
            .collect();
        let file = self.workspace.locate(&format!("docs/{}.md", slug(topic).unwrap_or("api".into())))?;
        self.write_stretch(
            &file,
            &[("Overview", prose), ("Definitions", listing(&code)), ("See also", reading)],
            front,
        )
    }

    /// The trigger is whatever `wish` names of the stack, and any pattern in it such as `*.sql`.
    pub fn write_rule(&mut self, wish: &str, front: &mut dyn Frontend) -> Result<String> {
        ensure!(self.around.project().is_some(), "this folder is not a trusted project");
        ensure!(self.permissions.policy.level > Level::ReadOnly, "the level is read-only");
        let words = wish
            .split_whitespace()
            .map(|word| word.trim_matches(['`', '"', '\'', ',', ':', '(', ')']).trim_suffix('.'));
        let those = |is_meant: &dyn Fn(&str) -> bool| {
            words.clone().filter(|word| is_meant(word)).map(String::from).collect()
        };
        let stack = &self.around.stack;
        let when = Trigger {
            stack: those(&|word| stack.has(word) && !stack.depends_on(word)),
            dependency: those(&|word| stack.depends_on(word)),
            files: those(&|word| word.contains("*.") || word.contains("/*")),
        };
        when.check()?;
        let rule = self.compose(&[], &instructions::rule(wish), MAX_RULE_BYTES, front)?;
        let content = rules::file_text(&when, if rule.is_empty() { wish } else { &rule });
        let name = slug(&clues::terms(wish).join(" ")).unwrap_or("rule".into());
        let mut names = [name.clone()].into_iter().chain((2..).map(|number| format!("{name}-{number}")));
        let path = |name| format!("{}/{name}.md", rules::FOLDER);
        let free =
            names.find_map(|name| Some(path(name)).filter(|path| !self.workspace.root().join(path).exists()));
        let file = self.workspace.locate(&free.expect("numbers do not run out"))?;
        ensure!(file.name.starts_with(rules::FOLDER), "{} is a link", rules::FOLDER);
        let revision = Revision { before: None, after: Some(content.into()) };
        let diff = revision.diff();
        front.show(Event::Proposed(&diff));
        match self.permissions.confirm(&format!("Save this as {}?", file.name), front)? {
            true => self.write_as_a_turn(&file, &revision, &diff, Leave::Personal, front),
            false => Ok("The rule is not saved.".into()),
        }
    }

    fn compose(
        &mut self,
        material: &[Chapter],
        question: &str,
        most_bytes: usize,
        front: &mut dyn Frontend,
    ) -> Result<String> {
        let question = format!("{}{question}", render(material, Markup::Markdown));
        let reply = self
            .delegate(front, |agent, _, front| agent.ask_aside(Vec::new(), &question, most_bytes, front))?;
        // A block that was cut off would swallow whatever follows it.
        Ok(reply.split("```").next().unwrap_or_default().trim().into())
    }

    fn write_stretch(
        &mut self,
        file: &Place,
        chapters: &[Chapter],
        front: &mut dyn Frontend,
    ) -> Result<String> {
        if !reads_freely(file) {
            self.permissions.obtain(Need::Read(file), &self.workspace, front)?;
        }
        let (before, markup) = (self.workspace.read(file)?, Markup::of(Path::new(&file.name)));
        let [open, close] = MARKS.map(|mark| match markup {
            Markup::Markdown => format!("<!-- {mark} -->"),
            Markup::Org => format!("# {mark}"),
        });
        let (stored, body) = (before.as_deref().unwrap_or_default(), render(chapters, markup));
        let (old, stretch) =
            (plain(stored), format!("{open}\n\n{}{close}", body.replace(&close, "").replace(&open, "")));
        let end = old.find(&close).map(|at| at + close.len());
        let after = match end.and_then(|end| Some(old[..end].rfind(&open)?..end)) {
            Some(earlier) => text::splice(stored, earlier, &stretch),
            None => {
                let gap = "\n".repeat(if old.is_empty() { 0 } else { 2 - usize::from(old.ends_with('\n')) });
                text::splice(stored, old.len()..old.len(), &format!("{gap}{stretch}\n"))
            }
        };
        let revision = Revision { after: Some(after.with_context(|| file.name.clone())?), before };
        if revision.before == revision.after {
            return Ok(format!("{} is up to date.", file.name));
        }
        let diff = revision.diff();
        let leave = self.permissions.obtain(Need::Change(file, &diff), &self.workspace, front)?;
        self.write_as_a_turn(file, &revision, &diff, leave, front)
    }

    /// So that `:undo` takes it back.
    fn write_as_a_turn(
        &mut self,
        file: &Place,
        revision: &Revision,
        diff: &str,
        leave: Leave,
        front: &mut dyn Frontend,
    ) -> Result<String> {
        let request = format!("Write {}.", file.name);
        (self.counted, self.unanswered) = (None, None);
        self.begin_turn(&request, "", request.clone());
        let report = self.revise(file, revision, diff, leave, front);
        // The model has not seen what was written.
        self.workspace.seen.forget(false);
        let text = report.as_ref().map_or_else(failure_report, String::clone);
        self.session.record(Record::Reply(Reply { text, ..Reply::default() }));
        report.inspect(|_| self.after_turn(front))
    }
}

/// What is written here gets committed, so it names no folder of the user's, and no query with a token in it.
fn citation(source: &str) -> &str {
    if source.starts_with('/') { git::name(source) } else { source.split('?').next().unwrap_or(source) }
}

fn listing(text: &str) -> String {
    if text.trim().is_empty() { String::new() } else { fence::block("", text) }
}

fn render(chapters: &[Chapter], markup: Markup) -> String {
    let mark = if markup == Markup::Org { "*" } else { "##" };
    let filled = chapters.iter().filter(|(_, text)| !text.trim().is_empty());
    filled.map(|(title, text)| format!("{mark} {title}\n\n{}\n\n", text.trim())).collect()
}

fn slug(text: &str) -> Option<String> {
    let words: Vec<_> = words::words(text).take(5).map(str::to_lowercase).collect();
    Some(clip(&words.join("-"), 60, "")).filter(|slug| !slug.is_empty())
}
