//! `toolchain update` and `toolchain install`.

use std::collections::BTreeSet;

use underpin_base::report::count;
use underpin_base::{Result, Target, Task, error};
use underpin_engine::builder::{self, detect};
use underpin_engine::manifest::builders::BuilderName;
use underpin_engine::manifest::prebuilt::Prebuilt;
use underpin_engine::manifest::raw;
use underpin_engine::pins::{self, Channel, Record, Solver, ToolchainLock};
use underpin_engine::plan::{Declared, Selection, declare_with_tools};

use super::fetch::variants;
use crate::workspace::Workspace;

fn check_pins_something(workspace: &Workspace<'_>, sdks: &[Prebuilt]) -> Result<()> {
    if workspace.manifest.toolchain().is_some() || !sdks.is_empty() {
        return Ok(());
    }
    Err(error!("the manifest pins no toolchain")
        .hint("add a `[toolchain]` table, with `gcc = \"14\"` and `glibc = \"2.28\"` for example"))
}

/// The SDKs of conda packages, in every variant.
fn sdks(workspace: &Workspace<'_>) -> Result<Vec<Prebuilt>> {
    let mut found: Vec<Prebuilt> = Vec::new();
    for (mut request, target) in variants(workspace) {
        // One that no platform lists can still be asked for by name.
        request.deps = workspace.manifest.raw.deps.keys().map(ToString::to_string).collect();
        let selection = Selection::new(&workspace.manifest, &request, target)?;
        for dep in declare_with_tools(&workspace.manifest, &selection)? {
            if let Some(spec) =
                dep.conda().filter(|spec| found.iter().all(|known| known.conda != spec.conda))
            {
                found.push(spec.clone());
            }
        }
    }
    Ok(found)
}

pub(crate) fn install(workspace: &Workspace<'_>) -> Result<()> {
    let (planner, sdks) = (workspace.planner()?, sdks(workspace)?);
    check_pins_something(workspace, &sdks)?;
    if workspace.manifest.toolchain().is_some() {
        let pins = planner.pins(workspace.target)?;
        pins.install(&workspace.fetcher())?;
        workspace.reporter.note(format!("{} is in {}", pins.title(), pins.root.display()));
    }
    for spec in &sdks {
        let sdk = planner.pinned_sdk(spec)?;
        sdk.install(&workspace.fetcher())?;
        workspace.reporter.note(format!("{} is in {}", spec.conda.join(" "), sdk.root.display()));
    }
    Ok(())
}

fn say_changes(record: &Record, before: Option<&Record>, task: &Task<'_>) {
    let changes = record.changes(before);
    match (before, changes.len()) {
        (None, added) => task.note(format!("pinned {}", count(added, "package", "packages"))),
        (_, 0) => task.note("nothing has changed"),
        _ => changes.iter().for_each(|change| task.note(change)),
    }
}

pub(crate) fn update(workspace: &Workspace<'_>) -> Result<()> {
    let Workspace { host, cache, manifest, reporter, .. } = workspace;
    let (table, sdks) = (manifest.toolchain(), sdks(workspace)?);
    check_pins_something(workspace, &sdks)?;
    if workspace.settings.offline {
        return Err(
            error!("`toolchain update` asks conda-forge, so it cannot run with --offline").usage()
        );
    }
    let old = match ToolchainLock::read(manifest) {
        Err(error) if ToolchainLock::has_conflict(manifest) => {
            reporter.warn(format!(
                "the old pins are replaced, also those of other hosts: {}",
                error.headline()
            ));
            None
        }
        read => read?,
    };
    let solver = Solver {
        host,
        cache,
        channel: Channel::new(host, &workspace.local),
        builders: builders(workspace)?,
    };
    let mut records = Vec::new();
    for Prebuilt { conda, .. } in &sdks {
        let task = reporter.task(conda.join(" "));
        task.step("resolve");
        let record = solver.sdk(conda)?;
        say_changes(&record, old.as_ref().map(|old| old.sdk(conda)).transpose()?.flatten(), &task);
        records.push(record);
    }
    for target in Target::all() {
        let Some(table) = table else { break };
        let before = old.as_ref().map(|old| old.record(target)).transpose()?.flatten();
        let is_asked = !target.is_cross()
            || target == workspace.target
            || manifest.raw.target.contains_key(&target.to_string());
        let task = reporter.task(target.to_string());
        task.step("resolve");
        match solver.toolchain(table, target) {
            Ok(record) => {
                say_changes(&record, before, &task);
                records.push(record);
            }
            Err(error) if is_asked => return Err(error.about(target)),
            Err(error) => task.warn(format!("left out: {error}")),
        }
    }
    let mut new = ToolchainLock::new(table);
    workspace.change(|changes| {
        changes.edit(&manifest.folder().join(pins::FILE_NAME), |_| {
            // Other hosts' pins may have arrived while the solver ran.
            let now = match ToolchainLock::has_conflict(manifest) {
                true => None,
                false => ToolchainLock::read(manifest)?,
            };
            new = ToolchainLock::new(table).filled(records.clone(), now.as_ref(), table);
            new.text()
        })
    })?;
    for host in old.iter().flat_map(ToolchainLock::hosts).filter(|host| !new.hosts().contains(host))
    {
        reporter.warn(format!("the pins for {host} machines are out of date and removed: run this command on one of them"));
    }

    reporter.note(format!("wrote {}", pins::FILE_NAME));
    Ok(())
}

/// The packages that the builders need, beyond those that every toolchain has.
fn builders(workspace: &Workspace<'_>) -> Result<BTreeSet<&'static str>> {
    let (mut packages, mut seen) = (BTreeSet::new(), BTreeSet::new());
    for (request, target) in variants(workspace) {
        let selection = Selection::new(&workspace.manifest, &request, target)?;
        for dep in declare_with_tools(&workspace.manifest, &selection)? {
            let Some(source) = dep.source.as_ref().filter(|_| selection.pinned) else { continue };
            let settings = dep.settings(&workspace.manifest)?;
            if settings.prebuilt.is_none()
                && seen.insert((
                    dep.name.clone(),
                    source.source.identity(),
                    builder::candidates(&settings),
                ))
            {
                packages.extend(
                    needed_by(workspace, &dep, &settings)
                        .map_err(|error| error.about(dep.title()))?,
                );
            }
        }
    }
    Ok(packages)
}

fn needed_by(
    workspace: &Workspace<'_>,
    dep: &Declared,
    settings: &raw::Dep,
) -> Result<&'static [&'static str]> {
    const AUTORECONF: &[&str] = &["autoconf", "automake", "libtool"];
    let (stated, source) = match (&builder::candidates(settings)[..], &dep.source) {
        ([BuilderName::Meson], _) => return Ok(&["meson"]),
        ([BuilderName::Autotools], _)
            if settings.autotools.as_ref().is_some_and(|table| table.autoreconf) =>
        {
            return Ok(AUTORECONF);
        }
        ([BuilderName::Autotools], Some(source)) => (Some(BuilderName::Autotools), source),
        ([_, _, ..], Some(source)) => (None, source),
        _ => return Ok(&[]),
    };
    let (task, scratch) = (workspace.reporter.task(dep.title()), workspace.cache.scratch()?);
    let tree = scratch.path().join("source");
    workspace.fetcher().source(source, None, &task)?.prepare(
        &tree,
        "fix the patch, or name the `builder`",
        &task,
    )?;
    let layout = detect::detect(
        &tree,
        stated,
        settings.subdir.as_ref().map(|subdir| subdir.get_ref().as_ref()),
    )?;
    Ok(match layout.builder {
        BuilderName::Meson => &["meson"],
        BuilderName::Autotools if detect::needs_autoreconf(&tree.join(layout.subdir)) => AUTORECONF,
        _ => &[],
    })
}
