//! The settings that `[cargo]` gives to crates that know nothing of underpin.

use crate::harness::Project;

#[test]
fn the_settings_follow_the_manifest_and_the_prefix() {
    let project = Project::demo("[cargo.env]\nA = \"{prefix}\"\n");
    let file = "target/third_party/env.toml";
    project.run("deps --prefix ../out").ok();
    assert!(project.read(file).contains(project.top.join("out").to_str().unwrap()));
    project.replace("third_party.toml", "{prefix}", "{prefx}");
    project.run("deps").fails().error(
        r#"
        error: third_party.toml:6: unknown placeholder `prefx`
          6 | A = "{prefx}"
          valid: prefix, target
        hint: did you mean `prefix`?"#,
    );
    project.replace("third_party.toml", "A = ", "CARGO_HOME = ");
    project.run("deps").fails().error(
        r#"
        error: third_party.toml:6: Cargo cannot set `CARGO_HOME` to this
          6 | CARGO_HOME = "{prefx}""#,
    );
    project.replace("third_party.toml", "CARGO_HOME", "# ");
    project.run("deps").ok();
    assert!(!project.path(file).exists());
}
