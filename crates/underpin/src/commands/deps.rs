//! `deps`: from the manifest to the prefix.

use serde_json::{Value, json};
use underpin_base::report::count;
use underpin_base::{Error, Flock, Result, error};
use underpin_engine::install::lock_file::LockFile;
use underpin_engine::install::{BuildOptions, Outcome, Prefix, Status};
use underpin_engine::plan::Plan;
use underpin_engine::store::Artifact;

use crate::cargo::env_file;
use crate::workspace::Workspace;

#[derive(Debug, Default, Clone)]
pub(crate) struct InstallOptions {
    pub(crate) building: BuildOptions,
    pub(crate) locked: bool,
    pub(crate) timings: bool,
    pub(crate) json: bool,
}

/// A prefix that holds a plan's results, and that no other run can change while this lives.
pub(super) struct Installation {
    pub(super) plan: Plan,
    pub(super) outcomes: Vec<Outcome>,
    locks: Vec<Flock>,
}

pub(crate) fn run(workspace: &Workspace<'_>, options: &InstallOptions) -> Result<()> {
    let plan = workspace.plan(workspace.select(&workspace.settings.request)?)?;
    let installation = install(workspace, plan, options)?;
    if options.json {
        workspace.reporter.json(&installation.json(workspace))?;
    }
    Ok(())
}

pub(super) fn install(
    workspace: &Workspace<'_>,
    plan: Plan,
    options: &InstallOptions,
) -> Result<Installation> {
    let (reporter, command) = (workspace.reporter, workspace.host.command);

    for name in &options.building.rebuild {
        workspace.manifest.dep(name.as_str()).map_err(Error::usage)?;
        if !plan.all_deps().any(|dep| dep.name == *name) {
            return Err(error!("--rebuild names {name}, which this command does not build").usage());
        }
    }
    let locked = options.locked.then(|| LockFile::read(workspace.manifest.folder())).transpose()?;
    if let Some(locked) = &locked {
        locked.check_inputs(&plan, command)?;
    }
    let lock = Prefix::lock(&workspace.prefix, reporter)?;
    let prefix = Prefix::open(&workspace.prefix)?;
    let outcomes = workspace.installer(&plan, &options.building).run(Some(&prefix))?;
    if let Some(locked) = &locked {
        for (unit, outcome) in plan.units.iter().zip(&outcomes) {
            locked.check_output(unit, &outcome.artifact.output, command)?;
        }
    }
    let artifacts: Vec<&Artifact> = outcomes.iter().map(|outcome| &outcome.artifact).collect();
    let changed = prefix.update(&plan, &artifacts, reporter)?;
    env_file::write(workspace, &plan, &artifacts)?;

    let (total, place) =
        (count(outcomes.len(), "dependency", "dependencies"), workspace.show(&workspace.prefix));
    let named = |status: Status, label: &str| {
        let units =
            plan.units.iter().zip(&outcomes).filter(|(_, outcome)| outcome.status == status);
        let names: Vec<&str> = units.map(|(unit, _)| unit.dep.name.as_str()).collect();
        if names.is_empty() { String::new() } else { format!("; {label}: {}", names.join(", ")) }
    };
    let sdks = named(Status::Found, "found") + &named(Status::Absent, "absent");
    if changed {
        let with =
            |status: Status| outcomes.iter().filter(|outcome| outcome.status == status).count();
        let (built, restored, fresh) =
            (with(Status::Built), with(Status::Restored), with(Status::Fresh));
        reporter.note(format!(
            "{total} in {place}: {built} built, {restored} restored, {fresh} fresh{sdks}"
        ));
    } else {
        reporter.note(format!("{total} up to date in {place}{sdks}"));
    }
    if options.timings {
        super::timings::write(workspace, &plan)?;
    }
    Ok(Installation { plan, outcomes, locks: vec![lock] })
}

impl Installation {
    /// From now on no other run builds crates in this target folder either.
    pub(super) fn lock_binaries(&mut self, workspace: &Workspace<'_>) -> Result<()> {
        workspace.lock_binaries().map(|lock| self.locks.push(lock))
    }

    pub(super) fn json(&self, workspace: &Workspace<'_>) -> Value {
        let deps = self.plan.units.iter().zip(&self.outcomes).map(|(unit, outcome)| {
            json!({
                "name": unit.dep.name,
                "version": unit.dep.version,
                "key": unit.key,
                "status": outcome.status,
                "reason": outcome.reason,
            })
        });
        json!({"prefix": workspace.prefix.to_string_lossy(), "deps": deps.collect::<Vec<Value>>()})
    }
}
