//! Adds what every package carries: the licence texts and the SBOM.

use std::path::{Path, PathBuf};

use super::contents::Contents;
use super::tree::{LICENSES, Made, Tree};
use crate::cargo::graph::{self, CrateSource};
use crate::project::Project;
use crate::sbom::{Bill, Format, Native};
use underpin_base::{Result, error, files};
use underpin_engine::fetch::Source;
use underpin_engine::manifest::package::Component;
use underpin_engine::plan::Unit;
use underpin_source::licence::{self, is_licence_name};

pub(super) fn add(
    tree: &mut Tree,
    project: &Project<'_>,
    built: &Made<'_>,
    contents: &Contents<'_>,
) -> Result<()> {
    let workspace = project.workspace;
    let shipped = contents.deps(tree.entries.values());
    let mut licences = Vec::new();
    let (mut without, mut own) = (Vec::new(), Vec::new());
    for &index in &shipped {
        let (dep, texts) =
            (&built.plan.units[index].dep, of_dependency(project, built, contents, index)?);
        let folder = dep.source().map(|source| &source.source);
        // A folder of the project that names no other licence is under the project's.
        let is_own = (dep.license.is_none()
            || dep.license == workspace.manifest.raw.project.license)
            && matches!(folder, Some(Source::Folder(path)) if path.starts_with(workspace.manifest.folder()));
        let is_runtimes = |place: &Path| {
            !built.outputs[index].compiler_runtimes.is_empty()
                && place.starts_with(Path::new(LICENSES).join("gcc"))
        };
        let has_none = texts.iter().all(|(place, _)| is_runtimes(place));
        if has_none && is_own {
            own.push(dep.title());
        } else if has_none && contents.is_copied(index) {
            without.push(dep.title());
        }
        licences.extend(texts);
    }
    for (id, source) in graph::sources(workspace, &contents.crates)? {
        let texts = of_crate(&source)?;
        let place = Path::new(LICENSES).join("crates").join(format!("{}-{}", id.name, id.version));
        if texts.is_empty() && !source.is_member {
            without.push(format!("the crate {} {}", id.name, id.version));
        }
        licences.extend(texts.into_iter().map(|(name, file)| (place.join(name), file)));
    }
    for entry in fs_err::read_dir(workspace.manifest.folder())? {
        let entry = entry?;
        if is_licence_name(&entry.file_name()) {
            licences.push((Path::new(LICENSES).join(entry.file_name()), entry.path()));
            own.clear();
        }
    }
    without.extend(own);
    if !without.is_empty() {
        let warning = error!("the package has no licence text for {}", without.join(", "));
        workspace.reporter.warn(warning.hint(
            "`license-files` names a dependency's texts; a bundle's `files` can add any other",
        ));
    }
    for (place, file) in licences {
        if file.is_file() && !tree.entries.contains_key(&place) {
            tree.write(&place, fs_err::read(file)?, Some(Component::Lib))?;
        }
    }
    let units = Vec::from_iter(shipped.into_iter().map(|index| {
        let unit = &built.plan.units[index];
        Native { dep: &unit.dep, hashes: &unit.hashes, output: Some(built.outputs[index]) }
    }));
    let bill = Bill::new(project, &units, &contents.crates)?;
    for (format, name) in [(Format::CycloneDx, "sbom.cdx.json"), (Format::Spdx, "sbom.spdx.json")] {
        let place = Path::new("share/doc").join(&project.name).join(name);
        tree.write(&place, bill.render(format)?, Some(Component::Lib))?;
    }
    Ok(())
}

/// The place and the file of each licence text of a dependency.
fn of_dependency(
    project: &Project<'_>,
    built: &Made<'_>,
    contents: &Contents<'_>,
    index: usize,
) -> Result<Vec<(PathBuf, PathBuf)>> {
    let (Unit { dep, cached_sdk, .. }, output) = (&built.plan.units[index], built.outputs[index]);
    if contents.is_copied(index) {
        let names = output.files.keys().filter(|name| name.starts_with(LICENSES));
        return Ok(names.map(|name| (name.clone(), project.workspace.prefix.join(name))).collect());
    }
    // The headers and the static runtime of an SDK that stays in place are in the binaries.
    let found = dep.sdk().filter(|sdk| !sdk.is_standard(&sdk.root)).map(|sdk| &sdk.root);
    let Some(root) = found.or(cached_sdk.as_ref()).filter(|_| dep.ship) else {
        return Ok(Vec::new());
    };
    let folder = Path::new(LICENSES).join(dep.name.as_str());
    let subdir = if found.is_some() { Path::new("") } else { &dep.subdir };
    let names = licence::find(root, subdir, dep.license_files.as_deref())?;
    Ok(names.into_iter().map(|name| (folder.join(&name), root.join(name))).collect())
}

/// The name and the file of each licence text of a crate.
fn of_crate(source: &CrateSource) -> Result<Vec<(PathBuf, PathBuf)>> {
    let named = source
        .license_file
        .iter()
        .map(|file| (files::name_of(file).into(), source.folder.join(file)));
    let mut texts = Vec::from_iter(named);
    // A crate in a repository often leaves its texts at the top.
    let top = underpin_source::ignored::checkout_of(&source.folder).filter(|_| source.is_from_git);
    for folder in [source.folder.as_path()].into_iter().chain(top) {
        let names = licence::find(folder, Path::new(""), None)?;
        texts.extend(names.into_iter().map(|name| (name.clone(), folder.join(name))));
        texts.extend(
            Some(folder.join("UNLICENSE"))
                .filter(|file| file.is_file())
                .map(|file| ("UNLICENSE".into(), file)),
        );
    }
    Ok(texts)
}
