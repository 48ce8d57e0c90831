//! The workflows for GitHub and GitLab that users copy.

use std::process::Command;

use crate::harness::{Project, installed, repository, tool};

#[test]
fn actionlint_accepts_the_github_workflow() {
    let workflow = repository().join("ci/github-workflow.yml");
    tool(Command::new(installed("actionlint").join("actionlint")).arg(workflow));
}

#[test]
fn underpin_accepts_the_commands_of_both_workflows() {
    for (file, start) in
        [("github", "run: cargo --locked xtask "), ("gitlab", "- cargo --locked xtask ")]
    {
        let workflow = repository().join(format!("ci/{file}-workflow.yml"));
        let text = std::fs::read_to_string(workflow).unwrap();
        let (project, mut names) = (Project::new(), Vec::new());
        for (_, arguments) in text.lines().filter_map(|line| line.split_once(start)) {
            // Wrong usage would be status 2, and come before the search for a manifest.
            project.run(arguments).fails().error(
                "
                error: no third_party.toml in [ROOT] or any folder above it
                hint: name the manifest with --manifest, or make one with `underpin init`",
            );
            names.extend(arguments.split(' ').next());
        }
        assert_eq!(names, ["build", "audit", "sbom", "sbom", "package", "repro"]);
    }
}
