//! Derives `libx.so -> libx.so.N -> libx.so.N.M` from each library's SONAME.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use underpin_base::{Error, Result, Sha256, files, name};

use super::binaries::Binaries;

fn relink(target: &str, at: &Path) -> Result<()> {
    files::remove(at)?;
    Ok(files::link(target, at)?)
}

/// Makes a link again of a file that was one in `installed`, if the tree also has what that led to.
/// Picking files copies them, and a library that is also a plugin would be loaded twice.
pub(super) fn restore(tree: &Path, installed: &Path, binaries: &mut Binaries) -> Result<()> {
    for path in Vec::from_iter(binaries.keys().cloned()) {
        let (file, original) = (tree.join(&path), installed.join(&path));
        if !original.is_symlink() {
            continue;
        }
        let real = files::relative(&files::resolve(installed)?, &files::resolve(&original)?);
        if files::folder_of(&real) != files::folder_of(&path)
            && binaries.contains_key(&real)
            && Sha256::of_file(&file)? == Sha256::of_file(&tree.join(&real))?
        {
            relink(&files::relative(files::folder_of(&path), &real).to_string_lossy(), &file)?;
            binaries.remove(&path);
        }
    }
    Ok(())
}

/// Makes the links below `tree`. `plugins` are only ever loaded, so they get no link for the linker.
pub(super) fn derive(tree: &Path, plugins: &[PathBuf], binaries: &mut Binaries) -> Result<()> {
    let mut libraries: BTreeMap<(PathBuf, String), Vec<PathBuf>> = BTreeMap::new();
    for (path, binary) in &*binaries {
        let file = tree.join(path);
        if let Some(soname) = binary.elf.soname.clone()
            && !soname.contains('/')
            && files::stays_inside(soname.as_ref())
        {
            libraries.entry((files::folder_of(&file).to_owned(), soname)).or_default().push(file);
        }
    }
    // Of two major versions the newer comes first, and so gets the linker's name.
    let mut libraries = Vec::from_iter(libraries);
    let numbers =
        |soname: &str| soname.split('.').filter_map(|part| part.parse().ok()).collect::<Vec<u64>>();
    libraries.sort_by_key(|((_, soname), _)| numbers(soname));
    for ((folder, soname), mut copies) in libraries.into_iter().rev() {
        copies.sort_by_key(|file| file.as_os_str().len());
        let Some(mut real) = copies.pop() else {
            continue;
        };
        let is_plugin = plugins.iter().any(|plugin| tree.join(plugin) == real);
        let by_soname = folder.join(&soname);
        let linker_name = soname.split_once(".so.").map(|(stem, _)| format!("{stem}.so"));
        for copy in copies {
            // A copy would be loaded a second time.
            if Sha256::of_file(&copy)? == Sha256::of_file(&real)? {
                relink(&files::name_of(&real), &copy)?;
                binaries.remove(&files::relative(tree, &copy));
            }
        }
        if Some(files::name_of(&real)) == linker_name {
            files::remove(&by_soname)?;
            fs_err::rename(&real, &by_soname)?;
            files::link(&soname, &real)?;
            let moved = binaries.remove(&files::relative(tree, &real));
            binaries.extend(moved.map(|binary| (files::relative(tree, &by_soname), binary)));
            real = by_soname.clone();
        }
        if real != by_soname && (by_soname.is_symlink() || !by_soname.exists()) {
            relink(&files::name_of(&real), &by_soname)?;
        }
        if let Some(link) = linker_name.map(|name| folder.join(name)).filter(|_| !is_plugin) {
            // A linker script, or a link to another major version, is the project's choice.
            if !link.exists() || link.is_symlink() && files::resolve(&link)? == real {
                relink(&soname, &link)?;
            }
        }
    }
    Ok(())
}

/// Gives the libraries in `lib/<triple>` a link in `lib`. Moving them would
/// break their CMake files, which count the folders up to the prefix.
pub(super) fn expose_multiarch(tree: &Path, triple: &str) -> Result<()> {
    let (lib, nested) = (tree.join("lib"), tree.join("lib").join(triple));
    if !nested.is_dir() {
        return Ok(());
    }
    for name in files::list(&nested, |_| true)? {
        if name.to_string_lossy().starts_with("lib") && !lib.join(&name).exists() {
            files::link(Path::new(triple).join(&name), &lib.join(&name))?;
        }
    }
    Ok(())
}

/// Adds each alias as a link beside the file that it names.
pub(super) fn alias(tree: &Path, aliases: &BTreeMap<String, String>) -> Result<()> {
    let installed = files::list(tree, |_| false)?;
    for (alias, target) in aliases {
        let Some(file) = installed.iter().find(|path| path.ends_with(target)) else {
            let names = installed
                .iter()
                .filter(|path| path.starts_with("lib"))
                .map(|path| files::name_of(path));
            return Err(name::unknown("file", target, names).about(format!("alias {alias}")));
        };
        let link = tree.join(file).with_file_name(alias);
        if fs_err::symlink_metadata(&link).is_ok() {
            return Err(Error::new(format!(
                "alias {alias}: a file of that name is installed already"
            )));
        }
        files::link(target, &link)?;
    }
    Ok(())
}
