//! Getting a pinned file: mirrors, URLs, credentials, and `fetch`.

use std::fs;

use crate::fixtures::downloads::Upstream;
use crate::harness::{Library, Project, Reply, Server, sha256};

#[test]
fn a_mirror_matches_by_name_or_by_hash_and_comes_before_the_network() {
    let upstream = Upstream::new();
    let server = upstream.serve();
    let project = upstream.at(&[&format!("{}/good/demo.tar.gz", server.url)]);
    project
        .write("named/demo.tar.gz", &upstream.bytes)
        .write("hashed/sub/demo_1.orig.tar.gz", &upstream.bytes);
    project.run("fetch --mirror named").ok();
    project.finish(project.command("fetch").env("UNDERPIN_MIRROR", "hashed")).ok();
    project.write("third_party.local.toml", "mirrors = [\"hashed\"]\n").run("deps").ok();
    assert_eq!(server.requests().len(), 0);
}

#[test]
fn a_bad_copy_is_reported_and_the_next_place_tried() {
    let upstream = Upstream::new();
    let server = upstream.serve();
    let urls =
        ["gone", "login", "good"].map(|folder| format!("{}/{folder}/demo.tar.gz", server.url));
    let project = upstream.at(&[&urls[0], &urls[1], &urls[2]]);
    project.write("mirror/demo.tar.gz", "truncated");
    let run = project.run("deps --mirror mirror").ok();
    run.says("warning: skipped [ROOT]/mirror/demo.tar.gz: its SHA-256 is")
        .says("/login/demo.tar.gz: it is an HTML page");
    assert_eq!(project.read("mirror/demo.tar.gz"), "truncated");

    // The download is kept, so a rebuild needs no network.
    project.append("cflags = [\"-DAGAIN\"]\n").run("deps --offline").ok();
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn a_wrong_hash_shows_both_and_unpacks_nothing() {
    let project = Project::demo("");
    let archive = project.path("vendor/demo-1.2.3.tar.gz");
    let pinned = sha256(&archive);
    Library::new("demo").returning("", "666").archive(&project);
    project.run("deps").fails().never_says("unpack").error(&format!(
        "
        error: demo 1.2.3: no copy of demo-1.2.3.tar.gz has the pinned SHA-256
          expected SHA-256 {pinned}
          tried [ROOT]/vendor/demo-1.2.3.tar.gz: its SHA-256 is {}
        hint: put the file, under any name, in a mirror folder such as [ROOT]/mirror, and name that with --mirror",
        sha256(&archive)
    ));
}

#[test]
fn a_mirror_can_be_a_server_and_a_url_can_be_a_file() {
    let upstream = Upstream::new();
    let server = upstream.serve();
    upstream.at(&[&format!("file://{}", upstream.archive.display())]).run("fetch").ok();
    upstream.at(&["none/demo 1.tar.gz"]).run(&format!("fetch --mirror {}/good/", server.url)).ok();
    assert!(server.requests()[0].starts_with("GET /good/demo%201.tar.gz "));
}

#[test]
fn credentials_reach_their_host_and_no_message_or_file() {
    let upstream = Upstream::new();
    let storage = upstream.serve();
    let redirect = format!("{}/good.tar.gz", storage.url);
    let portal = Server::start(move |path| {
        if path.contains("moved") { Reply::Redirect(redirect.clone()) } else { Reply::Status(401) }
    });
    let with_login = portal.url.replace("//", "//user:hunter2@");
    let project = upstream.at(&[&format!("{with_login}/x.tar.gz?key=hunter2")]);
    project.run("deps -v").fails().error("
        error: demo 1.2.3: cannot get x.tar.gz
          expected SHA-256 [..]
          tried http://127.0.0.1:[..]/x.tar.gz?key=***: 401 Unauthorized
          hint: check the token, or this host's entry in netrc
        hint: put the file, under any name, in a mirror folder such as [ROOT]/mirror, and name that with --mirror").never_says("hunter2");
    project
        .replace("third_party.toml", "url = ", "ulr = ")
        .run("deps")
        .fails()
        .never_says("hunter2");

    upstream.at(&[&format!("{with_login}/moved.tar.gz")]).run("lock -v").ok().never_says("hunter2");
    project.run("deps -v").ok().never_says("hunter2");
    assert!(portal.requests().last().unwrap().contains("Basic dXNlcjpodW50ZXIy"));
    assert!(!storage.requests()[0].to_lowercase().contains("authorization"));
    project
        .finish(
            project
                .program("grep")
                .args(["-r", "hunter2", "target", "third_party.lock"])
                .arg(&project.cache),
        )
        .exits(1);
}

#[test]
fn a_token_comes_from_a_named_variable_and_a_login_from_netrc() {
    let upstream = Upstream::new();
    let server = upstream.serve();
    let project = upstream.at(&[&format!("{}/good.tar.gz", server.url)]);
    project.append("token-env = \"DEMO_TOKEN\"\n");
    project.finish(project.command("fetch").env("DEMO_TOKEN", "s3cret")).ok();
    assert!(server.requests()[0].contains("Bearer s3cret"));

    fs::remove_dir_all(&project.cache).unwrap();
    project
        .write(project.top.join("home/.netrc"), "machine 127.0.0.1 login user password hunter2\n")
        .run("fetch")
        .ok();
    assert!(server.requests()[1].contains("Basic dXNlcjpodW50ZXIy"));
}

#[test]
fn the_proxy_variables_are_followed() {
    let upstream = Upstream::new();
    let (origin, proxy) = (upstream.serve(), upstream.serve());
    let url = format!("{}/good.tar.gz", origin.url);
    let project = upstream.at(&[&url]);
    project.finish(project.command("fetch").env("http_proxy", &proxy.url)).ok();
    assert!(
        proxy.requests()[0].starts_with(&format!("GET {url} ")) && origin.requests().is_empty()
    );

    fs::remove_dir_all(&project.cache).unwrap();
    project
        .finish(project.command("fetch").env("http_proxy", &proxy.url).env("no_proxy", "127.0.0.1"))
        .ok();
    assert_eq!((proxy.requests().len(), origin.requests().len()), (1, 1));
}

#[test]
fn fetch_writes_a_mirror_of_every_variant_for_a_machine_with_no_network() {
    let project = Project::new();
    let archive = |value: &str| {
        fs::read(Library::new("demo").returning("", value).archive(&project)).unwrap()
    };
    let files = [
        ("normal", archive("1")),
        ("edge", archive("5")),
        ("patch", Library::patch("1", "2").into_bytes()),
    ];
    let hash = |index: usize| sha256(&project.write("vendor/x", &files[index].1).path("vendor/x"));
    let (normal, edge, patch) = (hash(0), hash(1), hash(2));
    let server = Server::start(move |path| {
        Reply::Body(files.iter().find(|(name, _)| path.contains(name)).unwrap().1.clone())
    });
    let url = &server.url;
    project.manifest(&format!(
        "[project]\nproducts = [\"normal\", \"edge\"]\n[platform.train]\ndeps = [\"demo\"]\n[platform.inference]\ndeps = [\"demo\"]\n\
         [deps.demo]\nversion = \"1\"\nurl = \"{url}/{{product}}/v1.tar.gz\"\nsha256 = \"{normal}\"\n\
         [[deps.demo.overrides]]\nwhen.product = \"edge\"\nsha256 = \"{edge}\"\n\
         [[deps.demo.overrides]]\nwhen = {{ product = \"normal\", platform = \"train\" }}\n\
         patches = [{{ url = \"{url}/two.patch\", sha256 = \"{patch}\" }}]\n"
    ));
    project.run("fetch --to ../mirror").ok().says("3 files in the mirror");
    project.run("fetch --to ../mirror").ok();
    assert_eq!(fs::read_dir(project.top.join("mirror")).unwrap().count(), 3);
    fs::remove_dir_all(&project.cache).unwrap();
    for (flags, value) in [("-p inference", "1"), ("-p train", "2"), ("-g edge", "5")] {
        project
            .run(&format!("deps --offline --mirror ../mirror {flags}"))
            .ok()
            .never_says("warning");
        assert_eq!(project.evaluate("demo", "demo_value()"), value);
    }
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn a_damaged_download_is_fetched_again() {
    let upstream = Upstream::new();
    let server = upstream.serve();
    let project = upstream.at(&[&format!("{}/good.tar.gz", server.url)]);
    project.run("fetch").ok();
    project.write(project.cache.join("v1/downloads").join(sha256(&upstream.archive)), "rot");
    project.run("deps").ok().says("the cached copy of good.tar.gz is damaged");
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn a_private_release_asset_is_asked_for_as_bytes_and_its_token_stays_behind() {
    let upstream = Upstream::new();
    let storage = upstream.serve();
    let signed = format!("{}/good?signature=1", storage.url);
    let api = Server::handling(move |request| {
        let has = |header: &str| request.head.lines().any(|line| line == header);
        match (request.target.rsplit('/').nth(1), has("accept: application/octet-stream")) {
            _ if !has("authorization: Bearer hunter2") => Reply::Status(404),
            (Some("assets"), true) | (Some("tarball"), false) => Reply::Redirect(signed.clone()),
            (Some("assets"), false) => Reply::Body(b"{\"id\": 7}".to_vec()),
            _ => Reply::Status(415),
        }
    });
    let fetch = |path: &str| {
        let project = upstream.at(&[&format!("{}/repos/acme/demo/{path}", api.url)]);
        _ = std::fs::remove_dir_all(&project.cache);
        project
            .append("token-env = \"TOKEN\"\n")
            .finish(project.command("fetch").env("TOKEN", "hunter2"))
    };
    fetch("releases/assets/7").ok();
    fetch("tarball/v1").ok();
    fetch("releases/download/v1/demo.tar.gz").fails().says("ends in /releases/assets/ID");
    assert!(!storage.requests().concat().contains("hunter2"));
}
