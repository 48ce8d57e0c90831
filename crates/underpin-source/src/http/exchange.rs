//! Single requests to a server that we can do without: they have a least pace, so that neither
//! silence nor a drip of bytes holds a run up. The caller decides what a failure costs.

use std::io::{Read, Write};
use std::time::{Duration, Instant};

use reqwest::blocking::{Body, Response};
use reqwest::header::{
    ACCEPT, ACCEPT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderValue,
};
use reqwest::{Method, StatusCode};
use underpin_base::{Error, error};

use super::Client;
use super::fault::Fault;
use super::pace::Pace;

const LEAST_BYTES_PER_SECOND: u64 = 64 * 1024;
const MAX_ERROR_BYTES: usize = 16 * 1024;

pub struct Exchange<'a> {
    pub client: &'a Client,
    pub url: &'a str,
    pub token: Option<&'a underpin_base::Secret>,
    pub media_type: &'static str,
    /// Whether the server tells its faults apart by a `<Code>` in the body, as S3 does.
    pub has_codes: bool,
}

pub enum Failure {
    /// The server has done no wrong: the object is too large for us, or cannot be written here.
    Object(Error),
    Status(Box<Answer>),
    /// The connection broke, and the next one may not.
    Broken(Error),
    /// The server is down or too slow.
    Server(Error),
}

/// An answer other than the one that was hoped for.
pub struct Answer {
    pub status: u16,
    pub code: Option<String>,
    /// Where the bucket is, if the server says.
    pub region: Option<String>,
    /// The status and the code, in words.
    pub error: Error,
    /// For a status that passes, the least time to wait.
    pub retry_after: Option<Duration>,
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        match fault.retry_after {
            Some(_) if !fault.stalled => Self::Broken(fault.error),
            _ => Self::Server(fault.error),
        }
    }
}

impl Exchange<'_> {
    /// Writes at most `limit` bytes to `sink`. False means that the server has no such object.
    pub fn get(
        &self,
        limit: u64,
        sink: &mut dyn Write,
        progress: &dyn Fn(u64, Option<u64>),
    ) -> Result<bool, Failure> {
        let Some(mut response) = self.ask(Method::GET)? else {
            return Ok(false);
        };
        let (total, stall) = (response.content_length(), self.client.config.stall);
        let mut buffer = vec![0; 256 * 1024];
        let mut done = 0;
        let mut pace = Pace::new(LEAST_BYTES_PER_SECOND, stall);
        loop {
            let count =
                response.read(&mut buffer).map_err(|error| Fault::of_body(&error, stall))?;
            if count == 0 {
                return Ok(true);
            }
            done += count as u64;
            if total.unwrap_or(0).max(done) > limit {
                let error = error!("the server sent more than {limit} bytes");
                return Err(Failure::Object(error));
            }
            sink.write_all(&buffer[..count]).map_err(|error| Failure::Object(error.into()))?;
            progress(done, total);
            pace.note(count).map_err(Failure::Server)?;
        }
    }

    /// Whether the server has the object, and states no other size for it.
    pub fn has(&self, size: u64) -> Result<bool, Failure> {
        Ok(self.ask(Method::HEAD)?.is_some_and(|response| {
            let stated = response.headers().get(CONTENT_LENGTH);
            stated.is_none_or(|stated| *stated == HeaderValue::from(size))
        }))
    }

    /// Follows no redirect, because the body can be sent only once.
    pub fn put(&self, body: impl Read + Send + 'static, size: u64) -> Result<(), Failure> {
        let (http, url, credentials) =
            self.client.prepare(self.url, self.token).map_err(Failure::Server)?;
        // A server may have to make room before it answers.
        let allowed = self.client.config.stall * 3 + time_for(size);
        let response = http
            .put(url.clone())
            .headers(credentials.headers_for(&url))
            .header(CONTENT_TYPE, self.media_type)
            .body(Body::sized(body, size))
            .timeout(allowed)
            .send()
            .map_err(|error| Fault::of_request(error, allowed))?;
        if response.status().is_success() {
            return Ok(());
        }
        Err(Failure::Status(self.answer(response).into()))
    }

    fn ask(&self, method: Method) -> Result<Option<Response>, Failure> {
        let headers = HeaderMap::from_iter([
            (ACCEPT, HeaderValue::from_static(self.media_type)),
            (ACCEPT_ENCODING, HeaderValue::from_static("identity")),
        ]);
        let response = self.client.ask(method, self.url, self.token, &headers)?;
        if response.status() == StatusCode::OK {
            return Ok(Some(response));
        }
        match self.answer(response) {
            Answer { status: 404, code, .. } if code.as_deref() != Some("NoSuchBucket") => Ok(None),
            answer => Err(Failure::Status(answer.into())),
        }
    }

    /// Of the body only single words are taken, because the rest can echo the request's credentials.
    fn answer(&self, mut response: Response) -> Answer {
        let Fault { error, retry_after, .. } = Fault::of_status(&response);
        let (mut body, mut buffer, began) = (Vec::new(), [0; 4096], Instant::now());
        while self.has_codes
            && body.len() < MAX_ERROR_BYTES
            && began.elapsed() < self.client.config.stall
            && let Ok(count @ 1..) = response.read(&mut buffer)
        {
            body.extend_from_slice(&buffer[..count]);
        }
        let body = String::from_utf8_lossy(&body);
        let element =
            |name: &str| Some(body.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
        let word = |text: Option<&str>| {
            let is_part = |c: char| c.is_ascii_alphanumeric() || ".-".contains(c);
            text.filter(|text| (1..=64).contains(&text.len()) && text.chars().all(is_part))
                .map(str::to_owned)
        };
        let region =
            response.headers().get("x-amz-bucket-region").and_then(|value| value.to_str().ok());
        let code = word(element("Code"));
        Answer {
            status: response.status().as_u16(),
            region: word(region.or(element("Region"))),
            error: match &code {
                Some(code) => error!("{} ({code})", error.headline()),
                None => error.without_hints(),
            },
            code,
            retry_after,
        }
    }
}

fn time_for(bytes: u64) -> Duration {
    Duration::from_millis(bytes.saturating_mul(1000) / LEAST_BYTES_PER_SECOND)
}
