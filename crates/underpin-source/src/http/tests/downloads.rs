//! Resuming, retrying, limits and content encoding.

use std::io::Write;
use std::time::Duration;

use underpin_base::Sha256;

use super::server::{BODY, Download, Reply, Server};
use crate::archive::MAX_BYTES;
use crate::http::transfer::Transfer;
use crate::http::{Client, Progress, download};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_download_reports_its_progress() {
    let (server, download) = (Server::new([Reply::whole()]), Download::new());
    download.yields(&server.url, BODY);
    let (done, total) = (20, Some(20));
    assert_eq!(download.events.borrow().last(), Some(&Progress::Bytes { done, total }));
    assert_eq!(server.saw("accept-encoding"), ["identity"]);
}

#[test]
fn a_complete_file_needs_no_request() {
    let server = Server::new([Reply::whole()]);
    Download::holding(BODY).yields(&server.url, BODY);
    assert!(server.saw("host").is_empty());
}

#[test]
fn resuming_is_right_whatever_the_server_makes_of_the_range() {
    let (whole, part) = (Reply::whole, Reply::part);
    let cases = [
        (vec![part(8, 20)], vec!["bytes=8-"]),
        (vec![whole()], vec!["bytes=8-"]),
        (vec![part(4, 20)], vec!["bytes=8-"]),
        (vec![part(8, 12), part(12, 20)], vec!["bytes=8-", "bytes=12-"]),
        (vec![part(12, 20), whole()], vec!["bytes=8-", ""]),
        (vec![part(0, 4), whole()], vec!["bytes=8-", ""]),
        (vec![Reply::new(416, &[], b""), whole()], vec!["bytes=8-", ""]),
        (vec![Reply::new(206, &[], b"?"), whole()], vec!["bytes=8-", ""]),
    ];
    for (replies, ranges) in cases {
        let (server, mut download) = (Server::new(replies), Download::holding(&BODY[..8]));
        download.config.retries = 0;
        download.yields(&server.url, BODY);
        assert_eq!(server.saw("range"), ranges);
    }
}

#[test]
fn a_server_that_never_sends_the_rest_is_given_up() {
    let server = Server::new(vec![Reply::part(0, 4); 9]);
    assert!(Download::new().failure(&server.url).contains("wrong part"));
    assert_eq!(server.saw("host").len(), 4);
}

#[test]
fn a_stale_partial_file_is_fetched_afresh() {
    let server = Server::new([Reply::part(5, 20), Reply::whole()]);
    Download::holding(b"stale").yields(&server.url, BODY);
    assert_eq!(server.saw("range"), ["bytes=5-", ""]);
}

#[test]
fn a_wrong_file_is_fetched_once_and_its_hash_returned() {
    let server = Server::new([Reply::new(200, &[], b"<html>")]);
    Download::holding(b"longer than the page").yields(&server.url, b"<html>");
}

#[test]
fn a_dropped_connection_is_resumed() {
    let server =
        Server::new([Reply::whole().cut(usize::MAX), Reply::whole().cut(5), Reply::part(15, 20)]);
    Download::new().yields(&server.url, BODY);
    assert_eq!(server.saw("range"), ["", "", "bytes=15-"]);
}

#[test]
fn a_stall_before_or_within_the_body_times_out() {
    for missing in [usize::MAX, 5] {
        let server = Server::new([Reply::whole().cut(missing).then_stall()]);
        let mut download = Download::new();
        download.config.stall = Duration::from_millis(200);
        download.config.retries = 1;
        download.run(&server.url).unwrap_err();
        assert_eq!(download.retries(), ["stalled: nothing arrived for 200ms"]);
    }
}

#[test]
fn transient_statuses_are_retried_a_bounded_number_of_times() {
    let busy = Reply::new(503, &["Retry-After: 0"], b"busy");
    let mut download = Download::new();
    download.config.retries = 1;
    let server = Server::new([busy.clone(), busy.clone(), busy, Reply::whole()]);
    assert_eq!(download.failure(&server.url), "503 Service Unavailable");
    assert_eq!(server.saw("host").len(), 2);
    download.yields(&server.url, BODY);
}

#[test]
fn lasting_faults_fail_at_once_and_keep_the_partial_file() {
    let download = Download::holding(b"0123");
    let server = Server::new([Reply::new(404, &[], b"gone")]);
    assert_eq!(download.failure(&server.url), "404 Not Found");

    // A connected socket keeps its port taken, and nothing listens there.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let socket = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let closed = format!("http://{}/", socket.local_addr().unwrap());
    assert_eq!(download.failure(&closed), "connection refused");

    assert_eq!(download.failure("file:///a"), "not an http or https URL");
    assert!(download.failure("http://").starts_with("not a valid URL"));
    assert!(download.retries().is_empty());
    assert_eq!(fs_err::read(download.partial()).unwrap(), b"0123");
}

#[test]
fn redirects_keep_the_range_and_send_no_referer() {
    let far = Server::new([Reply::part(4, 20)]);
    let near = Server::new([Reply::redirect("../moved"), Reply::redirect(&far.url)]);
    Download::holding(b"0123").yields(&near.url, BODY);
    assert_eq!(far.saw("range"), ["bytes=4-"]);
    assert_eq!(far.saw("referer"), [""]);
}

#[test]
fn redirects_in_a_circle_or_to_a_file_are_refused() {
    let server = Server::new(vec![Reply::redirect("/file"); 11]);
    assert_eq!(Download::new().failure(&server.url), "more than 10 redirects");
    let server = Server::new([Reply::redirect("file:///a")]);
    assert!(Download::new().failure(&server.url).starts_with("bad redirect"));
}

#[test]
fn a_stated_size_past_the_limit_is_refused_unread() {
    let length = format!("Content-Length: {}", MAX_BYTES + 1);
    let server = Server::new([Reply::unframed(200, &[&length], b"").then_stall()]);
    let download = Download::new();
    assert_eq!(download.failure(&server.url), "larger than the limit of 8 GiB");
    assert!(!download.partial().exists());
}

#[test]
fn an_unstated_size_is_cut_off_at_the_limit() {
    let (server, setup) = (Server::new([Reply::unframed(200, &[], BODY)]), Download::new());
    let transfer = Transfer {
        client: &Client::new(setup.config.clone()),
        url: &server.url,
        token: None,
        partial: &setup.partial(),
        progress: &|_| {},
        max_bytes: 19,
    };
    let error = download::run(&transfer, setup.expected).unwrap_err();
    assert!(error.headline().starts_with("larger than the limit"));
    assert_eq!(transfer.held().unwrap(), 0);
}

#[test]
fn a_full_disk_is_named_and_not_retried() {
    let (server, download) = (Server::new([Reply::whole()]), Download::new());
    std::os::unix::fs::symlink("/dev/full", download.partial()).unwrap();
    let failure = download.failure(&server.url);
    assert!(failure.contains("hint: free some space"), "{failure}");
    assert!(download.retries().is_empty());
}

#[test]
fn the_hash_decides_what_a_gzip_label_means() {
    let mut builder = tar::Builder::new(Vec::new());
    let mut header = tar::Header::new_gnu();
    header.set_size(20);
    builder.append_data(&mut header, "a", BODY).unwrap();
    let tar = builder.into_inner().unwrap();
    let (tarball, page, other) = (gzip(&tar), b"<html>".to_vec(), b"other".to_vec());
    let (wrapped, wrapped_page) = (gzip(&tarball), gzip(&page));
    for (sent, pinned, left) in [
        (&tarball, &tarball, &tarball),
        (&wrapped, &tarball, &tarball),
        (&tarball, &tar, &tar),
        (&tarball, &other, &tarball),
        (&wrapped, &other, &tarball),
        (&wrapped_page, &other, &page),
        (&page, &other, &page),
    ] {
        let server = Server::new([Reply::new(200, &["Content-Encoding: gzip"], sent)]);
        let mut download = Download::new();
        download.expected = Sha256::of(pinned);
        download.yields(&server.url, left);
        assert_eq!(fs_err::read_dir(download.folder.path()).unwrap().count(), 1);
    }
}
