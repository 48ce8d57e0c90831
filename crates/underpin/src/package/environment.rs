//! The variables that make a shell use a tree. The modulefile and `env` both come from here.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use underpin_base::elf::is_shared_library;
use underpin_base::{Name, Result, error, files, name};
use underpin_engine::manifest::Manifest;
use underpin_engine::manifest::package::{AUTO, Site};

use super::tree::LICENSES;
use crate::project::Project;

#[derive(Debug, Clone)]
pub(crate) enum SiteChoice {
    Named(String),
    /// With this machine's name.
    ByHost(String),
}

#[derive(Debug)]
pub(crate) struct Environment {
    /// Holds the tree's folder.
    pub(crate) root_variable: String,
    /// Each search path with a folder of the tree that goes before its other entries.
    pub(crate) folders: BTreeSet<(&'static str, PathBuf)>,
    pub(crate) site: Site,
}

impl Environment {
    pub(crate) fn new<'a>(
        project: &Project<'_>,
        listing: impl Iterator<Item = &'a Path>,
        site: Option<&SiteChoice>,
    ) -> Result<Self> {
        let mut folders = BTreeSet::from([("CMAKE_PREFIX_PATH", PathBuf::new())]);
        for path in listing {
            let folder = files::folder_of(path);
            let variables: &[&str] = match files::name_of(folder).as_str() {
                "bin" => &["PATH"],
                "lib" | "lib64" if is_shared_library(path) => &["LD_LIBRARY_PATH", "LIBRARY_PATH"],
                "lib" | "lib64" => &["LIBRARY_PATH"],
                "pkgconfig" => &["PKG_CONFIG_PATH"],
                _ => &[],
            };
            folders.extend(variables.iter().map(|name| (*name, folder.to_owned())));
            let includes = folder.ancestors().filter(|above| above.ends_with("include"));
            folders.extend(includes.last().map(|folder| ("CPATH", folder.to_owned())));
        }
        folders.retain(|(_, folder)| !folder.starts_with(LICENSES));

        let name = project.name.to_ascii_uppercase().replace(['-', '+', '.'], "_");
        let lead = if name.starts_with(|c: char| c.is_ascii_digit()) { "_" } else { "" };
        let site = site.map(|choice| choose(project, choice)).transpose()?;
        Ok(Self {
            root_variable: format!("{lead}{name}_ROOT"),
            folders,
            site: match site.flatten() {
                Some(name) => project.table(&["package", "sites", name.as_str()])?,
                None => Site::default(),
            },
        })
    }
}

pub(super) fn site_named<'a>(manifest: &'a Manifest, typed: &str) -> Result<&'a Name> {
    let names = || manifest.raw.package.sites.keys();
    names().find(|name| name.matches(typed)).ok_or_else(|| {
        name::unknown("site", typed, names().map(Name::as_str).chain([AUTO])).usage()
    })
}

fn choose<'a>(project: &Project<'a>, choice: &SiteChoice) -> Result<Option<&'a Name>> {
    let (manifest, reporter) = (&project.workspace.manifest, project.workspace.reporter);
    let host = match choice {
        SiteChoice::Named(typed) => return site_named(manifest, typed).map(Some),
        SiteChoice::ByHost(host) => host.to_lowercase(),
    };
    let mut matching = BTreeSet::new();
    for (name, site) in &manifest.raw.package.sites {
        for written in &site.get_ref().hosts {
            if project.pattern(&written.get_ref().to_lowercase(), written)?.matches(&host) {
                matching.insert(name);
            }
        }
    }
    match Vec::from_iter(matching)[..] {
        [] => {
            reporter
                .warn(format!("no site's `hosts` match {host}, so no site's settings are added"));
            Ok(None)
        }
        [name] => {
            reporter.note(format!("{host} belongs to site {name}"));
            Ok(Some(name))
        }
        [first, second, ..] => Err(error!("{host} belongs to both {first} and {second}")
            .hint("choose one with `--site NAME`")),
    }
}
