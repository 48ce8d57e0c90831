//! What the build scripts of other people's crates have linked: whether it is the prefix's, and whether it has changed since.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use underpin_base::elf::library_name;
use underpin_base::{Error, Result, error, files};
use underpin_engine::builder::plain_name;
use underpin_engine::install::Member;
use underpin_engine::plan::{Dep, Plan};
use underpin_engine::store::{METADATA, Output};
use walkdir::WalkDir;

use super::crates::Crates;
use super::graph;
use super::metadata::Metadata;
use crate::recipes::Recipe;
use crate::workspace::Workspace;

/// Cargo's message about a build script that it has run, or found fresh.
#[derive(Debug, Default, Deserialize)]
pub(super) struct Script {
    package_id: String,
    linked_libs: Vec<String>,
    linked_paths: Vec<String>,
}

impl Script {
    /// From the lines that the script has printed.
    fn from_output(text: &str) -> Self {
        let mut this = Self::default();
        for line in text.lines().filter_map(|line| line.strip_prefix("cargo:")) {
            match line.trim_start_matches(':').split_once('=') {
                Some(("rustc-link-lib", library)) => this.linked_libs.push(library.to_owned()),
                Some(("rustc-flags", flags)) => {
                    let names =
                        flags.split("-l").skip(1).filter_map(|rest| rest.split_whitespace().next());
                    this.linked_libs.extend(names.map(str::to_owned));
                }
                _ => {}
            }
        }
        this
    }

    fn package(&self) -> &str {
        let (place, rest) = self.package_id.rsplit_once('#').unwrap_or(("", &self.package_id));
        rest.split_once('@').map_or(place.rsplit('/').next().unwrap_or(place), |(name, _)| name)
    }

    /// As for `-l`.
    fn libraries(&self) -> impl Iterator<Item = &str> {
        self.linked_libs.iter().filter_map(|entry| {
            let name = entry.rsplit('=').next()?.rsplit(':').next()?;
            Some(library_name(name).unwrap_or(name))
        })
    }

    /// The file that its own folders have for a library.
    fn find(&self, name: &str) -> Option<PathBuf> {
        let folders = self
            .linked_paths
            .iter()
            .map(|entry| Path::new(entry.split_once('=').map_or(entry.as_str(), |(_, path)| path)));
        let mut files = folders.flat_map(|folder| {
            ["so", "a"].map(|ending| folder.join(format!("lib{name}.{ending}")))
        });
        files.find(|file| file.exists())
    }
}

fn has(output: &Output, name: &str) -> bool {
    output.libraries.iter().any(|library| library.name == name)
}

/// A bundled copy often has the name of the project, where the library has one with a version or a flavour.
fn is_named_like(dep: &Dep, output: &Output, name: &str) -> bool {
    let stem = plain_name(name.trim_end_matches("_pic").trim_end_matches("_static"));
    let mut names =
        output.libraries.iter().map(|library| library.name.as_str()).chain([dep.name.as_str()]);
    !output.libraries.is_empty() && names.any(|own| plain_name(own) == stem)
}

/// Fails if a crate that goes into a binary takes from elsewhere a library that the manifest has.
pub(super) fn check(
    workspace: &Workspace<'_>,
    plan: &Plan,
    outputs: &[&Output],
    crates: &Crates,
    scripts: &[Script],
) -> Result<()> {
    let roots = Vec::from_iter(
        plan.sdk_roots().into_iter().map(|(_, root)| root).chain([workspace.prefix.as_path()]),
    );
    let is_ours = |file: &Path| {
        files::name_of(files::folder_of(file)).starts_with("underpin-")
            || files::resolve(files::folder_of(file))
                .is_ok_and(|real| roots.iter().any(|root| real.starts_with(root)))
    };
    let mut strays = Vec::new();
    for script in scripts {
        // The linker gets the folders of all crates.
        let source = |name: &str| {
            script.find(name).or_else(|| scripts.iter().find_map(|other| other.find(name)))
        };
        for (dep, output) in plan.units.iter().map(|unit| &unit.dep).zip(outputs) {
            let is_systems =
                dep.sdk().is_some_and(|sdk| dep.in_place() && sdk.is_standard(&sdk.root));
            let uses_ours = script
                .libraries()
                .any(|name| has(output, name) && source(name).is_some_and(|file| is_ours(&file)));
            let mut names = script
                .libraries()
                .filter(|name| has(output, name) || !uses_ours && is_named_like(dep, output, name));
            if let Some(name) =
                names.find(|name| !is_systems && !source(name).is_some_and(|file| is_ours(&file)))
            {
                strays.push((script.package(), dep, name, source(name)));
            }
        }
    }
    if strays.is_empty() {
        return Ok(());
    }
    // What only a build script or a macro links is not shipped.
    let linked = graph::linked(workspace, crates)?;
    strays.retain(|(package, ..)| linked.keys().any(|id| id.name == *package));
    strays.dedup_by_key(|(package, dep, ..)| (*package, &dep.name));
    let errors = strays.into_iter().map(|(package, dep, name, file)| {
        let error = match file {
            Some(file) if !["/usr", "/lib", "/opt"].iter().any(|top| file.starts_with(top)) => {
                error!(
                    "the crate {package} links its own copy of lib{name}, and the manifest has {}",
                    dep.title()
                )
                .detail(file.display())
            }
            _ => error!(
                "the crate {package} links the host's lib{name}, and the manifest has {}",
                dep.title()
            ),
        };
        cure(workspace, package, error)
    });
    errors.reduce(Error::and).map_or(Ok(()), Err)
}

fn cure(workspace: &Workspace<'_>, package: &str, mut error: Error) -> Error {
    let (table, recipe) = (&workspace.manifest.raw.cargo, Recipe::for_crate(package));
    if table.pkg_config.is_none() {
        error =
            error.hint("`pkg-config = \"first\"` in `[cargo]` lets build scripts find the prefix");
    }
    for (name, value) in recipe
        .iter()
        .flat_map(|recipe| &recipe.cargo.env)
        .filter(|(name, _)| !table.env.contains_key(*name))
    {
        error = error.hint(format!("set `{name} = \"{value}\"` in `[cargo.env]`"));
    }
    let general = "turn off its feature for a bundled copy, set its variable for a system library in `[cargo.env]`, or pin a version that it accepts";
    error.hint(recipe.and_then(|recipe| recipe.cure).unwrap_or(general.to_owned()))
}

/// The files in which Cargo keeps what each build script has printed.
fn outputs_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let children = |folder: &Path| {
        fs_err::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
    };
    // A profile's folder may lie below that of a target or of an editor, or both.
    let mut level = vec![folder.to_owned()];
    let mut builds = Vec::new();
    for _ in 0..3 {
        level = level
            .iter()
            .flat_map(|folder| children(folder))
            .filter(|child| child.is_dir() && !child.ends_with("third_party"))
            .collect();
        let is_profile = |folder: &PathBuf| {
            folder.join(".cargo-lock").exists() || folder.join(".fingerprint").exists()
        };
        builds.extend(
            level.iter().filter(|folder| is_profile(folder)).map(|profile| profile.join("build")),
        );
        level.retain(|folder| !is_profile(folder));
    }
    builds.into_iter().flat_map(|build| {
        let walk = WalkDir::new(build)
            .max_depth(4)
            .into_iter()
            .filter_entry(|entry| entry.file_name() != "out");
        walk.flatten()
            .map(|entry| entry.path().to_owned())
            .filter(|file| file.ends_with("output") || file.ends_with("stdout"))
    })
}

/// Has Cargo run again each build script that took a library of the prefix before its last change.
/// Such a script watches only variables, and Cargo runs it when its output is gone.
pub(crate) fn outdate(
    workspace: &Workspace<'_>,
    members: &[Member<'_>],
    has_changed: bool,
) -> Result<()> {
    let (table, cargo) = (&workspace.manifest.raw.cargo, &workspace.cargo);
    if !(has_changed || super::linker::is_wanted(workspace))
        || !cargo.root.join("Cargo.toml").exists()
    {
        return Ok(());
    }
    let mut folders = BTreeSet::from([cargo.target_dir.clone()]);
    if has_changed && super::linker::is_wanted(workspace) {
        folders
            .extend(Metadata::read(workspace).ok().and_then(|metadata| metadata.build_directory));
    }
    let time = |file: &Path| file.metadata().and_then(|file| file.modified()).ok();
    let changed_at = |member: &Member<'_>| {
        time(&workspace.prefix.join(METADATA).join("link").join(member.unit.dep.name.as_str()))
    };
    for file in folders.iter().flat_map(|folder| outputs_in(folder)) {
        let text = fs_err::read_to_string(&file).unwrap_or_default();
        let watches = |name: &str| text.contains(&format!("rerun-if-env-changed={name}"));
        let looks_here = text.contains(&*workspace.prefix.to_string_lossy())
            || table.pkg_config.is_some() && watches("PKG_CONFIG_PATH")
            || table.env.keys().any(|name| watches(name));
        // underpin-link watches the libraries itself.
        if !looks_here || watches("UNDERPIN_PREFIX") {
            continue;
        }
        let script = Script::from_output(&text);
        let is_linked = |member: &&Member<'_>| {
            script
                .libraries()
                .any(|name| is_named_like(&member.unit.dep, &member.artifact.output, name))
        };
        let mut used = Vec::from_iter(members.iter().filter(is_linked));
        // Nothing shows which headers a script has taken.
        if used.is_empty() {
            used.extend(members.iter().filter(|member| {
                member.artifact.output.libraries.is_empty() || script.linked_libs.is_empty()
            }));
        }
        let mut next = 0;
        while let Some(member) = used.get(next).copied() {
            let is_new = |need: &&Member<'_>| {
                member.unit.dep.needs.contains(&need.unit.dep.name)
                    && !used.iter().any(|known| std::ptr::eq(*known, *need))
            };
            let more = Vec::from_iter(members.iter().filter(is_new));
            used.extend(more);
            next += 1;
        }
        if used.into_iter().any(|member| changed_at(member) > time(&file)) {
            files::remove(&file)?;
        }
    }
    Ok(())
}
