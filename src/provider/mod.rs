//! Models that the agent can talk to. A provider turns a conversation into one streamed reply, and
//! knows nothing of what the tools do.

pub mod local;
mod openai_chat;

use anyhow::Result;

pub use openai_chat::OpenAiChat;

use crate::{
    config::EditForm,
    message::{Call, Message, Transcript},
    tool::Spec,
};

/// Code has about three and a half bytes to a token, and prose more.
pub const BYTES_PER_TOKEN: usize = 3;

pub struct Request<'a> {
    pub system: &'a str,
    pub tools: &'a [Spec],
    pub messages: &'a [Message],
    /// Text that the reply must begin with, for a provider that [can be led](Traits::can_be_led).
    pub opening: &'a str,
}

pub enum Delta<'a> {
    Reading { done: usize, total: usize },
    Text(&'a str),
}

#[derive(Default)]
pub struct Completion {
    /// Calls that came apart from the text.
    pub calls: Vec<Call>,
    /// The reply ran into a limit on its length.
    pub cut_off: bool,
    pub transcript: Option<Transcript>,
}

pub struct Traits {
    pub name: String,
    /// Tokens, where that is known.
    pub context: Option<usize>,
    pub edit_form: EditForm,
    pub can_be_led: bool,
}

/// The request is too long for the model's context.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Overflow(String);

pub trait Provider {
    fn traits(&self) -> &Traits;

    /// The request's length in tokens. An estimate errs on the high side.
    fn measure(&self, request: &Request) -> usize;

    /// Streams the reply to `observe`, and ends it early if that returns false.
    fn complete(&mut self, request: &Request, observe: &mut dyn FnMut(Delta) -> bool) -> Result<Completion>;
}
