//! `tools` in builds whose own programs cannot run as they are: cross and sanitizer builds.

use crate::fixtures::building::{generated, generator};
use crate::harness::{Project, readelf};

const CROSS: &str = "deps --target aarch64-unknown-linux-gnu --prefix arm";

#[test]
fn a_tool_is_built_once_for_this_machine() {
    let project = Project::with(&generated(), "needs = [\"gen\"]\n");
    project.append(&generator().pinned(&project));
    project.run(CROSS).fails().error("
        error: demo 1.2.3: the program `gen` of gen cannot run here: it is built for aarch64; list gen in `tools` to build it for this machine too
        hint: `underpin shell demo` opens the build folder with this step's environment",);

    project.replace(
        "third_party.toml",
        "needs = [\"gen\"]",
        "needs = [\"gen\"]\ntools = [\"gen\"]",
    );
    project.run(CROSS).ok().says("gen 1.2.3 (tool): built");
    assert!(readelf("-h", &project.path("arm/bin/gen")).contains("AArch64"));
    project.run("deps --sanitize address").ok().never_says("(tool): built");
}
