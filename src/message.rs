//! The conversation, in no vendor's format. Providers convert it just before sending.

use hako_engine::Token;

pub enum Message {
    User(String),
    Assistant(Reply),
    /// One result for each call of the reply before it, in order.
    Results(Vec<CallResult>),
}

pub struct Reply {
    pub text: String,
    pub calls: Vec<Call>,
    pub transcript: Option<Transcript>,
}

/// A reply as a local model wrote it. Giving that model the same tokens keeps its KV cache valid.
pub struct Transcript {
    /// Tells one loaded model from another.
    pub writer: u64,
    pub tokens: Vec<Token>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// JSON as the model wrote it, which may be malformed.
    pub arguments: String,
}

pub struct CallResult {
    pub call_id: String,
    pub text: String,
}
