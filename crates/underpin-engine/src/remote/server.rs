//! Decides what a remote cache's failure costs: another attempt, one object, all further uploads,
//! or the server for the rest of the run. Each of the last two costs one warning.

use std::path::PathBuf;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use reqwest::Method;
use underpin_base::{Error, Host, Reporter, Result, Sha256, Task, bail, error};
use underpin_source::http::{self, Failure};

use super::address::{Address, Object};
use super::transport::{Payload, Sink, Transport};
use super::{pointer, s3};

const DEFAULT_TIMEOUT_SECONDS: u64 = 10;
const RETRIES: u32 = 3;
/// A miss that takes longer counts against the timeout, which bounds all such misses together.
const SLOW_MISS: Duration = Duration::from_secs(1);
/// An object that no server has a reason to refuse. It is not empty, because bazel-remote only pretends to store that.
const PROBE: &[u8] = b"underpin checks with this file that the cache works.\n";
const PROBE_FORMAT: &str = "underpin-probe";

/// Each call gives `None` when the server has been given up, and an error when only that object is at fault.
pub(super) struct Server<'a> {
    pub(super) address: Address,
    transport: Result<Transport>,
    timeout: Duration,
    reporter: &'a Reporter,
    first_contact: Once,
    first_denial: Once,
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
        push: bool,
    ) -> Result<Self> {
        let parse = |text: &str| match text.trim().parse() {
            Ok(seconds @ 1..=3600) => Ok(seconds),
            _ => Err(error!(
                "UNDERPIN_REMOTE_TIMEOUT is `{text}`, not a number of seconds from 1 to 3600"
            )),
        };
        let written = host.text("UNDERPIN_REMOTE_TIMEOUT");
        let timeout = Duration::from_secs(written.map_or(Ok(DEFAULT_TIMEOUT_SECONDS), parse)?);
        let transport = match Transport::new(&address, host, netrc, timeout, push) {
            Err(error) if push => return Err(error.about(format!("cannot push to {address}"))),
            // A reader learns of missing settings only when it needs the server, and then by a warning.
            transport => transport,
        };
        Ok(Self {
            address,
            transport,
            timeout,
            reporter,
            first_contact: Once::new(),
            first_denial: Once::new(),
            wasted_milliseconds: AtomicU64::new(0),
            down: AtomicBool::new(false),
            read_only: AtomicBool::new(false),
        })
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
        sink: &mut dyn Sink,
        task: &Task<'_>,
    ) -> Result<Option<bool>> {
        self.request(&Method::GET, |transport| {
            let began = Instant::now();
            let found = transport.get(object, limit, sink, &|done, total| task.bytes(done, total));
            let found = self.or_missing(&Method::GET, found)?;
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
        self.request(&Method::HEAD, |transport| {
            self.or_missing(&Method::HEAD, transport.has(object, size))
        })
    }

    pub(super) fn put(&self, object: Object, payload: Payload<'_>) -> Result<Option<()>> {
        self.request(&Method::PUT, |transport| transport.put(object, payload))
    }

    /// Proves a read, or a write that can be read back. Nothing is forgiven but a fault that passes.
    pub(super) fn prove(&self, write: bool) -> Result<()> {
        let attempt = |method: &Method| {
            self.retried(|transport| probe(transport, method))
                .map_err(|failure| self.explain(method, failure))
        };
        if write {
            attempt(&Method::PUT).map_err(|error| error.about("cannot write"))?;
        }
        if !attempt(&Method::GET).map_err(|error| error.about("cannot read"))? && write {
            bail!("it accepts an upload, and then does not have it");
        }
        self.prove_pointer(write)
    }

    /// A server or a policy can treat `ac/` otherwise than `cas/`.
    fn prove_pointer(&self, write: bool) -> Result<()> {
        let (hash, size) = (Sha256::of(PROBE), PROBE.len() as u64);
        let (object, written) = (
            Object::Pointer(hash),
            pointer::encode(PROBE_FORMAT, hash, (hash, size), None, None, None)?,
        );
        let failed = |method: Method, what: &str, failure| {
            self.explain(&method, failure).about(format!("cannot {what} in ac/"))
        };
        if write {
            self.retried(|transport| transport.put(object, Payload::Bytes(&written)))
                .map_err(|failure| failed(Method::PUT, "write", failure))?;
        }
        let mut read = Vec::new();
        self.retried(|transport| transport.get(object, pointer::MAX_BYTES, &mut read, &|_, _| {}))
            .map_err(|failure| failed(Method::GET, "read", failure))?;
        if write && pointer::decode(PROBE_FORMAT, hash, &read).is_err() {
            bail!("it accepts an upload to ac/, and then does not have it");
        }
        Ok(())
    }

    fn or_missing(&self, method: &Method, found: Result<bool, Failure>) -> Result<bool, Failure> {
        match found {
            Err(Failure::Status(answer))
                if matches!(self.address, Address::S3(_))
                    && s3::may_be_missing(method, &answer) =>
            {
                if answer.code.is_some() {
                    let subject = format!("taking what {} denies as missing", self.address);
                    let warning = s3::explain(method, *answer).about(subject);
                    self.first_denial.call_once(|| self.reporter.warn(warning));
                }
                Ok(false)
            }
            found => found,
        }
    }

    /// The first request goes alone, so a dead server is waited for once however many threads ask.
    fn request<T>(
        &self,
        method: &Method,
        send: impl FnMut(&Transport) -> Result<T, Failure>,
    ) -> Result<Option<T>> {
        let (mut send, mut answer) = (Some(send), Ok(None));
        let mut attempt = || {
            let is_open = if method == Method::PUT { self.can_write() } else { self.can_read() };
            if let Some(send) = send.take().filter(|_| is_open) {
                answer = self
                    .retried(send)
                    .map(Some)
                    .or_else(|failure| self.cost(method, failure).map(|()| None));
            }
        };
        self.first_contact.call_once(&mut attempt);
        attempt();
        answer
    }

    fn retried<T>(
        &self,
        mut send: impl FnMut(&Transport) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let transport = self.transport.as_ref().map_err(|error| Failure::Server(error.clone()))?;
        let mut retries = 0;
        loop {
            let result = send(transport);
            let asked = match &result {
                Err(Failure::Broken(_)) => Some(Duration::ZERO),
                Err(Failure::Status(answer)) => {
                    answer.retry_after.or(s3::is_passing(answer).then_some(Duration::ZERO))
                }
                _ => None,
            };
            match asked.filter(|_| retries < RETRIES && self.can_read()) {
                Some(asked) => std::thread::sleep(http::backoff(retries, asked.min(self.timeout))),
                None => return result,
            }
            retries += 1;
        }
    }

    /// Fails if only the object is at fault. No status tells that, so the same is tried with the probe.
    fn cost(&self, method: &Method, failure: Failure) -> Result<()> {
        let is_upload = method == Method::PUT;
        let (method, failure) = match (&failure, &self.transport) {
            (Failure::Object(error), _) => return Err(error.clone()),
            (Failure::Server(_), _) | (_, Err(_)) => (method, failure),
            (Failure::Status(answer), _)
                if matches!(answer.status, 300..=399 | 401 | 405 | 501) =>
            {
                (method, failure)
            }
            (_, Ok(transport)) => {
                let second = if is_upload { &Method::PUT } else { &Method::GET };
                match self.or_missing(second, probe(transport, second)) {
                    Ok(_) => return Err(self.explain(method, failure)),
                    Err(failure) => (second, failure),
                }
            }
        };
        let (flag, what) = match failure {
            Failure::Status(_) | Failure::Broken(_) if is_upload => {
                (&self.read_only, "pushing nothing more to")
            }
            _ => (&self.down, "going on without"),
        };
        // A request may still be under way when the server is given up.
        let is_news = self.can_read();
        if !flag.swap(true, Ordering::Relaxed) && is_news {
            let subject = format!("{what} the remote cache {}", self.address);
            self.reporter.warn(self.explain(method, failure).about(subject));
        }
        Ok(())
    }

    fn explain(&self, method: &Method, failure: Failure) -> Error {
        match failure {
            Failure::Status(answer) if answer.code.is_some() => s3::explain(method, *answer),
            Failure::Status(answer) if matches!(answer.status, 401 | 403) => {
                answer.error.hint("check the credentials and what they allow")
            }
            Failure::Status(answer) => answer.error,
            Failure::Object(error) | Failure::Broken(error) | Failure::Server(error) => error,
        }
    }
}

/// Writes or reads the probe. False means that the server does not have it.
fn probe(transport: &Transport, method: &Method) -> Result<bool, Failure> {
    let object = Object::Content(Sha256::of(PROBE));
    if method == Method::PUT {
        return transport.put(object, Payload::Bytes(PROBE)).map(|()| true);
    }
    let mut bytes = Vec::new();
    match transport.get(object, 1 << 20, &mut bytes, &|_, _| {})? {
        true if bytes != PROBE => {
            Err(Failure::Server(Error::new("it answers with other content than was asked for")))
        }
        found => Ok(found),
    }
}
