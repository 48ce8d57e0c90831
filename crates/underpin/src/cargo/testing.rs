//! Runs the Cargo tests of a platform's crates.

use serde::Deserialize;
use underpin_base::report::Verbosity;
use underpin_base::{Error, Result, error, process};
use underpin_engine::builder::TestFilter;
use underpin_engine::plan::Plan;

use super::command::command;
use super::crates::{CargoTarget, Crates};
use crate::workspace::Workspace;

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    targets: Vec<CargoTarget>,
}

pub(crate) fn test(
    workspace: &Workspace<'_>,
    plan: &Plan,
    crates: &Crates,
    filter: &TestFilter,
    no_run: bool,
) -> Result<()> {
    let Workspace { settings, reporter, .. } = workspace;
    let mut cargo = command(workspace, "test")?;
    cargo.args(crates.arguments()).args(no_run.then_some("--no-run"));
    cargo.args(settings.target.map(|target| format!("--target={target}")));
    cargo.args(settings.jobs.map(|jobs| format!("--jobs={jobs}")));
    cargo.args((reporter.verbosity == Verbosity::Quiet).then_some("--quiet"));
    if let Some(suite) = filter.suite {
        let flags = suite_flags(workspace, crates, suite)?;
        if flags.is_empty() {
            reporter.note(format!("the crates have no {suite} tests"));
            return Ok(());
        }
        cargo.args(flags);
    }
    // A sanitizer's runtime must be loaded before anything else, and Rust's test programs do not link it.
    let runtimes = plan
        .selection
        .instrument
        .sanitizers
        .iter()
        .map(|sanitizer| plan.toolchain.library(&format!("lib{}.so", sanitizer.library())));
    let runtimes: Vec<String> = runtimes.collect::<Result<_>>()?;
    if !runtimes.is_empty() {
        let runner =
            toml::Value::from(vec!["env".to_owned(), format!("LD_PRELOAD={}", runtimes.join(":"))]);
        cargo.arg(format!("--config=target.{}.runner={runner}", workspace.target));
    }
    let status = process::run(cargo.arg("--").args(&filter.name))?;
    if status.success() { Ok(()) } else { Err(error!("cargo test failed ({status})")) }
}

/// Unit tests are those in `src/`, system tests those in `tests/`. Cargo refuses a flag for a kind that no crate has.
fn suite_flags(
    workspace: &Workspace<'_>,
    crates: &Crates,
    suite: &str,
) -> Result<Vec<&'static str>> {
    let json =
        process::text(command(workspace, "metadata")?.args(["--no-deps", "--format-version=1"]))?;
    let metadata: Metadata = serde_json::from_str(&json).map_err(Error::new)?;
    let packages = metadata.packages.iter().filter(|package| crates.names.contains(&package.name));
    let kinds = packages.flat_map(|package| &package.targets).flat_map(|target| &target.kind);
    let mut flags: Vec<&str> = kinds
        .filter_map(|kind| match (suite, kind.as_str()) {
            ("system", "test") => Some("--test=*"),
            ("unit", "bin") => Some("--bins"),
            ("unit", kind) if kind.ends_with("lib") => Some("--lib"),
            _ => None,
        })
        .collect();
    flags.sort_unstable();
    flags.dedup();
    Ok(flags)
}
