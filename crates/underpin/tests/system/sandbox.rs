//! `--sandbox`. Each escape is first shown to work without it.

use crate::harness::{Library, Project, Reply, Server, fingerprint};

/// Runs `command` as a program that the watcher does not guard.
fn escaping(project: &Project, command: &str) {
    let step = format!(
        "script.steps = [[\"env\", \"UNDERPIN_WATCH=\", \"sh\", \"-c\", \"{command} && install -D README $DESTDIR$PREFIX/share/x\"]]"
    );
    project
        .write("native/README", "x")
        .manifest(&format!("[deps.demo]\npath = \"native\"\n{step}\n"));
}

#[test]
fn a_sandboxed_build_cannot_reach_a_server() {
    let server = Server::start(|_| Reply::Body(b"x".to_vec()));
    let project = Project::new();
    // Outside the sandbox, a dependency's tests may connect.
    let test = format!("enable_testing()\nadd_test(NAME fetch COMMAND curl -fs {}/x)", server.url);
    project.manifest(&(Library::new("demo").cmake(&test).pinned(&project) + "test = true\n"));
    project.run("test --sandbox").fails().says("hint: in the sandbox a build has no network");
    assert!(server.requests().is_empty());
    project.run("test").ok();
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_sandboxed_build_cannot_write_outside_its_folder() {
    let project = Project::new();
    let outside = project.top.join("outside");
    escaping(&project, &format!("touch {}", outside.display()));
    project
        .append("[project]\nsandbox = true\n")
        .run("deps")
        .fails()
        .says("Read-only file system")
        .says("hint: in the sandbox");
    assert!(!outside.exists());
    project.replace("third_party.toml", "true", "false").run("deps").ok();
    assert!(outside.exists());
}

#[test]
fn the_sandbox_changes_no_bytes() {
    let (inside, outside) = (Project::demo(""), Project::demo(""));
    inside.run("deps --sandbox").ok();
    outside.run("deps").ok();
    assert_eq!(fingerprint(&inside.prefix()), fingerprint(&outside.prefix()));
}

#[test]
fn a_sandbox_that_cannot_start_is_an_error() {
    let project = Project::demo("");
    project
        .script("../bin/bwrap", "echo 'bwrap: No permissions to create new namespace' >&2; exit 1");
    let path = format!("{}/bin:/usr/bin", project.top.display());
    project.finish(project.command("deps --sandbox").env("PATH", path)).fails().error(
        "
        error: demo 1.2.3: the sandbox cannot start: bwrap failed (exit status: 1)
          bwrap: No permissions to create new namespace
        hint: bubblewrap needs user namespaces, which containers often forbid",
    );
    assert!(project.store().is_empty());
}
