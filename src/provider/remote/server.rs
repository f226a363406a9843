//! One provider's endpoint: its addresses, its key, and what to do when it refuses.

use std::time::Duration;

use anyhow::{Result, anyhow};
use serde_json::Value;

use super::fault::{Fault, Kind};
use crate::{
    config::{Access, Settings, Source, Vendor, Wire},
    event::human_time,
    interrupt,
    net::{self, Response, Unreachable},
    provider::Overflow,
    words::{clip, squeeze},
};

const DEFAULT_PATIENCE: Duration = Duration::from_secs(300);
const DEFAULT_RETRIES: u8 = 4;
/// A server that is not running is the usual cause, and waiting does not start it.
const MAX_RECONNECTIONS: u8 = 2;
const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(8);
const LONGEST_ASKED_WAIT: Duration = Duration::from_secs(120);
const MAX_QUOTE_BYTES: usize = 500;
/// A shorter header is no secret, and hiding it would garble a message.
const MIN_SECRET_BYTES: usize = 8;
const ROUTES: [&str; 3] = ["/chat/completions", "/responses", "/messages"];

#[derive(Clone)]
pub struct Server {
    pub access: Access,
    pub wire: Wire,
    pub patience: Duration,
    pub(super) retries: u8,
}

impl Server {
    pub fn new(vendor: &'static Vendor, settings: &Settings) -> Result<Self> {
        Ok(Self {
            access: settings.access(vendor)?,
            wire: vendor.facts("").wire.unwrap_or_default(),
            patience: settings.timeout.or(vendor.timeout).unwrap_or(DEFAULT_PATIENCE),
            retries: settings.retries.unwrap_or(DEFAULT_RETRIES),
        })
    }

    pub fn vendor(&self) -> &'static Vendor {
        self.access.vendor
    }

    /// People give an endpoint with or without its version, or with a whole route.
    pub fn url(&self, route: &str) -> String {
        let endpoint = &self.access.endpoint;
        let (path, query) = endpoint.split_at(endpoint.find('?').unwrap_or(endpoint.len()));
        let path = path.trim_end_matches('/');
        let exact = ROUTES.iter().find_map(|route| path.strip_suffix(route));
        let base = exact.unwrap_or(path);
        let is_version =
            |part: &str| part.strip_prefix('v').is_some_and(|rest| rest.starts_with(char::is_numeric));
        let (base, version) = match self.wire {
            Wire::Ollama => {
                (["/v1", "/api/chat", "/api"].iter().fold(base, |base, end| base.trim_end_matches(end)), "")
            }
            _ if base.split('/').skip(3).any(is_version) => (base, ""),
            // Copilot's Messages route alone has a version.
            _ if exact.is_some() && (route != "/messages" || path.ends_with(route)) => (base, ""),
            _ => (base, "/v1"),
        };
        let join = if route.contains('?') { query.replacen('?', "&", 1) } else { query.into() };
        format!("{base}{version}{route}{join}")
    }

    /// The key is looked up each time, so that a login or a logout counts at once.
    pub fn request(&self, route: &str, body: Option<&Value>) -> Result<net::Request> {
        let mut request = self.keyless_request(route);
        if let Some(key) = self.access.key()? {
            key.withhold();
            let usual = if self.wire == Wire::Anthropic { "x-api-key" } else { "authorization" };
            request = match self.vendor().key_header.as_deref().unwrap_or(usual) {
                name @ "authorization" => request.header(name, format!("Bearer {}", key.secret)),
                name => request.header(name, key.secret),
            };
        }
        Ok(match body {
            Some(body) => request.post("application/json", serde_json::to_string(body)?),
            None => request,
        })
    }

    pub fn keyless_request(&self, route: &str) -> net::Request {
        let mut request = net::Request { patience: self.patience, ..net::Request::get(self.url(route)) };
        if self.wire == Wire::Anthropic {
            request = request.header("anthropic-version", "2023-06-01");
        }
        request.headers.extend_from_slice(&self.vendor().headers);
        request
    }

    /// Any answer but success is a [`Fault`].
    pub fn send(&self, request: net::Request) -> Result<Response> {
        match request.send()? {
            response if response.status / 100 == 2 => Ok(response),
            response => Err(Fault::of_response(response, self.vendor(), |words| self.quote(words)).into()),
        }
    }

    pub fn json(&self, route: &str, body: Option<&Value>) -> Result<Value> {
        let text = self.send(self.request(route, body)?)?.text()?;
        serde_json::from_str(&text)
            .map_err(|_| anyhow!("{} answered with something other than JSON", self.vendor().name))
    }

    /// The server's own words, which sometimes hold the key.
    pub fn quote(&self, words: &str) -> String {
        let headers = self.vendor().headers.iter().filter_map(|(_, value)| value.rsplit(' ').next());
        let headers = headers.filter(|value| value.len() >= MIN_SECRET_BYTES).map(String::from);
        let secrets = self.access.key().ok().flatten().map(|key| key.secret).into_iter().chain(headers);
        let hidden = secrets.fold(words.to_owned(), |words, secret| words.replace(&secret, "[key]"));
        clip(&squeeze(&hidden), MAX_QUOTE_BYTES, "…")
    }

    /// Waits, and returns true, if a request that has failed `failures` times should be sent again.
    pub fn back_off(&self, error: &anyhow::Error, failures: u8, tell: &mut dyn FnMut(&str)) -> Result<bool> {
        let (most, asked) = match error.downcast_ref() {
            Some(&Fault { kind: Kind::Passing, wait, .. }) => (self.retries, wait),
            _ if error.is::<Unreachable>() => (self.retries.min(MAX_RECONNECTIONS), None),
            _ => return Ok(false),
        };
        if failures > most || asked > Some(LONGEST_ASKED_WAIT) {
            return Ok(false);
        }
        // The jitter keeps clients that failed together from coming back together.
        let own = (FIRST_WAIT * (1 << (failures - 1).min(8))).min(LONGEST_BACK_OFF);
        let wait = asked.unwrap_or(own.mul_f64(1.0 - fastrand::f64() / 4.0));
        tell(&format!("{error}; trying again in {} ({failures} of {most})", human_time(wait)));
        interrupt::sleep(wait)?;
        Ok(true)
    }

    /// Adds what to do next.
    pub fn advise(&self, error: anyhow::Error) -> anyhow::Error {
        let name = &self.vendor().name;
        let Some(fault) = error.downcast_ref::<Fault>() else {
            let stalled = error.downcast_ref::<std::io::Error>().map(std::io::Error::kind);
            return match self.wire {
                _ if stalled == Some(std::io::ErrorKind::TimedOut) => {
                    anyhow!("{name} stalled: {error}; try again, or raise the timeout setting")
                }
                _ if !error.is::<Unreachable>() => error,
                Wire::Ollama if !self.vendor().needs_a_key() => {
                    anyhow!("{error}; start it with `ollama serve`, or check the endpoint")
                }
                _ => anyhow!("{error}; check the endpoint and the network, or change with :provider"),
            };
        };
        let advice = match (fault.kind, fault.wait) {
            (Kind::Overflow, _) => {
                return Overflow(format!("{fault}; shorten the request, or use :clear or a larger context"))
                    .into();
            }
            (Kind::NoTools, _) => "use `:toolmode react`".into(),
            (Kind::Passing, Some(wait)) => {
                format!("try again in {}, or change with :provider", human_time(wait))
            }
            (Kind::Passing, None) => "try again later, or change with :provider".into(),
            (Kind::TooMuchAtOnce, _) => {
                "use :compact, lower ai_max_tokens, or raise the account's limits".into()
            }
            (Kind::Key, _) => match self.access.key().ok().flatten() {
                Some(key) if key.source != Source::Login => format!("check the key in {}", key.origin()),
                _ => format!("give a key that has access with `:login {name}`"),
            },
            (Kind::Credit, _) => format!("add credit to the {name} account, or change with :provider"),
            (Kind::NotFound, _) if self.wire == Wire::Ollama => {
                "see :models, or get it with `ollama pull`".into()
            }
            (Kind::NotFound, _) => "check the model's name with :models, and the endpoint".into(),
            (Kind::Redirect, _) => "a key is never sent on, so set the endpoint to the final address".into(),
            (Kind::Other, _) => "try again, or try :undo or another model".into(),
        };
        anyhow!("{}; {advice}", fault.report.trim_end_matches('.'))
    }
}
