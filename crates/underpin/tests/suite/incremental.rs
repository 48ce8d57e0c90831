//! Reusing a build tree, and knowing when not to.

use crate::fixtures::incremental::{from_scratch, library};
use crate::harness::{Library, Project, fingerprint};

#[test]
fn a_changed_patch_recompiles_one_file_and_gives_the_bytes_of_a_clean_build() {
    let project = Project::with(&library(), "patches = [\"fix.patch\"]\n");
    project.write("fix.patch", Library::patch("1", "2")).run("deps").ok();
    let run = project
        .write("fix.patch", Library::patch("1", "3"))
        .run("deps -v")
        .ok()
        .never_says(": configure");
    assert_eq!(run.stderr.matches("Building C object").count(), 1, "{}", run.stderr);
    assert_eq!(fingerprint(&project.prefix()), from_scratch(&project));
    project.run("lock").ok().says("the cached build was incremental").says(": configure");

    project
        .append("incremental = false\n")
        .write("fix.patch", Library::patch("1", "4"))
        .run("deps")
        .ok()
        .says(": configure");
}

#[test]
fn a_failed_build_is_not_reused() {
    let project = Project::demo("patches = [\"fix.patch\"]\n");
    project.write("fix.patch", Library::patch("1", "2")).run("deps").ok();
    project.write("fix.patch", Library::patch("1", "undeclared")).run("deps").fails().error(
        "
        error: demo 1.2.3: the recompile step failed (exit status: 1)
          demo.c:5:[..]: error: [..]undeclared[..]
          ...
          log: [CACHE]/v1/logs/demo-[..].log
        hint: `underpin shell demo` opens the build folder with this step's environment",
    );
    project.write("fix.patch", Library::patch("1", "3")).run("deps").ok().says(": configure");
}
