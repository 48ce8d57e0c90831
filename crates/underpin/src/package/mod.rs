//! From a finished build to archives and packages.
//!
//! The files are chosen ([`bundle`]), written once to a scratch folder, given their
//! RUNPATH and audited there ([`loader`]). Every format then reads that folder.

mod bundle;
mod cmake;
mod consumers;
mod contents;
mod deb;
mod debug;
mod description;
pub(crate) mod dist;
mod dpkg;
mod environment;
mod loader;
mod metadata;
mod modulefile;
mod notices;
mod part;
mod pkg_config;
mod private;
mod provenance;
mod requires;
#[cfg(feature = "rpm")]
mod rpm;
mod rpmbuild;
mod shlibs;
mod sources;
pub(crate) mod spec;
mod tarball;
mod template;
mod tree;
mod version;
mod wheel;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use underpin_base::{Error, Result, Sha256, Task, error};
use underpin_engine::manifest::package::Component;
use underpin_engine::plan::{Plan, Unit};

use self::contents::Contents;
pub(crate) use self::environment::{Environment, SiteChoice};
pub(crate) use self::metadata::Metadata;
pub(crate) use self::part::Format;
pub(crate) use self::provenance::STATEMENT;
use self::tarball::Compression;
pub(crate) use self::tree::Made;
use self::tree::Tree;
use crate::workspace::Workspace;

#[derive(Debug, Default, Clone)]
pub(crate) struct PackageOptions {
    pub(crate) formats: BTreeSet<Format>,
    pub(crate) dist: Option<PathBuf>,
    /// In the place of the manifest's list.
    pub(crate) split: Option<Vec<Component>>,
    pub(crate) site: Option<SiteChoice>,
}

/// Refuses, before anything is built, a run that must not or cannot end in packages.
pub(crate) fn check(
    workspace: &Workspace<'_>,
    plan: &Plan,
    options: &PackageOptions,
) -> Result<()> {
    for Unit { dep, .. } in &plan.units {
        if let Some(kind) = dep.compile().and_then(|recipe| recipe.instrument.kind()) {
            return Err(error!("{} is a {kind} build, which is not for shipping", dep.title())
                .hint("select a product or options for which its `build-type` is `release`"));
        }
    }
    let raw = &workspace.manifest.raw;
    let package = &raw.package;
    if raw.project.name.is_none() && package.name.is_none() && raw.deps.len() != 1 {
        workspace
            .reporter
            .warn("the packages are called `unnamed`: give `[project]` a `name` and a `version`");
    }
    if let Some(SiteChoice::Named(name)) = &options.site {
        environment::site_named(&workspace.manifest, name)?;
    }
    let dist = dist::folder(workspace, options.dist.as_deref())?;
    if dist.starts_with(&workspace.prefix) {
        return Err(error!(
            "{} is in the prefix, which is replaced as a whole",
            workspace.show(&dist)
        )
        .hint("give --dist another folder")
        .usage());
    }
    if options.formats.contains(&Format::Wheel) {
        wheel::check(workspace)?;
    }
    if options.formats.contains(&Format::Src) {
        sources::check(plan)?;
    }
    match (options.formats.contains(&Format::Rpm), &package.spec) {
        (true, Some(_)) => _ = workspace.host.require("rpmbuild", rpmbuild::PACKAGE)?,
        (true, None) if !cfg!(feature = "rpm") => {
            return Err(Error::new("this underpin was compiled without its rpm writer")
                .hint("turn on its Cargo feature `rpm`, or name a template as `package.spec`"));
        }
        _ => {}
    }
    Ok(())
}

/// Writes the packages, and returns the path and hash of each. A failure leaves the old ones.
pub(crate) fn write(
    workspace: &Workspace<'_>,
    built: &Made<'_>,
    options: &PackageOptions,
) -> Result<BTreeMap<PathBuf, Sha256>> {
    let mut metadata = Metadata::new(workspace, built.plan)?;
    let dist = dist::folder(workspace, options.dist.as_deref())?;
    let scratch = workspace.cache.scratch()?;
    let out = scratch.path().join("out");
    fs_err::create_dir(&out)?;
    let task = workspace.reporter.task(metadata.title());
    let has = |format| options.formats.contains(&format);
    if options.formats.iter().any(|format| ![Format::Wheel, Format::Src].contains(format)) {
        task.step("collect");
        let mut tree = Tree::new(scratch.path().join("tree"), workspace.target);
        bundle::collect(&mut tree, &metadata.project, built, &dist)?;
        write_tree(tree, &mut metadata, built, options, &out, &task)?;
    }
    if has(Format::Wheel) {
        wheel::write(&metadata, built, &out, &task)?;
    }
    if has(Format::Src) {
        task.step("sources");
        sources::write(&metadata, &out, &task)?;
    }
    provenance::write(&metadata, has(Format::Wheel) || !built.binaries.is_empty(), &out)?;
    dist::publish(workspace, &out, &dist)
}

/// Writes the formats that hold the platform's files.
fn write_tree(
    mut tree: Tree,
    metadata: &mut Metadata<'_>,
    built: &Made<'_>,
    options: &PackageOptions,
    out: &Path,
    task: &Task<'_>,
) -> Result<()> {
    let workspace = metadata.project.workspace;
    let split = options.split.as_ref().unwrap_or(&metadata.table.split).clone();
    task.step("audit");
    loader::fix_runpaths(&mut tree, workspace, built, &[])?;
    if private::is_wanted(&tree, metadata) {
        private::rename(&mut tree, metadata, built)?;
    }
    consumers::add(&mut tree, &metadata.project, built)?;
    let contents = Contents::of(&tree, &metadata.project, built, None)?;
    metadata.list(&contents.copies(&tree));
    notices::add(&mut tree, &metadata.project, built, &contents)?;
    modulefile::add(&mut tree, metadata, options.site.as_ref())?;
    if split.contains(&Component::Debug) {
        debug::add(&mut tree, workspace, built)?;
    }

    for component in &split {
        if !tree.entries.values().any(|entry| entry.component == Some(*component)) {
            let name = part::suffix(Some(*component), Format::Tar);
            task.note(format!("there are no files for a {name} package"));
        }
    }

    for format in &options.formats {
        // A deb is the last of these formats, so no other has the changed files.
        if *format == Format::Deb {
            debug::make_ids_unique(&mut tree, &metadata.name)?;
        }
        let parts = part::split(&tree, &split, &contents);
        let archive = |compression: Compression| {
            task.step(compression.extension());
            tarball::write(metadata, &parts, compression, out)
        };
        match format {
            Format::Tar => archive(Compression::None)?,
            Format::TarGz => archive(Compression::Gzip)?,
            Format::TarXz => archive(Compression::Xz)?,
            Format::Rpm if metadata.table.spec.is_some() => {
                task.step("rpmbuild");
                rpmbuild::run(metadata, &tree, out, task)?;
            }
            Format::Rpm => {
                task.step("rpm");
                #[cfg(feature = "rpm")]
                rpm::write(metadata, &parts, out)?;
            }
            Format::Deb => {
                task.step("deb");
                deb::write(metadata, &parts, out)?;
            }
            Format::Wheel | Format::Src => {}
        }
    }
    Ok(())
}
