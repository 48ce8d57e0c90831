//! Finds the libraries that a consumer can link, and describes them to CMake and pkg-config.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use underpin_base::{Result, files};
use underpin_engine::builder::INSTALL_PREFIX;
use underpin_engine::manifest::package::Component;
use underpin_engine::plan::Plan;
use underpin_engine::store::{Library, Linkage, Usage};
use underpin_engine::toolchain::Language;

use super::description::{Description, Linkable};
use super::tree::{Item, Made, Owner, Tree};
use super::{cmake, pkg_config};
use crate::project::Project;

pub(super) fn add(tree: &mut Tree, project: &Project<'_>, built: &Made<'_>) -> Result<()> {
    let plan = built.plan;
    let mut found: Vec<Vec<Linkable>> = Vec::new();
    for (index, (unit, output)) in plan.units.iter().zip(&built.outputs).enumerate() {
        let needs = plan.closure(unit);
        let owners: Vec<Owner> = needs.iter().copied().chain([index]).map(Owner::Dep).collect();
        let mut own = Vec::new();
        for library in &output.libraries {
            let extension = if library.linkage == Linkage::Static { "a" } else { "so" };
            let path = format!("lib/lib{}.{extension}", library.name);
            let path = files::resolve(&project.workspace.prefix.join(path))?;
            let found = locate(tree, built.plan, &library.name, library.linkage, &path, &owners);
            own.extend(found.map(|found| with_usage(found, &output.usage, tree)));
        }
        let mut shipped = output.libraries.clone();
        shipped.retain(|library| own.iter().any(|found| found.name == library.name));
        for (found, library) in own.iter_mut().zip(&shipped) {
            found.is_spare =
                output.usage.optional.contains(&library.name) && library.has_twin(&shipped);
        }
        let later =
            Vec::from_iter(own.iter().chain(needs.iter().flat_map(|need| &found[*need])).cloned());
        for library in own.iter_mut().filter(|library| library.linkage == Linkage::Static) {
            let is_other = |other: &&Linkable| {
                !other.is_spare && Library::stem(&other.name) != Library::stem(&library.name)
            };
            let others = Vec::from_iter(later.iter().filter(is_other));
            library.then_files = others.iter().map(|other| other.file.clone()).collect();
            let system = library
                .then_system
                .iter()
                .chain(others.iter().flat_map(|other| &other.then_system));
            // A library that is named twice counts in its later place.
            let mut seen = BTreeSet::new();
            library.then_system = system.rev().copied().filter(|name| seen.insert(*name)).collect();
            library.then_system.reverse();
        }
        found.push(own);
    }

    let mut all: Vec<Linkable> = found.iter().rev().flatten().cloned().collect();
    for path in built.binaries {
        let file = files::name_of(path);
        if let Some(name) = file.strip_prefix("lib").and_then(|rest| rest.strip_suffix(".so")) {
            all.extend(locate(tree, built.plan, name, Linkage::Dylib, path, &[]));
        }
    }
    let deps = plan.units.iter().zip(found);
    let mut describeds: BTreeMap<&str, (&str, Vec<Linkable>)> = deps
        .map(|(unit, libraries)| (unit.dep.name.as_str(), (unit.dep.version.as_str(), libraries)))
        .collect();
    describeds.insert(&project.name, (&project.version, all));

    // Beside bundles there is no `lib`, and both tools look in `share` too.
    let base =
        Path::new(if tree.below(Path::new("lib")).next().is_some() { "lib" } else { "share" });
    for (name, (version, libraries)) in describeds {
        if !libraries.is_empty() {
            describe(tree, base, &Description { name, version, libraries })?;
        }
    }
    Ok(())
}

fn with_usage(mut library: Linkable, usage: &Usage, tree: &Tree) -> Linkable {
    let flags = usage.flags.iter().filter(|(of, _)| *of == library.name || of == Usage::ANY);
    let flags = flags.map(|(_, flag)| flag).filter(|flag| !flag.contains(INSTALL_PREFIX));
    library.flags = flags.cloned().collect();
    let below = usage.include_dirs.iter().filter_map(|folder| folder.strip_prefix("include").ok());
    let inner = below.flat_map(|below| library.includes.iter().map(move |top| top.join(below)));
    let inner = Vec::from_iter(inner.map(|folder| files::normalise(&folder)));
    // CMake refuses a folder that is not there.
    library.includes.extend(inner.into_iter().filter(|folder| tree.below(folder).next().is_some()));
    library
}

/// Writes the descriptions, but for one that upstream's own would compete with.
fn describe(tree: &mut Tree, base: &Path, described: &Description<'_>) -> Result<()> {
    let name = described.name;
    let is_shipped = |tree: &Tree, file: &str| {
        let mut places = ["lib", "share"].iter().flat_map(|top| tree.below(Path::new(top)));
        places.any(|(place, _)| files::name_of(place).eq_ignore_ascii_case(file))
    };
    let (config, pc) = (format!("{name}Config.cmake"), format!("{name}.pc"));
    let mut texts = Vec::new();
    if !is_shipped(tree, &config)
        && !is_shipped(tree, &format!("{}-config.cmake", name.to_lowercase()))
    {
        let folder = base.join("cmake").join(name);
        texts.push((folder.join(config), cmake::config(described)));
        let version_file = folder.join(format!("{name}ConfigVersion.cmake"));
        texts.extend(cmake::version(described.version).map(|text| (version_file, text)));
    }
    if !is_shipped(tree, &pc) {
        texts.push((base.join("pkgconfig").join(pc), pkg_config::describe(described)));
    }
    texts.iter().try_for_each(|(place, text)| tree.write(place, text, Some(Component::Dev)))
}

/// The copy of the file at `path` that suits a consumer best: with headers, and not in a plugin folder.
fn locate(
    tree: &Tree,
    plan: &Plan,
    name: &str,
    linkage: Linkage,
    path: &Path,
    owners: &[Owner],
) -> Option<Linkable> {
    let includes = |bundle: &Path| -> BTreeSet<PathBuf> {
        let headers = tree.below(bundle);
        headers.filter_map(|(place, entry)| include_folder(place, entry, owners)).collect()
    };
    let copies = tree.entries.iter().filter(|(_, entry)| entry.source.path == path);
    let (file, entry) = copies
        .min_by_key(|(place, entry)| (includes(&entry.bundle).is_empty(), place.iter().count()))?;
    let elf = entry.elf.as_ref();
    let is_static = linkage == Linkage::Static;
    let imports = Vec::from_iter(elf.iter().flat_map(|elf| &elf.imports).map(|(name, _)| &**name));
    let has_toolkit = |language| matches!(entry.source.owner, Owner::Dep(index) if plan.units[index].has_toolkit(language));
    let system = Language::runtimes_for(&imports, has_toolkit).into_iter().chain(["m"]);
    let beside = includes(&entry.bundle);
    Some(Linkable {
        name: name.to_owned(),
        linkage,
        file: file.clone(),
        soname: elf.and_then(|elf| elf.soname.clone()),
        has_plain_name: is_static
            || tree.resolve(&file.with_file_name(format!("lib{name}.so"))).is_some(),
        includes: if beside.is_empty() { includes(Path::new("")) } else { beside },
        is_spare: false,
        flags: Vec::new(),
        then_files: Vec::new(),
        then_system: system.filter(|_| is_static).collect(),
    })
}

/// The folder from which a header has the name that it has in the prefix, or else its own folder.
fn include_folder(place: &Path, entry: &Item, owners: &[Owner]) -> Option<PathBuf> {
    let folder = match entry.source.owner {
        Owner::Repository => place.ancestors().filter(|above| above.ends_with("include")).last(),
        owner if owners.contains(&owner) => {
            let name = entry.source.name.strip_prefix("include").ok()?;
            place.ancestors().nth(if place.ends_with(name) { name.iter().count() } else { 1 })
        }
        _ => None,
    };
    folder.map(Path::to_owned)
}
