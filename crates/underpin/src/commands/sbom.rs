//! `sbom`: the bill of materials for what `build` would make.

use std::collections::BTreeSet;
use std::path::PathBuf;

use underpin_base::{Name, Result, files};
use underpin_engine::fetch::Source;
use underpin_engine::install::{Prefix, check_versions};
use underpin_engine::plan::Hashes;

use crate::cargo::{Crates, graph};
use crate::project::Project;
use crate::sbom::{Bill, Format, Native};
use crate::workspace::Workspace;

#[derive(Debug, clap::Args)]
pub(crate) struct SbomFlags {
    /// The standard to follow
    #[arg(long, value_enum, ignore_case = true, default_value_t = Format::CycloneDx)]
    format: Format,
    /// Write to this file [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub(crate) fn run(
    workspace: &Workspace<'_>,
    SbomFlags { format, output }: SbomFlags,
) -> Result<()> {
    let (selection, planner) = (super::build::select(workspace)?, workspace.planner()?);
    // A bill needs no compiler, so it does not start from a plan.
    let deps = planner.deps(&selection)?;
    workspace.announce_overrides(deps.iter());
    let hashes = deps.iter().map(|dep| match dep.source().map(|patched| &patched.source) {
        Some(Source::Folder(path)) if !path.exists() => {
            let (title, path) = (dep.title(), workspace.show(path));
            workspace
                .reporter
                .warn(format!("{title}: {path} does not exist, so the SBOM has no hash for it"));
            Hashes::read(dep, None, &workspace.digests)
        }
        _ => planner.hashes(dep).map_err(|error| error.about(dep.title())),
    });
    let hashes: Vec<Hashes> = hashes.collect::<Result<_>>()?;
    let project = Project::of(workspace, &selection, deps.iter())?;
    // Only a build shows which of the host's archives and which static runtimes go in.
    let prefix = Prefix::open(&workspace.prefix).ok();
    check_versions(
        deps.iter(),
        prefix.as_ref(),
        workspace.manifest.folder(),
        &workspace.fetcher(),
    )?;
    let installed = |name: &Name| prefix.as_ref().and_then(|prefix| prefix.installed(name));
    let mut outputs =
        deps.iter().filter_map(|dep| installed(&dep.name)).map(|installed| &installed.output);
    let has_more_to_say = outputs.any(|output| {
        output.compiled.values().any(|file| !file.archives.is_empty())
            || !output.compiler_runtimes.is_empty()
            || output.sdk.as_ref().is_some_and(|sdk| !sdk.languages.is_empty())
    });
    // The prefix may hold the build of another product, or of an older manifest.
    let plan = has_more_to_say.then(|| planner.plan(selection.clone()).ok());
    let keys = BTreeSet::from_iter(
        plan.iter().flatten().flat_map(|plan| &plan.units).map(|unit| unit.key),
    );
    let natives = deps.iter().zip(&hashes).map(|(dep, hashes)| {
        let current = installed(&dep.name).filter(|installed| keys.contains(&installed.key));
        Native { dep, hashes, output: current.map(|installed| &installed.output) }
    });
    let crates = graph::linked(workspace, &Crates::of(workspace, &selection))?;
    let text = Bill::new(&project, &Vec::from_iter(natives), &crates)?.render(format)?;
    let Some(file) = &output else {
        return workspace.reporter.data(text.trim_end());
    };
    // Renaming over a device or a pipe would remove it.
    if file.exists() && !file.is_file() {
        fs_err::write(file, text)?;
    } else {
        files::replace(file, text.as_bytes())?;
    }
    workspace.reporter.note(format!("wrote {}", file.display()));
    Ok(())
}
