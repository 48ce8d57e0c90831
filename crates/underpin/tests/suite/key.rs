//! Each input of the key, what is no input, and the lock file.

use std::process::Command;

use crate::fixtures::key::{built, explained};
use crate::harness::{Library, Project, tool};

fn reason(project: &Project) -> String {
    explained(project, &mut project.command("explain --json"))
}

#[test]
fn each_setting_of_the_manifest_is_an_input() {
    let project = built();
    let manifest = project.read("third_party.toml");
    for (setting, expected) in [
        ("cmake.defines.MODE = true", "define MODE added: ON"),
        (
            "cmake.targets = [\"demo\"]",
            "builder changed: from the source -> cmake; targets added: demo",
        ),
        ("cflags = [\"-DA=1 2\"]", "cflags added: \"-DA=1 2\""),
        ("cxxflags = [\"-DB\"]", "cxxflags added: -DB"),
        ("ldflags = [\"-lm\"]", "ldflags added: -lm"),
        ("subdir = \"x\"", "subdir added: x"),
        ("runpath = false", "runpath changed: true -> false"),
        ("install.libs = [\"demo\"]", "install.libs added: demo"),
        ("install.plugins = [\"a.so\"]", "install.plugins added: a.so"),
        ("install.bins = [\"a\"]", "install.bins added: a"),
        ("install.headers = [\"*.h\"]", "install.headers added: *.h"),
        ("install.files = [\"a\"]", "install.files added: a"),
        ("install.aliases = { a = \"b\" }", "install.aliases added: a/b"),
        (
            "install = { from = \"build\", libs = [\"a\"] }",
            "install.from changed: install -> build",
        ),
        ("license-files = []", "license-files added: []"),
        ("waive.stripped = \"x\"", "strip changed: true -> false"),
        ("waive.stack-protector = \"x\"", "hardening changed: … -fstack-protector-all … -> …"),
    ] {
        project.manifest(&format!("{manifest}{setting}\n"));
        assert!(reason(&project).starts_with(expected), "{setting}: {}", reason(&project));
    }
}

#[test]
fn a_rebuild_prints_the_old_and_the_new_value() {
    let project = Project::demo("cmake.defines.LEVEL = 1\n");
    project.run("deps").ok();
    project.replace("third_party.toml", "LEVEL = 1", "LEVEL = 2");
    assert_eq!(
        project.run("explain").ok().stdout,
        "demo 1.2.3 would be built: define LEVEL changed: 1 -> 2\n"
    );
    assert_eq!(project.store().len(), 1);
    project.run("deps").ok().says("demo 1.2.3: building (define LEVEL changed: 1 -> 2)");
    project.replace("third_party.toml", "LEVEL = 2", "LEVEL = 1");
    project
        .run("explain demo")
        .ok()
        .prints("would be restored: define LEVEL changed: 2 -> 1")
        .prints("\n  recipe: ");
}

#[test]
fn the_source_and_each_patch_and_their_order_are_inputs() {
    let project = built();
    let manifest = project.read("third_party.toml");
    project.replace("third_party.toml", "\"a.patch\", \"b.patch\"", "\"b.patch\", \"a.patch\"");
    assert_eq!(reason(&project), "patch order changed: a.patch, b.patch -> b.patch, a.patch");
    project.manifest(&manifest.replace(", \"b.patch\"", ""));
    assert!(reason(&project).starts_with("patch b.patch removed"));
    project.manifest(&manifest.replace("\"a.patch\"", "{ path = \"a.patch\", strip = 2 }"));
    assert!(reason(&project).ends_with("strip=2 fuzz=0"));
    project.manifest(&manifest).write("a.patch", Library::patch("1", "3"));
    assert!(reason(&project).starts_with("patch a.patch changed: "));
    project.manifest(
        &Library::new("demo").returning("", "9").pinned(&project).replace("\"1.2.3\"", "\"2.0\""),
    );
    assert!(
        reason(&project).starts_with("source changed: 1.2.3 [")
            && reason(&project).contains("-> 2.0 [")
    );
}

#[test]
fn what_a_dependency_needs_may_change_it() {
    let project = built();
    project
        .append(&(Library::new("user").pinned(&project) + "needs = [\"demo\"]\n"))
        .run("deps")
        .ok();
    project.write("a.patch", Library::patch("1", "3"));
    assert!(
        reason(&project)
            .starts_with("demo is built again, and what this build read of it may change")
    );
}

#[test]
fn a_compiler_or_a_libc_that_is_replaced_in_place_is_noticed() {
    let project = Project::demo("");
    let wrapper =
        project.script("../cc", &format!("exec cc -B{}/lib \"$@\"", project.top.display()));
    let libc = tool(Command::new("cc").arg("-print-file-name=libc.so.6"));
    project.write("../lib/libc.so.6", std::fs::read(libc.trim()).unwrap());
    let run = |arguments: &str| explained(&project, project.command(arguments).env("CC", &wrapper));
    run("deps --json");
    tool(project.program("sh").args(["-c", "echo >>../lib/libc.so.6"]));
    assert!(run("explain --json").starts_with("libc changed"));
    tool(project.program("sh").args(["-c", "echo >>../cc"]));
    assert!(run("explain --json").starts_with("C compiler changed"));
}

#[test]
fn names_places_comments_and_jobs_are_no_inputs() {
    let project = built();
    std::fs::rename(project.path("a.patch"), project.path("renamed.patch")).unwrap();
    project.replace("third_party.toml", "a.patch", "renamed.patch").replace(
        "third_party.toml",
        "vendor/",
        "elsewhere/",
    );
    project.append("# a comment\nlicense = \"MIT\"\nwaive.paths = \"x\"\n");
    assert_eq!(
        explained(&project, project.command("deps --json -j3").env("CFLAGS", "-O0")),
        "up to date"
    );
}

#[test]
fn locked_needs_a_record_that_matches() {
    let project = built();
    project.append("[platform.train]\ndeps = [\"demo\"]\n");
    project.run("deps --locked").fails().error("
        error: demo 1.2.3: third_party.lock has no record for platform=all
        hint: if that is intended, run `underpin lock` with the same product and options, and commit the file");
    project.run("lock").ok();
    let lock = project.read("third_party.lock");
    assert!(
        lock.contains(&crate::harness::sha256(&project.prefix().join("lib/libdemo.so")))
            && !lock.contains("/tmp")
    );
    project.run("deps --locked -p train").ok();
    project.run("lock").ok();
    assert_eq!(project.read("third_party.lock"), lock);

    project.write("a.patch", Library::patch("1", "3"));
    project
        .run("deps --locked")
        .fails()
        .error("
            error: demo 1.2.3: the inputs differ from third_party.lock
              patch a.patch changed: [..] -> [..]
            hint: if that is intended, run `underpin lock` with the same product and options, and commit the file")
        .never_says("compile");
    project.run("lock").ok();
    assert_eq!(project.read("third_party.lock").matches("[[build]]").count(), 1);

    let other =
        |arguments: &str| project.finish(project.command(arguments).env("CC", "cc -fwrapv"));
    other("deps --locked").fails().error("
        error: demo 1.2.3: third_party.lock has no record for this toolchain
          C compiler changed: [..] -> [..]
        hint: if that is intended, run `underpin lock` with the same product and options, and commit the file");
    other("lock").ok();
    other("deps --locked").ok();
    project
        .write("third_party.lock", project.read("third_party.lock").replace('\n', "\r\n"))
        .run("deps --locked")
        .ok();
    project
        .replace("third_party.lock", "schema = 1", "schema = 9")
        .run("deps --locked")
        .fails()
        .error(
            "
            error: third_party.lock:2: schema 9 is not supported: this underpin reads up to schema 1
              2 | schema = 9
            hint: a newer schema needs a newer underpin",
        );
}

#[test]
fn locked_catches_other_bytes_from_the_same_inputs() {
    let library = Library::new("demo").cmake("string(RANDOM LENGTH 20 id)\nfile(WRITE ${CMAKE_BINARY_DIR}/id ${id})\ninstall(FILES ${CMAKE_BINARY_DIR}/id DESTINATION share)");
    let project = Project::with(&library, "");
    project.run("lock").ok();
    std::fs::remove_dir_all(&project.cache).unwrap();
    project.run("deps --locked").fails().error(
        "
        error: demo 1.2.3: the same inputs gave other files than third_party.lock records
          share/id: locked [..], built [..]
        hint: `underpin repro` shows whether the build is reproducible on this machine",
    );
    assert!(!project.prefix().exists());
}
