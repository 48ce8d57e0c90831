//! Signed entries, and readers that require them.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::servers::Nginx;
use super::{built, children, forget, quick};
use crate::harness::Project;

fn keygen(project: &Project, file: &str) -> String {
    let run = project.run(&format!("cache keygen {file}")).ok();
    run.stdout.trim().to_owned()
}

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
        .error("error: failed to open file `ci.key`: File exists (os error 17)");
    assert_eq!(project.read("ci.key"), secret);

    project.manifest(&quick("demo", "").pinned(&project));
    let run = project.run(&format!("deps --trusted-key {secret}")).exits(2);
    run.error("
        error: a trusted key is not a public key
        hint: give the line that `cache keygen` printed: `underpin-public-v1:` and 64 hexadecimal digits").never_says(&secret[20..60]);
}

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

    let signed = children(&nginx.path("ac")).remove(0);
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
