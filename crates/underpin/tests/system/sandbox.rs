//! `--sandbox`. Each escape is first shown to work without it.

use crate::harness::{Library, Project, Reply, Server, fingerprint};

#[test]
fn a_sandboxed_build_cannot_reach_a_server() {
    let server = Server::start(|_| Reply::Body(b"x".to_vec()));
    let library = Library::new("demo").cmake(&format!(
        "file(DOWNLOAD {}/x ${{CMAKE_BINARY_DIR}}/x STATUS status)\nif(NOT status MATCHES \"^0;\")\n  message(FATAL_ERROR \"${{status}}\")\nendif()",
        server.url
    ));
    let project = Project::with(&library, "env.no_proxy = \"*\"\n");
    project.run("deps --sandbox").fails().error(
        "
        error: demo 1.2.3: the configure step failed (exit status: 1)
          CMake Error at CMakeLists.txt:10 (message):
            7;[..]
          log: [CACHE]/v1/logs/demo-[..].log
        hint: in the sandbox a build has no network, and can write only to its own folder
        hint: `underpin shell demo` opens the build folder with this step's environment",
    );
    assert!(server.requests().is_empty());
    project.run("deps").ok();
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_sandboxed_build_cannot_write_outside_its_folder() {
    for (step, escape) in [
        ("configure", "file(WRITE @ x)"),
        ("compile", "add_custom_target(escape ALL touch @)"),
        ("install", "install(CODE \"file(WRITE @ x)\")"),
    ] {
        let project = Project::new();
        let outside = project.top.join("outside");
        let library = Library::new("demo").cmake(&escape.replace('@', outside.to_str().unwrap()));
        project.manifest(&(library.pinned(&project) + "[project]\nsandbox = true\n"));
        project.run("deps").fails().error(&format!(
            "
            error: demo 1.2.3: the {step} step failed (exit status: 1)
              ...
              [..]Read-only file system[..]
              ...
              log: [CACHE]/v1/logs/demo-[..].log
            hint: in the sandbox a build has no network, and can write only to its own folder
            hint: `underpin shell demo` opens the build folder with this step's environment"
        ));
        assert!(!outside.exists());
        project.replace("third_party.toml", "true", "false").run("deps").ok();
        assert!(outside.exists());
    }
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
        error: the sandbox cannot start: bwrap failed (exit status: 1)
          bwrap: No permissions to create new namespace
        hint: bubblewrap needs user namespaces, which containers often forbid",
    );
    assert!(project.store().is_empty());
}
