//! Every command, flag and value of the release is still accepted. The help may hide an old name.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;

use crate::fixtures::released;
use crate::harness::{Project, repository};

const LINES: &str = "command-lines";

/// The manifest is broken, so a command ends soon after its arguments are read: with status 1, not 2.
#[track_caller]
fn assert_accepted(line: &str) {
    let project = Project::new();
    project.manifest("[").write("Cargo.toml", "[");
    symlink(repository(), project.path("repository")).unwrap();
    let run = project.run(line);
    assert!(matches!(run.code, Some(0 | 1)), "`{line}` is refused:\n{}", run.stderr);
}

#[test]
fn commands_and_their_flags_are_accepted() {
    released::text(LINES).lines().for_each(assert_accepted);
}

#[test]
fn every_command_accepts_the_shared_flags() {
    let key = released::public_key();
    let long = format!(
        "--manifest=third_party.toml --platform=a --product=a --option=a --option=b=off \
         --target=x86_64-unknown-linux-gnu --sysroot=a --toolchain-file=a --prefix=a --mirror=a \
         --mirror=b --remote-cache=none --push --signing-key=a --trusted-key={key} \
         --trusted-key={key} --jobs=4096 --verbose --verbose"
    );
    let (text, mut seen) = (released::text(LINES), BTreeSet::new());
    for line in text.lines().filter(|line| !line.starts_with('-') && !line.starts_with("help")) {
        let words = if line.starts_with("cache") || line.starts_with("patch") { 2 } else { 1 };
        // `clean` refuses the flags that seem to spare something.
        if line != "clean" && seen.insert(line.split(' ').take(words).collect::<Vec<&str>>()) {
            assert_accepted(&format!("{line} {long}"));
            assert_accepted(&format!("-p a -g a -j 1 -vv --offline {line}"));
        }
    }
    assert_accepted("deps --quiet --target aarch64-unknown-linux-gnu");
    assert_accepted("deps -q");
}

#[test]
fn exit_statuses_tell_failure_from_wrong_usage() {
    let project = Project::new();
    project.manifest("[");
    project.run("--version").ok().prints("underpin ");
    project.run("deps").fails();
    for line in ["no-such-command", "deps --no-such-flag", "sbom --format no-such-format"] {
        project.run(line).exits(2);
    }
}
