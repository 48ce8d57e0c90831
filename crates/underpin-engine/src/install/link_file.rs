//! The part of a prefix's receipt that build scripts read: lines of a field and
//! its value, so that `underpin-link` needs no parser. Paths are below the prefix.

use std::path::{Path, PathBuf};

use underpin_base::Clock;

use crate::plan::Plan;
use crate::store::{Artifact, Linkage, Output};

pub(super) const FOLDER: &str = ".underpin/link";
const RUNPATH: &str = ".underpin/runpath";
const FORMAT: u32 = 1;

/// One file for each unit, in the plan's order, and then the list of folders besides `lib` that programs load from.
pub(super) fn all(plan: &Plan, artifacts: &[&Artifact], clock: Clock) -> Vec<(PathBuf, String)> {
    let mut files: Vec<(PathBuf, String)> = (0..artifacts.len())
        .map(|index| {
            (
                Path::new(FOLDER).join(plan.units[index].dep.name.as_str()),
                of(plan, artifacts, index, clock),
            )
        })
        .collect();
    let folders = artifacts
        .iter()
        .filter_map(|artifact| artifact.output.sdk.as_ref())
        .flat_map(|sdk| &sdk.lib_dirs);
    files.push((RUNPATH.into(), folders.map(|folder| format!("{}\n", folder.display())).collect()));
    files
}

fn of(plan: &Plan, artifacts: &[&Artifact], index: usize, clock: Clock) -> String {
    let (unit, own) = (&plan.units[index], &artifacts[index].output);
    let kind = match unit.dep.compile() {
        Some(_) => "built",
        None if unit.dep.is_absent() => "absent",
        None => "prebuilt",
    };
    let mut lines = vec![
        format!("format {FORMAT}"),
        format!("kind {kind}"),
        format!("version {}", unit.dep.version),
        format!("key {}", unit.key),
    ];
    let mut add = |field: &str, output: &Output| {
        for library in &output.libraries {
            let linkage = if library.linkage == Linkage::Static { "static" } else { "dylib" };
            lines.push(format!("{field} {linkage}={}", library.name));
        }
        if let Some(sdk) = &output.sdk {
            lines.extend(sdk.lib_dirs.iter().map(|folder| format!("search {}", folder.display())));
            lines.extend(
                sdk.include_dirs.iter().map(|folder| format!("include {}", folder.display())),
            );
        }
    };
    add("lib", own);
    // A static library does not carry the names of those that it calls.
    if own.libraries.iter().any(|library| library.linkage == Linkage::Static) {
        let needs: Vec<&Output> =
            plan.closure(unit).into_iter().map(|need| &artifacts[need].output).collect();
        needs.iter().for_each(|need| add("needed-lib", need));
        let runtime: std::collections::BTreeSet<&String> =
            needs.iter().chain([&own]).flat_map(|output| &output.runtime).collect();
        lines.extend(runtime.into_iter().map(|name| format!("needed-lib dylib={name}")));
    }
    lines.extend(
        unit.flags.compile.iter().chain(&clock.macro_flags()).map(|flag| format!("cflag {flag}")),
    );
    lines.extend(unit.flags.link.iter().map(|flag| format!("ldflag {flag}")));
    lines.join("\n") + "\n"
}
