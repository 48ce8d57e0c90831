//! Adds what every package carries: the licence texts and the SBOM.

use std::path::Path;

use underpin_base::Result;
use underpin_engine::manifest::package::Component;
use underpin_source::licence::is_licence_name;

use super::bundle;
use super::tree::{Made, Tree};
use crate::project::Project;
use crate::sbom::{Bill, Format, Native};

pub(super) const LICENSES: &str = "share/licenses";

pub(super) fn add(tree: &mut Tree, project: &Project<'_>, built: &Made<'_>) -> Result<()> {
    let workspace = project.workspace;
    let installed = bundle::sources(&workspace.prefix, built).into_iter();
    let mut licences: Vec<_> = installed
        .filter(|source| source.name.starts_with(LICENSES))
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
    let units = built.plan.units.iter().zip(&built.outputs);
    let units = Vec::from_iter(units.map(|(unit, output)| Native {
        dep: &unit.dep,
        hashes: &unit.hashes,
        output: Some(output),
    }));
    let bill = Bill::new(project, &units)?;
    for (format, name) in [(Format::CycloneDx, "sbom.cdx.json"), (Format::Spdx, "sbom.spdx.json")] {
        let place = Path::new("share/doc").join(&project.name).join(name);
        tree.write(&place, bill.render(format)?, Some(Component::Lib))?;
    }
    Ok(())
}
