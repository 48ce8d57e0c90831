//! Runs the Cargo tests of a platform's crates.

use std::process::Command;

use underpin_base::process::{self, Streams};
use underpin_base::report::Verbosity;
use underpin_base::{Result, error};
use underpin_engine::builder::TestFilter;
use underpin_engine::plan::Plan;
use underpin_engine::store::Output;

use super::command::command;
use super::crates::Crates;
use super::metadata::Metadata;
use super::{scripts, toolchain};
use crate::workspace::{UsersSetting, Workspace};

/// Parts the further arguments into Cargo's and the test programs'. A second `--` does that, or else the first of them.
fn split(arguments: &[String]) -> (&[String], &[String]) {
    const OF_TESTS: [&str; 10] = [
        "--nocapture",
        "--no-capture",
        "--show-output",
        "--exact",
        "--skip",
        "--ignored",
        "--include-ignored",
        "--test-threads",
        "--list",
        "--format",
    ];
    match (arguments.iter().position(|word| word == "--"), arguments.first()) {
        (Some(at), _) => (&arguments[..at], &arguments[at + 1..]),
        (_, Some(first))
            if !first.starts_with('-') || OF_TESTS.iter().any(|flag| first.starts_with(flag)) =>
        {
            (&[], arguments)
        }
        _ => (arguments, &[]),
    }
}

pub(crate) fn test(
    workspace: &Workspace<'_>,
    plan: &Plan,
    outputs: &[&Output],
    crates: &Crates,
    filter: &TestFilter,
    no_run: bool,
) -> Result<()> {
    let suite = filter.suite.map(|suite| suite_flags(workspace, crates, suite)).transpose()?;
    if let (Some(name), Some([])) = (filter.suite, suite.as_deref()) {
        workspace.reporter.note(format!("the crates have no {name} tests"));
        return Ok(());
    }
    let (for_cargo, for_tests) = split(&workspace.settings.cargo.arguments);
    let cargo = || -> Result<Command> {
        let mut cargo = cargo_test(workspace, plan, no_run)?;
        cargo.args(crates.arguments()).args(suite.iter().flatten());
        Ok(cargo)
    };
    // Tests of another copy of a library would prove nothing, so the crates are built and checked first.
    let mut build = cargo()?;
    build.args(for_cargo.iter().filter(|word| *word != "--doc" && *word != "--no-run"));
    let has_format = for_cargo.iter().any(|word| word.starts_with("--message-format"));
    build.arg("--no-run").args((!has_format).then_some("--message-format=json-render-diagnostics"));
    let mut ran = Vec::new();
    let mut status = process::stream(build, Streams::Stdout, &mut |line| {
        ran.extend(serde_json::from_str(line))
    })?;
    scripts::check(workspace, plan, outputs, crates, &ran)?;
    if status.success() {
        let mut run = cargo()?;
        run.args(for_cargo).args(no_run.then_some("--no-run"));
        status = process::run(run.arg("--").args(&filter.name).args(for_tests))?;
    }
    if status.success() { Ok(()) } else { Err(error!("cargo test failed ({status})")) }
}

/// `cargo test`, set to the plan's toolchain and to what must run its programs.
fn cargo_test(workspace: &Workspace<'_>, plan: &Plan, no_run: bool) -> Result<Command> {
    let Workspace { settings, reporter, .. } = workspace;
    let mut cargo = command(workspace, "test")?;
    let variables = toolchain::variables(workspace, &plan.toolchain)?;
    if let Some(profile) = &settings.cargo.profile {
        cargo.arg(format!("--profile={profile}"));
    } else if !variables.is_empty() && !workspace.target.is_cross() {
        // With another linker in the same profile, this and plain Cargo would each compile everything again.
        cargo.args(["--config=profile.underpin-test.inherits=\"test\"", "--profile=underpin-test"]);
    }
    if workspace.target.is_cross() {
        // Doctests have no RUNPATH, and Cargo gives them its search folders only on the host.
        let own =
            workspace.host.variable("LD_LIBRARY_PATH").into_iter().flat_map(std::env::split_paths);
        cargo.envs(
            std::env::join_paths(own.chain([workspace.prefix.join("lib")]))
                .map(|path| ("LD_LIBRARY_PATH", path)),
        );
    }
    cargo.envs(variables);
    cargo.args(settings.target.map(|target| format!("--target={target}")));
    cargo.args(settings.jobs.map(|jobs| format!("--jobs={jobs}")));
    cargo.args((reporter.verbosity == Verbosity::Quiet).then_some("--quiet"));
    // A sanitizer's runtime must be loaded before anything else, and Rust's test programs do not link it.
    let runtimes = plan
        .selection
        .instrument
        .sanitizers
        .iter()
        .map(|sanitizer| plan.toolchain.library(&format!("lib{}.so", sanitizer.library())));
    let runtimes: Vec<String> = runtimes.collect::<Result<_>>()?;
    let mut runner = Vec::new();
    let is_users = !matches!(
        workspace.cargo.setting(workspace.host, workspace.target, "runner"),
        UsersSetting::Nothing
    );
    if !no_run && !is_users {
        runner = plan.toolchain.emulator(workspace.host)?;
    }
    if !runtimes.is_empty() {
        // qemu passes the variable to the program, and not to itself.
        let start = if runner.is_empty() { "env" } else { "-E" };
        runner.extend([start.to_owned(), format!("LD_PRELOAD={}", runtimes.join(":"))]);
    }
    if !runner.is_empty() {
        let runner = toml::Value::from(runner);
        cargo.arg(format!("--config=target.{}.runner={runner}", workspace.target));
    }
    Ok(cargo)
}

/// Unit tests are those in `src/`, system tests those in `tests/`. Cargo refuses a flag for a kind that no crate has.
fn suite_flags(
    workspace: &Workspace<'_>,
    crates: &Crates,
    suite: &str,
) -> Result<Vec<&'static str>> {
    let metadata = Metadata::read(workspace)?;
    let kinds = metadata
        .selected(crates)
        .flat_map(|package| &package.targets)
        .flat_map(|target| &target.kind);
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
