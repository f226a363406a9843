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

/// Text, and an account of the tokens.
pub fn say_at_a_cost(text: &str, prompt: u32, cached: u32, written: u32) -> Vec<u8> {
    let usage = json!({ "prompt_tokens": prompt, "completion_tokens": written, "prompt_tokens_details": { "cached_tokens": cached } });
    let chunk =
        json!({ "choices": [{ "delta": { "content": text }, "finish_reason": "stop" }], "usage": usage });
    response(200, "", format!("data: {chunk}\n\ndata: [DONE]\n\n"))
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

pub fn shell(command: &str) -> Vec<u8> {
    call("run_shell", json!({ "cmd": command }))
}

pub fn edit(path: &str, old: &str, new: &str) -> Vec<u8> {
    call("edit_file", json!({ "path": path, "old": old, "new": new }))
}

pub fn write(path: &str, content: &str) -> Vec<u8> {
    call("write_file", json!({ "path": path, "content": content }))
}

pub fn read(path: &str) -> Vec<u8> {
    call("read_file", json!({ "path": path }))
}

/// Several calls in one reply.
pub fn calls(calls: &[(&str, Value)]) -> Vec<u8> {
    let piece = |(id, (name, arguments)): (usize, &(&str, Value))| json!({ "tool_calls": [{ "id": format!("c{id}"), "function": { "name": name, "arguments": arguments.to_string() } }] });
    stream(calls.iter().enumerate().map(piece), "tool_calls")
}

/// The text of each message of a request, from the system prompt on.
pub fn texts(request: &Value) -> Vec<&str> {
    request["messages"]
        .as_array()
        .unwrap()
        .iter()
        .map(|message| message["content"].as_str().unwrap())
        .collect()
}

impl Chat {
    /// The last reply repeats for ever.
    pub fn start(replies: impl Into<Vec<Vec<u8>>>) -> (Self, Sandbox) {
        let (replies, mut count) = (replies.into(), 0);
        Self::answering(move |_| {
            count += 1;
            replies[count.min(replies.len()) - 1].clone()
        })
    }

    /// Each request's replies, by its last line. After them, and for any other request, it is "Done."
    pub fn playing<const N: usize>(turns: [(&'static str, Vec<Vec<u8>>); N]) -> (Self, Sandbox) {
        Self::answering(move |request| {
            let messages = request["messages"].as_array().unwrap();
            let start = messages.iter().rposition(|message| message["role"] == "user").unwrap();
            let step = messages[start..].iter().filter(|message| message["role"] == "assistant").count();
            let turn = turns.iter().find(|(prompt, _)| texts(request)[start].lines().last() == Some(prompt));
            turn.and_then(|(_, replies)| replies.get(step).cloned()).unwrap_or_else(|| say("Done."))
        })
    }

    pub fn answering(mut answer: impl FnMut(&Value) -> Vec<u8> + Send + 'static) -> (Self, Sandbox) {
        let requests = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&requests);
        let address = serve(move |request| {
            if request.path == "/v1/models" {
                let is_wrong = request.headers.get("authorization").is_none_or(|key| key.ends_with("wrong"));
                return response(if is_wrong { 401 } else { 200 }, "", "{}");
            }
            let mut body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
            if request.path != "/v1/chat/completions"
                || !body["messages"].as_array().is_some_and(|all| is_paired(all))
            {
                return response(400, "", "a wrong path, or unpaired calls");
            }
            body["authorization"] = json!(request.headers.get("authorization"));
            let reply = answer(&body);
            log.lock().unwrap().push(body);
            reply
        });
        let sandbox = Sandbox::new().with("HAKO_PROVIDER", "custom").with("HAKO_ENDPOINT", &address);
        (Self { address, requests }, sandbox)
    }

    /// The texts of the latest request.
    pub fn context(&self) -> Vec<String> {
        texts(self.requests.lock().unwrap().last().unwrap()).into_iter().map(String::from).collect()
    }

    /// All the text of the latest request.
    pub fn prompt(&self) -> String {
        let request = self.requests.lock().unwrap().last().unwrap().clone();
        let messages = request["messages"].as_array().unwrap().iter().map(|message| &message["content"]);
        messages.map(|text| text.as_str().map_or_else(|| text.to_string(), String::from) + "\n").collect()
    }

    /// Each request starts with all of the one before it, and has the same tools.
    #[track_caller]
    pub fn assert_only_grew(&self) {
        for [earlier, later] in self.requests().array_windows() {
            let [start, all] = [earlier, later].map(|request| request["messages"].as_array().unwrap());
            assert!(all.starts_with(start) && earlier["tools"] == later["tools"], "{earlier}\n{later}");
        }
    }

    /// The results of calls in the latest request.
    pub fn results(&self) -> Vec<String> {
        let request = self.requests.lock().unwrap().last().unwrap().clone();
        let results =
            request["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "tool");
        results.map(|message| message["content"].as_str().unwrap().into()).collect()
    }

    pub fn requests(&self) -> Vec<Value> {
        self.requests.lock().unwrap().clone()
    }

    /// The text of the last message of a request.
    pub fn told(&self, request: usize) -> String {
        texts(&self.requests.lock().unwrap()[request]).pop().unwrap().into()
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
