//! `build`, and plain Cargo on the same workspace.

use crate::fixtures::cargo::{bare, loaded_from, workspace};
use crate::harness::readelf;

#[test]
fn plain_cargo_loads_the_vendored_library_everywhere() {
    let project = workspace();
    project
        .cargo("build")
        .exits(101)
        .error("
            error: [..]: the native libraries are not built yet: run `cargo xtask deps` (looked in [ROOT]/target/third_party/[TRIPLE])
            ...");
    assert!(!project.cache.exists());
    project.run("deps").ok();
    let expected = format!("1{}", loaded_from(&project.prefix()));
    assert_eq!(project.cargo("run").ok().stdout, expected);
    assert_eq!(bare(&project.path("target/debug/app")), expected);
    let tests = project
        .cargo("test -p demo-sys")
        .ok()
        .prints("test calls ... ok")
        .prints("(line 1) ... ok");
    let unit_tests = tests.stderr.split_once("src/lib.rs (").unwrap().1.split_once(')').unwrap().0;
    assert!(bare(&project.path(unit_tests)).contains("1 passed"));
    project.cargo(&format!("build --target {}", crate::harness::triple())).ok();
    assert_eq!(
        bare(&project.path("target").join(crate::harness::triple()).join("debug/app")),
        expected
    );
}

#[test]
fn build_takes_a_platforms_crates_and_features() {
    let project = workspace();
    let app = project.path("target/release/app");
    for (flags, value) in
        [("-p Inference -j8 -v", "1"), ("--platform TRAIN", "1!"), ("-p all", "1!")]
    {
        project.run(&format!("build {flags}")).ok();
        assert_eq!(bare(&app), format!("{value}{}", loaded_from(&project.prefix())));
    }
    let runpath = format!(
        "runpath: [$ORIGIN/../third_party/{}/lib:$ORIGIN/../lib]",
        crate::harness::triple()
    );
    assert!(readelf("-d", &app).contains(&runpath) && !readelf("-S", &app).contains(".symtab"));
    project.run("build -p trian").exits(2).error(
        "
        error: unknown platform `trian`
          valid: inference, train, all
        hint: did you mean `train`?",
    );

    project.run("build -p train --prefix ../out").ok();
    assert!(bare(&app).ends_with(&loaded_from(&project.top.join("out"))));
}

#[test]
fn a_binary_that_would_load_the_hosts_copy_is_refused() {
    let project = workspace();
    project.write("app/build.rs", "fn main() {}\n");
    project
        .run("build -p train")
        .fails()
        .error(r#"
            error: the audit failed
              target/release/app: runpath: it would load the host's libdemo.so.1, not the prefix's: call `underpin_link::rpath()` in this crate's build.rs
            hint: fix the cause, or accept it in `[audit]` with `waive.runpath = "the reason"`"#);
}
