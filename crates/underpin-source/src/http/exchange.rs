//! Single requests to a server that we can do without: no retries, and a least pace,
//! so that neither silence nor a drip of bytes holds a run up.

use std::io::{Read, Write};
use std::time::Duration;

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

pub struct Exchange<'a> {
    pub client: &'a Client,
    pub url: &'a str,
    pub token: Option<&'a str>,
    pub media_type: &'static str,
}

pub enum Failure {
    /// About this one object: it is too large for us or for the server, or cannot be written here.
    Object(Error),
    /// The server is there, and does not let us.
    Refused(Error),
    /// The server is down, broken or too slow.
    Server(Error),
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self::Server(fault.error)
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
        Err(failure(&response))
    }

    fn ask(&self, method: Method) -> Result<Option<Response>, Failure> {
        let headers = HeaderMap::from_iter([
            (ACCEPT, HeaderValue::from_static(self.media_type)),
            (ACCEPT_ENCODING, HeaderValue::from_static("identity")),
        ]);
        let response = self.client.ask(method, self.url, self.token, &headers)?;
        match response.status() {
            StatusCode::OK => Ok(Some(response)),
            StatusCode::NOT_FOUND => Ok(None),
            _ => Err(failure(&response)),
        }
    }
}

fn time_for(bytes: u64) -> Duration {
    Duration::from_millis(bytes.saturating_mul(1000) / LEAST_BYTES_PER_SECOND)
}

fn failure(response: &Response) -> Failure {
    let error = Error::new(Fault::of_status(response).error.headline());
    match response.status().as_u16() {
        413 => Failure::Object(error),
        401 | 403 => Failure::Refused(error.hint("check the credentials and what they allow")),
        300..=499 | 501 | 507 => Failure::Refused(error),
        _ => Failure::Server(error),
    }
}
