//! The formats that the second release added.

use super::manifest::assert_explained_as;
use crate::fixtures::released::{self, Release};

#[test]
fn the_keys_of_schema_2_and_a_toolchain_lock_mean_what_they_meant() {
    let project = released::project(&["schema-2", "toolchain-lock"]);
    assert_explained_as(&project, "", "host");
    assert_explained_as(&project, "--option portable", "pinned");
    let mut fetch = project.command("fetch --offline --option portable");
    project
        .finish(fetch.env("UNDERPIN_CONDA_CHANNEL", "channel"))
        .fails()
        .says("channel/linux-64/");
}

#[test]
fn a_prefix_is_built_again_for_its_recipe_alone() {
    let project = released::project(&["checkout", "prefix-with-reads"]);
    project.run("deps words").ok().says("recipe changed: 1 -> ").never_says("from the prefix");
    assert_eq!(Release::new().with("prefix-with-reads").project.deps("words").0, "fresh");
}

#[test]
fn the_list_of_inputs_keeps_its_place_and_its_form() {
    let project = released::project(&["checkout", "mirror", "inputs"]);
    let list = released::file("inputs", "underpin-inputs");
    std::fs::remove_file(project.path(&list.path)).unwrap();
    project.run("deps --mirror mirror").ok();
    // `sha256sum` skips the comments, which list the folders.
    let written = project.read(&list.path);
    let sums = written.split_inclusive('\n').filter(|line| !line.starts_with('#'));
    assert_eq!(String::from_iter(sums), list.content);
}

#[test]
fn an_xtask_pin_is_followed() {
    let project = released::project(&["xtask-pin", "mirror"]);
    project.run("init").ok().says("is set up already");
    project.run("add mirror/demo-1.2.3.tar.gz --sys").ok();
    assert!(
        project.read("demo-sys/Cargo.toml").contains("5b5875e0c1f3a9d27e6b48f1a0c2d3e4f5a6b7c8")
    );
}

#[test]
fn an_interrupted_edit_is_taken_back() {
    let project = released::project(&["checkout", "journal"]);
    assert!(project.read("third_party.toml").contains("[deps.more]"));
    project.run("graph").ok();
    assert_eq!(
        project.read("third_party.toml"),
        released::file("checkout", "third_party.toml").content
    );
}
