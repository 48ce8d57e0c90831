//! Whose code a package ships: that of its files, and what is compiled into them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use underpin_base::Result;
use underpin_base::elf::library_name;
use underpin_engine::store::{Linkage, Output};
use underpin_engine::toolchain::Language;

use super::tree::{Item, LICENSES, Made, Owner, Tree};
use crate::cargo::Crates;
use crate::cargo::graph::{self, Crate, CrateId};
use crate::project::Project;
use crate::sbom::License;

pub(super) struct Contents<'a> {
    built: &'a Made<'a>,
    own_license: Option<&'a str>,
    /// The crates that are linked into the binaries that ship.
    pub(super) crates: BTreeMap<CrateId, Crate>,
}

/// False for what only describes the other files.
pub(super) fn is_content(entry: &Item) -> bool {
    entry.source.owner != Owner::Generated && !entry.source.name.starts_with(LICENSES)
}

/// Whether a build that uses this dependency can hold its code without loading it.
fn is_compiled_in(output: &Output) -> bool {
    let has = |endings: &[&str]| {
        let has_ending =
            |path: &Path| endings.iter().any(|end| path.extension() == Some(end.as_ref()));
        output.files.keys().any(|path| has_ending(path))
    };
    let has_headers = has(&["h", "hh", "hpp", "c", "cc", "cpp"])
        || output.files.keys().any(|path| path.starts_with("include"));
    has(&["a", "o"])
        || has_headers && !output.libraries.iter().any(|library| library.linkage == Linkage::Dylib)
}

/// The licences of the toolkits whose static runtime is in this dependency's binaries, or in those that link it.
fn runtime_licenses<'a>(output: &Output) -> impl Iterator<Item = &'a str> {
    Language::ALL.map(Language::row).into_iter().filter_map(|row| {
        let toolkit = row.toolkit.as_ref()?;
        let name = library_name(toolkit.static_runtime?.0)?;
        let mut held = output.compiled.values().flat_map(|compiled| &compiled.static_runtimes);
        let is_inside =
            held.any(|title| title == row.title) || output.runtime.iter().any(|own| own == name);
        is_inside.then_some(toolkit.license)
    })
}

impl<'a> Contents<'a> {
    /// `wheel` are the crates that maturin has built, in the place of the platform's.
    pub(super) fn of(
        tree: &Tree,
        project: &Project<'a>,
        built: &'a Made<'a>,
        wheel: Option<&Crates>,
    ) -> Result<Self> {
        let workspace = project.workspace;
        let binaries = tree.entries.values().filter(|entry| entry.source.owner == Owner::Crate);
        let binaries = BTreeSet::from_iter(binaries.map(|entry| entry.source.path.as_path()));
        let mut crates = BTreeMap::new();
        if let Some(wheel) = wheel {
            crates = graph::linked(workspace, wheel)?;
        } else if !binaries.is_empty() {
            crates = graph::linked(workspace, &Crates::of(workspace, project.selection))?;
            if binaries.len() < built.binaries.len() {
                graph::keep_linked_into(workspace, &mut crates, &binaries)?;
            }
        }
        Ok(Self { built, own_license: workspace.manifest.raw.project.license.as_deref(), crates })
    }

    /// The positions in the plan of the dependencies that these files ship, and of the SDKs that they may use in place.
    pub(super) fn deps<'t>(&self, entries: impl Iterator<Item = &'t Item>) -> BTreeSet<usize> {
        let Made { plan, outputs, .. } = self.built;
        let [mut shipped, mut compiled, mut used] = [const { BTreeSet::new() }; 3];
        for entry in entries.filter(|entry| is_content(entry)) {
            match entry.source.owner {
                Owner::Dep(index) => {
                    shipped.insert(index);
                    compiled.extend(entry.elf.is_some().then_some(index));
                }
                // No record says which crate links which library.
                Owner::Crate => used.extend(0..plan.units.len()),
                Owner::Repository | Owner::Generated => {}
            }
        }
        used.extend(compiled.into_iter().flat_map(|index| plan.closure(&plan.units[index])));
        used.retain(|index| !self.is_copied(*index) || is_compiled_in(outputs[*index]));
        &shipped | &used
    }

    /// False for a dependency that the package only uses, on the target system.
    pub(super) fn is_copied(&self, index: usize) -> bool {
        let (dep, output) = (&self.built.plan.units[index].dep, self.built.outputs[index]);
        let is_loaded = output.libraries.iter().any(|library| library.linkage == Linkage::Dylib);
        !dep.in_place() && (dep.ship || !is_loaded && is_compiled_in(output))
    }

    /// The title of each dependency of which the package has its own copy.
    pub(super) fn copies(&self, tree: &Tree) -> Vec<String> {
        let deps =
            self.deps(tree.entries.values()).into_iter().filter(|index| self.is_copied(*index));
        deps.map(|index| self.built.plan.units[index].dep.title()).collect()
    }

    /// The project's licence and those of what these files ship, as one SPDX expression.
    pub(super) fn license<'t>(&self, entries: impl Iterator<Item = &'t Item> + Clone) -> String {
        let deps = self.deps(entries.clone()).into_iter().filter(|index| self.is_copied(*index));
        let deps = deps.flat_map(|index| {
            let own = self.built.plan.units[index].dep.license.as_deref();
            own.into_iter().chain(runtime_licenses(self.built.outputs[index]))
        });
        let has_crates = entries.clone().any(|entry| entry.source.owner == Owner::Crate);
        let crates = self
            .crates
            .values()
            .filter(|_| has_crates)
            .filter_map(|entry| entry.license.as_deref());
        let mut terms: Vec<String> = Vec::new();
        for license in
            self.own_license.into_iter().chain(deps).chain(crates).filter_map(License::read)
        {
            let (License::Expression { text, .. } | License::Text(text)) = license;
            if !terms.contains(&text) {
                terms.push(text);
            }
        }
        match &terms[..] {
            [] => "NOASSERTION".to_owned(),
            [only] => only.clone(),
            _ => {
                let bracketed =
                    |term: String| if term.contains(" OR ") { format!("({term})") } else { term };
                Vec::from_iter(terms.into_iter().map(bracketed)).join(" AND ")
            }
        }
    }
}
