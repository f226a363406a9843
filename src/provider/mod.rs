//! Models that the agent can talk to. A provider turns a conversation into one streamed reply, and
//! knows nothing of what the tools do.

pub mod embedding;
pub mod local;
pub mod login;
mod remote;

use anyhow::Result;
use hako_engine::Constraint;

pub use remote::{Listed, Remote, Server};

use crate::{
    config::{EditForm, Price, Technique, ToolMode},
    event::Usage,
    message::{Call, Message, Provenance, Transcript},
    tool::Spec,
};

/// Code has about three and a half bytes to a token, and prose more.
pub const BYTES_PER_TOKEN: usize = 3;
/// For a model whose context takes the memory of an ordinary machine.
const MAX_DEFAULT_CONTEXT: usize = 32_768;

#[derive(Default)]
pub struct Request<'a> {
    pub system: &'a str,
    pub tools: &'a [Spec],
    pub messages: &'a [Message],
    /// Text that the reply must begin with, for a provider that [can be led](Traits::can_be_led).
    pub opening: &'a str,
    /// The tools stay in the prompt, which keeps it cached, but none is to be called.
    pub forbids_calls: bool,
    /// For a remote model that can be told so.
    pub thinks: bool,
    /// A remote model sends its reply whole.
    pub is_blocking: bool,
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
    /// Reasoning that comes apart from the text.
    Thought(&'a str),
    /// Something went wrong, and the request is being sent again.
    Warning(&'a str),
    /// A reply that fails costs too.
    Spent(Usage),
}

#[derive(Default)]
pub struct Completion {
    /// Calls that came apart from the text.
    pub calls: Vec<Call>,
    /// The reply ran into a limit on its length.
    pub cut_off: bool,
    pub transcript: Option<Transcript>,
    pub provenance: Option<Provenance>,
}

#[derive(Default)]
pub struct Traits {
    pub name: String,
    /// Tokens, where that is known.
    pub context: Option<usize>,
    pub edit_form: EditForm,
    pub tool_mode: ToolMode,
    /// It takes images, as far as is known.
    pub sees: bool,
    pub price: Option<Price>,
    /// It takes an opening and a constraint.
    pub can_be_led: bool,
    /// [`Provider::prepare`] does something.
    pub reads_ahead: bool,
    /// Given where calls are to be constrained.
    pub call_syntax: Option<&'static CallSyntax>,
    /// How long a code map is worth its reading time and cost.
    pub map_tokens: usize,
    /// The help that the agent is to give a weak model.
    pub aids: Vec<Technique>,
}

impl Traits {
    pub fn is_free(&self) -> bool {
        self.price.is_some_and(|price| price.is_free())
    }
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

/// The model takes no tools, and its traits now say so.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ToolsRejected(anyhow::Error);

pub trait Provider {
    fn traits(&self) -> &Traits;

    /// Fills in the traits that only a server can tell. It asks at most until it has had an answer.
    fn explore(&mut self) {}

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
