//! Which credentials are sent, and where they must never show up.

use super::server::{BODY, Download, Reply, Server};
use crate::http::{netrc, redact};

fn with_netrc(token: Option<&'static str>) -> Download {
    let mut download = Download::new();
    let path = download.folder.path().join("netrc");
    fs_err::write(&path, "machine 127.0.0.1 login net password rc").unwrap();
    download.config.netrc = Some(path);
    download.token = token;
    download
}

#[test]
fn the_first_kind_of_credentials_goes_to_its_own_origin_only() {
    for (token, login, sent) in [
        (Some("t0ken\n"), "//me:p%40ss@", "Bearer t0ken"),
        (None, "//me:p%40ss@", "Basic bWU6cEBzcw=="),
        (Some(""), "//", "Basic bmV0OnJj"),
    ] {
        let far = Server::new([Reply::redirect("/again"), Reply::whole()]);
        let near = Server::new([Reply::redirect("/moved"), Reply::redirect(&far.url)]);
        with_netrc(token).yields(&near.url.replace("//", login), BODY);
        assert_eq!(near.saw("authorization"), [sent, sent]);
        assert_eq!(far.saw("authorization"), ["", ""]);
    }
}

#[test]
fn a_missing_netrc_file_is_no_error() {
    let (server, mut download) = (Server::new([Reply::whole()]), Download::new());
    download.config.netrc = Some(download.folder.path().join("absent"));
    download.yields(&server.url, BODY);
    assert_eq!(server.saw("authorization"), [""]);
}

#[test]
fn no_error_or_event_shows_a_secret() {
    for (token, reply) in [
        ("secret", Reply::new(401, &[], b"secret")),
        ("secret", Reply::whole().cut(usize::MAX)),
        ("secret", Reply::whole().cut(1)),
        ("secret", Reply::redirect("http://secret:secret@[/?secret")),
        ("secret\0secret", Reply::whole()),
    ] {
        let (server, mut download) = (Server::new([reply]), with_netrc(Some(token)));
        download.config.retries = 0;
        let url = server.url.replace("//", "//secret:secret@") + "?key=secret";
        let text = format!("{} {:?}", download.failure(&url), download.events);
        assert!(!text.contains("secret"), "{text}");
    }
}

#[test]
fn netrc_is_read_as_curl_reads_it() {
    let text = "# machine a login commented\r\n\
        default login anyone password any\n\
        macdef init\nmachine a login macro\n\n\
        machine A\n  login one account machine\n  password #1\n\
        machine a login second\n\
        machine ::1 password \"a \\\"b\\\"\" login default # the end";
    let login =
        |host| netrc::look_up(text, host).map(|it| format!("{}:{}", it.user, it.password.expose()));
    assert_eq!(login("a").unwrap(), "one:#1");
    assert_eq!(login("[::1]").unwrap(), "default:a \"b\"");
    assert_eq!(login("b").unwrap(), "anyone:any");
    assert!(netrc::look_up("machine a login", "b").is_none());
}

#[test]
fn redacted_urls_keep_only_what_names_the_file() {
    for (url, shown) in [
        ("https://a.example/@x/y.tgz", "https://a.example/@x/y.tgz"),
        ("https://me:p@ss@a.example:8/y", "https://a.example:8/y"),
        ("https://token@a.example/y#token", "https://a.example/y"),
        ("https://a.example/y?k=v&bare&dG9r==", "https://a.example/y?k=***&***&***"),
        ("https://me:p/s#s@a.example/y?k=v", "https://a.example/y?k=***"),
        ("https://a b/y?mail=me@secret", "https://***"),
        ("me:pass@a.example/y", "a.example/y"),
        ("vendor/y@1.tgz", "vendor/y@1.tgz"),
        ("", ""),
    ] {
        assert_eq!(redact(url), shown);
    }
}
