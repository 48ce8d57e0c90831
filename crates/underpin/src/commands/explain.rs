//! `explain`: what `deps` would do, and why.

use serde_json::{Value, json};
use underpin_base::Result;
use underpin_engine::install::{Assessment, BuildOptions, Freshness, Prefix, Status, sdk_status};
use underpin_engine::store::Output;

use crate::workspace::Workspace;

pub(crate) fn run(workspace: &Workspace<'_>, json: bool) -> Result<()> {
    let request = &workspace.settings.request;
    let plan = workspace.plan(workspace.select(request)?)?;
    let prefix = Prefix::open(&workspace.prefix)?;
    let installer = workspace.installer(&plan, &BuildOptions::default());
    let mut deps: Vec<Value> = Vec::new();
    for (unit, assessment) in plan.units.iter().zip(installer.assess_all(Some(&prefix))) {
        let Output { options, hidden, unwatched, .. } =
            assessment.output().cloned().unwrap_or_default();
        let Assessment { freshness, changes, mut reason } = assessment;
        if let Freshness::Installed { artifact, .. } = &freshness {
            reason = installer.why_kept(unit, &artifact.output).unwrap_or(reason);
        }
        let sdk = sdk_status(&unit.dep);
        let (changes, reason) =
            sdk.clone().map_or((changes, reason), |(_, reason)| (Vec::new(), reason));
        let (status, verb) = match freshness {
            _ if matches!(sdk, Some((Status::Absent, _))) => (Status::Absent, "is absent"),
            _ if unit.dep.compile().is_none() => (Status::Found, "is prebuilt"),
            Freshness::Installed { .. } => (Status::Fresh, "is fresh"),
            Freshness::Stored(_) => (Status::Restored, "would be restored"),
            Freshness::Missing => (Status::Built, "would be built"),
        };
        if json {
            let dep = &unit.dep;
            deps.push(json!({
                "name": dep.name, "version": dep.version, "key": unit.key, "status": status, "reason": reason,
                "changes": changes, "inputs": unit.inputs, "chosen_options": options,
                "hidden": hidden, "unwatched": unwatched,
                "included_from": workspace.manifest.origin(&dep.name),
            }));
            continue;
        }
        let origin =
            workspace.manifest.origin(&unit.dep.name).map(|file| format!(" (from {file})"));
        workspace.reporter.data(format!(
            "{}{} {verb}: {reason}",
            unit.dep.title(),
            origin.unwrap_or_default()
        ))?;
        if request.deps.iter().any(|name| name == unit.dep.name.as_str()) {
            workspace.reporter.data(format!("  key: {}", unit.key))?;
            for input in &unit.inputs {
                workspace.reporter.data(format!("  {}: {}", input.name(), input.shown()))?;
            }
            for option in options {
                workspace.reporter.data(format!("  underpin chose: {option}"))?;
            }
            for file in hidden {
                workspace.reporter.data(format!("  looked for, and hidden: {file}"))?;
            }
            for program in unwatched {
                workspace
                    .reporter
                    .data(format!("  not watched, and known by its hash: {program}"))?;
            }
        }
    }
    if json {
        workspace
            .reporter
            .json(&json!({"prefix": workspace.prefix.to_string_lossy(), "deps": deps}))?;
    }
    Ok(())
}
