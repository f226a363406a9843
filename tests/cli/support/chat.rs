//! A scripted model behind OpenAI's chat wire. It rejects calls and results that do not pair.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::{
    Sandbox,
    http::{response, serve},
};

pub struct Chat {
    pub address: String,
    requests: Arc<Mutex<Vec<Value>>>,
}

pub fn stream(deltas: impl IntoIterator<Item = Value>, finish: &str) -> Vec<u8> {
    let choices =
        deltas.into_iter().map(|delta| json!({ "delta": delta })).chain([json!({ "finish_reason": finish })]);
    let events: String =
        choices.map(|choice| format!("data: {}\r\n\r\n", json!({ "choices": [choice] }))).collect();
    response(200, "", format!(": hello\n\n{events}data: {{\"choices\":[]}}\n\ndata: [DONE]\n\n"))
}

/// Text, one character to an event.
pub fn say(text: &str) -> Vec<u8> {
    stream(text.chars().map(|character| json!({ "content": character })), "stop")
}

pub fn call(name: &str, arguments: Value) -> Vec<u8> {
    raw_call(name, &arguments.to_string(), "tool_calls")
}

pub fn raw_call(name: &str, arguments: &str, finish: &str) -> Vec<u8> {
    let rest =
        arguments.chars().map(|character| json!({ "index": 0, "function": { "arguments": character } }));
    let pieces = [json!({ "index": 0, "id": "c1", "function": { "name": name } })].into_iter().chain(rest);
    stream(pieces.map(|piece| json!({ "tool_calls": [piece] })), finish)
}

impl Chat {
    /// The last reply repeats for ever.
    pub fn start(replies: impl Into<Vec<Vec<u8>>>) -> (Self, Sandbox) {
        let (replies, requests) = (replies.into(), Arc::new(Mutex::new(Vec::new())));
        let log = Arc::clone(&requests);
        let address = serve(move |request| {
            let mut body: Value = serde_json::from_slice(&request.body).unwrap();
            if request.path != "/v1/chat/completions" || !is_paired(body["messages"].as_array().unwrap()) {
                return response(400, "", "a wrong path, or unpaired calls");
            }
            body["authorization"] = json!(request.headers.get("authorization"));
            let mut log = log.lock().unwrap();
            log.push(body);
            replies[log.len().min(replies.len()) - 1].clone()
        });
        let sandbox = Sandbox::new().with("HAKO_PROVIDER", "custom").with("HAKO_ENDPOINT", &address);
        (Self { address, requests }, sandbox)
    }

    pub fn requests(&self) -> Vec<Value> {
        self.requests.lock().unwrap().clone()
    }

    /// The text of the last message of a request.
    pub fn told(&self, request: usize) -> String {
        self.requests()[request]["messages"].as_array().unwrap().last().unwrap()["content"]
            .as_str()
            .unwrap()
            .into()
    }
}

fn is_paired(messages: &[Value]) -> bool {
    let mut unanswered = Vec::new();
    let in_order = messages.iter().all(|message| {
        if message["role"] == "tool" {
            return unanswered.pop() == Some(&message["tool_call_id"]);
        }
        let all_answered = unanswered.is_empty();
        unanswered
            .extend(message["tool_calls"].as_array().into_iter().flatten().rev().map(|call| &call["id"]));
        all_answered
    });
    in_order && unanswered.is_empty()
}
