//! `build`: `deps` for a platform, then its crates.

use std::path::PathBuf;

use underpin_base::Result;
use underpin_engine::plan::{Plan, Selection};
use underpin_engine::store::Output;

use super::deps::{self, InstallOptions};
use crate::cargo::{self, Crates};
use crate::workspace::Workspace;

/// Unlike `deps`, a build without `--platform` takes only what the default platform lists.
pub(super) fn select(workspace: &Workspace<'_>) -> Result<Selection> {
    let mut request = workspace.settings.request.clone();
    request.platform = Some(workspace.select(&request)?.platform_name().to_owned());
    workspace.select(&request)
}

pub(crate) fn run(workspace: &Workspace<'_>, options: &InstallOptions) -> Result<()> {
    let (installation, binaries) = build(workspace, workspace.plan(select(workspace)?)?, options)?;
    if options.json {
        let mut json = installation.json(workspace);
        json["binaries"] = binaries.iter().map(|binary| binary.to_string_lossy()).collect();
        workspace.reporter.json(&json)?;
    }
    Ok(())
}

/// Returns the prefix, still locked, and the crates' binaries.
pub(super) fn build(
    workspace: &Workspace<'_>,
    plan: Plan,
    options: &InstallOptions,
) -> Result<(deps::Installation, Vec<PathBuf>)> {
    super::patch::confirm_edits(workspace, &plan)?;
    let options = &InstallOptions { only_selection: true, ..options.clone() };
    let mut installation = deps::install(workspace, plan, options)?;
    let crates = Crates::of(workspace, &installation.plan.selection);
    let mut binaries = Vec::new();
    if crates.names.is_empty() {
        workspace.reporter.note(format!(
            "platform {} lists no `crates` to build: name them in a `[platform.NAME]` table",
            installation.plan.selection.platform_name()
        ));
    } else {
        installation.lock_binaries(workspace)?;
        let outputs: Vec<&Output> =
            installation.outcomes.iter().map(|outcome| &outcome.artifact.output).collect();
        binaries = cargo::build(workspace, &installation.plan, &outputs, &crates, options.locked)?;
        installation.check_binaries(workspace, &binaries)?;
    }
    for binary in &binaries {
        let state = if workspace.settings.cargo.is_for_debugging() {
            "built for debugging, and not audited"
        } else {
            "stripped and audited"
        };
        workspace.reporter.note(format!("{} is {state}", workspace.show(binary)));
    }
    Ok((installation, binaries))
}
