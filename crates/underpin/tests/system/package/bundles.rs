//! Rust binaries in a package.

use crate::fixtures::package::{run_alone, runpath, unpacked};
use crate::harness::Project;

#[test]
fn rust_binaries_run_from_a_package_and_search_only_inside_it() {
    let project = Project::demo("");
    project.with_crates().append(
        "bundles = [\"runtime\"]\n[bundle.runtime]\n\
         files = [{ from = \"lib/libdemo.so*\", to = \"lib64\" }, { from = \"bin/app\", to = \"tools/rust/bin\" }]\n",
    );
    let root = unpacked(&project, "-p train");
    assert_eq!(runpath(&root.join("bin/app")), "$ORIGIN/../lib");
    assert_eq!(
        run_alone(&root.join("bin/app")),
        format!("1! {}/lib/libdemo.so.1.2.3\n", root.display())
    );

    let root = unpacked(&project, "-p inference");
    let app = root.join("runtime/tools/rust/bin/app");
    assert_eq!(runpath(&app), "$ORIGIN/../../../lib64");
    assert_eq!(run_alone(&app), format!("1 {}/runtime/lib64/libdemo.so.1.2.3\n", root.display()));

    let long = "x".repeat(90);
    project.replace("third_party.toml", "lib64", &long);
    let app = unpacked(&project, "-p inference").join("runtime/tools/rust/bin/app");
    assert!(run_alone(&app).contains(&long));
    project
        .run("package -p inference --split debug")
        .ok()
        .says("-debug.tar.gz")
        .never_says("warning");

    let root = unpacked(&project, "-p train --prefix ../elsewhere");
    assert_eq!(runpath(&root.join("bin/app")), "$ORIGIN/../lib");
    assert!(run_alone(&root.join("bin/app")).starts_with("1! "));
}
