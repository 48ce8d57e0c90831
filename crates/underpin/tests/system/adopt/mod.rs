//! Taking underpin up: installing it, the commands that set up a workspace, and other people's crates.

mod foreign;
mod inspect;
mod install;
mod update;

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::harness::Project;

/// A folder that outlives the test, so that crates from the registry are compiled once.
fn kept(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

/// A command for which Cargo may reach the registry, and compiles into `target`.
fn online(project: &Project, program: impl AsRef<std::ffi::OsStr>, target: &Path) -> Command {
    let mut command = project.program(program);
    let for_the_network = |name: &str| {
        let name = name.to_uppercase();
        name.ends_with("_PROXY") || name.starts_with("SSL_CERT_") || name.starts_with("CARGO_HTTP_")
    };
    command
        .env_remove("CARGO_NET_OFFLINE")
        .envs(std::env::vars().filter(|(name, _)| for_the_network(name)))
        .env("CARGO_TARGET_DIR", target)
        .env("CARGO_PROFILE_DEV_DEBUG", "false")
        .env("CARGO_INCREMENTAL", "0");
    command
}
