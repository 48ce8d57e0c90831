//! Finds the other wheels that have the libraries with `ship = false`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use underpin_base::{Result, Task, files};

use crate::package::Metadata;
use crate::package::tree::{Made, Tree};

#[derive(Default)]
pub(super) struct Siblings {
    /// Folders below `site-packages`, each with the library that it has if that is known.
    pub(super) folders: Vec<(Option<String>, PathBuf)>,
    /// The name and the version of each wheel that pip is to install too.
    pub(super) requirements: Vec<(String, String)>,
}

pub(super) fn find(
    metadata: &Metadata<'_>,
    built: &Made<'_>,
    tree: &Tree,
    task: &Task<'_>,
) -> Result<Siblings> {
    let (workspace, mut siblings) = (metadata.project.workspace, Siblings::default());
    for folder in &metadata.table.wheel_paths {
        siblings.folders.push((None, metadata.project.folder(folder)?));
    }
    let binaries = tree.entries.values().filter_map(|entry| entry.elf.as_ref());
    let needed = BTreeSet::from_iter(binaries.flat_map(|elf| &elf.needed));
    for dep in built.plan.units.iter().map(|unit| &unit.dep).filter(|dep| !dep.ship) {
        let Some(pinned) = dep.archive() else { continue };
        let file = workspace.fetcher().file(pinned, task)?;
        let members = file.read(|path| Ok(members(path)))?;
        let mut tops = members.iter().filter_map(|member| member.iter().next()?.to_str());
        let Some((name, version)) =
            tops.find_map(|top| top.strip_suffix(".dist-info")?.split_once('-'))
        else {
            continue;
        };
        let before = siblings.folders.len();
        for member in members.iter().filter(|member| {
            files::stays_inside(member) && needed.contains(&files::name_of(member))
        }) {
            siblings
                .folders
                .push((Some(files::name_of(member)), files::folder_of(member).to_owned()));
        }
        let is_dropped =
            metadata.table.requires.drop.iter().any(|name| name.get_ref() == dep.name.as_str());
        if siblings.folders.len() > before && !is_dropped {
            siblings.requirements.push((name.replace('_', "-"), version.to_owned()));
        }
    }
    Ok(siblings)
}

/// The names in a zip archive. An archive of another kind has none.
fn members(path: &Path) -> Vec<PathBuf> {
    let archive = fs_err::File::open(path).ok().and_then(|file| zip::ZipArchive::new(file).ok());
    let Some(mut archive) = archive else { return Vec::new() };
    (0..archive.len())
        .filter_map(|index| archive.by_index_raw(index).ok()?.enclosed_name())
        .collect()
}
