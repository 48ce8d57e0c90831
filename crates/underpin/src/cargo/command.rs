//! Starts Cargo.

use std::process::Command;

use underpin_base::Result;

use crate::workspace::Workspace;

/// Cargo, in the environment that the user's own call would give it.
pub(super) fn command(workspace: &Workspace<'_>, subcommand: &str) -> Result<Command> {
    let Workspace { host, settings, .. } = workspace;
    let program = host.path("CARGO").map_or_else(|| host.require("cargo", "rustup"), Ok)?;
    let mut cargo = Command::new(program);
    cargo.arg(subcommand).current_dir(workspace.manifest.folder());
    for name in host.variables.keys().filter_map(|name| name.to_str()) {
        // `cargo run` set these for the xtask, and some build scripts rerun when they change.
        let from_cargo_run = name.starts_with("CARGO_PKG_")
            || name.starts_with("CARGO_MANIFEST_")
            || name == "OUT_DIR";
        // These would reach the C code of build scripts.
        let stray = name
            .split('_')
            .any(|part| ["CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS"].contains(&part))
            || name == "LD_RUN_PATH";
        if from_cargo_run || stray {
            cargo.env_remove(name);
        }
    }
    if host.variable("CARGO_TARGET_DIR").or(host.variable("CARGO_BUILD_TARGET_DIR")).is_some() {
        cargo.env("CARGO_TARGET_DIR", &workspace.cargo.target_dir);
    }
    cargo.envs(settings.prefix.as_ref().map(|_| ("UNDERPIN_PREFIX", &workspace.prefix)));
    cargo.args(settings.offline.then_some("--offline"));
    Ok(cargo)
}
