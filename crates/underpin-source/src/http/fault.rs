//! Turns a failed request into a short reason, and decides whether another attempt can help.

use std::error::Error as StdError;
use std::io::{self, ErrorKind};
use std::time::Duration;

use reqwest::blocking::Response;
use reqwest::header::RETRY_AFTER;
use underpin_base::{Error, error};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

type Cause<'a> = &'a (dyn StdError + 'static);

pub(super) struct Fault {
    pub(super) error: Error,
    /// For a transient fault, the least time to wait before the next attempt.
    pub(super) retry_after: Option<Duration>,
    /// Whether the whole timeout has been spent on it.
    pub(super) stalled: bool,
}

/// How long to wait after `retries` further attempts have failed, when the server has `asked` for a time.
pub fn backoff(retries: u32, asked: Duration) -> Duration {
    FIRST_PAUSE.saturating_mul(2u32.saturating_pow(retries)).max(asked).min(LONGEST_PAUSE)
}

impl Fault {
    pub(super) fn transient(reason: impl std::fmt::Display) -> Self {
        Self { retry_after: Some(Duration::ZERO), ..Error::new(reason).into() }
    }

    pub(super) fn of_status(response: &Response) -> Self {
        let status = response.status();
        // The server's own wording is left out, as it can echo the request.
        let name = status.canonical_reason().unwrap_or("Unknown Status");
        let error = error!("{} {name}", status.as_u16());
        match status.as_u16() {
            401 | 403 => error.hint("check the token, or this host's entry in netrc").into(),
            408 | 429 | 500 | 502..=504 | 507 | 520..=524 => {
                let asked = response.headers().get(RETRY_AFTER);
                let seconds = asked.and_then(|value| value.to_str().ok()?.parse().ok());
                Self {
                    retry_after: Some(Duration::from_secs(seconds.unwrap_or(0))),
                    ..error.into()
                }
            }
            _ => error.into(),
        }
    }

    pub(super) fn of_request(error: reqwest::Error, stall: Duration) -> Self {
        let error = error.without_url();
        if error.is_timeout() {
            return Self::stalled(stall);
        }
        if error.is_dns() {
            return Error::new("unknown host").detail(root_cause(&error)).into();
        }
        if let Some(tls) = find::<rustls::Error>(&error) {
            return explain_tls(tls).into();
        }
        match find::<io::Error>(&error).map(io::Error::kind) {
            Some(ErrorKind::ConnectionRefused) => Error::new("connection refused").into(),
            Some(
                ErrorKind::ConnectionReset
                | ErrorKind::ConnectionAborted
                | ErrorKind::BrokenPipe
                | ErrorKind::UnexpectedEof,
            ) => Self::transient("the connection closed without an answer"),
            _ if error.is_connect() || error.is_builder() => Error::new(root_cause(&error)).into(),
            _ => Self::transient(root_cause(&error)),
        }
    }

    pub(super) fn of_body(error: &io::Error, stall: Duration) -> Self {
        if find::<reqwest::Error>(error).is_some_and(reqwest::Error::is_timeout) {
            Self::stalled(stall)
        } else {
            Self::cut_short()
        }
    }

    pub(super) fn cut_short() -> Self {
        Self::transient("the connection closed before the end of the file")
    }

    fn stalled(stall: Duration) -> Self {
        Self { stalled: true, ..Self::transient(format!("stalled: nothing arrived for {stall:?}")) }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { error, retry_after: None, stalled: false }
    }
}

/// For local files only. A full disk is not cured by asking the server again.
impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Error::from(error).into()
    }
}

fn explain_tls(error: &rustls::Error) -> Error {
    match error {
        rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer) => {
            Error::new("the server's certificate is from an unknown authority")
                .hint("install the system's CA certificates, or name your own in SSL_CERT_FILE")
        }
        rustls::Error::InvalidCertificate(why) => {
            Error::new("the server's certificate is not valid").detail(why)
        }
        other => Error::new(other).about("TLS failed"),
    }
}

/// The innermost message. The outer ones say only that a request failed.
pub(super) fn root_cause(error: Cause) -> String {
    causes(error).last().unwrap_or(error).to_string()
}

fn find<T: StdError + 'static>(error: Cause<'_>) -> Option<&T> {
    causes(error).filter_map(|cause| cause.downcast_ref()).last()
}

fn causes(error: Cause<'_>) -> impl Iterator<Item = Cause<'_>> {
    std::iter::successors(Some(error), |&error| {
        // `source` on an `io::Error` skips the error that it wraps.
        match error.downcast_ref().and_then(io::Error::get_ref) {
            Some(inner) => Some(inner as Cause),
            None => error.source(),
        }
    })
}
