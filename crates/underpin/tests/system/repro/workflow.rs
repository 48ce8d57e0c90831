//! The GitHub Actions workflow that users copy.

use std::process::Command;

use crate::harness::{Project, installed, repository, tool};

#[test]
fn actionlint_accepts_the_workflow_and_underpin_its_commands() {
    let workflow = repository().join("ci/github-workflow.yml");
    tool(Command::new(installed("actionlint").join("actionlint")).arg(&workflow));

    let text = std::fs::read_to_string(workflow).unwrap();
    let calls = text.lines().filter_map(|line| line.split_once("run: cargo xtask "));
    let (project, mut names) = (Project::new(), Vec::new());
    for (_, arguments) in calls {
        // Wrong usage would be status 2, and come before the search for a manifest.
        project.run(arguments).fails().error(
            "
            error: no third_party.toml in [ROOT] or any folder above it
            hint: name the manifest with --manifest, or make one with `underpin init`",
        );
        names.extend(arguments.split(' ').next());
    }
    assert_eq!(names, ["build", "audit", "sbom", "sbom", "repro"]);
}
