//! `:add`, `:drop` and `@path`.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::{Agent, images, outline};
use crate::{
    context::sources,
    event::{Event, Frontend},
    interrupt,
    permit::{Need, Refusal, reads_freely},
    session::{
        Record,
        part::{Key, Kind, Lines, Part, Pin},
    },
    tool::{Action, Look},
    words::split_lines,
    workspace::{
        self, Place, disk,
        text::{self, plain},
    },
};

const MAX_MATCHES: usize = 200;
const GONE: &str = "[this file does not exist]";
const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

/// Parts, each with its tokens.
pub type Added = Vec<(Key, usize)>;

impl Agent {
    /// `item` is a path, with or without lines; a folder or a glob; a source; or something that was dropped.
    pub fn add(&mut self, item: &str, front: &mut dyn Frontend) -> Result<Added> {
        self.provider.explore();
        let is_a_path = self.workspace.locate(item).is_ok_and(|place| place.real.exists());
        let is_meant = |key: &&Key| {
            key.name == item && key.kind.is_standing() && (key.kind == Kind::Guide || !is_a_path)
        };
        let standing = self.session.history.dropped.iter().chain([&outline::key()]).find(is_meant).cloned();
        if let Some(key) = standing {
            return Ok(self.restore(key, front));
        }
        if !is_a_path && sources::is_source(item, &self.around.plugins) {
            return self.add_source(item, front).map(|added| vec![added]);
        }
        ensure!(self.permissions.trusted, "this folder is not trusted, so no file can be added; see :trust");
        let (path, lines) = if is_a_path { (item, None) } else { split_lines(item) };
        let place = self.workspace.locate(path);
        if let Some(file) = place.as_ref().ok().filter(|file| self.workspace.has_file(file)) {
            return self.add_file(file, lines, front).map(|added| vec![added]);
        }
        let mut added = Vec::new();
        for file in self.matching_files(path, place.ok().filter(|folder| folder.real.is_dir()))? {
            interrupt::check()?;
            let guarded = || Err(anyhow!("{} is guarded, and is added only by its own name", file.name));
            match if reads_freely(&file) { self.add_file(&file, lines, front) } else { guarded() } {
                Ok(one) => added.push(one),
                Err(error) => front.show(Event::Warning(&format!("{error:#}"))),
            }
        }
        ensure!(!added.is_empty(), "nothing of {item} was added");
        Ok(added)
    }

    fn matching_files(&self, pattern: &str, folder: Option<Place>) -> Result<Vec<Place>> {
        let (start, glob) = match folder {
            Some(folder) => (folder, None),
            None => {
                let at = pattern.find(WILDCARDS).with_context(|| format!("there is no file {pattern}"))?;
                let (folder, rest) = pattern.split_at(pattern[..at].rfind('/').map_or(0, |slash| slash + 1));
                (self.workspace.locate(folder)?, Some(rest))
            }
        };
        ensure!(start.in_project, "outside the project, files are added one by one");
        let depth = glob.filter(|glob| !glob.contains("**")).map(|glob| glob.split('/').count());
        let (glob, mut files) = (glob.map(workspace::glob).transpose()?, Vec::new());
        for entry in workspace::walk(&start.real).max_depth(depth).build().flatten() {
            interrupt::check()?;
            let is_wanted =
                glob.as_ref().is_none_or(|glob| glob.is_match(entry.path().trim_prefix(&start.real)));
            if is_wanted && entry.file_type().is_some_and(|kind| kind.is_file()) {
                files.push(self.workspace.place(entry.into_path()));
            }
            ensure!(files.len() <= MAX_MATCHES, "{pattern} has over {MAX_MATCHES} files; name fewer");
        }
        ensure!(!files.is_empty(), "no file matches {pattern}");
        Ok(files)
    }

    fn add_file(
        &mut self,
        file: &Place,
        lines: Option<(usize, usize)>,
        front: &mut dyn Frontend,
    ) -> Result<(Key, usize)> {
        self.consult_hooks(&Action::Look(file.clone(), Look::WHOLE_FILE), front)?;
        let leave =
            self.with_tools_on(|agent| agent.permissions.obtain(Need::Read(file), &agent.workspace, front));
        leave.with_context(|| format!("{} is not added", file.name))?;
        let mut anchor = |(first, last): (usize, usize)| {
            let stored = self.workspace.read(file)?.unwrap_or_default();
            let count = plain(&stored).lines().count();
            ensure!((1..=last.min(count)).contains(&first), "{} has lines 1 to {count}", file.name);
            Ok(Lines { first, last: last.min(count), version: self.session.versions.keep(&stored) })
        };
        let lines = lines.map(&mut anchor).transpose()?;
        let added = self.pin(Pin::File { path: file.name.clone(), lines })?;
        // The user has moved on from the last request's file.
        self.subject = None;
        Ok(added)
    }

    /// Refuses what does not fit.
    pub fn pin(&mut self, pin: Pin) -> Result<(Key, usize)> {
        let (key, part) = (pin.key(), self.part_of(&pin)?.context("that cannot be added")?);
        let earlier = self.stock.sizes.iter().find(|(own, _)| *own == key).map_or(0, |&(_, tokens)| tokens);
        let tokens = self.admit(&part, &mut self.room_left().saturating_add(earlier));
        let tokens = tokens.map_err(|why| anyhow!("{} is not added: {why}; see :context", key.name))?;
        self.session.record(Record::Added(pin));
        self.stock.sizes.retain(|(own, _)| *own != key);
        self.stock.sizes.push((key.clone(), tokens));
        Ok((key, tokens))
    }

    /// Adds each file that a message names as `@path`. Returns those that must not be attached as well.
    pub(super) fn add_mentions(&mut self, request: &str, front: &mut dyn Frontend) -> Vec<Place> {
        let (mut settled, mut seen) = (Vec::new(), Vec::new());
        for word in request.split_whitespace().filter_map(|word| word.trim_prefix('(').strip_prefix('@')) {
            let bare = word.trim_end_matches(['.', ',', ';', ':', '?', '!', ')']).trim_suffix("'s");
            let file = |(path, lines)| {
                Some((self.workspace.locate(path).ok().filter(|file| self.workspace.has_file(file))?, lines))
            };
            let found = [(word, None), split_lines(bare)].into_iter().find_map(file);
            let Some((file, lines)) = found.filter(|found| !seen.contains(found)) else { continue };
            seen.push((file.clone(), lines));
            // `a.py:12` points at a line, as compilers do.
            let lines = lines.filter(|(first, last)| first != last);
            if lines.is_none() && self.stock.sizes.iter().any(|(key, _)| *key == Kind::File.key(&file.name)) {
                continue;
            }
            match self.add_file(&file, lines, front) {
                Ok((key, _)) => {
                    front.show(Event::Notice(&format!("added {}, until you :drop it", key.name)));
                    // A model that retypes files needs all of one to change it.
                    settled.extend((lines.is_some() && !self.retypes()).then_some(file));
                }
                Err(error) => {
                    front.show(Event::Warning(&format!("{error:#}")));
                    settled.extend(error.is::<Refusal>().then_some(file));
                }
            }
        }
        settled
    }

    /// Drops what has that name, is under that folder or matches that glob.
    pub fn drop_matching(&mut self, item: &str) -> Result<Vec<Key>> {
        let (path, lines) = split_lines(item);
        let place = self.workspace.locate(path).ok().map(|place| place.name);
        let glob = item.contains(WILDCARDS).then(|| workspace::glob(item.trim_prefix("./")).ok()).flatten();
        let is_meant = |key: &Key| {
            let (own_path, own_lines) = split_lines(&key.name);
            let is_under = |place: &String| place == "." || Path::new(own_path).starts_with(place);
            let is_there = place.as_ref().is_some_and(is_under) && (lines.is_none() || lines == own_lines);
            let matches = glob.as_ref().is_some_and(|glob| glob.is_match(own_path));
            // `npm:react` is stored as `npm:react@19.1.0`.
            let rest = key.name.strip_prefix(item).filter(|_| key.kind == Kind::Doc && !item.contains("://"));
            key.name == item
                || rest.is_some_and(|rest| rest.starts_with(['@', '.']))
                || (key.kind == Kind::File && (is_there || matches))
        };
        let pins = self.session.history.pins.iter().map(Pin::key);
        let mut keys: Vec<_> = pins.filter(is_meant).collect();
        if keys.is_empty() {
            let parts = self
                .stock
                .sizes
                .iter()
                .map(|(key, _)| key)
                .chain(self.stock.left_out.iter().map(|(key, _)| key));
            keys.extend(parts.filter(|key| key.name == item && key.kind.is_standing()).cloned());
        }
        ensure!(!keys.is_empty(), "{item} is not in the context; see :context");
        keys.iter().for_each(|key| self.drop_part(key.clone()));
        Ok(keys)
    }

    pub fn drop_all(&mut self, kinds: &[Kind]) -> Vec<Key> {
        let pins = self.session.history.pins.iter().map(Pin::key);
        let keys: Vec<_> = pins.filter(|key| kinds.contains(&key.kind)).collect();
        keys.iter().for_each(|key| self.drop_part(key.clone()));
        keys
    }

    pub fn drop_part(&mut self, key: Key) {
        self.stock.map.take_if(|_| key.kind == Kind::Map);
        self.stock.sizes.retain(|(own, _)| *own != key);
        self.take_out(Record::Dropped(key));
    }

    /// Switches a mode on, makes the map afresh, or takes back the drop of another standing part.
    pub fn restore(&mut self, key: Key, front: &mut dyn Frontend) -> Added {
        if key.kind == Kind::Map {
            self.drop_part(key.clone());
        }
        self.session.record(Record::Added(Pin::Standing(key.clone())));
        self.take_stock(front);
        self.stock.sizes.iter().filter(|(own, _)| *own == key).cloned().collect()
    }

    pub(super) fn added_files(&self) -> Vec<Place> {
        let path = |pin: &Pin| {
            if let Pin::File { path, .. } = pin { self.workspace.revisit(path).ok() } else { None }
        };
        let mut files: Vec<_> = self.session.history.pins.iter().filter_map(path).collect();
        files.retain(|file| self.workspace.read(file).is_ok_and(|stored| stored.is_some()));
        files.dedup();
        files
    }

    /// Those that can be had, and those that cannot, with the reason.
    pub(super) fn pinned_parts(&self) -> (Vec<Part>, Vec<(Key, String)>) {
        let (mut parts, mut lacking) = (Vec::new(), Vec::new());
        for pin in &self.session.history.pins {
            match self.part_of(pin) {
                Ok(part) => parts.extend(part),
                Err(error) => lacking.push((pin.key(), format!("{error:#}"))),
            }
        }
        (parts, lacking)
    }

    fn part_of(&self, pin: &Pin) -> Result<Option<Part>> {
        let (file, lines) = match pin {
            Pin::Standing(_) => return Ok(None),
            Pin::Text(part) => return Ok(Some(part.clone())),
            Pin::File { .. } if !self.permissions.trusted => bail!("this folder is not trusted"),
            Pin::File { path, lines } => (self.workspace.revisit(path)?, lines),
        };
        if let Some(image) = images::load(&file)? {
            let digest = disk::digest(&*image.data);
            return Ok(Some(Part { image: Some(image), ..Part::new(pin.key(), digest) }));
        }
        let text = match (self.workspace.read(&file)?.map(plain), lines) {
            (None, _) => GONE.into(),
            (Some(text), None) => text,
            (Some(text), Some(Lines { first, last, version })) => {
                text::follow_lines(&plain(self.session.versions.content(version)?), first - 1..*last, &text)
            }
        };
        Ok(Some(Part::new(pin.key(), text)))
    }
}
