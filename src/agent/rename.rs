//! Carries a led model's rename into the rest of the project, which code does faster and exactly.

use std::path::Path;

use anyhow::Result;

use super::{Agent, clues, intent::Intent, named::Named};
use crate::{
    event::{Event, Frontend},
    tool::{Action, Change},
    words::{mentions, mentions_any, replace_word, words},
    workspace::{Place, text::plain},
};

const EVERYWHERE: &str = "everywhere across throughout files callers";
const IMPORTS: &str = "import from require use include source";
/// A file with one of these names is imported by its folder's.
const INDEXES: [&str; 3] = ["mod", "index", "__init__"];

impl Agent {
    /// `before` is the text that the model has retyped. If all that it did was to give something defined
    /// there a name from the request, that name is carried to the files that the request names, or else to
    /// those that import this one. Returns each with its report.
    pub(super) fn spread_rename(
        &mut self,
        request: &str,
        edited: &Place,
        before: &str,
        front: &mut dyn Frontend,
    ) -> Result<Vec<(Place, String)>> {
        let after = self.text_of(edited);
        let explains = |old, new| {
            let renamed = replace_word(before.as_bytes(), old, new);
            !mentions(before, new) && !after.contains(before) && after.contains(&plain(renamed))
        };
        let defined = words(request).filter(|old| mentions(before, old) && clues::defines(before, old));
        let mut pairs = defined.flat_map(|old| words(request).map(move |new| (old, new)));
        let Some((old, new)) = pairs.find(|&(old, new)| explains(old, new)) else { return Ok(Vec::new()) };

        let named = Named::in_request(request, Intent::Change, &self.workspace).existing;
        let is_wide = named.is_empty() || mentions_any(request, EVERYWHERE);
        let is_dependent = |file: &Place| {
            let text = self.text_of(file);
            imports(&text, edited) && !clues::defines(&text, old)
        };
        let is_covered =
            |file: &Place| file == edited || named.contains(file) || (is_wide && is_dependent(file));
        let (covered, left): (Vec<_>, Vec<_>) =
            clues::users(&self.workspace, old)?.into_iter().partition(is_covered);
        if let [first, others @ ..] = &left[..] {
            let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
            front.show(Event::Warning(&format!("{old} was left as it is in {}{more}", first.name)));
        }
        let mut reports = Vec::new();
        for file in covered {
            if mentions(&self.text_of(&file), old) {
                let change = Change::Rename { old: old.into(), new: new.into() };
                reports.push((file.clone(), self.perform(&Action::Change(file, change), front)?.report));
            }
        }
        if !reports.is_empty() {
            self.note(format!("I have renamed the other uses of {old} to {new}."));
        }
        Ok(reports)
    }
}

fn imports(text: &str, file: &Place) -> bool {
    let path = Path::new(&file.name);
    let stem = path.file_stem().filter(|stem| !INDEXES.iter().any(|index| stem == index));
    let module = stem.or(path.parent().and_then(Path::file_name)).unwrap_or_default().to_string_lossy();
    text.lines().any(|line| words(&module).all(|part| mentions(line, part)) && mentions_any(line, IMPORTS))
}
