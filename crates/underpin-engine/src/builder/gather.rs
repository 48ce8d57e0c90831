//! Installs for a project that has no install step of its own.

use std::path::{Path, PathBuf};

use underpin_base::elf::{self, library_name};
use underpin_base::{Result, files};

use super::detect;
use crate::toolchain::is_header;

/// Takes the project's `include` folder, or else the headers among its sources.
pub(super) fn headers(project: &Path, prefix: &Path) -> Result<()> {
    let declared = detect::INCLUDE_FOLDERS
        .map(|name| project.join(name))
        .into_iter()
        .find(|folder| folder.is_dir());
    let has_headers = |folder: &PathBuf| {
        files::list(folder, |_| true).is_ok_and(|names| names.iter().any(|name| is_header(name)))
    };
    let among_sources = || [project.to_owned(), project.join("src")].into_iter().find(has_headers);
    let folder = files::resolve(
        &declared.clone().or_else(among_sources).unwrap_or_else(|| project.to_owned()),
    )?;
    for path in
        files::list(&folder, |inner| declared.is_none() && detect::is_aside(&folder, inner))?
    {
        // C++ libraries also have headers with no ending.
        let wanted = is_header(&path) || declared.is_some() && path.extension().is_none();
        if wanted && folder.join(&path).is_file() {
            files::copy(&folder.join(&path), &prefix.join("include").join(path), false)?;
        }
    }
    Ok(())
}

/// Takes every library that the build has made in `built`, and the headers. Staging derives the links.
pub fn install(project: &Path, built: &Path, prefix: &Path) -> Result<()> {
    for path in files::list(built, |folder| {
        detect::is_aside(built, folder)
            || folder.ends_with("CMakeFiles")
            || folder.ends_with("_needs")
    })? {
        let (file, name) = (built.join(&path), files::name_of(&path));
        if library_name(&name).is_some() && !file.is_symlink() && elf::is_code(&file)? {
            files::copy(&file, &prefix.join("lib").join(name), false)?;
        }
    }
    headers(project, prefix)
}
