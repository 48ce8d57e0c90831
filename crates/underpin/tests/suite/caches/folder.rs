//! A shared folder as the remote cache.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::fixtures::caches::{built, children, forget, quick};
use crate::harness::{Project, UNDERPIN, fingerprint};

#[test]
fn another_machine_takes_builds_and_sources_from_a_folder() {
    let first = Project::with(&quick("demo", ""), "");
    let shared = first.top.join("the share/team");
    let push = "umask 002; exec \"$0\" deps --push --remote-cache '../the share/team'";
    first.finish(first.program("sh").args(["-c", push, UNDERPIN])).ok().never_says("warning");
    let objects = [children(&shared.join("ac")), children(&shared.join("cas"))].concat();
    let modes = objects.iter().map(|path| fs::metadata(path).unwrap().permissions().mode() & 0o777);
    assert_eq!(Vec::from_iter(modes), [0o664; 5]);

    let second = Project::new();
    second.manifest(&first.read("third_party.toml"));
    let url = format!("--remote-cache file://{}", shared.display()).replace("e s", "e%20s");
    assert!(!built(&second, &format!("--offline {url}")));
    assert_eq!(fingerprint(&second.prefix()), fingerprint(&first.prefix()));
    assert!(built(second.append("cflags = [\"-DOTHER\"]\n"), &url));

    // A path in the local file is relative to that file.
    first.write("third_party.local.toml", "remote-cache = \"../the share/team\"\n");
    forget(&first);
    first.finish(first.command("deps").current_dir(first.path("vendor"))).ok().says("1 restored");
    first.run("doctor --push").ok().prints("stores a file and gives it back");

    children(&shared.join("cas")).iter().for_each(|blob| fs::write(blob, "rot").unwrap());
    forget(&first);
    first.run("deps --push").ok().says("skipped the remote cache's entry").says("pushed to");
}

#[test]
fn a_folder_that_is_missing_or_takes_no_files_costs_one_warning() {
    let project = Project::with(&quick("demo", ""), "");
    project.run("doctor --remote-cache ../share").fails().prints("there is no such folder");
    let missing = project.run("deps --remote-cache ../share").ok().says("there is no such folder");
    assert!(!project.top.join("share").exists());
    fs::create_dir(project.top.join("share")).unwrap();
    std::os::unix::fs::symlink("nowhere", project.top.join("share/cas")).unwrap();
    let full = project.run("deps --push --remote-cache ../share").ok().says("pushing nothing more");
    for run in [missing, full] {
        assert_eq!(run.stderr.matches("warning").count(), 1, "{}", run.stderr);
    }
}
