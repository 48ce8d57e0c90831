//! Signing keys.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::fixtures::caches::{keygen, quick};
use crate::harness::Project;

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
