//! `clean` removes what underpin made, and nothing else.

use crate::fixtures::package::{ARCH, listing, names_in};
use crate::harness::{Library, Project, fingerprint, sha256};

#[test]
fn one_dependency_or_the_whole_prefix_is_removed() {
    let project = Project::demo("");
    project.append(&Library::new("other").pinned(&project));
    project.run("clean").ok();
    assert!(!project.path("target").exists());
    project.run("package").ok();
    let whole = fingerprint(&project.prefix());

    project.run("clean dem").exits(2).error(
        "
        error: unknown dependency `dem`
          valid: demo, other
        hint: did you mean `demo`?",
    );
    project.run("clean other").ok().says("removed other from");
    assert!(!listing(&project.prefix()).contains("other"));
    assert_eq!(project.evaluate("demo", "demo_value()"), "1");
    assert_eq!(names_in(&project.path("target/dist")).len(), 3);
    assert_eq!(project.deps("").0, "restored");
    assert_eq!(fingerprint(&project.prefix()), whole);

    let mine = project.prefix().join("lib/mine.txt");
    project.write(&mine, "mine").write("target/debug/kept", "Cargo's");
    project.run("clean").ok().says("1 file that underpin did not make, such as lib/mine.txt");
    assert_eq!(names_in(&project.prefix().join("lib")), ["mine.txt"]);
    std::fs::remove_file(mine).unwrap();
    project.run("clean").ok();
    assert_eq!(names_in(&project.path("target")), ["debug"]);
    assert_eq!(project.store().len(), 2);

    project.run("clean --prefix vendor").fails().error(
        "
        error: [ROOT]/vendor is not empty, and underpin did not make it
        hint: a prefix is replaced as a whole: give --prefix a new or empty folder",
    );
    assert_eq!(names_in(&project.path("vendor")).len(), 2);
}

#[test]
fn only_unchanged_packages_are_removed_from_a_shared_folder() {
    let project = Project::demo("");
    project.write("out/theirs.tar", "theirs");
    let theirs = format!("{}  theirs.tar\n", sha256(&project.path("out/theirs.tar")));
    project.write("out/SHA256SUMS", theirs.replace('\n', "\r\n"));
    project.run("package --format tar --dist out").ok();
    project.run("package --format tar.gz --dist out").ok();
    assert_eq!(project.read("out/SHA256SUMS").lines().count(), 4);
    project.run("package --format tar --dist signed").ok();
    let signed = format!("signed/demo-1.2.3-{ARCH}.tar");
    project.write(&signed, "changed");

    project
        .run("clean --packages")
        .ok()
        .says("removed 4 packages")
        .says("it has changed since it was written");
    assert_eq!(names_in(&project.path("out")), ["SHA256SUMS", "theirs.tar"]);
    assert_eq!(project.read("out/SHA256SUMS"), theirs);
    assert_eq!(project.read(signed), "changed");
    assert_eq!(project.deps("").0, "fresh");
}
