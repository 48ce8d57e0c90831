//! Asks the database of dpkg which headers belong to a library of the system. No file of the library itself says so.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

const DATABASE: &str = "/var/lib/dpkg";

/// For each development package, its lists of files and their text. It has one for each architecture.
fn development_packages() -> BTreeMap<String, Vec<(PathBuf, String)>> {
    let mut packages = BTreeMap::<String, Vec<_>>::new();
    for entry in fs_err::read_dir(Path::new(DATABASE).join("info")).into_iter().flatten().flatten()
    {
        let name = entry.file_name().to_string_lossy().into_owned();
        let package = name.strip_suffix(".list").and_then(|stem| stem.split(':').next());
        if let Some(package) = package.filter(|package| package.ends_with("-dev"))
            && let Ok(files) = fs_err::read_to_string(entry.path())
        {
            packages.entry(package.to_owned()).or_default().push((entry.path(), files));
        }
    }
    packages
}

/// The words of a package's `Depends`, among which are the names of other packages.
fn depends<'a>(status: &'a str, package: &str) -> impl Iterator<Item = &'a str> {
    let head = format!("Package: {package}\n");
    let lines =
        status.split("\n\n").filter(move |entry| entry.starts_with(&head)).flat_map(str::lines);
    lines
        .filter_map(|line| line.strip_prefix("Depends: "))
        .flat_map(|line| line.split([' ', ',', ':']))
}

/// The lists of the packages that have these files, and of those whose headers theirs may include.
/// `None` if a file belongs to no package.
pub(super) fn lists_for(libraries: &[PathBuf]) -> Option<Vec<(PathBuf, String)>> {
    if libraries.is_empty() {
        return Some(Vec::new());
    }
    let packages = development_packages();
    let mut pending = Vec::new();
    for library in libraries {
        // `/lib` is a link to `/usr/lib`, and a package may name either.
        let name = library.to_str()?.trim_start_matches("/usr");
        let has = |files: &str| files.lines().any(|file| file.trim_start_matches("/usr") == name);
        let (owner, _) =
            packages.iter().find(|(_, lists)| lists.iter().any(|(_, files)| has(files)))?;
        pending.push(owner.as_str());
    }
    let status = fs_err::read_to_string(Path::new(DATABASE).join("status")).ok()?;
    // What the C library's package depends on is no part of the C library.
    let (mut seen, mut lists) = (BTreeSet::from(["libc6-dev"]), Vec::new());
    while let Some(package) = pending.pop() {
        if let Some(own) = packages.get(package).filter(|_| seen.insert(package)) {
            lists.extend(own.iter().cloned());
            pending.extend(depends(&status, package));
        }
    }
    Some(lists)
}
