//! A scripted HTTP server that records its requests, and a download to aim at it.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use underpin_base::{Result, Sha256};

use crate::http::{Client, Config, Progress};

pub(super) const BODY: &[u8] = b"0123456789abcdefghij";

#[derive(Clone)]
pub(super) struct Reply {
    bytes: Vec<u8>,
    stalls: bool,
}

impl Reply {
    pub(super) fn new(status: u16, headers: &[&str], body: &[u8]) -> Self {
        let length = format!("Content-Length: {}", body.len());
        Self::unframed(status, &[headers, &[&length]].concat(), body)
    }

    pub(super) fn unframed(status: u16, headers: &[&str], body: &[u8]) -> Self {
        let headers: String = headers.iter().map(|line| format!("{line}\r\n")).collect();
        let head = format!("HTTP/1.1 {status} Words\r\nConnection: close\r\n{headers}\r\n");
        Self { bytes: [head.as_bytes(), body].concat(), stalls: false }
    }

    pub(super) fn whole() -> Self {
        Self::new(200, &[], BODY)
    }

    pub(super) fn part(start: usize, end: usize) -> Self {
        let range = format!("Content-Range: bytes {start}-{}/{}", end - 1, BODY.len());
        Self::new(206, &[&range], &BODY[start..end])
    }

    pub(super) fn redirect(to: &str) -> Self {
        Self::new(302, &[&format!("Location: {to}")], b"")
    }

    /// Leaves out the last `count` bytes.
    pub(super) fn cut(mut self, count: usize) -> Self {
        self.bytes.truncate(self.bytes.len().saturating_sub(count));
        self
    }

    /// Keeps the connection open and silent afterwards.
    pub(super) fn then_stall(mut self) -> Self {
        self.stalls = true;
        self
    }
}

pub(super) struct Server {
    pub(super) url: String,
    requests: Arc<Mutex<Vec<Vec<String>>>>,
}

impl Server {
    /// Gives the replies in order, and refuses connections after the last.
    pub(super) fn new(replies: impl Into<Vec<Reply>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/file", listener.local_addr().unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let (log, replies) = (Arc::clone(&requests), replies.into());
        std::thread::spawn(move || {
            for reply in replies {
                let (mut stream, _) = listener.accept().unwrap();
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let request = lines.take_while(|line| !line.is_empty()).collect();
                log.lock().unwrap().push(request);
                stream.write_all(&reply.bytes).ok();
                if reply.stalls {
                    std::io::copy(&mut stream, &mut std::io::sink()).ok();
                }
            }
        });
        Self { url, requests }
    }

    /// The value of a header in each request so far, empty where it was absent.
    pub(super) fn saw(&self, header: &str) -> Vec<String> {
        let prefix = format!("{header}: ");
        let value = |lines: &Vec<String>| {
            let found = lines.iter().find_map(|line| line.strip_prefix(&prefix));
            found.unwrap_or_default().to_owned()
        };
        self.requests.lock().unwrap().iter().map(value).collect()
    }
}

pub(super) struct Download {
    pub(super) folder: tempfile::TempDir,
    pub(super) config: Config,
    pub(super) expected: Sha256,
    pub(super) token: Option<&'static str>,
    pub(super) events: RefCell<Vec<Progress>>,
}

impl Download {
    pub(super) fn new() -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            config: Config::default(),
            expected: Sha256::of(BODY),
            token: None,
            events: RefCell::default(),
        }
    }

    pub(super) fn holding(bytes: &[u8]) -> Self {
        let download = Self::new();
        fs_err::write(download.partial(), bytes).unwrap();
        download
    }

    pub(super) fn partial(&self) -> PathBuf {
        self.folder.path().join("partial")
    }

    pub(super) fn run(&self, url: &str) -> Result<Sha256> {
        let record = |event| self.events.borrow_mut().push(event);
        let client = Client::new(self.config.clone());
        client.download(
            url,
            self.expected,
            self.token.map(underpin_base::Secret::new).as_ref(),
            &self.partial(),
            &record,
        )
    }

    #[track_caller]
    pub(super) fn yields(&self, url: &str, bytes: &[u8]) {
        assert_eq!(self.run(url).unwrap(), Sha256::of(bytes));
        assert_eq!(fs_err::read(self.partial()).unwrap(), bytes);
    }

    #[track_caller]
    pub(super) fn failure(&self, url: &str) -> String {
        self.run(url).unwrap_err().to_string()
    }

    pub(super) fn retries(&self) -> Vec<String> {
        let reason = |event: &Progress| match event {
            Progress::Retrying(reason) => Some(reason.clone()),
            Progress::Bytes { .. } => None,
        };
        self.events.borrow().iter().filter_map(reason).collect()
    }
}
