//! Finds the licence files of a source.

use std::path::{Path, PathBuf};

use glob::Pattern;
use underpin_base::{Result, bail, files};

pub fn is_licence_name(name: &std::ffi::OsStr) -> bool {
    const USUAL: [&str; 5] = ["LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE"];
    let name = name.to_string_lossy().to_uppercase();
    USUAL.iter().any(|start| name.starts_with(start))
}

/// Whether a wheel or a conda package describes itself in this folder.
fn is_metadata(folder: &Path) -> bool {
    folder.extension() == Some("dist-info".as_ref())
        || folder.ends_with("info") && folder.join("index.json").is_file()
}

/// The files that `patterns` name, or else those with a usual name in `subdir` and above it.
pub fn find(source: &Path, subdir: &Path, patterns: Option<&[Pattern]>) -> Result<Vec<PathBuf>> {
    let Some(patterns) = patterns else {
        let project = source.join(subdir);
        let listing = files::list(source, |folder| {
            !project.starts_with(folder)
                && !folder.file_name().is_some_and(is_licence_name)
                && !is_metadata(folder)
        })?;
        return Ok(listing.into_iter().filter(|path| path.iter().any(is_licence_name)).collect());
    };
    let mut listing = files::list(source, |_| false)?;
    let matches = |pattern: &Pattern, path: &Path| pattern.matches_path_with(path, files::MATCHING);
    let unused = |pattern: &&Pattern| !listing.iter().any(|path| matches(pattern, path));
    if let Some(pattern) = patterns.iter().find(unused) {
        bail!("no licence file matches `{pattern}`");
    }
    listing.retain(|path| patterns.iter().any(|pattern| matches(pattern, path)));
    Ok(listing)
}
