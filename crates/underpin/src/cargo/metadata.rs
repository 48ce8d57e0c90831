//! What Cargo says of the workspace's own packages and folders.

use std::path::PathBuf;

use serde::Deserialize;
use underpin_base::{Error, Result, process};

use super::command::command;
use super::crates::{CargoTarget, Crates};
use crate::workspace::Workspace;

#[derive(Deserialize)]
pub(super) struct Metadata {
    packages: Vec<Package>,
    /// Cargo before 1.91 has none apart from the target folder.
    pub(super) build_directory: Option<PathBuf>,
}

#[derive(Deserialize)]
pub(super) struct Package {
    pub(super) id: String,
    name: String,
    pub(super) targets: Vec<CargoTarget>,
}

impl Metadata {
    pub(super) fn read(workspace: &Workspace<'_>) -> Result<Self> {
        let json = process::text(
            command(workspace, "metadata")?.args(["--no-deps", "--format-version=1"]),
        )?;
        serde_json::from_str(&json).map_err(Error::new)
    }

    /// The members that `crates` names. Cargo takes a pattern, or a name with a version.
    pub(super) fn selected<'a>(&'a self, crates: &'a Crates) -> impl Iterator<Item = &'a Package> {
        let patterns = Vec::from_iter(
            crates
                .names
                .iter()
                .flat_map(|name| glob::Pattern::new(name.split('@').next().unwrap_or(name))),
        );
        self.packages
            .iter()
            .filter(move |package| patterns.iter().any(|pattern| pattern.matches(&package.name)))
    }
}
