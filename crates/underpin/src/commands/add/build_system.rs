//! Finds out how an unpacked source is built, and in which of its folders.

use std::path::{Path, PathBuf};

use underpin_base::{Error, Result, files};

pub(super) struct System {
    pub(super) name: &'static str,
    /// The manifest's `builder`, which the default does without.
    pub(super) key: Option<&'static str>,
    files: &'static [&'static str],
}

/// In order of preference.
static SYSTEMS: [System; 3] = [
    System { name: "CMake", key: None, files: &["CMakeLists.txt"] },
    System { name: "Meson", key: Some("meson"), files: &["meson.build"] },
    System { name: "Autotools", key: Some("autotools"), files: &["configure", "configure.ac"] },
];

/// Folders whose build files are for something other than the library.
const ASIDE: [&str; 10] =
    ["bench", "contrib", "doc", "example", "external", "fuzz", "sample", "test", "third", "vendor"];

const MAX_DEPTH: usize = 3;

pub(super) struct Found {
    pub(super) system: &'static System,
    pub(super) subdir: PathBuf,
    /// An Autotools project without its configure script.
    pub(super) autoreconf: bool,
}

/// Takes the build file nearest to the root, or the one in `subdir`.
pub(super) fn find(tree: &Path, subdir: Option<&Path>) -> Result<Found> {
    let chosen = subdir.map(files::normalise);
    let passed_over = |folder: &Path| {
        let relative = folder.strip_prefix(tree).unwrap_or(folder);
        let name = files::name_of(folder).to_lowercase();
        match &chosen {
            Some(chosen) => !chosen.starts_with(relative),
            None => {
                relative.iter().count() > MAX_DEPTH
                    || ASIDE.iter().any(|start| name.starts_with(start))
            }
        }
    };
    let listed = files::list(tree, passed_over)?;
    let mut candidates = Vec::new();
    for path in &listed {
        let (folder, name) = (files::folder_of(path), files::name_of(path));
        let rank = SYSTEMS.iter().position(|system| system.files.contains(&name.as_str()));
        if chosen.as_ref().is_none_or(|chosen| chosen == folder) {
            candidates.extend(rank.map(|rank| ((folder.iter().count(), rank), folder)));
        }
    }
    candidates.sort();
    candidates.dedup();
    let Some(&(best @ (_, rank), folder)) = candidates.first() else {
        let place = subdir.map_or("the archive".into(), Path::to_string_lossy);
        return Err(Error::new(format!("found no CMake, Meson or Autotools build in {place}"))
            .hint("name the folder of the build file with --subdir"));
    };
    let system = &SYSTEMS[rank];
    candidates.retain(|(order, _)| *order == best);
    if candidates.len() > 1 {
        let message = format!("the archive has several {} builds", system.name);
        return Err(Error::new(message)
            .details(candidates.iter().map(|(_, folder)| folder.display()))
            .hint("choose one with --subdir"));
    }
    let autoreconf =
        system.key == Some("autotools") && !tree.join(folder).join("configure").exists();
    Ok(Found { system, autoreconf, subdir: folder.to_owned() })
}
