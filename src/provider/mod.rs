//! Models that the agent can talk to. A provider turns a conversation into one streamed reply, and
//! knows nothing of what the tools do.

pub mod local;
mod openai_chat;

use anyhow::Result;
use hako_engine::Constraint;

pub use openai_chat::OpenAiChat;

use crate::{
    config::{EditForm, Technique},
    event::Usage,
    message::{Call, Message, Transcript},
    tool::Spec,
};

/// Code has about three and a half bytes to a token, and prose more.
pub const BYTES_PER_TOKEN: usize = 3;

#[derive(Default)]
pub struct Request<'a> {
    pub system: &'a str,
    pub tools: &'a [Spec],
    pub messages: &'a [Message],
    /// Text that the reply must begin with, for a provider that [can be led](Traits::can_be_led).
    pub opening: &'a str,
    /// The tools stay in the prompt, which keeps it cached, but none is to be called.
    pub forbids_calls: bool,
}

pub enum Delta<'a> {
    /// Progress through the part of the prompt that is in the disk cache, and then through the rest.
    Restoring {
        done: usize,
        total: usize,
    },
    Reading {
        done: usize,
        total: usize,
    },
    Text(&'a str),
}

#[derive(Default)]
pub struct Completion {
    /// Calls that came apart from the text.
    pub calls: Vec<Call>,
    /// The reply ran into a limit on its length.
    pub cut_off: bool,
    pub transcript: Option<Transcript>,
    pub usage: Usage,
}

pub struct Traits {
    pub name: String,
    /// Tokens, where that is known.
    pub context: Option<usize>,
    pub edit_form: EditForm,
    /// It takes an opening and a constraint.
    pub can_be_led: bool,
    /// [`Provider::prepare`] does something.
    pub reads_ahead: bool,
    /// Given where calls are to be constrained.
    pub call_syntax: Option<&'static CallSyntax>,
    /// The help that the agent is to give a weak model.
    pub aids: Vec<Technique>,
}

pub struct CallSyntax {
    /// Before, between and after a reply's calls.
    pub marks: [&'static str; 3],
    pub arguments_key: &'static str,
}

/// The request is too long for the model's context.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Overflow(String);

pub trait Provider {
    fn traits(&self) -> &Traits;

    /// The request's length in tokens. An estimate errs on the high side.
    fn measure(&self, request: &Request) -> usize;

    /// The next request will most likely be this one, and then a message that starts with `draft`.
    /// Returns at once.
    fn prepare(&self, _request: &Request, _draft: &str) {}

    /// Stops whatever `prepare` has started.
    fn rest(&self) {}

    /// Streams the reply to `observe`, and ends it early if that returns false.
    fn complete(
        &mut self,
        request: &Request,
        constraint: &mut dyn Constraint,
        observe: &mut dyn FnMut(Delta) -> bool,
    ) -> Result<Completion>;
}
