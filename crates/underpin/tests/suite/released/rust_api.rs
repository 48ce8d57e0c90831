//! The Rust items and Cargo features of the release, and underpin-link on a prefix that it stored.

use std::process::ExitCode;

use crate::fixtures::released::Release;
use crate::harness::{Project, repository, tool};

const _: fn() -> ExitCode = underpin::main;

#[test]
fn the_rpm_feature_is_on_by_default() {
    let manifest = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");
    let project = Project::new();
    let mut cargo = project.program("cargo");
    cargo.args(["metadata", "--no-deps", "--format-version=1", "--manifest-path", manifest]);
    let metadata = project.finish(&mut cargo).ok().json();
    let mut packages = metadata["packages"].as_array().unwrap().iter();
    let features = &packages.find(|package| package["name"] == "underpin").unwrap()["features"];
    assert!(features["rpm"].is_array(), "{features}");
    assert!(features["default"].as_array().unwrap().contains(&"rpm".into()), "{features}");
}

#[test]
#[cfg(feature = "rpm")]
fn the_rpm_feature_writes_rpms() {
    let project = Release::new().with("cache").project;
    let output = project.run("package --format rpm --json").ok().json();
    let rpm = std::fs::read(output["packages"][0]["path"].as_str().unwrap()).unwrap();
    assert!(rpm.starts_with(&[0xed, 0xab, 0xee, 0xdb]));
}

const BUILD_SCRIPT: &str = r#"
use std::path::{Path, PathBuf};
use underpin_link::Dependency;

const _: fn(&str) -> Dependency = underpin_link::link;
const _: fn(&str, &[&str]) -> Dependency = underpin_link::link_only;
const _: fn() = underpin_link::rpath;
const _: fn(&Dependency) -> bool = Dependency::is_present;
const _: fn(&Dependency) -> &Path = Dependency::prefix;
const _: fn(&Dependency) -> Vec<PathBuf> = Dependency::include_dirs;
const _: fn(&Dependency) -> &str = Dependency::version;
const _: fn(&Dependency) -> Vec<String> = Dependency::cflags;
const _: fn(&Dependency, &'static str) -> cmake::Config = Dependency::cmake;
const _: fn(&Dependency, PathBuf) -> cmake::Config = Dependency::cmake;

fn has_traits(_: &(impl Clone + std::fmt::Debug + Send + Sync + Unpin + 'static)) {}

fn main() {
    // A static library, whose link file names the shared one that it calls.
    let parts = underpin_link::link("parts");
    has_traits(&parts);
    assert!(parts.is_present() && parts.prefix().join("lib/libparts.a").is_file());
    assert!(parts.cflags().contains(&"-fstack-protector-all".to_owned()));
    assert!(parts.cmake("glue").0.contains("-Wl,-z,now"));

    let kit = underpin_link::link_only("kit", &["kit"]);
    assert_eq!(kit.version(), "4.2");
    assert!(kit.include_dirs().iter().any(|folder| folder.join("kit.h").is_file()));
    assert!(!underpin_link::link("extra").is_present());
}
"#;

const PROGRAM: &str = r#"
unsafe extern "C" { safe fn parts_value() -> i32; }
fn main() { print!("{} {} {}", parts_value(), cfg!(has_kit), cfg!(has_extra)); }
"#;

/// Stands in for the crate `cmake`, which a build without that feature has not downloaded.
/// Add a method here when underpin-link starts to call it.
const CMAKE: &str = r#"
use std::ffi::OsStr;
pub struct Config(pub String);
impl Config {
    pub fn new(_: impl AsRef<std::path::Path>) -> Self { Self(String::new()) }
    pub fn profile(&mut self, _: &str) -> &mut Self { self }
    pub fn env(&mut self, _: impl AsRef<OsStr>, _: impl AsRef<OsStr>) -> &mut Self { self }
    pub fn define(&mut self, _: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> &mut Self {
        self.0 += value.as_ref().to_str().unwrap();
        self
    }
}
"#;

#[test]
fn a_build_script_links_against_a_stored_prefix() {
    let project = Release::new().with("prefix").project;
    let manifest = format!(
        "[package]\nname = \"app\"\nedition = \"2024\"\n\
         [workspace]\n\
         [build-dependencies]\n\
         cmake = \"0.1\"\n\
         underpin-link = {{ path = {:?}, features = [\"cmake\"] }}\n\
         [patch.crates-io]\ncmake.path = \"cmake\"\n",
        repository().join("crates/underpin-link")
    );
    project
        .write("Cargo.toml", manifest)
        .write("build.rs", BUILD_SCRIPT)
        .write("src/main.rs", PROGRAM);
    let stand_in = "[package]\nname = \"cmake\"\nversion = \"0.1.999\"\nedition = \"2024\"\n";
    project.write("cmake/Cargo.toml", stand_in).write("cmake/src/lib.rs", CMAKE);
    project.cargo("build").ok();
    assert_eq!(tool(&mut project.program(project.path("target/debug/app"))), "30 true false");
}
