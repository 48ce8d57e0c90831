//! `lock`: records clean builds in the lock file.

use underpin_base::Result;
use underpin_base::report::count;
use underpin_engine::install::BuildOptions;
use underpin_engine::install::lock_file::{self, LockFile};
use underpin_engine::manifest::ALL;
use underpin_engine::plan::Request;

use crate::workspace::Workspace;

/// Without `--platform` it covers each platform and `all`, so that any of them can then be built `--locked`.
pub(crate) fn run(workspace: &Workspace<'_>, options: BuildOptions) -> Result<()> {
    let options = BuildOptions { only_clean: true, ..options };
    let request = &workspace.settings.request;
    let mut requests = vec![request.clone()];
    if request.platform.is_none() {
        let platforms =
            workspace.manifest.raw.platform.keys().map(ToString::to_string).chain([ALL.to_owned()]);
        requests.extend(
            platforms.map(|platform| Request { platform: Some(platform), ..request.clone() }),
        );
    }
    let mut file = LockFile::read(workspace.manifest.folder())?;
    let mut keys = std::collections::BTreeSet::new();
    for request in &requests {
        let plan = workspace.plan(workspace.select(request)?)?;
        lock_file::refuse_overrides(&plan)?;
        for (unit, outcome) in
            plan.units.iter().zip(workspace.installer(&plan, &options).run(None)?)
        {
            keys.insert(unit.key);
            for difference in file.record(&plan, unit, &outcome.artifact.output) {
                workspace.reporter.warn(format!(
                    "{}: the same inputs gave another file: {difference}",
                    unit.dep.title()
                ));
            }
        }
    }
    file.write(&workspace.manifest)?;
    workspace.reporter.note(format!(
        "recorded {} in {}",
        count(keys.len(), "build", "builds"),
        lock_file::FILE_NAME
    ));
    Ok(())
}
