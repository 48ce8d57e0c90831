//! Overrides that take a cross compiler to select.

use crate::fixtures::key::input;
use crate::harness::Project;

#[test]
fn an_override_can_be_for_one_architecture() {
    let project = Project::demo(
        r#"cmake.defines.MODE = "base"
        [[deps.demo.overrides]]
        when = { arch = "aarch64" }
        cmake.defines.MODE = "arm"
        "#,
    );
    assert_eq!(input(&project, "", "define MODE"), "base");
    assert_eq!(input(&project, "--target aarch64-unknown-linux-gnu", "define MODE"), "arm");
}
