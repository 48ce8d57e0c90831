//! One request of a download: asks for the bytes that the partial file lacks and
//! writes whichever bytes the server chose to send at their right place.

use std::io::{self, Read, Write};
use std::path::Path;

use reqwest::blocking::Response;
use reqwest::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_RANGE, HeaderMap, HeaderValue, RANGE};
use reqwest::{Method, StatusCode, Url};
use underpin_base::{Error, error};

use super::fault::Fault;
use super::pace::Pace;
use super::{Client, encoding};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    /// `done` includes what was resumed, and falls back when a download starts over.
    Bytes { done: u64, total: Option<u64> },
    /// Another attempt follows, for this reason.
    Retrying(String),
}

pub(super) struct Transfer<'a> {
    pub(super) client: &'a Client,
    pub(super) url: &'a str,
    pub(super) token: Option<&'a underpin_base::Secret>,
    pub(super) partial: &'a Path,
    pub(super) progress: &'a dyn Fn(Progress),
    pub(super) max_bytes: u64,
}

pub(super) enum Step {
    /// `resumed` says that the file is pieced together from several answers.
    Complete { resumed: bool, gzip: bool },
    /// The file has grown, but the server sent only a slice of the rest.
    More,
    /// What the server offers does not continue the file.
    CannotResume,
}

/// The part of the file that an answer carries.
struct Span {
    start: u64,
    /// One past the last byte.
    end: Option<u64>,
    total: Option<u64>,
}

impl Transfer<'_> {
    pub(super) fn held(&self) -> io::Result<u64> {
        match fs_err::metadata(self.partial) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(0),
            found => Ok(found?.len()),
        }
    }

    pub(super) fn step(&self, pace: &mut Pace) -> Result<Step, Fault> {
        let held = self.held()?;
        let mut headers = HeaderMap::new();
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        if is_release_asset(self.url) {
            headers.insert(ACCEPT, HeaderValue::from_static("application/octet-stream"));
        }
        if held > 0 {
            let range = format!("bytes={held}-").parse().map_err(Error::new)?;
            headers.insert(RANGE, range);
        }
        let mut response = self.client.ask(Method::GET, self.url, self.token, &headers)?;
        let span = match response.status() {
            StatusCode::OK | StatusCode::NON_AUTHORITATIVE_INFORMATION => {
                Span { start: 0, end: response.content_length(), total: response.content_length() }
            }
            StatusCode::PARTIAL_CONTENT => match Span::stated_by(&response) {
                Some(span) if span.continues(held) => span,
                _ => return Ok(Step::CannotResume),
            },
            StatusCode::RANGE_NOT_SATISFIABLE if held > 0 => return Ok(Step::CannotResume),
            _ => return Err(Fault::of_status(&response)),
        };
        if span.total.max(span.end) > Some(self.max_bytes) {
            return Err(self.too_large());
        }

        let done = self.receive(&mut response, &span, held, pace)?;
        if Some(done) < span.end {
            Err(Fault::cut_short())
        } else if Some(done) < span.total {
            Ok(Step::More)
        } else {
            Ok(Step::Complete {
                resumed: span.start > 0,
                gzip: encoding::is_gzip(response.headers()),
            })
        }
    }

    /// Returns the file's new length.
    fn receive(
        &self,
        response: &mut Response,
        span: &Span,
        held: u64,
        pace: &mut Pace,
    ) -> Result<u64, Fault> {
        let mut file = fs_err::OpenOptions::new().create(true).append(true).open(self.partial)?;
        if span.start < held {
            file.set_len(span.start)?;
        }
        let (mut done, total) = (span.start, span.total);
        let mut buffer = vec![0; 256 * 1024];
        loop {
            (self.progress)(Progress::Bytes { done, total });
            let count = response
                .read(&mut buffer)
                .map_err(|error| Fault::of_body(&error, self.client.config.stall))?;
            if count == 0 {
                return Ok(done);
            }
            done += count as u64;
            if done > self.max_bytes {
                file.set_len(0)?;
                return Err(self.too_large());
            }
            file.write_all(&buffer[..count])?;
            pace.note(count)?;
        }
    }

    fn too_large(&self) -> Fault {
        let limit = self.max_bytes >> 30;
        error!("larger than the limit of {limit} GiB").into()
    }
}

/// GitHub's API describes such a file in JSON unless its bytes are asked for. Its other addresses refuse that request.
fn is_release_asset(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| {
        let folder = url.path().trim_end_matches('/').rsplit_once('/');
        folder.is_some_and(|(folder, _)| folder.ends_with("/releases/assets"))
    })
}

impl Span {
    /// Reads `Content-Range: bytes FIRST-LAST/TOTAL`, where the total may be `*`.
    fn stated_by(response: &Response) -> Option<Self> {
        let text = response.headers().get(CONTENT_RANGE)?.to_str().ok()?;
        let (range, total) = text.strip_prefix("bytes ")?.split_once('/')?;
        let (first, last) = range.split_once('-')?;
        Some(Self {
            start: first.parse().ok()?,
            end: Some(last.parse::<u64>().ok()?.checked_add(1)?),
            total: total.parse().ok(),
        })
    }

    /// Whether it leaves no gap, and either adds to the file or ends it.
    fn continues(&self, held: u64) -> bool {
        self.start <= held && (self.end > Some(held) || self.end == self.total)
    }
}
