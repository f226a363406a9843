//! Gives the model what the library holds: sections, whole sources, and the solutions of known errors.

use anyhow::{Context, Result, ensure};

use super::{Agent, pins::Added};
use crate::{
    context::sources,
    event::{Event, Frontend},
    library::{self, Embedder, Library, Scope, Section},
    plugin::Plugin,
    provider::embedding,
    session::part::{Key, Kind, Part, Pin},
    tool,
    words::clip,
    workspace::shelf::Shelf,
};

const MAX_GUESSES: usize = 3;
const MAX_KNOWN_ERRORS: usize = 2;
const EMPTY: &str = "the library is empty; fill it with `hako import`";

fn text_of(section: &Section) -> String {
    format!("{} ({})\n\n{}\n", section.title, section.source, section.text.trim())
}

fn part_of(section: &Section) -> Part {
    Part::new(Kind::Doc.key(format!("doc:{}", section.id)), text_of(section))
}

impl Agent {
    /// The docs for the project's own versions come first. A guess has only what clearly bears on `text`.
    pub fn find_docs(
        &self,
        text: &str,
        is_a_guess: bool,
        most: usize,
        front: &mut dyn Frontend,
    ) -> Result<Vec<Section>> {
        let Some(library) = Library::existing()? else { return Ok(Vec::new()) };
        let packages = &self.around.stack.packages();
        let (scope, embedder) = (Scope { packages, only_those: is_a_guess }, self.embedder(front));
        let find = if is_a_guess { Library::guess } else { Library::search };
        find(&library, text, &scope, embedder.as_deref(), most, front)
    }

    /// `item` is a section's number, a source, or words for which the best section is added.
    pub fn add_docs(&mut self, item: &str, front: &mut dyn Frontend) -> Result<(Key, usize)> {
        self.provider.explore();
        if sources::is_source(item, &self.around.plugins) {
            return self.add_source(item, front);
        }
        let library = Library::existing()?.context(EMPTY)?;
        let section = match item.trim_prefix("doc:").trim_prefix('#').parse() {
            Ok(id) => library.section(id)?,
            Err(_) => self.find_docs(item, false, 1, front)?.pop(),
        };
        self.pin(Pin::Text(part_of(
            &section.with_context(|| format!("the library has no section for {item}"))?,
        )))
    }

    pub fn guess_docs(&mut self, text: &str, front: &mut dyn Frontend) -> Result<Added> {
        self.provider.explore();
        let sections = self.find_docs(text, true, MAX_GUESSES, front)?;
        sections.iter().map(|section| self.pin(Pin::Text(part_of(section)))).collect()
    }

    pub fn is_in_library(&self, source: &str) -> Result<bool> {
        Library::existing()?.map_or(Ok(false), |library| Ok(!library.sections_of(source)?.is_empty()))
    }

    /// Fetches a source into the library. A package that is there already is not fetched again.
    pub fn import(&mut self, source: &str, front: &mut dyn Frontend) -> Result<Vec<Section>> {
        let mut library = Library::open()?;
        let stored = if library::is_package(source) { library.sections_of(source)? } else { Vec::new() };
        if !stored.is_empty() {
            return Ok(stored);
        }
        let fetched = sources::fetch(source, self.workspace.root(), &self.around.plugins, front)?;
        library.import(&fetched, &[], self.embedder(front).as_deref(), front)?;
        library.sections_of(&fetched.source)
    }

    /// Imports a file or folder that a plugin brings along, and no other.
    pub fn own_docs(&mut self, plugin: &Plugin, path: &str, front: &mut dyn Frontend) -> Result<()> {
        let real = Shelf::confined_to(&plugin.folder)?.check(&plugin.folder.join(path))?;
        let fetched = library::fetch(&real.to_string_lossy(), &plugin.folder, front)?;
        Library::open()?.import(&fetched, &[], self.embedder(front).as_deref(), front).map(drop)
    }

    /// Adds a source from its start, for as long as it fits.
    pub(super) fn add_source(&mut self, source: &str, front: &mut dyn Frontend) -> Result<(Key, usize)> {
        let sections = self.import(source, front)?;
        let name = &sections.first().with_context(|| format!("{source} has no text"))?.source;
        let (key, mut text) = (Kind::Doc.key(name), format!("{name}\n"));
        let mut add = |section: &&Section| {
            let longer = format!("{text}\n{}\n", section.text.trim());
            let fits = longer.len() <= self.report_bytes()
                && self.admit(&Part::new(key.clone(), &longer), &mut self.room_left()).is_ok();
            fits.then(|| text = longer).is_some()
        };
        let (count, all) = (sections.iter().take_while(&mut add).count(), sections.len());
        ensure!(count > 0, "{name} is in the library, but does not fit in the context; see :context");
        if let Some(Section { title, .. }) = sections.get(count) {
            let rest = format!("{} of {all} sections, from \"{title}\" on, do not fit", all - count);
            front.show(Event::Warning(&format!("{name}: {rest}; see :docs-find")));
            text += &format!("\n[{rest}]\n");
        }
        self.pin(Pin::Text(Part::new(key, text)))
    }

    /// For `--auto-docs`. They are attachments, so that a compaction clears them.
    pub(super) fn docs_for(&self, request: &str, front: &mut dyn Frontend) -> Vec<String> {
        if !self.permissions.policy.auto_docs {
            return Vec::new();
        }
        let sections = self.find_docs(request, true, MAX_GUESSES, front).unwrap_or_else(|error| {
            front.show(Event::Warning(&format!("no docs are attached: {error:#}")));
            Vec::new()
        });
        let coming = self.coming_messages();
        let earlier = || self.session.conversation.messages.iter().chain(&coming);
        let (mut room, mut blocks) = (self.report_bytes() / 2, Vec::new());
        for section in sections {
            let (block, title) = (part_of(&section).whole(), &section.title);
            if earlier().any(|message| message.text().contains(section.text.trim())) {
                continue;
            }
            let fits = room.checked_sub(block.len()).map(|left| room = left).is_some();
            let fate = if fits { "attached" } else { "no room for" };
            front.show(Event::Notice(&format!("{fate} doc:{}, {title}", section.id)));
            blocks.extend(fits.then_some(block));
        }
        blocks
    }

    /// Puts the solutions of any known errors in a failed command's report, above its last line.
    pub(super) fn with_solutions(&self, report: String, front: &mut dyn Frontend) -> String {
        if !tool::failed(&report) {
            return report;
        }
        let look =
            || Library::existing()?.map(|library| library.errors_in(&report, MAX_KNOWN_ERRORS)).transpose();
        let known = look().unwrap_or_else(|error| {
            front.show(Event::Warning(&format!("known errors cannot be looked up: {error:#}")));
            None
        });
        let (output, ending) = report.split_at(report.rfind('\n').map_or(0, |at| at + 1));
        let mut solutions = String::new();
        for error in known.unwrap_or_default() {
            let cause =
                if error.cause.is_empty() { String::new() } else { format!("\nCause: {}", error.cause) };
            let advice = format!("Known error: {}{cause}\nSolution: {}", error.title, error.solution);
            let advice = clip(&advice, self.report_bytes() / 4, " [the rest is in :errors]");
            front.show(Event::Notice(&advice));
            solutions += &format!("{advice}\n");
        }
        [output, &solutions, ending].concat()
    }

    fn embedder(&self, front: &mut dyn Frontend) -> Option<Box<dyn Embedder>> {
        embedding::embedder_or_warning(&self.at_launch, front)
    }
}
