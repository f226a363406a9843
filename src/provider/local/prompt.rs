//! Lays a conversation out as tokens. Only a dialect's markup can yield a special token.

use hako_engine::{Model, Token, Tokenizer};

use super::dialect::Dialect;
use crate::{
    message::{Call, Message, Reply},
    provider::Request,
};

pub struct Prompt<'a> {
    tokenizer: &'a Tokenizer,
    dialect: &'a Dialect,
    tokens: Vec<Token>,
    /// Text since the last special token. It is encoded in one piece, as it was in training.
    pending: String,
}

impl<'a> Prompt<'a> {
    /// Everything up to the first token of the reply. Transcripts by `writer` are used as they are.
    pub fn render(model: &'a Model, dialect: &'a Dialect, request: &Request, writer: u64) -> Vec<Token> {
        let tokens = model.header().info.start_token.into_iter().collect();
        let mut prompt = Self { tokenizer: model.tokenizer(), dialect, tokens, pending: String::new() };
        if !request.system.is_empty() {
            prompt.turn("system", |prompt| {
                prompt.text(request.system);
                prompt.list(dialect.tools, request.tools.iter().map(|tool| spaced(&tool.schema())));
            });
        }
        for message in request.messages {
            match message {
                Message::User(text) => prompt.turn("user", |prompt| prompt.text(text)),
                Message::Assistant(reply) => prompt.turn("assistant", |prompt| prompt.reply(reply, writer)),
                Message::Results(results) => prompt.turn(dialect.results_role, |prompt| {
                    prompt.list(dialect.results, results.iter().map(|result| &result.text));
                }),
            }
        }
        prompt.open_turn("assistant");
        prompt.flush();
        prompt.tokens
    }

    fn open_turn(&mut self, role: &str) {
        self.markup(&self.dialect.role.join(role));
    }

    fn turn(&mut self, role: &str, content: impl FnOnce(&mut Self)) {
        self.open_turn(role);
        content(self);
        self.markup(self.dialect.end_of_turn);
    }

    fn reply(&mut self, reply: &Reply, writer: u64) {
        if let Some(transcript) = reply.transcript.as_ref().filter(|transcript| transcript.writer == writer) {
            self.flush();
            return self.tokens.extend(&transcript.tokens);
        }
        self.text(&reply.text);
        if !reply.text.is_empty() && !reply.calls.is_empty() {
            self.text("\n");
        }
        let key = self.dialect.arguments_key;
        let written = |Call { name, arguments, .. }: &Call| {
            let arguments: serde_json::Value = serde_json::from_str(arguments).unwrap_or_default();
            spaced(&serde_json::json!({ "name": name, key: arguments }))
        };
        self.list(self.dialect.calls, reply.calls.iter().map(written));
    }

    fn list(&mut self, [before, between, after]: [&str; 3], items: impl ExactSizeIterator<Item: AsRef<str>>) {
        let count = items.len();
        for (index, item) in items.enumerate() {
            self.markup(if index == 0 { before } else { between });
            self.text(item.as_ref());
            self.markup(if index + 1 == count { after } else { "" });
        }
    }

    fn text(&mut self, text: &str) {
        self.pending.push_str(text);
    }

    fn markup(&mut self, markup: &str) {
        for piece in markup.split_inclusive('>') {
            let (text, tag) = piece.split_at(piece.rfind('<').unwrap_or(0));
            self.text(text);
            match self.tokenizer.special(tag) {
                Some(token) => {
                    self.flush();
                    self.tokens.push(token);
                }
                None => self.text(tag),
            }
        }
    }

    fn flush(&mut self) {
        self.tokens.extend(self.tokenizer.encode(&std::mem::take(&mut self.pending)));
    }
}

/// JSON on one line with a space after each separator, as chat templates write it.
fn spaced(value: &serde_json::Value) -> String {
    use serde_json::Value::{Array, Object};
    match value {
        Array(items) => format!("[{}]", items.iter().map(spaced).collect::<Vec<_>>().join(", ")),
        Object(fields) => {
            let fields = fields
                .iter()
                .map(|(key, value)| format!("{}: {}", spaced(&key.as_str().into()), spaced(value)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        scalar => scalar.to_string(),
    }
}
