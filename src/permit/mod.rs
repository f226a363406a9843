//! Decides whether an action may run, asking the user where it must.

pub mod trust;

use anyhow::Result;

use crate::{
    event::Frontend,
    tool::{Action, secret},
};

#[derive(Clone, Copy)]
pub struct Permissions {
    /// An untrusted folder gets no tools at all.
    pub trusted: bool,
    /// `--yes`
    pub commands_approved: bool,
}

pub enum Verdict {
    Allowed,
    Refused(String),
}

impl Permissions {
    pub fn decide(self, action: &Action, front: &mut dyn Frontend) -> Result<Verdict> {
        if !self.trusted {
            return Ok(Verdict::Refused("this folder is not trusted".into()));
        }
        let concern = match action.place() {
            None => (!self.commands_approved).then_some("commands need approval"),
            Some(place) if !place.in_project => Some("it is outside the project"),
            Some(place) => secret::guard(place),
        };
        Ok(match concern {
            Some(concern) if !front.confirm(&format!("Allow this ({concern})?"))? => {
                Verdict::Refused(format!("the user did not allow this: {concern}"))
            }
            _ => Verdict::Allowed,
        })
    }
}
