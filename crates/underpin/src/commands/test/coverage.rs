//! Turns the counters that instrumented code has left into gcovr's reports.

use std::path::{Path, PathBuf};
use std::process::Command;

use underpin_base::{Result, files, process};
use underpin_engine::plan::Unit;

use crate::workspace::Workspace;

/// `counted` has each work folder of each instrumented dependency, a dependency's folders together.
pub(crate) fn report(
    workspace: &Workspace<'_>,
    gcovr: &Path,
    counted: &[(&Unit, PathBuf)],
) -> Result<()> {
    for folders in counted.chunk_by(|a, b| a.0.key == b.0.key) {
        let (unit, first) = &folders[0];
        let scratch = workspace.cache.scratch()?;
        let mut merge = Command::new(gcovr);
        for (index, (_, work)) in folders.iter().enumerate() {
            let trace = scratch.path().join(format!("{index}.json"));
            let mut read = Command::new(gcovr);
            read.current_dir(work).arg("--root").arg(work.join("src")).arg("--json").arg(&trace);
            process::text(
                read.arg("--gcov-executable").arg(unit.toolchain.gcov(workspace.host)?).arg("."),
            )?;
            merge.arg("--add-tracefile").arg(trace);
        }
        let reports =
            workspace.cargo.target_dir.join("third_party/coverage").join(unit.dep.name.as_str());
        files::remove(&reports)?;
        fs_err::create_dir_all(&reports)?;
        merge.current_dir(first.join("src")).arg("--html-details").arg(reports.join("index.html"));
        merge.arg("--xml").arg(reports.join("cobertura.xml")).args(["--txt", "-"]);
        workspace.reporter.data(process::text(&mut merge)?)?;
        workspace.reporter.note(format!(
            "{}: coverage report in {}",
            unit.dep.title(),
            workspace.show(&reports.join("index.html"))
        ));
    }
    Ok(())
}
