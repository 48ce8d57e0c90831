//! Adds what every package carries: the licence texts and the SBOM.

use std::path::Path;

use underpin_base::Result;
use underpin_engine::manifest::package::Component;
use underpin_source::licence::is_licence_name;

use super::bundle;
use super::contents::Contents;
use super::tree::{LICENSES, Made, Owner, Tree};
use crate::project::Project;
use crate::sbom::{Bill, Format, Native};

pub(super) fn add(
    tree: &mut Tree,
    project: &Project<'_>,
    built: &Made<'_>,
    contents: &Contents<'_>,
) -> Result<()> {
    let workspace = project.workspace;
    let shipped = contents.deps(tree.entries.values());
    let installed = bundle::sources(&workspace.prefix, built).into_iter();
    let mut licences: Vec<_> = installed
        .filter(|source| source.name.starts_with(LICENSES))
        .filter(|source| matches!(source.owner, Owner::Dep(index) if shipped.contains(&index)))
        .map(|source| (source.name, source.path))
        .collect();
    for entry in fs_err::read_dir(workspace.manifest.folder())? {
        let entry = entry?;
        if is_licence_name(&entry.file_name()) {
            licences.push((Path::new(LICENSES).join(entry.file_name()), entry.path()));
        }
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
