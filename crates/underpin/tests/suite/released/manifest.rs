//! Every key of the release's manifest and local file. Only `project.version` is not in the fixture
//! `every-key`, as `version-file` takes its place; `checkout` has it.

use super::remote;
use crate::fixtures::released::{self, Release};
use crate::harness::{Project, triple};

fn every_key() -> Project {
    let project = released::project(&["every-key", "mirror"]);
    // Its `[target]` table must not be this machine's.
    let manifest = project.read("third_party.toml").replace(&triple(), "x86_64-unknown-linux-gnu");
    project.manifest(&manifest);
    project
}

/// Each line of the file `expected/NAME` must be a version or an input of a dependency.
pub fn assert_explained_as(project: &Project, flags: &str, name: &str) {
    // Nothing is built, and the quick suite has no make.
    project.script("../bin/make", "echo GNU Make 4.3");
    let path = format!("{}:{}/bin", crate::search_path(), project.top.display());
    let mut explain = project.command(&format!("explain --json {flags}"));
    let output = project.finish(explain.env("PATH", path)).ok().json();
    let mut lines = Vec::new();
    for dep in output["deps"].as_array().unwrap() {
        let name = dep["name"].as_str().unwrap();
        lines.push(format!("{name} {}", dep["version"].as_str().unwrap()));
        lines.extend(dep["inputs"].as_array().unwrap().iter().map(|input| {
            let [kind, value] = ["kind", "value"].map(|field| input[field].as_str().unwrap());
            format!("{name}: {kind} = {value}")
        }));
    }
    for line in project.read(format!("expected/{name}")).lines() {
        // The first release wrote CMake's name where the source decides.
        // It also left the assertions of a debug build to CMake.
        let same = [
            line,
            &line.replace("builder = cmake", "builder = from the source"),
            &line.replace("cflags = -O0", "cflags = -UNDEBUG -O0"),
        ];
        assert!(lines.iter().any(|found| same.contains(&&**found)), "no `{line}` in {lines:#?}");
    }
}

#[test]
fn every_key_means_what_it_meant() {
    let project = every_key();
    assert_explained_as(&project, "--platform train", "default");
    assert_explained_as(&project, "--platform train --product edge --option tracing=off", "edge");
    assert_eq!(project.run("package --print-spec").ok().stdout, project.read("expected/spec"));
    project.run("explain demo --option small").exits(2);
    project.run("explain demo --option verbose --option tracing=off").exits(2);
    // `fetch` evaluates a dependency without its tools.
    project.run("fetch --offline demo by-meson by-autotools described").ok();
}

#[test]
fn every_key_of_the_local_file_is_followed() {
    let release = Release::new().with("keys").with("mirror").with("edit");
    let (server, project) = (remote::serve(&release), release.project);
    std::fs::rename(project.path("third_party.edit"), project.path("trees")).unwrap();
    project.script(
        "launcher",
        &format!("touch '{}'; exec \"$@\"", project.path("launched").display()),
    );
    let local = format!(
        "schema = 1\n\
         mirrors = [\"mirror\"]\n\
         cache-dir = \"own-cache\"\n\
         launcher = \"{{env.CHECKOUT}}/launcher\"\n\
         remote-cache = \"{}/signed\"\n\
         trusted-keys = [\"{}\"]\n",
        server.url,
        remote::stranger(&project)
    );
    let run = |arguments: &str| {
        let mut command = project.command(arguments);
        project.finish(command.env_remove("UNDERPIN_CACHE_DIR").env("CHECKOUT", &project.root)).ok()
    };
    project.write("third_party.local.toml", format!("{local}signing-key = \"ci.key\"\n"));
    run("fetch --offline");
    assert_eq!(run("deps words --push --json").last_dep().0, "restored");
    assert!(project.path("own-cache").is_dir());

    let tree = "[deps.demo]\npath = \"trees/demo\"\npatched = true\n";
    project.write("third_party.local.toml", local + tree);
    run("deps demo");
    assert_eq!(project.evaluate("demo", "demo_value()"), "4");
    assert!(project.path("launched").exists());
    run("explain words").prints("no trusted key signed");
}
