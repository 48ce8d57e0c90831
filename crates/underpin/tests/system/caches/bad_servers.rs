//! Servers that are down, silent, slow or broken. Each costs one warning, however many dependencies there are.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use crate::fixtures::caches::quick;
use crate::harness::{Project, Reply, Server};

fn builds_all_the_same(url: &str, why: &str) {
    let project = Project::new();
    let names = ["one", "two", "three"];
    project.manifest(&names.map(|name| quick(name, "").pinned(&project)).concat());
    let mut command = project.command(&format!("deps -j2 --push --remote-cache {url}?key=hunter2"));
    command.env("UNDERPIN_REMOTE_TIMEOUT", "2");
    let run = project.finish(command.env("UNDERPIN_REMOTE_TOKEN", "hunter3")).ok();
    let run = run.says("going on without the remote cache").says(why);
    let run = run.says("3 built").never_says("hunter");
    assert_eq!(run.stderr.matches("warning").count(), 1, "{}", run.stderr);
}

/// Sends `start`, and then `drip` again and again until the client leaves.
fn is_asked_once(start: &'static str, drip: &'static str, why: &str) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let connections = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&connections);
    let serve = move |mut stream: TcpStream| -> std::io::Result<()> {
        _ = stream.read(&mut [0; 4096])?;
        stream.write_all(start.as_bytes())?;
        while !drip.is_empty() {
            stream.write_all(drip.as_bytes())?;
            std::thread::sleep(Duration::from_millis(50));
        }
        stream.read_to_end(&mut Vec::new()).map(drop)
    };
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            counter.fetch_add(1, Ordering::SeqCst);
            std::thread::spawn(move || serve(stream));
        }
    });
    builds_all_the_same(&url, why);
    assert_eq!(connections.load(Ordering::SeqCst), 1);
}

#[test]
fn nothing_listens() {
    // The client's end of a connection holds a port on which nothing can listen.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let url = format!("http://{}", client.local_addr().unwrap());
    builds_all_the_same(&url, "connection refused");
}

#[test]
fn the_server_is_silent() {
    is_asked_once("", "", "stalled");
}

#[test]
fn the_server_drips_its_headers() {
    is_asked_once("HTTP/1.1 200 OK\r\nServer: ", "x", "stalled");
}

#[test]
fn the_server_drips_its_body() {
    let head = "HTTP/1.1 200 OK\r\nContent-Length: 60000\r\n\r\n";
    is_asked_once(head, " ", "less than 64 KiB a second");
}

#[test]
fn the_server_fails() {
    let server = Server::start(|_| Reply::Status(503));
    builds_all_the_same(&server.url, "503 Service Unavailable");
    let requests = server.requests();
    // Four attempts, and the probe that tells the server from the entry.
    assert_eq!(requests.len(), 5);
    assert!(requests[0].contains("authorization: Bearer hunter3"));
}

#[test]
fn the_server_is_slow_to_miss() {
    let server = Server::start(|_| {
        std::thread::sleep(Duration::from_millis(1100));
        Reply::Status(404)
    });
    builds_all_the_same(&server.url, "2s");
}
