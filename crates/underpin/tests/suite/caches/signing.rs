//! Signing keys.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::fixtures::caches::{built, forget, keygen, quick};
use crate::harness::{Project, Reply, Server};

#[test]
fn a_key_is_private_and_never_overwritten_or_shown() {
    let project = Project::new();
    assert!(keygen(&project, "ci.key").starts_with("underpin-public-v1:"));
    let mode = fs::metadata(project.path("ci.key")).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    let secret = project.read("ci.key");
    project
        .run("cache keygen ci.key")
        .fails()
        .error("error: failed to open file `[ROOT]/ci.key`: File exists (os error 17)");
    assert_eq!(project.read("ci.key"), secret);

    project.manifest(&quick("demo", "").pinned(&project));
    let run = project.run(&format!("deps --trusted-key {secret}")).exits(2);
    run.error("
        error: a trusted key is not a public key
        hint: give the line that `cache keygen` printed: `underpin-public-v1:` and 64 hexadecimal digits").never_says(&secret[20..60]);
}

#[test]
fn signatures_are_never_off_by_accident() {
    let project = Project::with(&quick("demo", ""), "");
    let (remote, key) = ("--remote-cache ./remote", keygen(&project, "ci.key"));
    project.run(&format!("deps --push {remote}")).ok();
    for variable in ["UNDERPIN_TRUSTED_KEYS", "UNDERPIN_SIGNING_KEY"] {
        let run = project.finish(project.command(&format!("deps {remote}")).env(variable, ""));
        run.fails().says(&format!("{variable} is set and empty"));
    }
    for flag in ["--signing-key ci.key".to_owned(), format!("--trusted-key {key}")] {
        forget(&project);
        assert!(!built(&project, remote));
        assert!(built(&project, &format!("{remote} {flag}")));
        assert_eq!(project.deps(&flag).0, "fresh");
    }
}

#[test]
fn over_plain_http_from_elsewhere_a_key_or_the_lock_file_must_vouch() {
    let project = Project::with(&quick("demo", ""), "");
    let key = keygen(&project, "ci.key");
    project.run("deps --push --remote-cache ./remote --signing-key ci.key").ok();
    // As a proxy, this server stands for another machine.
    let root = project.path("remote");
    let proxy = Server::start(move |target| {
        let path = root.join(target.trim_start_matches("http://cache.invalid/"));
        fs::read(path).map_or(Reply::Status(404), Reply::Body)
    });
    let status = |flags: &str| {
        forget(&project);
        let mut deps =
            project.command(&format!("deps --json --remote-cache http://cache.invalid {flags}"));
        project.finish(deps.env("http_proxy", &proxy.url)).ok().last_dep().0
    };
    assert_eq!(status(&format!("--trusted-key {key}")), "restored");
    assert_eq!(status(""), "built");
    project.run("lock").ok();
    assert_eq!(status(""), "restored");
}
