//! An HTTP server on loopback that answers as a test tells it to.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

pub enum Reply {
    Body(Vec<u8>),
    Status(u16),
    Redirect(String),
    /// A status with the body that S3 gives for this code.
    S3(u16, &'static str),
    /// The first half of this body, after which the connection closes.
    CutShort(Vec<u8>),
}

pub struct Request {
    pub method: String,
    /// Such as `/demo.tar.gz?token=1`.
    pub target: String,
    pub head: String,
    pub body: Vec<u8>,
}

impl Request {
    fn read(stream: &TcpStream) -> io::Result<Self> {
        let mut reader = BufReader::new(stream);
        let lines = reader.by_ref().lines().map_while(Result::ok);
        let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
        let length =
            head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        reader.read_exact(&mut body)?;
        let word = |index| head.split(' ').nth(index).unwrap_or_default().to_owned();
        Ok(Self { method: word(0), target: word(1), head, body })
    }
}

pub struct Server {
    /// `http://127.0.0.1:PORT`
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// `answer` gets the request's target, such as `/demo.tar.gz`.
    pub fn start(answer: impl Fn(&str) -> Reply + Send + Sync + 'static) -> Self {
        Self::handling(move |request| answer(&request.target))
    }

    pub fn handling(answer: impl Fn(Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let (seen, answer) = (Arc::clone(&requests), Arc::new(answer));
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (seen, answer) = (Arc::clone(&seen), Arc::clone(&answer));
                std::thread::spawn(move || {
                    let Ok(request) = Request::read(&stream) else { return };
                    seen.lock().unwrap().push(request.head.clone());
                    let reply = answer(request);
                    let share = if matches!(reply, Reply::CutShort(_)) { 2 } else { 1 };
                    let (status, header, mut body) = match reply {
                        Reply::Body(body) | Reply::CutShort(body) => (200, String::new(), body),
                        Reply::Status(status) => (status, String::new(), Vec::new()),
                        Reply::Redirect(to) => (302, format!("Location: {to}\r\n"), Vec::new()),
                        Reply::S3(status, code) => {
                            let body = format!(
                                "<Error><Code>{code}</Code><Message>hunter2</Message></Error>"
                            );
                            (status, String::new(), body.into_bytes())
                        }
                    };
                    let head = format!(
                        "HTTP/1.1 {status} -\r\n{header}Content-Length: {}\r\nConnection: close\r\n\r\n",
                        body.len()
                    );
                    body.truncate(body.len() / share);
                    _ = stream.write_all(&[head.as_bytes(), &body].concat());
                });
            }
        });
        Self { url, requests }
    }

    /// The head of each request so far.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}
