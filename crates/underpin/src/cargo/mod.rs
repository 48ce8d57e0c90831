//! Runs Cargo on a platform's crates, so that plain Cargo finds its work done.

mod binaries;
mod build_id;
pub(crate) mod env_file;
pub(crate) mod graph;

mod remap;
mod testing;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;

use serde::Deserialize;
use underpin_base::process::{self, Streams};
use underpin_base::report::Verbosity;
use underpin_base::{Error, Result, files};
use underpin_engine::audit;
use underpin_engine::manifest::Rule;
use underpin_engine::plan::{Plan, Selection};
use underpin_engine::store::Output;

pub(crate) use self::remap::Remap;
pub(crate) use self::testing::test;
use crate::workspace::Workspace;

/// The crates and features of the selected platforms.
#[derive(Debug)]
pub(crate) struct Crates {
    pub(crate) names: BTreeSet<String>,
    pub(crate) features: BTreeSet<String>,
}

impl Crates {
    pub(crate) fn of(workspace: &Workspace<'_>, selection: &Selection) -> Self {
        let platforms = || selection.platforms(&workspace.manifest);
        let names: BTreeSet<String> =
            platforms().flat_map(|platform| platform.crates.clone()).collect();
        let options =
            workspace.manifest.raw.options.iter().filter(|(name, _)| selection.options[*name]);
        // An option may name features of crates that this platform does not have.
        let applies = |feature: &&String| {
            feature.split_once('/').is_none_or(|(package, _)| names.contains(package))
        };
        let by_option = options.flat_map(|(_, option)| &option.features).filter(applies);
        let features =
            platforms().flat_map(|platform| &platform.features).chain(by_option).cloned().collect();
        Self { names, features }
    }

    pub(crate) fn arguments(&self) -> impl Iterator<Item = String> {
        let packages = self.names.iter().map(|name| format!("--package={name}"));
        packages.chain(self.features.iter().map(|feature| format!("--features={feature}")))
    }
}

/// Cargo, in the environment that the user's own call would give it.
pub(crate) fn command(workspace: &Workspace<'_>, subcommand: &str) -> Result<Command> {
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

/// What Cargo says of one thing that it has built, or found fresh.
#[derive(Debug, Deserialize)]
struct CargoArtifact {
    package_id: String,
    fresh: bool,
    executable: Option<PathBuf>,
    filenames: Vec<PathBuf>,
    target: CargoTarget,
}

#[derive(Debug, Deserialize)]
struct CargoTarget {
    kind: Vec<String>,
}

struct Release<'a> {
    workspace: &'a Workspace<'a>,
    crates: &'a Crates,
    remap: Remap,
    locked: bool,
}

/// Builds the crates in release mode. Returns their binaries, stripped and audited.
pub(crate) fn build(
    workspace: &Workspace<'_>,
    plan: &Plan,
    outputs: &[&Output],
    crates: &Crates,
    locked: bool,
) -> Result<Vec<PathBuf>> {
    let release =
        Release { workspace, crates, remap: Remap::new(&workspace.cargo, workspace.host)?, locked };
    let private_paths: Vec<PathBuf> =
        workspace.private_paths().into_iter().chain(release.remap.folders()).collect();
    let finish = |compiled: &[CargoArtifact]| {
        binaries::finish(workspace, plan, outputs, &release.binaries(compiled), &private_paths)
    };

    let compiled = release.compile()?;
    let mut reports = finish(&compiled)?;
    let mut binaries = release.binaries(&compiled);
    let reused: BTreeSet<&str> =
        compiled.iter().filter(|unit| unit.fresh).map(|unit| unit.package_id.as_str()).collect();
    let leaks =
        reports.iter().flat_map(|report| report.failures()).any(|(rule, _)| rule == Rule::Paths);
    if leaks && !reused.is_empty() {
        workspace
            .reporter
            .note("recompiling: what plain Cargo had compiled holds paths of this machine");
        let mut clean = release.command("clean")?;
        process::text(clean.args(reused.iter().map(|id| format!("--package={id}"))))?;
        let compiled = release.compile()?;
        (reports, binaries) = (finish(&compiled)?, release.binaries(&compiled));
    }
    audit::enforce(&reports, "audit")?;
    Ok(binaries)
}

impl Release<'_> {
    fn command(&self, subcommand: &str) -> Result<Command> {
        let mut cargo = command(self.workspace, subcommand)?;
        cargo.arg("--release").args(self.locked.then_some("--locked"));
        cargo.args(self.workspace.settings.target.map(|target| format!("--target={target}")));
        Ok(cargo)
    }

    fn compile(&self) -> Result<Vec<CargoArtifact>> {
        let Workspace { host, reporter, settings, .. } = self.workspace;
        let mut cargo = self.command("build")?;
        cargo.args(self.crates.arguments()).arg("--message-format=json-render-diagnostics");
        cargo.args(settings.jobs.map(|jobs| format!("--jobs={jobs}")));
        cargo.args(match reporter.verbosity {
            Verbosity::Quiet => Some("--quiet"),
            Verbosity::Normal => None,
            Verbosity::Verbose => Some("--verbose"),
        });
        self.remap.apply(&mut cargo, host)?;
        let mut compiled = Vec::new();
        let status = process::stream(cargo, Streams::Stdout, &mut |line| {
            compiled.extend(serde_json::from_str::<CargoArtifact>(line))
        })?;
        if status.success() {
            Ok(compiled)
        } else {
            Err(Error::new(format!("cargo build failed ({status})")))
        }
    }

    /// The programs and C-compatible libraries of the crates that were asked for.
    fn binaries(&self, compiled: &[CargoArtifact]) -> Vec<PathBuf> {
        let mut found = BTreeSet::new();
        for unit in compiled {
            found.extend(unit.executable.clone().filter(|_| unit.target.kind == ["bin"]));
            if unit.target.kind.iter().any(|kind| kind == "cdylib") {
                // Cargo leaves a library that is only a dependency in `deps/`.
                let is_product = |file: &&PathBuf| {
                    file.extension() == Some("so".as_ref())
                        && !files::folder_of(file).ends_with("deps")
                };
                found.extend(unit.filenames.iter().filter(is_product).cloned());
            }
        }
        found.into_iter().collect()
    }
}
