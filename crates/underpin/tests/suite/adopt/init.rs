//! `init` in folders that already have something in them.

use crate::harness::{Project, fingerprint, repository};

const PACKAGE: &str =
    "[package] # Ours.\nname = \"app\"\nversion = \"0.1.0\"\nedition = \"2021\"\n";

fn members(project: &Project) -> Vec<String> {
    let metadata = project.cargo("metadata --no-deps --format-version 1").ok().json();
    let packages = metadata["packages"].as_array().unwrap().iter();
    let mut names: Vec<String> = packages.map(|p| p["name"].as_str().unwrap().into()).collect();
    names.sort();
    names
}

#[test]
fn a_package_becomes_a_workspace_and_a_second_run_changes_nothing() {
    let project = Project::new();
    project.write("Cargo.toml", PACKAGE).write("src/lib.rs", "");
    project.write(".gitignore", "target/\n*.log");
    project.run("graph").fails().error(
        "
        error: no third_party.toml in [ROOT] or any folder above it
        hint: name the manifest with --manifest, or make one with `underpin init`",
    );
    project.run("init").ok().says("updated Cargo.toml");
    assert!(project.read("Cargo.toml").starts_with(PACKAGE));
    assert_eq!(members(&project), ["app", "xtask"]);
    assert_eq!(project.read(".gitignore"), "target/\n*.log\nthird_party.local.toml\n");
    let source = repository().join("crates/underpin");
    assert!(project.read("xtask/underpin.toml").contains(&format!("path = {source:?}")));

    let before = fingerprint(&project.root);
    project.run("init").ok().says("is set up already");
    assert_eq!(fingerprint(&project.root), before);
}

#[test]
fn a_workspace_keeps_its_comments_settings_and_line_endings() {
    let project = Project::new();
    let cargo_toml = "[workspace]\nmembers = [\n    \"app\", # The app.\n]\n\n[profile.dev.package.sha2]\nopt-level = 1\n";
    project.write("Cargo.toml", format!("\u{feff}{}", cargo_toml.replace('\n', "\r\n")));
    project.write("app/Cargo.toml", PACKAGE).write("app/src/lib.rs", "");
    project.write(".cargo/config.toml", "[alias]\nb = \"build\" # Short.\n");
    project.manifest("# Mine.\n");
    let mut init = project.command("init --git https://example.org/u\"p.git --rev abc");
    project.finish(init.current_dir(project.path("app"))).ok();

    let written = project.read("Cargo.toml");
    assert!(written.contains("\"app\", # The app.\r\n    \"xtask\",\r\n]"), "{written}");
    assert!(written.ends_with("[profile.dev.package.sha2]\r\nopt-level = 1\r\n"), "{written}");
    assert_eq!(project.read("third_party.toml"), "# Mine.\n");
    assert_eq!(
        project.read(".cargo/config.toml"),
        "[alias]\nb = \"build\" # Short.\nxtask = \"run --quiet --package xtask \
         --config=profile.dev.package.xtask.debug=false \
         --config=profile.dev.package.xtask.incremental=false --\"\n"
    );
    let pin: toml::Table = project.read("xtask/underpin.toml").parse().unwrap();
    let git = pin["git"].as_str();
    assert_eq!(git, Some("https://example.org/u\"p.git"));
    assert_eq!(members(&project), ["app", "xtask"]);
}

#[test]
fn an_xtask_of_the_users_own_is_left_alone() {
    let project = Project::new();
    let cargo_toml = "[workspace]\nmembers = [\"tools/*\"]\n";
    project.write("Cargo.toml", cargo_toml);
    project.write("tools/x/Cargo.toml", PACKAGE.replace("app", "xtask"));
    project.run("init").ok().says("has an xtask of its own").says("`underpin add");
    assert_eq!(project.read("Cargo.toml"), cargo_toml);
    assert!(!project.path("xtask").exists() && project.path("third_party.toml").exists());
}

#[test]
fn a_failure_leaves_nothing_behind() {
    let project = Project::new();
    project.write("Cargo.toml", PACKAGE).write(".cargo", "a file");
    let before = fingerprint(&project.root);
    project.run("init").fails().error("error: cannot write [ROOT]/.cargo/config.toml: failed to create directory `[ROOT]/.cargo`: File exists (os error 17)");
    project.run("init --path .").exits(2).error("error: underpin's source is not in [ROOT]");
    project.run("init --path . --version 1").exits(2).error(
        "
        error: the argument '--path <DIR>' cannot be used with '--version <VERSION>'

        Usage: underpin init --path <DIR>

        For more information, try '--help'.",
    );
    assert_eq!(fingerprint(&project.root), before);
}
