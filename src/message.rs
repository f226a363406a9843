//! The conversation, in no vendor's format. Providers convert it just before sending.

use hako_engine::Token;
use serde::{Deserialize, Serialize};

#[derive(Clone)]
pub enum Message {
    User(String),
    Assistant(Reply),
    /// One result for each call of the reply before it, in order.
    Results(Vec<CallResult>),
}

impl Message {
    /// Its words, without any calls or their results.
    pub fn text(&self) -> &str {
        match self {
            Self::User(text) | Self::Assistant(Reply { text, .. }) => text,
            Self::Results(_) => "",
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Reply {
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Call>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transcript: Option<Transcript>,
}

/// A reply as a local model wrote it. Giving that model the same tokens keeps its KV cache valid.
#[derive(Clone, Serialize, Deserialize)]
pub struct Transcript {
    /// Names the vocabulary.
    pub writer: String,
    pub tokens: Vec<Token>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// JSON as the model wrote it, which may be malformed.
    pub arguments: String,
}

impl Call {
    pub fn ensure_id(&mut self) {
        if self.id.is_empty() {
            self.id = (0..9).map(|_| fastrand::alphanumeric()).collect();
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CallResult {
    pub call_id: String,
    pub text: String,
}
