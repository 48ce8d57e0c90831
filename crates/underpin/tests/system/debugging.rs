//! The tools that a developer runs beside Cargo: gdb, nextest and bindgen.

use crate::fixtures::cargo::workspace;
use crate::harness::{Library, Project, installed, readelf};
use crate::registry::{kept, online};

#[test]
fn gdb_shows_the_patched_source_of_a_restored_library() {
    let project = workspace();
    project.replace(
        "third_party.toml",
        "[deps.demo]\n",
        "[deps.demo]\npatches = [\"fix.patch\"]\n",
    );
    project.write("fix.patch", Library::patch("1", "4711")).run("deps").ok();
    std::fs::remove_dir_all(project.cache.join("v1/work")).unwrap();
    project.cargo("build").ok();
    project
        .write("../settings.gdb", project.run("env --gdb").ok().prints(":/usr/lib/debug\n").stdout);
    let mut gdb = project.program("gdb");
    gdb.args([
        "-batch",
        "-ix",
        "../settings.gdb",
        "-ex",
        "set breakpoint pending on",
        "-ex",
        "break demo_value",
        "-ex",
        "run",
        "-ex",
        "list",
    ]);
    project.finish(gdb.arg("target/debug/app")).ok().prints("return 4711;");

    project.write("third_party.local.toml", "[deps.demo]\nbuild-type = \"debug\"\n");
    project.run("deps").ok().says("override in force: demo is a debug build");
    assert!(readelf("-S", &project.prefix().join("lib/libdemo.so")).contains(".debug_info"));
    project.run("lock").fails().says("demo is a debug build only on this machine");
}

#[test]
fn a_nextest_archive_runs_without_the_target_folder() {
    let project = workspace();
    project.run("deps").ok();
    let nextest = |arguments: &str| {
        project
            .finish(
                project
                    .program(installed("nextest").join("cargo-nextest"))
                    .arg("nextest")
                    .args(arguments.split(' ')),
            )
            .ok()
    };
    nextest("archive --archive-file ../tests.tar.zst");
    std::fs::remove_dir_all(project.path("target")).unwrap();
    nextest("run --archive-file ../tests.tar.zst --workspace-remap .").says("1 passed");
}

#[test]
fn a_bindgen_crate_works_as_it_stands() {
    let project = Project::new();
    Library::new("demo").archive(&project);
    project.manifest("");
    project.run("add vendor/demo-1.2.3.tar.gz --sys --bindgen").ok();
    project.run("deps").ok();
    project.write(
        "demo-sys/tests/call.rs",
        "#[test] fn call() { assert_eq!(unsafe { demo_sys::demo_value() }, 1); }",
    );
    let mut cargo = online(&project, "cargo", &kept("bindgen"));
    project
        .finish(cargo.args(["test", "-p", "demo-sys"]))
        .ok()
        .prints("test call ... ok")
        .never_says("warning");
}
