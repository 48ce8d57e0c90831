//! What the release left on a user's disk: the prefix, the cache, the lock file, mirrors and edits.

use serde_json::Value;

use crate::fixtures::released::{self, Release, statuses};
use crate::harness::{Reply, Server};

/// Their records do not say what they read.
const BUILT: &str = "demo built, extra absent, kit found, parts built, words built";

#[test]
fn a_prefix_is_audited_and_built_again() {
    let project = Release::new().with("prefix").with("cache").project;
    let audit = project.run("audit --json").ok().json();
    let mut files = audit["files"].as_array().unwrap().iter();
    let checks = &files.find(|file| file["path"] == "lib/libdemo.so.1.2.3").unwrap()["checks"];
    // Only the receipt knows the waiver, and what the compile commands showed.
    assert_eq!(checks["bind-now"]["verdict"], "waived");
    assert_eq!(checks["bind-now"]["detail"], "its plugins resolve symbols lazily");
    assert_eq!(checks["fortify"]["verdict"], "pass");

    assert_eq!(
        statuses(&project.run("deps --json").ok().never_says("from the prefix").json()),
        BUILT
    );
    assert_eq!(project.evaluate("demo", "demo_value()"), "3");
}

#[test]
fn a_prefix_with_other_keys_is_explained() {
    let mut release = Release::new();
    release.keys.iter_mut().for_each(|(old, new)| *new = released::sha256(old));
    let project = release.with("prefix").with("cache").project;
    project.replace("third_party.toml", "LEVEL = 1", "LEVEL = 2");
    project
        .run("explain demo")
        .ok()
        .prints("demo 1.2.3 would be built")
        .prints("define LEVEL changed: 1 -> 2")
        .never_says("damaged");

    assert_eq!(project.run("cache info --json").ok().json()["parts"]["store"]["items"], 3);
    project.run("cache gc --max-size 0").ok();
    assert!(project.store().is_empty());
    project.run("clean demo").ok();
    assert!(!project.prefix().join("lib/libdemo.so.1.2.3").exists());
    assert!(project.prefix().join("lib/libparts.a").exists());
}

/// Lock files and caches are found by key, so a key may change only with the recipe version.
#[test]
fn keys_change_only_with_the_recipe_or_the_machine() {
    const MACHINE: [&str; 10] = [
        "hardening",
        "target",
        "C compiler",
        "C++ compiler",
        "linker",
        "binutils",
        "libc",
        "cmake",
        "generator",
        "needs demo",
    ];
    let inputs = |dep: &Value, without: &[&str]| -> Vec<String> {
        let all = dep["inputs"].as_array().unwrap().iter();
        all.filter(|input| !without.contains(&input["kind"].as_str().unwrap()))
            .map(|input| format!("{} = {}", input["kind"], input["value"]))
            .collect()
    };
    let today = released::project(&["checkout"]).run("explain --json").ok().json();
    for new in today["deps"].as_array().unwrap() {
        let old = &released::recorded_deps()[new["name"].as_str().unwrap()];
        assert_eq!(new["inputs"][0]["kind"], "recipe");
        if new["inputs"][0] == old["inputs"][0] {
            assert_eq!(inputs(new, &MACHINE), inputs(old, &MACHINE));
        }
        assert_eq!(inputs(new, &[]) == inputs(old, &[]), new["key"] == old["key"], "{new}");
    }
}

#[test]
fn cached_sources_are_used() {
    let project = Release::new().with("cache").project;
    project.run("fetch --offline --to copy").ok();
    for file in released::files("mirror") {
        let copy = project.path(file.path.replace("mirror/", "copy/"));
        assert_eq!(std::fs::read(copy).unwrap(), file.bytes());
    }
}

#[test]
fn a_lock_file_passes() {
    let project = Release::new().with("lock").with("cache").project;
    assert_eq!(statuses(&project.run("deps --locked --json").ok().json()), BUILT);

    let header = released::sha256("int demo_value(void);\n");
    project.replace("third_party.lock", &header, &released::sha256("another"));
    project.run("deps --locked").fails().says("include/demo/demo.h: locked");
    project.replace("third_party.toml", "LEVEL = 1", "LEVEL = 2");
    project.run("deps --locked").fails().says("define LEVEL changed: 1 -> 2");
}

#[test]
fn locking_keeps_the_records_of_another_toolchain() {
    let mut release = Release::new().with("cache");
    release.keys.iter_mut().for_each(|(old, new)| *new = released::sha256(old));
    let Release { project, keys } = release.with("lock");
    project.replace("third_party.lock", "toolchain = \"", "toolchain = \"0");
    project.run("deps --locked").fails().says("no record for this toolchain");
    project.run("lock").ok();
    project.run("deps --locked").ok();
    let lock = project.read("third_party.lock");
    assert!(keys.values().all(|key| lock.contains(&format!("key = \"{key}\""))), "{lock}");
}

#[test]
fn a_mirror_serves_as_a_folder_and_over_http() {
    let project = released::project(&["checkout", "mirror"]);
    project.run("fetch --offline").fails();
    project.run("fetch --offline --mirror mirror").ok();

    let root = project.root.clone();
    let server = Server::start(move |path| {
        std::fs::read(root.join(&path[1..])).map_or(Reply::Status(404), Reply::Body)
    });
    released::project(&["checkout"]).run(&format!("fetch --mirror {}/mirror", server.url)).ok();
}

#[test]
fn an_open_edit_is_in_force_and_can_be_saved() {
    let project = released::project(&["checkout", "mirror", "edit"]);
    let run = project.run("deps demo --mirror mirror --json").ok().says("patch edit");
    assert_eq!(run.last_dep().0, "built");
    assert_eq!(project.evaluate("demo", "demo_value()"), "4");

    // It has no record of its patches, so `build` compares the trees.
    project.write("more.patch", "--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+1\n");
    let manifest = project.read("third_party.toml");
    project.replace("third_party.toml", "three.patch\",", "three.patch\", \"more.patch\",");
    project.run("build --mirror mirror").fails().says("lacks a later change");
    project.manifest(&manifest).run("build --mirror mirror").ok();

    project.run("patch save demo four --mirror mirror").ok();
    let patch = project.read("patches/demo/four.patch");
    assert!(patch.contains("\n-\treturn 3;\n+\treturn 4;\n"), "{patch}");
    assert!(project.read("third_party.toml").contains("patches/demo/four.patch"));
    assert!(!project.path("third_party.edit").exists());
}

#[test]
fn written_packages_are_cleaned() {
    let project = released::project(&["checkout", "packages"]);
    let sums = project.read("out/SHA256SUMS");
    let (hash, name) = sums.trim().split_once("  ").unwrap();
    let root: Vec<String> = project.root.to_str().unwrap().bytes().map(|b| b.to_string()).collect();
    let (record, archive) = ("target/third_party/packages.json", format!("out/{name}"));
    project.write(&archive, "an archive");
    project.replace(record, hash, &released::sha256("an archive"));
    project.replace(record, "[ROOT BYTES]", &root.join(","));

    project.run("clean --packages").ok();
    assert!(!project.path(archive).exists() && !project.path("out/SHA256SUMS").exists());
}
