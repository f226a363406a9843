//! Holds back a "Done!" until it is known whether the work that it claims is yet to be run.

use crate::words::{is_among, words};

const OPENERS: &str = "i ve have all ok okay sure successfully now just";
const CLAIMS: &str = "done created updated changed fixed added removed written wrote edited applied saved";
/// Once work has been done a claim is likely true, and is held only while it could be all of the reply.
const SHORT_BYTES: usize = 120;

pub struct Claims {
    held: String,
    /// The line under way is known to be no claim.
    is_clear: bool,
    has_claim: bool,
    patience: usize,
}

impl Claims {
    /// A led reply starts with a file's name, whatever that may be.
    pub fn new(has_worked: bool, is_led: bool) -> Self {
        let patience = if has_worked { SHORT_BYTES } else { usize::MAX };
        Self { held: String::new(), is_clear: is_led, has_claim: false, patience }
    }

    /// Returns what can now be shown. Only a reply's first line is judged.
    pub fn push(&mut self, prose: &str) -> String {
        self.held.push_str(prose);
        if !self.is_clear && !self.has_claim {
            let verdict = judge(&self.held);
            (self.has_claim, self.is_clear) = (verdict == Some(true), verdict == Some(false));
        }
        self.is_clear |= self.held.len() > if self.has_claim { self.patience } else { SHORT_BYTES };
        if self.is_clear { std::mem::take(&mut self.held) } else { String::new() }
    }

    /// Returns what is left to show. `acts` is whether the reply asks for anything to be run.
    pub fn finish(mut self, rest: &str, acts: bool) -> String {
        self.held.push_str(rest);
        if self.is_clear || !acts || judge(&format!("{} ", self.held)) != Some(true) {
            return self.held;
        }
        self.held.split_once('\n').map_or("", |(_, rest)| rest.trim_start()).into()
    }
}

/// Whether a text starts with a claim, if that can be told yet.
fn judge(text: &str) -> Option<bool> {
    let text = text.split_inclusive('\n').next()?;
    let is_unfinished = text.ends_with(char::is_alphanumeric);
    let mut rest = words(text).map(str::to_lowercase).skip_while(|word| is_among(OPENERS, word));
    let Some(word) = rest.next() else { return text.ends_with('\n').then_some(false) };
    if is_unfinished && rest.next().is_none() {
        let may_grow = OPENERS.split(' ').chain(CLAIMS.split(' ')).any(|known| known.starts_with(&word));
        return (!may_grow).then_some(false);
    }
    Some(is_among(CLAIMS, &word))
}
