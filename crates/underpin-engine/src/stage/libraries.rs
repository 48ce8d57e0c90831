//! Which of a staged tree's libraries a Rust crate links, and in which order.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use underpin_base::listing::Listing;
use underpin_base::{Result, files};

use super::binaries::{Binaries, Binary};
use crate::manifest::builders::LibraryKind;
use crate::plan::{Compile, Unit};
use crate::store::{Library, Linkage};
use crate::toolchain::Language;

fn shared(name: &str) -> PathBuf {
    format!("lib/lib{name}.so").into()
}

/// The named libraries, or else each one in `lib/` that is not picked as a plugin.
fn names(
    tree: &Path,
    dep: &Compile,
    listing: &Listing,
    binaries: &Binaries,
) -> Result<Vec<String>> {
    let mut names = dep.install.libs.clone();
    let is_picked = |path: &Path| {
        dep.install.files.iter().any(|pattern| {
            path.ancestors().any(|path| pattern.matches_path_with(path, files::MATCHING))
        })
    };
    for path in listing
        .keys()
        .filter(|path| !dep.install.picks() || dep.install.libs.is_empty() && is_picked(path))
    {
        let Some(file) = path
            .to_str()
            .and_then(|path| path.strip_prefix("lib/lib"))
            .filter(|file| !file.contains('/'))
        else {
            continue;
        };
        let is_alias = dep.install.aliases.contains_key(&files::name_of(path));
        match (file.strip_suffix(".so"), file.strip_suffix(".a")) {
            // A module has no SONAME, and is only ever loaded.
            (Some(name), _)
                if !is_alias
                    && tree.join(path).is_file()
                    && behind(tree, path, binaries)?
                        .is_none_or(|binary| binary.elf.soname.is_some()) =>
            {
                names.push(name.to_owned());
            }
            (_, Some(name)) if !listing.contains_key(&shared(name)) => names.push(name.to_owned()),
            _ => {}
        }
    }
    Ok(names)
}

/// The binary that `path` is or links to.
fn behind<'a>(tree: &Path, path: &Path, binaries: &'a Binaries) -> Result<Option<&'a Binary>> {
    Ok(binaries.get(&files::relative(tree, &files::resolve(&tree.join(path))?)))
}

struct Archive<'a> {
    name: String,
    imports: BTreeSet<&'a str>,
    defines: BTreeSet<&'a str>,
}

impl Archive<'_> {
    fn calls(&self, other: &Self) -> bool {
        self.name != other.name
            && self.imports.difference(&self.defines).any(|name| other.defines.contains(name))
    }
}

/// The libraries, each static one before those that it calls, and the system's libraries that the static ones need.
pub(super) fn of(
    tree: &Path,
    unit: &Unit,
    dep: &Compile,
    listing: &Listing,
    binaries: &Binaries,
) -> Result<(Vec<Library>, Vec<String>)> {
    let (dynamic, archived): (Vec<String>, Vec<String>) =
        names(tree, dep, listing, binaries)?.into_iter().partition(|name| {
            let archived = listing.contains_key(Path::new(&format!("lib/lib{name}.a")));
            listing.contains_key(&shared(name))
                && !(archived && dep.linkage == Some(LibraryKind::Static))
        });
    let mut archives = Vec::new();
    for name in archived {
        let binary = behind(tree, format!("lib/lib{name}.a").as_ref(), binaries)?;
        let imports = binary.iter().flat_map(|binary| &binary.elf.imports).map(|(name, _)| &**name);
        let defines =
            binary.iter().flat_map(|binary| binary.symbols.functions.keys()).map(|name| &**name);
        archives.push(Archive { name, imports: imports.collect(), defines: defines.collect() });
    }
    let imports = Vec::from_iter(archives.iter().flat_map(|archive| &archive.imports).copied());
    let runtimes = Language::runtimes_for(&imports, |language| unit.has_toolkit(language));
    let mut runtime = Vec::from_iter(runtimes.into_iter().map(str::to_owned));
    runtime.extend(
        dep.instrument.runtime_libraries().filter(|_| !archives.is_empty()).map(str::to_owned),
    );

    let mut libraries = Vec::new();
    while !archives.is_empty() {
        // Among archives that call each other no order is right, and the first is taken.
        let uncalled =
            archives.iter().position(|archive| !archives.iter().any(|other| other.calls(archive)));
        libraries.push(Library {
            name: archives.remove(uncalled.unwrap_or(0)).name,
            linkage: Linkage::Static,
        });
    }
    libraries.extend(dynamic.into_iter().map(|name| Library { name, linkage: Linkage::Dylib }));
    Ok((libraries, runtime))
}
