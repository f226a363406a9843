//! HTTP. Nothing else in hako opens a connection.
//!
//! Each request runs on its own thread, so that Ctrl-C never waits for a server.

mod address;
pub mod callback;
mod hang_up;
mod pool;
mod proxy;
mod roots;

use std::{
    io::{self, BufRead, Cursor, Read},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ureq::http::{self, HeaderMap, Uri, header};

use crate::{
    event::{human_size, human_time},
    interrupt::{self, TICK},
};
pub use address::{resolve, with_password_of, without_password};
use hang_up::Interest;

const DEFAULT_PATIENCE: Duration = Duration::from_secs(600);
const MAX_DOCUMENT_BYTES: u64 = 16 << 20;
const MAX_REDIRECTS: usize = 10;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// Sending the request again may work.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unreachable(String);

#[derive(Debug, thiserror::Error)]
#[error("the server sent nothing for {}", human_time(*.0))]
struct Stalled(Duration);

#[derive(Clone)]
pub struct Request {
    pub url: String,
    /// A later one replaces an earlier one of the same name.
    pub headers: Vec<(String, String)>,
    /// Makes the request a POST.
    pub body: Option<String>,
    /// How long the server may send nothing.
    pub patience: Duration,
}

pub struct Response {
    /// After any redirects that were followed.
    pub url: String,
    pub status: u16,
    headers: HeaderMap,
    /// An empty chunk is the end.
    chunks: Receiver<io::Result<Vec<u8>>>,
    chunk: Cursor<Vec<u8>>,
    ended: bool,
    patience: Duration,
    _interest: Interest,
}

impl Request {
    pub fn get(url: impl Into<String>) -> Self {
        Self { url: url.into(), headers: Vec::new(), body: None, patience: DEFAULT_PATIENCE }
    }

    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.to_lowercase(), value.into()));
        self
    }

    pub fn post(self, media_type: &str, body: String) -> Self {
        Self { body: Some(body), ..self.header("content-type", media_type) }
    }

    /// A redirect is returned like any other response.
    pub fn send(self) -> Result<Response> {
        let uri = address(&self.url)?;
        let proxy = proxy::for_address(&uri)?;
        let through = proxy
            .as_ref()
            .map(|proxy| format!(" through the proxy {}:{} (see no_proxy)", proxy.host(), proxy.port()));
        let place = host_and_port(&uri) + &through.unwrap_or_default();
        let agent = pool::agent(&uri, proxy)?;
        let mut request = http::Request::new(());
        *request.uri_mut() = uri;
        for (name, value) in &self.headers {
            let field = header::HeaderName::try_from(name).ok().zip(value.parse().ok());
            let (name, value) =
                field.with_context(|| format!("the header {name:?} has a character that HTTP forbids"))?;
            request.headers_mut().insert(name, value);
        }

        let ((send_head, head), (send_chunk, chunks)) = (mpsc::sync_channel(1), mpsc::sync_channel(16));
        let (url, (interest, watch)) = (self.url, hang_up::interest());
        thread::spawn(move || {
            watch.adopt();
            let response = match self.body {
                Some(body) => {
                    *request.method_mut() = http::Method::POST;
                    agent.run(request.map(|()| body))
                }
                None => agent.run(request),
            };
            match response.map(http::Response::into_parts) {
                Ok((head, body)) => {
                    _ = send_head.send(Ok(head));
                    pump(body.into_reader(), &send_chunk);
                }
                Err(error) => _ = send_head.send(Err(error)),
            }
        });
        let head = receive(&head, self.patience)?.map_err(|error| explain(&error, &place))?;
        Ok(Response {
            url,
            status: head.status.as_u16(),
            headers: head.headers,
            chunks,
            chunk: Cursor::default(),
            ended: false,
            patience: self.patience,
            _interest: interest,
        })
    }

    /// Follows redirects, and leaves `Authorization` behind at the first that leads to another server.
    pub fn follow(self) -> Result<Response> {
        self.redirected(true)
    }

    /// A redirect to another server is an error.
    pub fn follow_at_origin(self) -> Result<Response> {
        self.redirected(false)
    }

    fn redirected(mut self, may_leave: bool) -> Result<Response> {
        for _ in 0..MAX_REDIRECTS {
            let response = self.clone().send()?;
            let Some(location) = response.header("location").filter(|_| response.status / 100 == 3) else {
                return Ok(response);
            };
            let from = origin(&self.url)?;
            self.url = resolve(&self.url, location)?;
            if origin(&self.url).context("cannot follow the server's redirect")? != from {
                ensure!(may_leave, "it redirects to another server, at {}", without_password(&self.url));
                self.headers.retain(|(name, _)| name != header::AUTHORIZATION.as_str());
            }
        }
        bail!("the server redirected more than {MAX_REDIRECTS} times")
    }
}

/// The error does not quote the address, which may hold a password.
fn address(url: &str) -> Result<Uri> {
    let uri = url.parse::<Uri>().ok().filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
    uri.context("the endpoint is not an http:// or https:// address")
}

fn host_and_port(uri: &Uri) -> String {
    let port = uri.port().map(|port| format!(":{port}"));
    format!("{}{}", uri.host().unwrap_or_default(), port.unwrap_or_default())
}

/// The scheme, host and port.
pub fn origin(url: &str) -> Result<String> {
    let uri = address(url)?;
    Ok(format!("{}://{}", uri.scheme_str().unwrap_or_default(), host_and_port(&uri)))
}

/// For a URL's query, or the body of a form.
pub fn query(fields: &[(&str, &str)]) -> String {
    let field = |(name, value): &(&str, &str)| format!("{name}={}", utf8_percent_encode(value, ESCAPED));
    fields.iter().map(field).collect::<Vec<_>>().join("&")
}

fn explain(error: &ureq::Error, place: &str) -> anyhow::Error {
    let report = format!("cannot reach {place}: {error}");
    match error {
        // rustls's errors arrive wrapped as plain I/O errors, with nothing else to tell them by.
        _ if report.contains("UnknownIssuer") => {
            anyhow!("{report}; to trust its certificate authority, set SSL_CERT_FILE to a PEM file")
        }
        _ if report.contains("certificate") => {
            anyhow!("{report}; it needs a current certificate for that name, which is not an authority's own")
        }
        ureq::Error::ConnectProxyFailed(_) => anyhow!("{report}; check the proxy's address and password"),
        _ => Unreachable(report).into(),
    }
}

fn pump(mut body: impl Read, chunks: &mpsc::SyncSender<io::Result<Vec<u8>>>) {
    let mut buffer = vec![0; 1 << 18];
    loop {
        let chunk = body.read(&mut buffer).map(|length| buffer[..length].to_vec());
        let last = !chunk.as_ref().is_ok_and(|chunk| !chunk.is_empty());
        if chunks.send(chunk).is_err() || last {
            return;
        }
    }
}

fn receive<T>(channel: &Receiver<T>, patience: Duration) -> io::Result<T> {
    let start = Instant::now();
    while start.elapsed() < patience {
        interrupt::check()?;
        match channel.recv_timeout(TICK) {
            Err(RecvTimeoutError::Timeout) => {}
            received => return received.map_err(|_| io::ErrorKind::UnexpectedEof.into()),
        }
    }
    Err(io::Error::new(io::ErrorKind::TimedOut, Stalled(patience)))
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn text(self) -> io::Result<String> {
        io::read_to_string(self.take(MAX_DOCUMENT_BYTES))
    }

    /// The whole body. One that is too long is an error.
    pub fn bytes(&mut self, most: u64) -> Result<Vec<u8>> {
        let (mut body, declared) =
            (Vec::new(), self.header("content-length").and_then(|length| length.parse().ok()));
        let fits = declared <= Some(most) && self.take(most + 1).read_to_end(&mut body)? as u64 <= most;
        ensure!(fits, "it is over the limit of {}", human_size(most));
        Ok(body)
    }

    /// Gives the body a moment to end, so that its connection can serve the next request.
    pub fn finish(self) {
        for _ in 0..2 {
            if self.ended || !matches!(self.chunks.recv_timeout(TICK), Ok(Ok(more)) if !more.is_empty()) {
                return;
            }
        }
    }
}

impl BufRead for Response {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if !self.ended && self.chunk.fill_buf()?.is_empty() {
            self.chunk = Cursor::new(receive(&self.chunks, self.patience)??);
            self.ended = self.chunk.get_ref().is_empty();
        }
        self.chunk.fill_buf()
    }

    fn consume(&mut self, amount: usize) {
        self.chunk.consume(amount);
    }
}

impl Read for Response {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.chunk.read(buffer)
    }
}
