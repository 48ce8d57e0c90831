//! `test`: the dependencies' own tests, then the platform's Cargo tests.

mod coverage;

use std::path::PathBuf;

use underpin_base::{Name, Result, bail, error};
use underpin_engine::builder::TestFilter;
use underpin_engine::plan::{Plan, Unit};
use underpin_engine::runner::{Given, Goal};
use underpin_engine::store::Artifact;

use super::deps::{self, InstallOptions, Installation};
use crate::cargo::{self, Crates};
use crate::workspace::Workspace;

pub(crate) fn run(
    workspace: &Workspace<'_>,
    options: &InstallOptions,
    filter: &TestFilter,
    no_run: bool,
) -> Result<()> {
    let selection = super::build::select(workspace)?;
    let covering = selection.instrument.coverage && !no_run;
    let gcovr = covering.then(|| workspace.host.require("gcovr", "gcovr")).transpose()?;
    let crates = Crates::of(workspace, &selection);
    let mut installation = deps::install(workspace, workspace.plan(selection)?, options)?;
    if !crates.names.is_empty() {
        installation.lock_binaries(workspace)?;
    }
    if options.json {
        workspace.reporter.json(&installation.json(workspace))?;
    }
    let Plan { selection, units, .. } = &installation.plan;
    let compiled = || units.iter().filter_map(|unit| Some((unit, unit.dep.compile()?)));

    if crates.names.is_empty() && compiled().all(|(_, recipe)| recipe.test_builders.is_empty()) {
        return Err(error!("platform {} has nothing to test", selection.platform_name())
            .hint("list `crates` in the platform, or give a dependency `test = true`"));
    }
    if covering && !compiled().any(|(_, recipe)| recipe.instrument.coverage) {
        bail!("--coverage measures in-house code, and no dependency has a `path` source");
    }

    // The Rust tests count in the folder that the prefix's library was built in, the project's own in theirs.
    let mut counted: Vec<(&Unit, PathBuf)> = Vec::new();
    let mut errors = Vec::new();
    for (unit, recipe) in compiled() {
        if !recipe.test_builders.is_empty() {
            let tested =
                native(workspace, &installation, unit, options, Some(filter).filter(|_| !no_run));
            errors.extend(tested.err().map(|error| error.about(unit.dep.title())));
        }
        let folders = [false, true]
            .into_iter()
            .filter(|testing| !testing || !recipe.test_builders.is_empty());
        let folders = folders.map(|testing| {
            (unit, recipe.work(&unit.dep.name, workspace.target, testing, &workspace.cache).root)
        });
        counted.extend(folders.filter(|_| recipe.instrument.coverage));
    }
    if !crates.names.is_empty() {
        let outputs =
            Vec::from_iter(installation.outcomes.iter().map(|outcome| &outcome.artifact.output));
        errors.extend(
            cargo::test(workspace, &installation.plan, &outputs, &crates, filter, no_run).err(),
        );
    }
    if let Some(gcovr) = gcovr {
        errors.extend(coverage::report(workspace, &gcovr, &counted).err());
    }
    workspace.reporter.conclude(errors)
}

/// Builds the project once more, with its tests, so that they never change what is installed.
fn native(
    workspace: &Workspace<'_>,
    installation: &Installation,
    unit: &Unit,
    options: &InstallOptions,
    filter: Option<&TestFilter>,
) -> Result<()> {
    let plan = &installation.plan;
    // The store's copies may be gone, and the prefix has them all.
    let in_prefix = |index: usize| Artifact {
        root: workspace.prefix.clone(),
        output: installation.outcomes[index].artifact.output.clone(),
    };
    let needs: Vec<(&Name, Artifact)> = plan
        .closure(unit)
        .into_iter()
        .map(|index| (&plan.units[index].dep.name, in_prefix(index)))
        .collect();
    let needs: Vec<(&Name, &Artifact)> =
        needs.iter().map(|(name, artifact)| (*name, artifact)).collect();
    let task = workspace.reporter.task(format!("{} tests", unit.dep.name));
    let installer = workspace.installer(plan, &options.building);
    installer.provide(&unit.toolchain)?;
    let fetched = installer.fetch(unit, &task)?;
    let tools = installer.tools_of(unit)?;
    let given =
        Given { needs, tools: tools.iter().map(|(name, artifact)| (*name, artifact)).collect() };
    installer.runner()?.build(unit, Goal::Test(filter), &fetched, &given, &task).map(drop)
}
