//! Gives a package's libraries and plugins names of their own, so that a process can hold the host's copies too.
//!
//! A SONAME keeps the loader from taking the host's file. Versions and second names for the symbols
//! keep it from taking the host's code, which it would do for a definition that has no version.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use underpin_base::dynamic::{self, DynamicSymbol, SymbolKind};
use underpin_base::editor::Edit;
use underpin_base::elf::is_shared_library;
use underpin_base::{Elf, Result, Sha256, files};

use super::Metadata;
use super::tree::{Made, Owner, Tree};

struct Binary {
    place: PathBuf,
    elf: Elf,
    symbols: Vec<DynamicSymbol>,
    /// The names that other files may need it by. `None` for a file that keeps its name.
    names: Option<BTreeSet<String>>,
}

/// What the libraries outside the package ask of those in it.
#[derive(Default)]
struct Outside {
    needed: BTreeSet<String>,
    defined: BTreeSet<String>,
}

/// Whether the package may be loaded into a process that is not ours.
pub(super) fn is_wanted(tree: &Tree, metadata: &Metadata<'_>) -> bool {
    let mut own = tree.entries.iter().filter(|(_, entry)| entry.source.owner == Owner::Crate);
    metadata.table.private_names.unwrap_or_else(|| own.any(|(place, _)| is_shared_library(place)))
}

pub(super) fn rename(tree: &mut Tree, metadata: &Metadata<'_>, built: &Made<'_>) -> Result<()> {
    let reporter = metadata.project.workspace.reporter;
    let mut binaries = read(tree)?;
    let mut outside = outside(&binaries, metadata, built)?;
    for binary in &mut binaries {
        if binary.names.as_ref().is_some_and(|names| !names.is_disjoint(&outside.needed)) {
            reporter.warn(format!(
                "{} keeps its name, because a library that is not shipped needs it",
                binary.place.display()
            ));
            binary.names = None;
        }
        if binary.names.is_none() {
            outside.defined.extend(defined(&binary.symbols));
        }
    }
    let tag = tag(tree, &binaries, metadata)?;
    let needed = BTreeSet::from_iter(binaries.iter().flat_map(|binary| &binary.elf.needed));
    let asked = versions_asked_by_name(tree, &binaries)?;
    let (mut shared, mut own) = (Edit::default(), BTreeMap::new());
    for Binary { place, elf, symbols, names } in &binaries {
        let Some(names) = names else { continue };
        let old = elf.soname.as_deref().map_or(place.as_path(), Path::new);
        let is_needed = names.iter().any(|name| needed.contains(name));
        let soname = private_name(&files::name_of(old), &tag, is_needed);
        let mut versions = BTreeMap::new();
        for symbol in symbols.iter().filter(|symbol| symbol.is_defined) {
            if let Some(version) =
                symbol.version.as_ref().filter(|version| !asked.contains(*version))
            {
                versions.entry(version.clone()).or_insert_with(|| format!("{version}_{tag}"));
            }
            // A library that stands in for `malloc` must go on doing so for the whole process.
            if can_have_alias(symbol) && !outside.defined.contains(&symbol.name) {
                shared.aliases.insert(symbol.name.clone(), format!("{}.{tag}", symbol.name));
            }
        }
        for name in names {
            shared.needed.insert(name.clone(), soname.clone());
            for (old, new) in &versions {
                shared.needed_versions.insert((name.clone(), old.clone()), new.clone());
            }
        }
        own.insert(place, (soname, versions));
    }
    shared.first_version = Some(format!("PRIVATE_{tag}"));
    for Binary { place, .. } in binaries.iter().filter(|_| !own.is_empty()) {
        let (soname, versions) = own.get(place).cloned().unzip();
        (shared.soname, shared.defined_versions) = (soname, versions.unwrap_or_default());
        let file = tree.root.join(place);
        shared.apply(&file)?;
        if let Some(entry) = tree.entries.get_mut(place) {
            entry.elf = Elf::open(&file)?;
        }
        if let Some(soname) = &shared.soname {
            tree.rename(place, &place.with_file_name(soname))?;
        }
    }
    Ok(())
}

fn read(tree: &Tree) -> Result<Vec<Binary>> {
    let mut names: BTreeMap<&PathBuf, BTreeSet<String>> = BTreeMap::new();
    for place in tree.entries.keys() {
        if let Some((file, _)) = tree.resolve(place) {
            names.entry(file).or_default().insert(files::name_of(place));
        }
    }
    let mut binaries = Vec::new();
    for (place, entry) in &tree.entries {
        let Some(elf) = entry.elf.clone().filter(|elf| !elf.is_static()) else { continue };
        let file = tree.root.join(place);
        let symbols = dynamic::symbols(&file, &fs_err::read(&file)?)?;
        let is_library = matches!(entry.source.owner, Owner::Dep(_))
            && is_shared_library(place)
            && !symbols.is_empty();
        let mut names = names.remove(place).filter(|_| is_library);
        names.iter_mut().for_each(|names| names.extend(elf.soname.clone()));
        binaries.push(Binary { place: place.clone(), elf, symbols, names });
    }
    Ok(binaries)
}

fn defined(symbols: &[DynamicSymbol]) -> impl Iterator<Item = String> {
    symbols.iter().filter(|symbol| symbol.is_defined).map(|symbol| symbol.name.clone())
}

fn outside(binaries: &[Binary], metadata: &Metadata<'_>, built: &Made<'_>) -> Result<Outside> {
    let system = built.system(&metadata.project.workspace.prefix);
    let mut seen = BTreeSet::from_iter(
        binaries.iter().flat_map(|binary| binary.names.iter().flatten().cloned()),
    );
    let mut pending = Vec::from_iter(binaries.iter().flat_map(|binary| binary.elf.needed.clone()));
    pending.push("libc.so.6".to_owned());
    let (mut outside, left) = (Outside::default(), built.left_to_system(|_| true));
    while let Some(name) = pending.pop() {
        let Some(file) = seen.insert(name.clone()).then(|| system.find(&name)).flatten() else {
            continue;
        };
        let bytes = fs_err::read(&file)?;
        outside.defined.extend(defined(&dynamic::symbols(&file, &bytes)?));
        let needed = Elf::of(&file, &bytes)?.map(|elf| elf.needed).unwrap_or_default();
        // One of the system's own has the system's copies for its needs.
        if left.contains(&name) {
            outside.needed.extend(needed.clone());
        }
        pending.extend(needed);
    }
    Ok(outside)
}

/// Differs between packages, and between builds whose libraries differ.
fn tag(tree: &Tree, binaries: &[Binary], metadata: &Metadata<'_>) -> Result<String> {
    let mut parts = BTreeSet::from([metadata.name.clone()]);
    for binary in binaries.iter().filter(|binary| binary.names.is_some()) {
        parts.insert(match &binary.elf.build_id {
            Some(id) => id.clone(),
            None => Sha256::of_file(&tree.root.join(&binary.place))?.to_string(),
        });
    }
    Ok(Sha256::of_parts(parts).short()[..8].to_owned())
}

/// `libz-TAG.so.1` for `libz.so.1`. Some libraries derive their plugins' ending from their own.
fn private_name(old: &str, tag: &str, is_needed: bool) -> String {
    let (stem, ending) = old.split_at(old.rfind(".so").unwrap_or(old.len()));
    // A host that opens every `*.so` of a folder would meet its plugin twice.
    let ending = if ending == ".so" && !is_needed { ".so.0" } else { ending };
    format!("{stem}-{tag}{ending}")
}

/// C++ counts on the loader to merge its weak copies with those of every other file.
fn can_have_alias(symbol: &DynamicSymbol) -> bool {
    symbol.kind != SymbolKind::Other
        && !(symbol.is_weak && symbol.name.starts_with("_Z"))
        && !["_init", "_fini"].contains(&symbol.name.as_str())
}

/// The versions that some file may pass to `dlvsym`, which would no longer find them under a new name.
fn versions_asked_by_name(tree: &Tree, binaries: &[Binary]) -> Result<BTreeSet<String>> {
    let libraries = binaries.iter().filter(|binary| binary.names.is_some());
    let symbols = libraries.flat_map(|binary| &binary.symbols).filter(|symbol| symbol.is_defined);
    let versions = BTreeSet::from_iter(symbols.filter_map(|symbol| symbol.version.as_ref()));
    let mut asked = BTreeSet::new();
    for binary in
        binaries.iter().filter(|binary| binary.elf.imports.iter().any(|(name, _)| name == "dlvsym"))
    {
        let bytes = fs_err::read(tree.root.join(&binary.place))?;
        for version in &versions {
            // The string table has it once if the file links to that version.
            let is_linked =
                binary.symbols.iter().any(|symbol| symbol.version.as_ref() == Some(*version));
            if memchr::memmem::find_iter(&bytes, &format!("{version}\0")).count()
                > usize::from(is_linked)
            {
                asked.insert((*version).clone());
            }
        }
    }
    Ok(asked)
}
