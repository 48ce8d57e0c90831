//! `tools` in builds whose own programs cannot run as they are: cross and sanitizer builds.

use crate::fixtures::building::{generated, generator};
use crate::harness::{Project, readelf};

const CROSS: &str = "deps --target aarch64-unknown-linux-gnu --prefix arm";

#[test]
fn a_tool_is_built_once_for_this_machine() {
    let project = Project::with(&generated(), "needs = [\"gen\"]\n");
    project.append(&generator().pinned(&project));
    project.run(CROSS).fails().error("?");

    project.replace(
        "third_party.toml",
        "needs = [\"gen\"]",
        "needs = [\"gen\"]\ntools = [\"gen\"]",
    );
    project.run(CROSS).ok().says("gen 1.2.3 (tool): built");
    assert!(readelf("-h", &project.path("arm/bin/gen")).contains("AArch64"));
    project.run("deps --sanitize address").ok().never_says("(tool): built");
}
