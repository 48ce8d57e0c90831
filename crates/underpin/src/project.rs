//! The project's name and version, and the `{placeholders}` of the packaging tables.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use glob::Pattern;
use serde::Deserialize;
use toml::Spanned;
use underpin_base::{Name, Result, error, files, name};
use underpin_engine::plan::{Dep, Selection};

use crate::workspace::Workspace;

pub(crate) struct Project<'a> {
    pub(crate) workspace: &'a Workspace<'a>,
    pub(crate) selection: &'a Selection,
    pub(crate) name: String,
    pub(crate) version: String,
    /// False when the version is the default, 0.
    pub(crate) has_version: bool,
    /// The version of each selected dependency.
    pub(crate) deps: BTreeMap<Name, String>,
}

impl<'a> Project<'a> {
    pub(crate) fn of<'d>(
        workspace: &'a Workspace<'a>,
        selection: &'a Selection,
        deps: impl Iterator<Item = &'d Dep>,
    ) -> Result<Self> {
        let versions =
            deps.filter(|dep| !dep.is_absent()).map(|dep| (dep.name.clone(), dep.version.clone()));
        Self::new(workspace, selection, versions.collect())
    }

    /// A manifest with one dependency and no `[project]` describes that dependency.
    pub(crate) fn new(
        workspace: &'a Workspace<'a>,
        selection: &'a Selection,
        deps: BTreeMap<Name, String>,
    ) -> Result<Self> {
        let raw = &workspace.manifest.raw;
        let only = raw.deps.keys().next().filter(|_| raw.deps.len() == 1);
        let name = raw.project.name.as_ref().or(only);
        let version = workspace.manifest.version()?.or_else(|| deps.get(name?).cloned());
        Ok(Self {
            workspace,
            selection,
            name: name.map_or("unnamed", Name::as_str).to_owned(),
            has_version: version.is_some(),
            version: version.unwrap_or_else(|| "0".to_owned()),
            deps,
        })
    }

    /// The manifest's table under `keys`, expanded.
    pub(crate) fn table<T: Deserialize<'static> + Default>(&self, keys: &[&str]) -> Result<T> {
        let selection = self.selection;
        let mut known = selection.placeholders();
        let fixed = [
            ("name", &*self.name),
            ("version", &self.version),
            ("arch", selection.target.arch.name),
        ];
        known.extend(fixed.map(|(name, value)| (name.to_owned(), value.to_owned())));
        known.extend(
            self.deps.iter().map(|(dep, version)| (format!("deps.{dep}.version"), version.clone())),
        );
        self.workspace.manifest.expanded(keys, &|name| {
            let value = known.get(name).cloned();
            value.ok_or_else(|| name::unknown("placeholder", name, known.keys()))
        })
    }

    /// A folder inside the package. It may end up in a RUNPATH, a search path or a CMake list.
    pub(crate) fn folder(&self, written: &Spanned<String>) -> Result<PathBuf> {
        let (manifest, text) = (&self.workspace.manifest, written.get_ref());
        if !files::stays_inside(Path::new(text)) {
            let message = format!("`{text}` must be a relative path that stays inside its folder");
            return manifest.refuse(written, message);
        }
        match text.chars().find(|c| c.is_control() || ":;$\\".contains(*c)) {
            Some(c) => manifest.refuse(
                written,
                format!("a folder with {c:?} in its name cannot be put in a search path"),
            ),
            None => Ok(files::normalise(Path::new(text))),
        }
    }

    /// `text` as a pattern. An error quotes the line of `written`.
    pub(crate) fn pattern(&self, text: &str, written: &Spanned<String>) -> Result<Pattern> {
        let pattern = Pattern::new(text)
            .map_err(|error| error!("`{written}` is not a valid pattern: {}", error.msg));
        self.workspace.manifest.at(written, pattern)
    }
}
