//! An HTTP server on loopback that answers as a test tells it to.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

pub enum Reply {
    Body(Vec<u8>),
    Status(u16),
    Redirect(String),
}

pub struct Server {
    /// `http://127.0.0.1:PORT`
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// `answer` gets the request's target, such as `/demo.tar.gz`.
    pub fn start(answer: impl Fn(&str) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let (seen, answer) = (Arc::clone(&requests), Arc::new(answer));
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (seen, answer) = (Arc::clone(&seen), Arc::clone(&answer));
                std::thread::spawn(move || {
                    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                    let head =
                        lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
                    seen.lock().unwrap().push(head.clone());
                    let (status, header, body) =
                        match answer(head.split(' ').nth(1).unwrap_or_default()) {
                            Reply::Body(body) => (200, String::new(), body),
                            Reply::Status(status) => (status, String::new(), Vec::new()),
                            Reply::Redirect(to) => (302, format!("Location: {to}\r\n"), Vec::new()),
                        };
                    let head = format!(
                        "HTTP/1.1 {status} -\r\n{header}Content-Length: {}\r\nConnection: close\r\n\r\n",
                        body.len()
                    );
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
