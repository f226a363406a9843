//! HTTP. Nothing else in hako opens a connection.
//!
//! Each request runs on its own thread, so that Ctrl-C never waits for a server.

use std::{
    io::{self, BufRead, Cursor, Read},
    net::IpAddr,
    path::Path,
    sync::{
        LazyLock,
        mpsc::{self, Receiver, RecvTimeoutError},
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow};
use ureq::{
    Agent,
    config::RedirectAuthHeaders,
    http::{self, HeaderMap, Uri, header},
    tls::{Certificate, RootCerts, TlsConfig},
};

use crate::interrupt::{self, TICK};

const CONNECT_TIME: Duration = Duration::from_secs(20);
/// How long a server may send nothing. A model on a CPU can take minutes over a long prompt.
const SILENCE: Duration = Duration::from_secs(600);
const MAX_DOCUMENT_BYTES: u64 = 16 << 20;

/// The system's roots and `SSL_CERT_FILE`, or the built-in roots where there are none.
static ROOTS: LazyLock<RootCerts> = LazyLock::new(|| {
    let mut found = rustls_native_certs::load_native_certs().certs;
    // The variable alone would replace the system's roots rather than add to them.
    if std::env::var_os("SSL_CERT_FILE").is_some() {
        found.extend(
            rustls_native_certs::load_certs_from_paths(None, Some(Path::new("/etc/ssl/certs"))).certs,
        );
    }
    let certificates = found.iter().map(|der| Certificate::from_der(der).to_owned());
    if found.is_empty() { RootCerts::WebPki } else { certificates.into() }
});

#[derive(Default)]
pub struct Request<'a> {
    pub url: &'a str,
    pub bearer: Option<&'a str>,
    /// Asks for the body from this byte on.
    pub from_byte: u64,
    /// Makes the request a POST.
    pub json: Option<String>,
}

pub struct Response {
    pub status: u16,
    headers: HeaderMap,
    /// An empty chunk is the end.
    chunks: Receiver<io::Result<Vec<u8>>>,
    chunk: Cursor<Vec<u8>>,
    ended: bool,
}

impl Request<'_> {
    pub fn send(self) -> Result<Response> {
        let uri =
            self.url.parse::<Uri>().ok().filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
        let uri = uri.with_context(|| format!("{:?} is not an http:// or https:// address", self.url))?;
        let (agent, host) = (agent_for(&uri), uri.host().unwrap_or_default().to_owned());
        let mut request = http::Request::builder().uri(uri);
        if let Some(key) = self.bearer {
            request = request.header(header::AUTHORIZATION, format!("Bearer {key}"));
        }
        if self.from_byte > 0 {
            request = request.header(header::RANGE, format!("bytes={}-", self.from_byte));
        }
        if self.json.is_some() {
            request = request.method(http::Method::POST).header(header::CONTENT_TYPE, "application/json");
        }
        let request = request.body(()).context("the key has a character that a header cannot hold")?;

        let ((send_head, head), (send_chunk, chunks)) = (mpsc::sync_channel(1), mpsc::sync_channel(16));
        thread::spawn(move || {
            let response = match self.json {
                Some(json) => agent.run(request.map(|()| json)),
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
        let head = receive(&head)?.map_err(|error| explain(&error, &host))?;
        Ok(Response {
            status: head.status.as_u16(),
            headers: head.headers,
            chunks,
            chunk: Cursor::default(),
            ended: false,
        })
    }
}

fn agent_for(uri: &Uri) -> Agent {
    let mut config = Agent::config_builder()
        .http_status_as_error(false)
        .timeout_connect(Some(CONNECT_TIME))
        .redirect_auth_headers(RedirectAuthHeaders::SameHost)
        .user_agent(concat!("hako/", env!("CARGO_PKG_VERSION")));
    if uri.scheme_str() == Some("https") {
        config = config.tls_config(TlsConfig::builder().root_certs(ROOTS.clone()).build());
    }
    // A proxy is another machine, and must not be sent what is meant for this one.
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()) {
        config = config.proxy(None);
    }
    config.build().into()
}

fn explain(error: &ureq::Error, host: &str) -> anyhow::Error {
    // rustls's errors arrive wrapped as plain I/O errors, with nothing else to tell them by.
    let untrusted = error.to_string().contains("UnknownIssuer");
    let fix =
        if untrusted { "; to trust its certificate authority, set SSL_CERT_FILE to a PEM file" } else { "" };
    anyhow!("cannot reach {host}: {error}{fix}")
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

fn receive<T>(channel: &Receiver<T>) -> io::Result<T> {
    let start = Instant::now();
    while start.elapsed() < SILENCE {
        interrupt::check()?;
        match channel.recv_timeout(TICK) {
            Err(RecvTimeoutError::Timeout) => {}
            received => return received.map_err(|_| io::ErrorKind::UnexpectedEof.into()),
        }
    }
    Err(io::Error::new(io::ErrorKind::TimedOut, "the server stopped sending"))
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn text(self) -> io::Result<String> {
        io::read_to_string(self.take(MAX_DOCUMENT_BYTES))
    }
}

impl BufRead for Response {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if !self.ended && self.chunk.fill_buf()?.is_empty() {
            self.chunk = Cursor::new(receive(&self.chunks)??);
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
