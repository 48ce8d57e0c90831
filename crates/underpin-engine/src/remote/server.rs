//! Reads and writes a remote cache's objects, and gives the server up for the
//! rest of the run, with one warning, when it fails.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use reqwest::Method;
use underpin_base::{Host, Reporter, Result, Task, error};
use underpin_source::http::{self, Exchange, Failure};

use super::address::{Address, Endpoint, Object};

const DEFAULT_TIMEOUT_SECONDS: u64 = 10;
/// A miss that takes longer counts against the timeout, which bounds all such misses together.
const SLOW_MISS: Duration = Duration::from_secs(1);

/// Each call gives `None` when the server has been given up, and an error when only that object is at fault.
pub(super) struct Server<'a> {
    pub(super) address: Address,
    endpoint: Result<Endpoint>,
    token: Option<String>,
    timeout: Duration,
    client: http::Client,
    reporter: &'a Reporter,
    first_contact: Once,
    wasted_milliseconds: AtomicU64,
    down: AtomicBool,
    read_only: AtomicBool,
}

impl<'a> Server<'a> {
    pub(super) fn new(
        address: Address,
        host: &Host,
        reporter: &'a Reporter,
        netrc: Option<PathBuf>,
    ) -> Result<Self> {
        let parse = |text: &str| match text.trim().parse() {
            Ok(seconds @ 1..=3600) => Ok(seconds),
            _ => Err(error!(
                "UNDERPIN_REMOTE_TIMEOUT is `{text}`, not a number of seconds from 1 to 3600"
            )),
        };
        let written = host.text("UNDERPIN_REMOTE_TIMEOUT");
        let seconds = written.map_or(Ok(DEFAULT_TIMEOUT_SECONDS), parse)?;
        let timeout = Duration::from_secs(seconds);
        // S3 refuses a signed URL that comes with other credentials.
        let is_http = !address.is_s3();
        let token = host.text("UNDERPIN_REMOTE_TOKEN").filter(|_| is_http);
        Ok(Self {
            endpoint: address.resolve(host),
            token: token.map(str::to_owned),
            client: http::Client::new(http::Config {
                netrc: netrc.filter(|_| is_http),
                stall: timeout,
                retries: 0,
            }),
            address,
            timeout,
            reporter,
            first_contact: Once::new(),
            wasted_milliseconds: AtomicU64::new(0),
            down: AtomicBool::new(false),
            read_only: AtomicBool::new(false),
        })
    }

    /// A reader learns of missing settings only when it needs the server, and then by a warning.
    pub(super) fn check_settings(&self) -> Result<()> {
        match &self.endpoint {
            Ok(_) => Ok(()),
            Err(error) => Err(error.clone().about(format!("cannot push to {}", self.address))),
        }
    }

    pub(super) fn can_read(&self) -> bool {
        !self.down.load(Ordering::Relaxed)
    }

    pub(super) fn can_write(&self) -> bool {
        self.can_read() && !self.read_only.load(Ordering::Relaxed)
    }

    /// `Some(false)` means that the server has no such object.
    pub(super) fn get(
        &self,
        object: Object,
        limit: u64,
        sink: &mut dyn Write,
        task: &Task<'_>,
    ) -> Result<Option<bool>> {
        self.request(&Method::GET, object, |exchange| {
            let began = Instant::now();
            let found = exchange.get(limit, sink, &|done, total| task.bytes(done, total))?;
            if !found && began.elapsed() > SLOW_MISS {
                let more = began.elapsed().as_millis() as u64;
                let before = self.wasted_milliseconds.fetch_add(more, Ordering::Relaxed);
                if Duration::from_millis(before + more) > self.timeout {
                    return Err(Failure::Server(error!(
                        "it has taken over {:?} to say what it lacks",
                        self.timeout
                    )));
                }
            }
            Ok(found)
        })
    }

    pub(super) fn has(&self, object: Object, size: u64) -> Result<Option<bool>> {
        self.request(&Method::HEAD, object, |exchange| exchange.has(size))
    }

    pub(super) fn put(
        &self,
        object: Object,
        body: impl Read + Send + 'static,
        size: u64,
    ) -> Result<Option<()>> {
        self.request(&Method::PUT, object, |exchange| exchange.put(body, size))
    }

    /// The first request goes alone, so a dead server is waited for once however many threads ask.
    fn request<T>(
        &self,
        method: &Method,
        object: Object,
        send: impl FnOnce(&Exchange<'_>) -> Result<T, Failure>,
    ) -> Result<Option<T>> {
        let (mut send, mut answer) = (Some(send), Ok(None));
        let mut attempt = || {
            if let Some(send) = send.take().filter(|_| self.can_read()) {
                answer = self.handle(method, self.send(method, object, send));
            }
        };
        self.first_contact.call_once(&mut attempt);
        attempt();
        answer
    }

    fn send<T>(
        &self,
        method: &Method,
        object: Object,
        send: impl FnOnce(&Exchange<'_>) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let endpoint = self.endpoint.as_ref();
        let endpoint = endpoint.map_err(|error| Failure::Server(error.clone()))?;
        send(&Exchange {
            client: &self.client,
            url: &endpoint.url(method, object),
            token: self.token.as_deref(),
            // Without this type, bazel-remote takes and gives a pointer as a protocol buffer.
            media_type: match object {
                Object::Pointer(_) => "application/json",
                Object::Content(_) => "application/octet-stream",
            },
        })
    }

    fn handle<T>(&self, method: &Method, answer: Result<T, Failure>) -> Result<Option<T>> {
        let (flag, what, error) = match answer {
            Ok(value) => return Ok(Some(value)),
            Err(Failure::Object(error)) => return Err(error),
            Err(Failure::Refused(error)) if method == Method::PUT => {
                (&self.read_only, "pushing nothing more to", error)
            }
            Err(Failure::Refused(error) | Failure::Server(error)) => {
                (&self.down, "going on without", error)
            }
        };
        // A request may still be under way when the server is given up.
        let is_news = self.can_read();
        if !flag.swap(true, Ordering::Relaxed) && is_news {
            self.reporter.warn(error.about(format!("{what} the remote cache {}", self.address)));
        }
        Ok(None)
    }
}
