//! -sys crates that know nothing of underpin, and the recipes that steer them.

use crate::fixtures::cargo::{bare, loaded_from};
use crate::harness::{Library, Project};

/// `demo-sys` has `script` as its build script, and the program has none.
fn workspace(settings: &str, script: &str) -> Project {
    let project = Project::new();
    Library::new("demo").write(&project, "native");
    Library::new("other").write(&project, "other");
    project.manifest(&format!("[cargo.env]\nDEMO_DIR = \"{{prefix}}\"\n[deps.other]\npath = \"other\"\n[deps.demo]\npath = \"native\"\n{settings}"));
    project.with_crates().write("demo-sys/build.rs", format!("fn main() {{ {script} }}"));
    std::fs::remove_file(project.path("app/build.rs")).unwrap();
    project.run("deps").ok();
    project
}

const BY_VARIABLE: &str = r#"println!("cargo::rerun-if-env-changed=DEMO_DIR\ncargo::rustc-link-search={}/lib\ncargo::rustc-link-lib=KINDdemo", std::env::var("DEMO_DIR").unwrap());"#;

#[test]
fn a_program_with_no_build_script_loads_the_prefix() {
    let project = workspace("", &BY_VARIABLE.replace("KIND", ""));
    let expected = format!("1{}", loaded_from(&project.prefix()));
    project.cargo("build").ok();
    assert_eq!(bare(&project.path("target/debug/app")), expected);
    project.run("build -p inference").ok();
    assert_eq!(bare(&project.path("target/release/app")), expected);
}

#[test]
fn a_changed_library_relinks_its_crates_and_another_one_does_not() {
    let project = workspace("linkage = \"static\"\n", &BY_VARIABLE.replace("KIND", "static="));
    project.cargo("run").ok().prints("1 static");
    project.replace("other/other.c", "return 1", "return 2").run("deps").ok();
    project.cargo("run").ok().never_says("Compiling");
    project.replace("native/demo.c", "return 1", "return 2").run("deps").ok();
    project.cargo("run").ok().prints("2 static");
}

#[test]
fn a_bundled_copy_is_an_error_with_its_cure() {
    let bundling = r#"let out = std::env::var("OUT_DIR").unwrap();
        let line = format!("cc -fPIC -I../native/include -c ../native/demo.c -o {out}/d.o && ar rcs {out}/libdemo.a {out}/d.o");
        assert!(std::process::Command::new("sh").args(["-c", &line]).status().unwrap().success());
        println!("cargo::rustc-link-search=native={out}\ncargo::rustc-link-lib=static=demo");"#;
    let project = workspace("", bundling);
    for command in ["build", "test", "package"] {
        let run = project.run(&format!("{command} -p inference")).fails();
        run.says("the crate demo-sys links its own copy of libdemo, and the manifest has demo")
            .says("hint: turn off its feature");
    }
}

#[test]
fn add_copies_a_recipe_and_names_the_needs_that_are_missing() {
    let project = Project::new();
    project.manifest("");
    for name in ["libssh2", "libz", "openssl"] {
        Library::new(name).file("Makefile", "").archive(&project);
    }
    project.run("add vendor/libz-1.2.3.tar.gz").ok();
    project
        .run("add vendor/libssh2-1.2.3.tar.gz")
        .ok()
        .says("it needs openssl, which the manifest lacks");
    project.run("deps").fails().says("openssl");
    project.run("add vendor/openssl-1.2.3.tar.gz").ok().never_says("lacks");
    let manifest: toml::Table = project.read("third_party.toml").parse().unwrap();
    assert_eq!(manifest["deps"]["libssh2"]["needs"].to_string(), "[\"openssl\", \"libz\"]");
    assert_eq!(manifest["cargo"]["env"]["OPENSSL_NO_VENDOR"].as_str(), Some("1"));

    let locked = |name: &str| {
        format!(
            "[[package]]\nname = \"{name}\"\nversion = \"1.0.0\"\nsource = \"registry\"\ndependencies = [\"cc\"]\n"
        )
    };
    project.write("Cargo.lock", locked("zstd-sys") + &locked("unknown-sys"));
    let report = project.run("doctor").stdout;
    assert!(
        report.contains(
            "crate zstd-sys 1.0.0: can compile C code of its own; the recipe zstd replaces it"
        ),
        "{report}"
    );
    assert!(report.contains("crate unknown-sys 1.0.0"), "{report}");
}

#[test]
fn a_configure_script_of_another_name_is_recognised_and_a_source_with_none_is_still_added() {
    // Like OpenSSL's, it takes `--help` for a compiler flag, and writes a Makefile all the same.
    let makefile = "all:\\n\\t$(CC) %s -shared -o libdemo.so -Iinclude demo.c\\n";
    let source = || Library::new("demo").without("CMakeLists.txt");
    let project = Project::with(
        &source().file(
            "Configure",
            &format!("#!/bin/sh\nprintf '{makefile}' \"${{1%%--prefix*}}\" >Makefile\n"),
        ),
        "",
    );
    project.run("deps").ok();
    assert_eq!(project.evaluate("demo", "demo_value()"), "1");

    source().archive(&project);
    project
        .manifest("")
        .run("add vendor/demo-1.2.3.tar.gz")
        .ok()
        .says("does not build yet")
        .says("script.steps");
    assert!(project.read("third_party.toml").contains("[deps.demo]"));
}

#[test]
fn a_library_that_only_an_attribute_names_is_the_prefix_s() {
    for settings in ["", "linkage = \"static\"\n"] {
        let project = workspace(settings, "");
        project.replace(
            "demo-sys/src/lib.rs",
            "unsafe extern",
            "#[link(name = \"demo\")] unsafe extern",
        );
        if settings.is_empty() {
            project.cargo("build").ok();
            let expected = format!("1{}", loaded_from(&project.prefix()));
            assert_eq!(bare(&project.path("target/debug/app")), expected);
        } else {
            // Cargo would not link again when the archive changes.
            project
                .cargo("build")
                .exits(101)
                .says("libdemo.a is static, so a build script must link it");
        }
    }
}
