//! The platform's Rust crates as components.

use std::collections::{BTreeMap, BTreeSet};

use super::{Component, Download, License, locator};
use crate::cargo::graph::{Crate, CrateId, Origin};

/// Adds the ids of those that the platform lists to `roots`.
pub(super) fn components(
    graph: &BTreeMap<CrateId, Crate>,
    roots: &mut BTreeSet<String>,
) -> Vec<Component> {
    // One version can come from two sources, and a source's address can be a path of this machine.
    let id = |package: &CrateId| {
        let twins = graph.range(..package).rev().take_while(|(other, _)| {
            other.name == package.name && other.version == package.version
        });
        match twins.count() {
            0 => format!("crate:{}@{}", package.name, package.version),
            earlier => format!("crate:{}@{}:{}", package.name, package.version, earlier + 1),
        }
    };
    let listed = graph.iter().filter(|(_, entry)| entry.root);
    roots.extend(listed.map(|(package, _)| id(package)));
    let components = graph.iter().map(|(package, entry)| Component {
        id: id(package),
        needs: entry.needs.iter().map(id).collect(),
        ..describe(package, entry)
    });
    components.collect()
}

fn describe(package: &CrateId, entry: &Crate) -> Component {
    let (mut downloads, mut qualifiers, mut facts) = (Vec::new(), Vec::new(), Vec::new());
    let kind = match &package.origin {
        Origin::Path => "path",
        Origin::DefaultRegistry => "registry",
        Origin::Registry(index) => {
            qualifiers.extend(locator::public(index).map(|url| ("repository_url", url)));
            "registry"
        }
        Origin::Git { url, commit } => {
            downloads.extend(Download::git(url, commit));
            qualifiers.extend(downloads.first().map(Download::qualifier));
            facts.push(("commit", commit.clone()));
            "git"
        }
    };
    facts.push(("source", kind.to_owned()));
    if !entry.features.is_empty() {
        facts.push(("features", Vec::from_iter(entry.features.clone()).join(",")));
    }
    Component {
        name: package.name.clone(),
        version: Some(package.version.clone()),
        license: entry.license.as_deref().and_then(License::read),
        purl: Some(locator::purl("cargo", &package.name, &package.version, &qualifiers)),
        sha256: entry.checksum,
        downloads,
        facts,
        ..Component::default()
    }
}
