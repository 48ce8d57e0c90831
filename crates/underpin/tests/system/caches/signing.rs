//! Signed entries, and readers that require them.

use std::fs;

use super::servers::Nginx;
use crate::fixtures::caches::{built, entries, forget, keygen, quick};
use crate::harness::Project;

#[test]
fn a_reader_takes_only_what_a_trusted_key_signed_for_that_key() {
    let nginx = Nginx::start();
    let project = Project::with(&quick("demo", ""), "");
    let remote = format!("--remote-cache {}", nginx.url);
    let (ci, other) = (keygen(&project, "ci.key"), keygen(&project, "other.key"));
    let refuses = |key: &str, why: &str| {
        forget(&project);
        let run = project.run(&format!("deps --json {remote} --trusted-key {key}"));
        assert_eq!(run.ok().says(why).last_dep().0, "built");
    };
    project.deps(&format!("{remote} --push"));
    refuses(&ci, "entry: it is not signed");

    let mut push = project.command(&format!("deps {remote} --push"));
    push.env("UNDERPIN_SIGNING_KEY", project.read("ci.key"));
    project.finish(&mut push).ok().says("pushed to");
    refuses(&other, &format!("signed by {ci}, which is not a trusted key"));
    forget(&project);
    project.write("third_party.local.toml", format!("trusted-keys = \"{ci}\""));
    assert!(!built(&project, &format!("{remote} --trusted-key {other}")));

    let signed = entries(&nginx.path("ac")).remove(0);
    project.append("cflags = [\"-DOTHER\"]\n");
    let plan = project.run("explain --json").ok().json();
    let key = plan["deps"][0]["key"].as_str().unwrap();
    fs::copy(signed, nginx.path("ac").join(key)).unwrap();
    refuses(&ci, "its signature does not match");
}

#[test]
fn an_unsigned_download_is_neither_trusted_later_nor_signed() {
    let nginx = Nginx::start();
    let project = Project::with(&quick("demo", ""), "");
    let (remote, ci) = (format!("--remote-cache {}", nginx.url), keygen(&project, "ci.key"));
    project.deps(&format!("{remote} --push"));
    let download = || {
        forget(&project);
        assert!(!built(&project, &remote));
    };

    download();
    fs::remove_dir_all(project.prefix()).unwrap();
    let mut reader = project.command("deps");
    let run = project.finish(reader.env("UNDERPIN_TRUSTED_KEYS", &ci));
    run.ok().says("building (no trusted key signed the cached build)");

    download();
    assert!(built(&project, &format!("{remote} --push --signing-key ci.key")));
    forget(&project);
    assert!(!built(&project, &format!("{remote} --trusted-key {ci}")));
}
