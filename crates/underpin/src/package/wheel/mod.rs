//! Makes a wheel: maturin's Python side, with the libraries and plugins that its crate loads.
//!
//! Those lie in `NAME.libs`, laid out as in the prefix, so that a library finds what lies beside it.

mod archive;
mod choose;
mod names;
mod siblings;
mod tag;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use underpin_base::elf::is_shared_library;
use underpin_base::{Elf, Error, Result, Task, error, files};

use self::archive::Wheel;
use super::contents::Contents;
use super::tree::{Candidate, LICENSES, Made, Owner, Tree};
use super::{Metadata, bundle, loader, notices, private};
use crate::cargo::maturin;
use crate::workspace::Workspace;

/// Fails unless a wheel can be made.
pub(super) fn check(workspace: &Workspace<'_>) -> Result<()> {
    if workspace.manifest.raw.package.wheel.is_none() {
        return Err(Error::new("the manifest names no crate for a wheel")
            .hint("give the crate that maturin builds as `wheel` in `[package]`"));
    }
    maturin::program(workspace).map(drop)
}

pub(super) fn write(
    metadata: &Metadata<'_>,
    built: &Made<'_>,
    out: &Path,
    task: &Task<'_>,
) -> Result<()> {
    let (project, workspace) = (&metadata.project, metadata.project.workspace);
    let Some(name) = &metadata.table.wheel else { return check(workspace) };
    task.step("maturin");
    let python = maturin::build(workspace, built.plan, &built.outputs, name, built.locked)?;
    let mut wheel = Wheel::read(&python.name, &python.root)?;

    task.step("wheel");
    let scratch = workspace.cache.scratch()?;
    let mut tree = Tree::new(scratch.path().join("tree"), workspace.target);
    for path in &python.binaries {
        let name = files::relative(&python.root, path);
        let source = Candidate { owner: Owner::Crate, name: name.clone(), path: path.clone() };
        tree.add(&name, &source, Path::new(""))?;
    }
    let libraries = PathBuf::from(format!("{}.libs", wheel.distribution()));
    let chosen = choose::files(&workspace.prefix, built, &python.binaries)?;
    for source in &chosen {
        tree.add(&libraries.join(&source.name), source, Path::new(""))?;
    }
    refuse_programs(&python.binaries, &python.root, &chosen)?;
    bundle::finish(&mut tree, project, built)?;
    let siblings = siblings::find(metadata, built, &tree, task)?;
    loader::fix_runpaths(&mut tree, workspace, built, &siblings.folders)?;
    let usual = names::usual(&tree);
    if metadata.table.private_names != Some(false) {
        private::rename(&mut tree, metadata, built)?;
    }
    let contents = Contents::of(&tree, project, built, Some(&python.crates))?;
    notices::add(&mut tree, project, built, &contents)?;

    let info = wheel.info.clone();
    let mut places = BTreeMap::new();
    for (place, file) in
        names::without_links(&tree, &usual, workspace.target, &scratch.path().join("forwarders"))?
    {
        let place = match place.strip_prefix(LICENSES) {
            Ok(name) => info.join("licenses").join(name),
            Err(_) if place.starts_with("share/doc") => {
                info.join("sboms").join(files::name_of(&place))
            }
            Err(_) => place,
        };
        places.insert(place, file);
    }
    wheel.files.extend(places);
    wheel.require(&siblings.requirements);
    wheel.write(&tag::platform(&tree, workspace, built)?, metadata.time, out)
}

/// pip puts a program where no relative path leads to the wheel's libraries.
fn refuse_programs(binaries: &[PathBuf], root: &Path, chosen: &[Candidate]) -> Result<()> {
    for path in binaries.iter().filter(|path| !is_shared_library(path)) {
        let place = files::relative(root, path);
        let is_moved =
            place.iter().next().is_some_and(|top| top.to_string_lossy().ends_with(".data"));
        let Some(elf) = Elf::open(path)?.filter(|_| is_moved) else { continue };
        if let Some(name) =
            elf.needed.iter().find(|name| chosen.iter().any(|file| file.name.ends_with(name)))
        {
            return Err(error!(
                "{} is a program that needs {name}, which it could not find once it is installed",
                place.display()
            )
            .hint("ship the program in a tar, an rpm or a deb, or link that library statically"));
        }
    }
    Ok(())
}
