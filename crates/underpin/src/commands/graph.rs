//! `graph`: the dependencies with their versions and cache state, as a tree or in DOT.

use std::collections::BTreeSet;

use underpin_base::Result;
use underpin_engine::install::{BuildOptions, Freshness, Installer, Prefix, Status, sdk_status};
use underpin_engine::plan::Plan;

use crate::workspace::Workspace;

pub(crate) fn run(workspace: &Workspace<'_>, dot: bool) -> Result<()> {
    let plan = workspace.plan(workspace.select(&workspace.settings.request)?)?;
    let prefix = Prefix::open(&workspace.prefix)?;
    let installer = workspace.installer(&plan, &BuildOptions::default());
    let states = states(&installer, Some(&prefix));
    let lines = if dot { digraph(&plan, &states) } else { tree(&plan, &states) };
    (lines.iter()).try_for_each(|line| workspace.reporter.data(line))
}

/// One for each unit of the plan.
pub(super) fn states(installer: &Installer<'_>, prefix: Option<&Prefix>) -> Vec<&'static str> {
    let assessed = installer.plan.units.iter().zip(installer.assess_all(prefix));
    let states =
        assessed.map(|(unit, assessment)| match (sdk_status(&unit.dep), assessment.freshness) {
            (Some((Status::Absent, _)), _) => "absent",
            (Some(_), _) => "found",
            (_, Freshness::Installed { .. }) => "fresh",
            (_, Freshness::Stored(_)) => "cached",
            (_, Freshness::Missing) => "not built",
        });
    states.collect()
}

/// What a dependency needs is shown once. Later mentions end in `(*)`.
fn tree(plan: &Plan, states: &[&str]) -> Vec<String> {
    let needed: BTreeSet<&usize> = plan.units.iter().flat_map(|unit| &unit.needs).collect();
    let roots = (0..plan.units.len()).filter(|index| !needed.contains(index));
    // Each with the start of its own line, and of the lines below it.
    let mut pending: Vec<(usize, String, String)> =
        roots.rev().map(|index| (index, String::new(), String::new())).collect();
    let (mut lines, mut shown) = (Vec::new(), BTreeSet::new());
    while let Some((index, start, below)) = pending.pop() {
        let unit = &plan.units[index];
        let line = format!("{start}{} ({})", unit.dep.title(), states[index]);
        if !shown.insert(index) && !unit.needs.is_empty() {
            lines.push(line + " (*)");
            continue;
        }
        lines.push(line);
        for (from_last, &need) in unit.needs.iter().rev().enumerate() {
            let (branch, trunk) = match from_last {
                0 => ("└── ", "    "),
                _ => ("├── ", "│   "),
            };
            pending.push((need, format!("{below}{branch}"), format!("{below}{trunk}")));
        }
    }
    lines
}

fn digraph(plan: &Plan, states: &[&str]) -> Vec<String> {
    let mut lines = vec!["digraph dependencies {".to_owned()];
    for (unit, state) in plan.units.iter().zip(states) {
        let name = &unit.dep.name;
        let title = unit.dep.title().replace('\\', r"\\").replace('"', "\\\"");
        lines.push(format!("    \"{name}\" [label=\"{title}\\n{state}\"];"));
        for &need in &unit.needs {
            let need = &plan.units[need].dep.name;
            lines.push(format!("    \"{name}\" -> \"{need}\";"));
        }
    }
    lines.push("}".to_owned());
    lines
}
