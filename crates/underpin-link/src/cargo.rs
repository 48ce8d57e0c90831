//! What Cargo tells a build script, and what a build script tells Cargo.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

pub(crate) fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Whether the program is to need no shared library at all.
pub(crate) fn is_static() -> bool {
    env::var("CARGO_CFG_TARGET_FEATURE")
        .is_ok_and(|list| list.split(',').any(|name| name == "crt-static"))
}

/// docs.rs cannot build the libraries, and links nothing.
pub(crate) fn is_for_docs() -> bool {
    println!("cargo::rerun-if-env-changed=DOCS_RS");
    variable("DOCS_RS").is_some()
}

pub(crate) fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}

/// Cargo shows it again in every build, until the build script has a reason to rerun.
pub(crate) fn warn(message: &str) {
    println!("cargo::warning=underpin: {message}");
}

pub(crate) fn fail(message: &str) -> ! {
    println!("cargo::error={message}");
    // Cargo fails the build for that line. Any other status would bury it in a dump of our output.
    std::process::exit(0)
}

/// With `build.build-dir`, no variable leads to the target folder.
pub(crate) fn target_folder() -> Option<PathBuf> {
    let mut cargo = Command::new(variable("CARGO")?);
    let said =
        cargo.args(["metadata", "--no-deps", "--offline", "--format-version=1"]).output().ok()?;
    let json = String::from_utf8(said.stdout).ok()?;
    Some(json.rsplit_once("\"target_directory\":\"")?.1.split('"').next()?.into())
}

/// Whether `cargo install` has started this script.
pub(crate) fn is_installing() -> bool {
    let parent = fs::read(format!("/proc/{}/cmdline", std::os::unix::process::parent_id()));
    parent.is_ok_and(|line| line.split(|byte| *byte == 0).any(|word| word == b"install"))
}

/// Cargo refuses a link argument for binaries from a package that has none.
pub(crate) fn has_binary(package: &Path) -> bool {
    let manifest = fs::read_to_string(package.join("Cargo.toml")).unwrap_or_default();
    let says =
        |start: &str| manifest.lines().any(|line| line.replace([' ', '\t'], "").starts_with(start));
    let mut others = fs::read_dir(package.join("src/bin"))
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let is_found = package.join("src/main.rs").is_file()
        || others
            .any(|path| path.extension() == Some("rs".as_ref()) || path.join("main.rs").is_file());
    says("[[bin]]") || is_found && !says("autobins=false")
}
