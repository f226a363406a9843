//! OpenAI's chat completions over server-sent events.

use std::{
    io::{BufRead, Read},
    time::Instant,
};

use anyhow::{Context, Result, bail, ensure};
use hako_engine::Constraint;
use serde_json::{Map, Value, json};

use super::{BYTES_PER_TOKEN, Completion, Delta, Overflow, Provider, Request, Traits};
use crate::{
    config::{EditForm, Settings, Vendor},
    event::Usage,
    message::{Call, Message},
    net,
    tool::Spec,
};

/// The most that one reply's stream may hold, framing included.
const MAX_STREAM_BYTES: u64 = 256 << 20;
/// Servers share no code for an overflow. These are OpenAI's, llama-server's, vLLM's and Ollama's.
const OVERFLOW_SIGNS: [&str; 4] =
    ["context_length_exceeded", "exceed_context_size_error", "maximum context length", "prompt too long"];

pub struct OpenAiChat {
    traits: Traits,
    vendor: &'static Vendor,
    base: String,
    key: Option<String>,
    model: String,
    price: Option<[f64; 3]>,
    reply_limit: Option<usize>,
}

impl OpenAiChat {
    pub fn new(vendor: &'static Vendor, settings: &Settings) -> Result<Self> {
        let default = vendor.default.as_ref();
        let model = settings.model.as_ref().or(default.map(|default| &default.model));
        let model = model.with_context(|| format!("name a model, as in -m {}/MODEL", vendor.name()))?;
        let known = default.filter(|default| default.model == *model);
        let traits = Traits {
            name: format!("{}/{model}", vendor.name()),
            context: settings.context.or(known.map_or(vendor.context, |known| known.context)),
            edit_form: settings.edit_form.unwrap_or(EditForm::Tools),
            can_be_led: false,
            reads_ahead: false,
            call_syntax: None,
            aids: Vec::new(),
        };
        Ok(Self {
            traits,
            vendor,
            base: settings.base_url(vendor)?,
            key: settings.key(vendor)?.map(|key| key.secret),
            model: model.clone(),
            price: known.and_then(|known| known.price),
            reply_limit: settings.reply_limit,
        })
    }

    /// Whether the server answers, and takes the key. It costs no tokens.
    pub fn probe(&self) -> Result<()> {
        let url = &format!("{}/models", self.base);
        let response = net::Request { url, bearer: self.key.as_deref(), ..net::Request::default() }.send()?;
        match response.status {
            // A server need not list its models.
            200 | 404 | 405 => Ok(()),
            status => bail!(self.refusal(status, &response.text().unwrap_or_default())),
        }
    }

    fn refusal(&self, status: u16, body: &str) -> String {
        format!("the server answered HTTP {status}: {}", self.complaint(body))
    }

    fn usage(&self, usage: &Value) -> Option<Usage> {
        let count = |count: &Value| Some(u32::try_from(count.as_u64()?).ok()? as usize);
        let cached = count(&usage["prompt_tokens_details"]["cached_tokens"]).unwrap_or(0);
        let (read, written) =
            (count(&usage["prompt_tokens"])?.saturating_sub(cached), count(&usage["completion_tokens"])?);
        let cost =
            |price: [f64; 3]| (0..3).map(|at| price[at] * [read, written, cached][at] as f64 / 1e6).sum();
        let (dollars, unpriced) = self.price.map_or((0.0, 1), |price| (cost(price), 0));
        Some(Usage { read, cached, written, dollars, unpriced, ..Usage::default() })
    }

    fn body(&self, request: &Request) -> Value {
        let extra = &self.vendor.extra;
        let mut messages = vec![json!({ "role": "system", "content": request.system })];
        for message in request.messages {
            match message {
                Message::User(text) => messages.push(json!({ "role": "user", "content": text })),
                Message::Assistant(reply) => {
                    let mut message = json!({ "role": "assistant", "content": reply.text });
                    if !reply.calls.is_empty() {
                        message["tool_calls"] = reply.calls.iter().map(|call| with(wire_call(call), &extra.call)).collect();
                    }
                    messages.push(with(message, &extra.reply));
                }
                Message::Results(results) => messages.extend(
                    results.iter().map(|result| json!({ "role": "tool", "tool_call_id": result.call_id, "content": result.text })),
                ),
            }
        }
        let mut body = json!({ "model": self.model, "stream": true, "messages": messages });
        body["stream_options"] = json!({ "include_usage": true });
        if !request.tools.is_empty() {
            body["tools"] = request.tools.iter().map(Spec::schema).collect();
            if request.forbids_calls {
                body["tool_choice"] = "none".into();
            }
        }
        if let Some(limit) = self.reply_limit {
            body[self.vendor.limit_key.as_deref().unwrap_or("max_completion_tokens")] = limit.into();
        }
        with(body, &extra.body)
    }

    /// The server's own words, which sometimes quote the key.
    fn complaint(&self, body: &str) -> String {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let words =
            [&json["error"]["message"], &json["error"], &json["message"]].into_iter().find_map(Value::as_str);
        let words = words.unwrap_or(body).trim();
        self.key
            .as_ref()
            .map_or(words.to_owned(), |key| words.replace(key, "[key]"))
            .chars()
            .take(500)
            .collect()
    }
}

impl Provider for OpenAiChat {
    fn traits(&self) -> &Traits {
        &self.traits
    }

    fn measure(&self, request: &Request) -> usize {
        self.body(request).to_string().len() / BYTES_PER_TOKEN
    }

    fn complete(
        &mut self,
        request: &Request,
        _: &mut dyn Constraint,
        observe: &mut dyn FnMut(Delta) -> bool,
    ) -> Result<Completion> {
        let json = Some(self.body(request).to_string());
        let url = &format!("{}/chat/completions", self.base);
        let response = net::Request { url, bearer: self.key.as_deref(), json, from_byte: 0 }.send()?;
        let status = response.status;
        if status != 200 {
            let body = response.text().unwrap_or_default();
            let complaint = self.refusal(status, &body);
            let words = body.to_lowercase();
            ensure!(
                status != 400 || !OVERFLOW_SIGNS.iter().any(|sign| words.contains(sign)),
                Overflow(complaint)
            );
            bail!(complaint);
        }
        let mut lines = response.take(MAX_STREAM_BYTES).lines();
        let (mut calls, mut finish, mut usage) =
            (Calls::default(), None, Usage { unpriced: 1, ..Usage::default() });
        let mut began = None;
        while let Some(data) = next_event(&mut lines)? {
            if data == "[DONE]" {
                finish.get_or_insert_default();
                break;
            }
            let chunk: Value =
                serde_json::from_str(&data).context("the server sent an event that is not JSON")?;
            ensure!(chunk["error"].is_null(), "the server reported: {}", self.complaint(&data));
            began.get_or_insert_with(Instant::now);
            usage = self.usage(&chunk["usage"]).unwrap_or(usage);
            let choice = &chunk["choices"][0];
            choice["delta"]["tool_calls"].as_array().into_iter().flatten().for_each(|piece| calls.add(piece));
            finish = choice["finish_reason"].as_str().map(String::from).or(finish);
            if choice["delta"]["content"].as_str().is_some_and(|text| !observe(Delta::Text(text))) {
                return Ok(Completion { usage, ..Completion::default() });
            }
        }
        let finish = finish.context("the server's stream ended before the reply did")?;
        usage.writing = began.map(|began| began.elapsed()).unwrap_or_default();
        let calls = calls.0.into_iter().map(|(_, call)| call).collect();
        Ok(Completion {
            calls,
            cut_off: matches!(&*finish, "length" | "content_filter"),
            transcript: None,
            usage,
        })
    }
}

fn with(mut object: Value, fields: &Map<String, Value>) -> Value {
    fields.iter().for_each(|(name, value)| object[name] = value.clone());
    object
}

/// Servers reject a history that holds malformed arguments, so those go back as an empty object.
fn wire_call(call: &Call) -> Value {
    let is_object =
        serde_json::from_str::<Value>(&call.arguments).is_ok_and(|arguments| arguments.is_object());
    let arguments = if is_object { &call.arguments } else { "{}" };
    json!({ "id": call.id, "type": "function", "function": { "name": call.name, "arguments": arguments } })
}

/// The data of the next server-sent event that has any.
fn next_event(lines: &mut impl Iterator<Item = std::io::Result<String>>) -> Result<Option<String>> {
    let mut data = String::new();
    for line in lines {
        let line = line.context("the server's stream broke")?;
        match line.trim_start_matches('\u{FEFF}').strip_prefix("data:") {
            Some(more) => data.extend([more, "\n"]),
            None if line.is_empty() && !data.trim().is_empty() => break,
            None => {}
        }
    }
    Ok(Some(data.trim().to_owned()).filter(|data| !data.is_empty()))
}

/// Calls being put together from their pieces, each with its index in the stream.
#[derive(Default)]
struct Calls(Vec<(Option<u64>, Call)>);

impl Calls {
    fn add(&mut self, piece: &Value) {
        let (index, id) = (piece["index"].as_u64(), piece["id"].as_str().unwrap_or_default());
        // Some servers give no index, and then a new id starts a new call.
        let continued =
            self.0.iter().rposition(|(at, call)| *at == index && (id.is_empty() || call.id == id));
        let place = continued.unwrap_or_else(|| {
            self.0.push((index, Call { id: id.to_owned(), ..Call::default() }));
            self.0.len() - 1
        });
        let call = &mut self.0[place].1;
        if call.name.is_empty() {
            call.name.push_str(piece["function"]["name"].as_str().unwrap_or_default());
        }
        match &piece["function"]["arguments"] {
            Value::String(more) => call.arguments.push_str(more),
            Value::Null => {}
            whole => call.arguments = whole.to_string(),
        }
    }
}
