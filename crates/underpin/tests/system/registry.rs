//! For the tests that take crates or programs from a package registry.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::harness::Project;

/// A folder that outlives the test, so that crates from the registry are compiled once.
pub fn kept(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

/// The developer's settings for proxies and certificates.
pub fn network() -> impl Iterator<Item = (String, String)> {
    std::env::vars().filter(|(name, _)| {
        let name = name.to_uppercase();
        name.ends_with("_PROXY")
            || ["SSL_CERT_", "CARGO_HTTP_", "CONDA_"].iter().any(|start| name.starts_with(start))
    })
}

/// The folder of the developer's micromamba, which knows where conda-forge is.
pub fn conda_client() -> PathBuf {
    let path = std::env::var_os("PATH").unwrap();
    std::env::split_paths(&path).find(|folder| folder.join("micromamba").exists()).unwrap()
}

/// A command for which Cargo may reach the registry, and compiles into `target`.
pub fn online(project: &Project, program: impl AsRef<std::ffi::OsStr>, target: &Path) -> Command {
    let mut command = project.program(program);
    command
        .env_remove("CARGO_NET_OFFLINE")
        .envs(network())
        .env("CARGO_TARGET_DIR", target)
        .env("CARGO_PROFILE_DEV_DEBUG", "false")
        .env("CARGO_INCREMENTAL", "0");
    command
}
