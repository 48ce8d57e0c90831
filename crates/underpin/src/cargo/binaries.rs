//! Finishes the binaries that Cargo has linked: a shorter RUNPATH, stripping, and the audit.

use std::path::{Path, PathBuf};

use underpin_base::scratch::Scratch;
use underpin_base::{Elf, Result, files};
use underpin_engine::audit::{self, Audit, FileReport, Verdict};
use underpin_engine::manifest::{Policy, Rule};
use underpin_engine::plan::Plan;
use underpin_engine::stage;
use underpin_engine::store::Output;

use crate::workspace::Workspace;

pub(super) fn finish(
    workspace: &Workspace<'_>,
    plan: &Plan,
    outputs: &[&Output],
    binaries: &[PathBuf],
    private_paths: &[PathBuf],
) -> Result<Vec<FileReport>> {
    let policy = plan.policy_for_crates(&workspace.manifest);
    let provided = audit::provided_by(outputs.iter().copied());
    let audit =
        Audit { policy: &policy, target: workspace.target, provided: &provided, private_paths };
    let on_loaders_path = |name: &String| {
        let mut sdks = outputs.iter().filter_map(|output| output.sdk.as_ref());
        sdks.any(|sdk| {
            sdk.names.contains(name)
                && !sdk
                    .lib_dirs
                    .iter()
                    .any(|folder| workspace.prefix.join(folder).join(name).exists())
        })
    };
    let mut reports = Vec::new();
    for binary in binaries {
        let Some(elf) = Elf::open(binary)? else {
            continue;
        };
        rewrite(workspace, plan, binary, &elf, &policy)?;
        let elf = Elf::open(binary)?.unwrap_or(elf);
        let mut report =
            audit.file(binary, Path::new(&workspace.show(binary).to_string()), None)?;

        let unreached = elf.needed.iter().find(|name| {
            provided.contains(*name)
                && !on_loaders_path(name)
                && !elf.reaches(binary, name, Path::exists)
        });
        if let (Some(name), Some(verdict @ Verdict::Pass)) =
            (unreached, report.checks.get_mut(&Rule::Runpath))
            && workspace.manifest.raw.project.runpath != Some(false)
        {
            *verdict = Verdict::Fail(format!(
                "it would load the host's {name}, not the prefix's: call `underpin_link::rpath()` in this crate's build.rs"
            ));
        }
        reports.push(report);
    }
    Ok(reports)
}

/// Works on a copy, because Cargo's file is a hard link to the one that it keeps in `deps/`.
fn rewrite(
    workspace: &Workspace<'_>,
    plan: &Plan,
    binary: &Path,
    elf: &Elf,
    policy: &Policy,
) -> Result<()> {
    let scratch = Scratch::new(files::folder_of(binary), ".underpin-strip-")?;
    let (copy, debug) = (scratch.path().join("binary"), scratch.path().join("debug"));
    files::copy(binary, &copy, true)?;
    super::runpath::trim(workspace, plan, binary, &copy, elf)?;
    if !policy.waives(Rule::Stripped) {
        fs_err::create_dir(&debug)?;
        let elf = super::build_id::rewrite(&plan.toolchain, &copy, elf)?;
        stage::strip(&plan.toolchain, &copy, &elf, &debug)?;
        for path in files::list(&debug, |_| false)? {
            files::replace(
                &workspace.cache.debug().join(&path),
                fs_err::File::open(debug.join(&path))?,
            )?;
        }
    }
    Ok(fs_err::rename(copy, binary)?)
}
