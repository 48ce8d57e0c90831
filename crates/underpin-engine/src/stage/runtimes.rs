//! Puts the pinned compiler's runtimes beside the files that need them. All dependencies bring the same file.

use std::collections::BTreeMap;
use std::path::Path;

use underpin_base::{Elf, Result, files};

use super::binaries::Binaries;
use crate::pins::Pins;

/// `of_archives` are the libraries that the static ones need, as for `-l`, and get the runtimes' own names.
/// Returns the version of each runtime that it has added, by its usual name.
pub(super) fn add(
    tree: &Path,
    pins: &Pins,
    binaries: &Binaries,
    of_archives: &mut [String],
) -> Result<BTreeMap<String, String>> {
    let (runtimes, lib) = (pins.runtimes(), tree.join("lib"));
    let mut pending =
        Vec::from_iter(binaries.values().flat_map(|binary| binary.elf.needed.clone()));
    for name in of_archives.iter_mut().filter(|name| runtimes.folder.join(name).is_dir()) {
        // A static program takes the archive.
        let archive = Path::new(&runtimes.file_name(name)).with_extension("a");
        files::copy(&runtimes.folder.join(&archive), &lib.join(archive), false)?;
        pending.push(runtimes.file_name(name));
        *name = runtimes.own_name(name);
    }
    let mut added = BTreeMap::new();
    while let Some(file) = pending.pop() {
        if let Some(name) = runtimes.name_of(&file)
            && added.insert(format!("lib{name}"), pins.gcc_version().to_owned()).is_none()
        {
            files::copy(&runtimes.folder.join(&file), &lib.join(&file), true)?;
            pending.extend(Elf::open(&lib.join(&file))?.into_iter().flat_map(|elf| elf.needed));
        }
    }
    let licence = Path::new("share/licenses/gcc/RUNTIME.LIBRARY.EXCEPTION");
    if !added.is_empty() && pins.root.join(licence).is_file() {
        files::copy(&pins.root.join(licence), &tree.join(licence), false)?;
    }
    Ok(added)
}
