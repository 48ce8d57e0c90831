//! A prefix that is not what the manifest asks for, and what a run leaves in it.

use crate::fixtures::caches::quick;
use crate::fixtures::cargo::workspace;
use crate::harness::{Library, Project};

#[test]
fn plain_cargo_warns_in_every_build_until_deps_has_run() {
    let project = workspace();
    project.replace(
        "third_party.toml",
        "[deps.demo]\n",
        "[deps.demo]\npatches = [\"fix.patch\"]\n",
    );
    project.write("fix.patch", Library::patch("1", "2")).run("deps").ok();
    project.cargo("run").ok().never_says("warning");
    for (file, text) in [
        ("fix.patch", Library::patch("1", "3")),
        ("third_party.toml", project.read("third_party.toml") + "# New.\n"),
    ] {
        project.write(file, text);
        for _ in 0..2 {
            project.cargo("run").ok().says(&format!("underpin: {file} has changed since the native libraries were built: run `cargo xtask deps`"));
        }
        project.run("deps").ok();
        project.cargo("run").ok().never_says("warning").prints("3 /");
    }
}

#[test]
fn a_release_build_warns_of_a_sanitizer_and_a_foreign_workspace_of_its_loan() {
    let project = workspace();
    project.run("deps --sanitize undefined").ok();
    project.cargo("check").ok().never_says("warning");
    project
        .cargo("check --release")
        .ok()
        .says("this release build links a sanitizer build of demo");
    project.write("inner/Cargo.toml", project.read("demo-sys/Cargo.toml") + "[workspace]\n");
    project
        .write("inner/build.rs", project.read("demo-sys/build.rs"))
        .write("inner/src/lib.rs", "");
    project
        .cargo("check --manifest-path inner/Cargo.toml")
        .ok()
        .says("uses another checkout's libraries in [ROOT]/target/third_party");
}

#[test]
fn a_run_keeps_what_is_current_and_names_what_goes() {
    let project = Project::new();
    let [a, b, c] = ["a", "b", "c"].map(|name| quick(name, "").pinned(&project));
    let manifest = format!(
        "{a}cmake.defines.X = \"{{product}}\"\n{b}needs = [\"a\"]\n{c}[project]\nproducts = [\"one\", \"two\"]\n"
    );
    project.manifest(&manifest).run("deps").ok();
    assert_eq!(
        project.run("deps c --json").ok().says("up to date").json()["kept"],
        serde_json::json!(["a", "b"])
    );
    let json = project.run("deps a -g two --json").ok().says("removed b from the prefix").json();
    assert_eq!([&json["kept"][0], &json["removed"][0]], ["c", "b"]);
    assert!(
        project.prefix().join("share/c").exists() && !project.prefix().join("share/b").exists()
    );
}

#[test]
fn going_between_platforms_rebuilds_no_crate_and_packages_only_the_selection() {
    let project = workspace();
    let other = quick("other", "").pinned(&project) + "cmake.defines.X = \"{platform}\"\n";
    project.manifest(&format!(
        "{}[platform.more]\ndeps = [\"other\"]\n{other}",
        project.read("third_party.toml")
    ));
    project.run("deps -p more").ok();
    project.run("build -p inference").ok();
    project.run("deps -p more").ok().says("1 restored");
    project.run("package -p inference --format tar").ok().never_says("Compiling");
    let packed = crate::harness::tool(project.program("sh").args([
        "-c",
        "tar xOf target/dist/*.tar | grep -ac -e native:other -e third_party/ || true",
    ]));
    assert_eq!(packed, "0\n");
    project.run("sbom -p inference").ok().never_says("native:other");
}
