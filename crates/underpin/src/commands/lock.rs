//! `lock`: records clean builds in the lock file.

use std::collections::BTreeSet;

use underpin_base::report::count;
use underpin_base::{Result, error};
use underpin_engine::install::BuildOptions;
use underpin_engine::install::lock_file::{self, LockFile};
use underpin_engine::manifest::{ALL, local};
use underpin_engine::plan::Request;

use crate::workspace::Workspace;

/// Without `--platform` it covers each platform and `all`, so that any of them can then be built `--locked`.
pub(crate) fn run(workspace: &Workspace<'_>, options: BuildOptions) -> Result<()> {
    let options = BuildOptions { only_clean: true, only_own: true, ..options };
    let request = &workspace.settings.request;
    let mut requests = vec![request.clone()];
    if request.platform.is_none() {
        let platforms =
            workspace.manifest.raw.platform.keys().map(ToString::to_string).chain([ALL.to_owned()]);
        requests.extend(
            platforms.map(|platform| Request { platform: Some(platform), ..request.clone() }),
        );
    }
    // A file that cannot be read should not have to wait for the builds.
    LockFile::read(workspace.manifest.folder())?;
    let mut built = Vec::new();
    for request in &requests {
        let plan = workspace.plan(workspace.select(request)?)?;
        lock_file::refuse_overrides(&plan)?;
        if let Some(dep) = plan.all_deps().find(|dep| workspace.local.debug.contains(&dep.name)) {
            return Err(error!(
                "{} is a debug build only on this machine, which the lock file cannot vouch for",
                dep.name
            )
            .hint(format!("take it out of {}", local::FILE_NAME)));
        }
        let outcomes = workspace.installer(&plan, &options).run(None)?;
        built.push((plan, outcomes));
    }
    let mut warnings = BTreeSet::new();
    workspace.change(|changes| {
        LockFile::edit(&workspace.manifest, changes, |file| {
            for (plan, outcomes) in &built {
                for (unit, outcome) in plan.units.iter().zip(outcomes) {
                    let differences = file.record(plan, unit, &outcome.artifact.output).into_iter();
                    warnings.extend(differences.map(|difference| {
                        format!(
                            "{}: the same inputs gave another file: {difference}",
                            unit.dep.title()
                        )
                    }));
                }
            }
        })
    })?;
    warnings.iter().for_each(|warning| workspace.reporter.warn(warning));
    let keys =
        BTreeSet::from_iter(built.iter().flat_map(|(plan, _)| &plan.units).map(|unit| unit.key));
    workspace.reporter.note(format!(
        "recorded {} in {}",
        count(keys.len(), "build", "builds"),
        lock_file::FILE_NAME
    ));
    Ok(())
}
