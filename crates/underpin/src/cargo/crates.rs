//! What Cargo is asked to work on.

use std::collections::BTreeSet;

use serde::Deserialize;
use underpin_engine::plan::Selection;

use crate::workspace::Workspace;

/// The crates and features of the selected platforms.
#[derive(Debug)]
pub(crate) struct Crates {
    pub(crate) names: BTreeSet<String>,
    pub(crate) features: BTreeSet<String>,
}

impl Crates {
    pub(crate) fn of(workspace: &Workspace<'_>, selection: &Selection) -> Self {
        let platforms = || selection.platforms(&workspace.manifest);
        let names: BTreeSet<String> =
            platforms().flat_map(|platform| platform.crates.clone()).collect();
        let options =
            workspace.manifest.raw.options.iter().filter(|(name, _)| selection.options[*name]);
        // An option may name features of crates that this platform does not have.
        let applies = |feature: &&String| {
            feature.split_once('/').is_none_or(|(package, _)| names.contains(package))
        };
        let by_option = options.flat_map(|(_, option)| &option.features).filter(applies);
        let features = platforms()
            .flat_map(|platform| &platform.features)
            .chain(by_option)
            .chain(&workspace.settings.cargo.features)
            .cloned()
            .collect();
        Self { names, features }
    }

    pub(crate) fn arguments(&self) -> impl Iterator<Item = String> {
        let packages = self.names.iter().map(|name| format!("--package={name}"));
        packages.chain(self.features.iter().map(|feature| format!("--features={feature}")))
    }
}

#[derive(Debug, Deserialize)]
pub(super) struct CargoTarget {
    pub(super) kind: Vec<String>,
}
