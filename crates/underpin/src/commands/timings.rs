//! `--timings`: writes the trace of a run, and prints its critical path.

use std::collections::BTreeMap;
use std::time::Duration;

use underpin_base::report::timings::{Span, trace};
use underpin_base::{Error, Result, files};
use underpin_engine::plan::Plan;

use crate::workspace::Workspace;

pub(super) fn write(workspace: &Workspace<'_>, plan: &Plan) -> Result<()> {
    let spans = workspace.reporter.spans();
    let file = workspace.cargo.target_dir.join("third_party/timings.json");
    files::replace(&file, &serde_json::to_vec(&trace(&spans)).map_err(Error::new)?[..])?;
    let path = critical_path(plan, &spans);
    let path = if path.is_empty() {
        " nothing was built".to_owned()
    } else {
        format!("\n{}", path.join("\n"))
    };
    workspace
        .reporter
        .note(format!("critical path:{path}\ntrace for Perfetto: {}", workspace.show(&file)));
    Ok(())
}

/// The dependency that ended last, the need that it waited for longest, and so on, first to last.
fn critical_path(plan: &Plan, spans: &[Span]) -> Vec<String> {
    let mut by_task: BTreeMap<&str, Vec<&Span>> = BTreeMap::new();
    spans.iter().for_each(|span| by_task.entry(&span.task).or_default().push(span));
    let steps = |index: usize| {
        by_task.get(plan.units[index].dep.title().as_str()).map_or(&[][..], Vec::as_slice)
    };
    let last_of = |indices: &mut dyn Iterator<Item = usize>| {
        let ends = indices.filter_map(|index| {
            Some((steps(index).iter().map(|span| span.start + span.length).max()?, index))
        });
        ends.max().map(|(_, index)| index)
    };
    let mut lines = Vec::new();
    let mut current = last_of(&mut (0..plan.units.len()));
    while let Some(index) = current {
        let total: Duration = steps(index).iter().map(|span| span.length).sum();
        let parts: Vec<String> = steps(index)
            .iter()
            .map(|span| format!("{} {:.2} s", span.step, span.length.as_secs_f64()))
            .collect();
        lines.push(format!(
            "  {:6.2} s  {} ({})",
            total.as_secs_f64(),
            plan.units[index].dep.title(),
            parts.join(", ")
        ));
        current = last_of(&mut plan.units[index].needs.iter().copied());
    }
    lines.reverse();
    lines
}
