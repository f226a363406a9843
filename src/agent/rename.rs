//! Carries a led model's rename into the other files, which code does faster and exactly.

use anyhow::Result;

use super::{Agent, clues, intent::Intent, named::Named};
use crate::{
    event::{Event, Frontend},
    tool::{Action, Change},
    words::{mentions, mentions_any, replace_word},
    workspace::{Place, text::plain},
};

const EVERYWHERE: &str = "everywhere all across throughout callers usages uses";

impl Agent {
    /// If all that `edited` has had is one name of the request swapped for another, swaps it in the other
    /// files that the request covers. Returns each with its report.
    pub(super) fn spread_rename(
        &mut self,
        request: &str,
        edited: &Place,
        before: &str,
        front: &mut dyn Frontend,
    ) -> Result<Vec<(Place, String)>> {
        let after = plain(self.workspace.read(edited)?.unwrap_or_default());
        let is_gone = |name: &&str| mentions(before, name) && !mentions(&after, name);
        let Some(old) = clues::terms(request).into_iter().find(is_gone) else { return Ok(Vec::new()) };
        let explains_it = |new: &&str| replace_word(before.as_bytes(), old, new) == after.as_bytes();
        let new = crate::words::words(request).find(explains_it);
        // A plain word is as likely to be a value or prose, and means something else in each file.
        let is_name = clues::code_names(request).contains(&old) || clues::defines(before, old);
        if !is_name {
            return Ok(Vec::new());
        }
        let mut users = clues::users(&self.workspace, old)?;
        users.retain(|file| file != edited);
        let named = Named::in_request(request, Intent::Change, &self.workspace).existing;
        let is_shared = clues::defines(before, old)
            && clues::definitions(&self.workspace, &[old], &[old])?.iter().all(|found| found.file == *edited);
        let is_covered = |file: &Place| {
            new.is_some()
                && (named.contains(file)
                    || mentions_any(request, EVERYWHERE)
                    || (named.is_empty() && is_shared))
        };
        let (covered, left): (Vec<_>, Vec<_>) = users.into_iter().partition(is_covered);
        let left: Vec<_> =
            left.iter().filter(|file| !named.contains(file)).map(|file| file.name.as_str()).collect();
        if let [first, others @ ..] = &left[..] {
            let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
            front.show(Event::Warning(&format!("{old} is still in {first}{more}")));
        }
        let rename = |file: Place| {
            let change = Change::Rename { old: old.into(), new: new.unwrap_or(old).into() };
            Ok((file.clone(), self.perform(&Action::Change(file, change), front)?.report))
        };
        let renamed = covered.into_iter().map(rename).collect::<Result<Vec<_>>>()?;
        if let Some(new) = new.filter(|_| !renamed.is_empty()) {
            self.note(format!("I have renamed {old} to {new} in the other files."));
        }
        Ok(renamed)
    }
}
