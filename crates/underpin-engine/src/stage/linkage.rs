//! Keeps the kind of library that was asked for, and says when a project has given only the other.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use underpin_base::elf::library_name;
use underpin_base::{Result, Task, files};

use super::binaries::Binaries;
use crate::manifest::builders::LibraryKind;
use crate::store::{Library, Linkage};

fn kind(path: &Path) -> LibraryKind {
    if path.extension() == Some("a".as_ref()) { LibraryKind::Static } else { LibraryKind::Shared }
}

/// Removes each library of the other kind that has a twin of the wanted one, unless something refers to it.
pub(super) fn remove_twins(
    tree: &Path,
    wanted: LibraryKind,
    binaries: &mut Binaries,
) -> Result<()> {
    let listing = files::list(tree, |_| false)?;
    // A CMake package fails to load when a file that it names is missing.
    let configs = listing.iter().filter(|path| path.extension() == Some("cmake".as_ref()));
    let configs: String =
        configs.filter_map(|path| fs_err::read_to_string(tree.join(path)).ok()).collect();
    let mut libraries: BTreeMap<&str, Vec<&PathBuf>> = BTreeMap::new();
    for path in listing.iter().filter(|path| path.starts_with("lib")) {
        if let Some(name) = path.file_name().and_then(|name| library_name(name.to_str()?)) {
            libraries.entry(name).or_default().push(path);
        }
    }
    for paths in libraries.into_values() {
        let (kept, other): (Vec<&PathBuf>, Vec<&PathBuf>) =
            paths.into_iter().partition(|path| kind(path) == wanted);
        let is_used = |path: &&PathBuf| {
            let name = files::name_of(path);
            configs.contains(&name)
                || binaries.values().any(|binary| binary.elf.needed.contains(&name))
        };
        if !kept.is_empty() && !other.iter().any(is_used) {
            for path in other {
                files::remove(&tree.join(path))?;
                binaries.remove(path);
            }
        }
    }
    Ok(())
}

/// `asked` tells whether the manifest has chosen the kind, or it is the default.
pub(super) fn report(libraries: &[Library], wanted: LibraryKind, asked: bool, task: &Task<'_>) {
    let other = if wanted == LibraryKind::Shared { Linkage::Static } else { Linkage::Dylib };
    let names = Vec::from_iter(
        libraries
            .iter()
            .filter(|library| library.linkage == other && !library.has_twin(libraries))
            .map(|library| format!("lib{}", library.name)),
    );
    let given = if other == Linkage::Static { "static" } else { "shared" };
    let text = format!("the project gives {} only as a {given} library", names.join(", "));
    match (names.is_empty(), asked) {
        (true, _) => {}
        (_, true) => task.warn(format!("{text}, and `linkage` is \"{}\"", wanted.name())),
        (_, false) => {
            task.note(format!("{text}; `linkage = \"{given}\"` says that this is expected"))
        }
    }
}
