//! `package`: `build` for a platform, then its archives and packages.

use serde_json::json;
use underpin_base::Result;

use super::build;
use super::deps::InstallOptions;
use crate::package::{self, Made, Metadata, PackageOptions};
use crate::workspace::Workspace;

pub(crate) fn run(
    workspace: &Workspace<'_>,
    install: &InstallOptions,
    options: &PackageOptions,
) -> Result<()> {
    let plan = workspace.plan(build::select(workspace)?)?;
    package::check(workspace, &plan, options)?;
    let mut install = install.clone();
    install.building.only_clean = true;
    let (installation, binaries) = build::build(workspace, plan, &install)?;
    let outcomes = installation.outcomes.iter();
    let built = Made {
        plan: &installation.plan,
        outputs: outcomes.map(|outcome| &outcome.artifact.output).collect(),
        binaries: &binaries,
        locked: install.locked,
    };
    let written = package::write(workspace, &built, options)?;
    for path in written.keys() {
        workspace.reporter.note(format!("wrote {}", workspace.show(path)));
    }
    if install.json {
        let mut json = installation.json(workspace);
        let mut packages = Vec::new();
        for (path, sha256) in &written {
            let file = json!({"path": path.to_string_lossy(), "sha256": sha256});
            if path.to_string_lossy().ends_with(package::STATEMENT) {
                json["provenance"] = file;
            } else {
                packages.push(file);
            }
        }
        json["packages"] = packages.into();
        workspace.reporter.json(&json)?;
    }
    Ok(())
}

pub(crate) fn print_spec(workspace: &Workspace<'_>) -> Result<()> {
    let plan = workspace.plan(build::select(workspace)?)?;
    let spec = package::spec::render(&Metadata::new(workspace, &plan)?)?;
    workspace.reporter.data(spec.strip_suffix('\n').unwrap_or(&spec))
}
