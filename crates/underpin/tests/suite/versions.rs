//! A new `version` with the old `sha256` gives the old code no new name, whatever still has that hash.

use std::fs;

use crate::fixtures::caches::quick;
use crate::harness::Project;

const REFUSAL: &str =
    "its `sha256` is that of version 1.2.3, and no copy of demo-2.0.tar.gz is known to have it";

fn bump(project: &Project) -> &Project {
    project.replace("third_party.toml", "\"1.2.3\"", "\"2.0\"")
}

#[test]
fn each_place_that_knows_the_old_version_refuses() {
    let remove = |project: &Project, paths: &[&str]| {
        paths.iter().for_each(|path| fs::remove_dir_all(project.path(path)).unwrap());
    };
    for (before, forgotten, after) in [
        ("deps", &["../cache"][..], "package"),
        ("deps", &["../cache"], "sbom"),
        ("deps", &["target", "../cache/v1/memo"], "deps"),
        ("fetch", &[], "deps"),
        ("lock", &["../cache/v1/memo", "../cache/v1/store"], "deps --locked"),
        (
            "deps --push --remote-cache ./remote",
            &["target", "../cache"],
            "deps --remote-cache ./remote",
        ),
        ("fetch --to mirror", &["../cache"], "deps --mirror mirror"),
    ] {
        let project = Project::with(&quick("demo", ""), "");
        project.run(before).ok();
        remove(&project, forgotten);
        bump(&project).run(after).fails().says(REFUSAL);
    }
}

#[test]
fn a_source_from_a_remote_cache_or_a_mirror_proves_no_new_version() {
    let project = Project::with(&quick("demo", ""), "");
    project.run("fetch --push --remote-cache ./remote").ok();
    fs::remove_dir_all(&project.cache).unwrap();
    bump(&project)
        .run("deps --remote-cache ./remote")
        .fails()
        .says("it has this hash under another version");

    let project = Project::with(&quick("demo", ""), "");
    fs::create_dir(project.path("1.2.3")).unwrap();
    fs::rename(project.path("vendor/demo-1.2.3.tar.gz"), project.path("1.2.3/source.tar.gz"))
        .unwrap();
    project
        .replace("third_party.toml", "vendor/demo-{version}", "{version}/source")
        .run("fetch --to mirror")
        .ok();
    bump(&project)
        .run("deps --mirror mirror")
        .fails()
        .says("its `sha256` is that of version 1.2.3");
}

#[test]
fn the_same_bytes_at_the_new_address_need_no_build() {
    let project = Project::with(&quick("demo", ""), "");
    project.run("deps").ok();
    fs::rename(project.path("vendor/demo-1.2.3.tar.gz"), project.path("vendor/demo-2.0.tar.gz"))
        .unwrap();
    assert_eq!(bump(&project).deps("").0, "fresh");

    // Nor does a new label for an address that stays need the file.
    fs::remove_dir_all(project.path("vendor")).unwrap();
    project.replace("third_party.toml", "{version}", "2.0").replace(
        "third_party.toml",
        "\"2.0\"",
        "\"2.0.0\"",
    );
    assert_eq!(project.deps("").0, "fresh");
}
