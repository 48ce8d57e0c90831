//! The release build of a platform's crates.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;

use serde::Deserialize;
use underpin_base::process::{self, Streams};
use underpin_base::report::Verbosity;
use underpin_base::{Result, error};
use underpin_engine::audit;
use underpin_engine::manifest::Rule;
use underpin_engine::plan::Plan;
use underpin_engine::store::Output;

use super::command::command;
use super::crates::{CargoTarget, Crates};
use super::metadata::Metadata;
use super::scripts::{self, Script};
use super::{Remap, binaries, toolchain};
use crate::workspace::Workspace;

/// What Cargo says of one thing that it has built, or found fresh.
#[derive(Debug, Deserialize)]
struct CargoArtifact {
    package_id: String,
    fresh: bool,
    executable: Option<PathBuf>,
    filenames: Vec<PathBuf>,
    target: CargoTarget,
}

struct Release<'a> {
    workspace: &'a Workspace<'a>,
    plan: &'a Plan,
    outputs: &'a [&'a Output],
    crates: &'a Crates,
    metadata: Metadata,
    remap: Remap,
    variables: Vec<(String, PathBuf)>,
    locked: bool,
}

/// Builds the crates, in release mode by default. Returns their binaries, stripped and audited unless they are for debugging.
pub(crate) fn build(
    workspace: &Workspace<'_>,
    plan: &Plan,
    outputs: &[&Output],
    crates: &Crates,
    locked: bool,
) -> Result<Vec<PathBuf>> {
    let variables = toolchain::variables(workspace, &plan.toolchain)?;
    let metadata = Metadata::read(workspace)?;
    let remap = Remap::new(&workspace.cargo, metadata.build_directory.as_deref(), workspace.host)?;
    let release = Release { workspace, plan, outputs, crates, variables, metadata, remap, locked };
    if workspace.settings.cargo.is_for_debugging() {
        return Ok(release.binaries(&release.compile()?));
    }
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
        let profile = self.workspace.settings.cargo.profile.as_deref().unwrap_or("release");
        cargo
            .envs(self.variables.clone())
            .arg(format!("--profile={profile}"))
            .args(self.locked.then_some("--locked"));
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
        cargo.args(&settings.cargo.arguments);
        // A debugger should find the sources where they are.
        if !settings.cargo.is_for_debugging() {
            self.remap.apply(&mut cargo, host)?;
        }
        let (mut compiled, mut ran) = (Vec::new(), Vec::new());
        let status = process::stream(cargo, Streams::Stdout, &mut |line| {
            compiled.extend(serde_json::from_str::<CargoArtifact>(line));
            ran.extend(serde_json::from_str::<Script>(line));
        })?;
        // The wrong library may be why the link has failed.
        scripts::check(self.workspace, self.plan, self.outputs, self.crates, &ran)?;
        if status.success() { Ok(compiled) } else { Err(error!("cargo build failed ({status})")) }
    }

    /// The programs and C-compatible libraries of the crates that were asked for.
    fn binaries(&self, compiled: &[CargoArtifact]) -> Vec<PathBuf> {
        let mut found = BTreeSet::new();
        for unit in compiled {
            found.extend(unit.executable.clone().filter(|_| unit.target.kind == ["bin"]));
            let is_named =
                self.metadata.selected(self.crates).any(|package| package.id == unit.package_id)
                    || self
                        .crates
                        .names
                        .iter()
                        .any(|name| unit.package_id.contains(&format!("#{name}@")));
            if is_named && unit.target.kind.iter().any(|kind| kind == "cdylib") {
                found.extend(
                    unit.filenames
                        .iter()
                        .filter(|file| file.extension() == Some("so".as_ref()))
                        .cloned(),
                );
            }
        }
        found.into_iter().collect()
    }
}
