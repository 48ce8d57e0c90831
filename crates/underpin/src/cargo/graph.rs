//! The crates that are linked into a platform's binaries.
//!
//! `cargo metadata` unifies features over the whole workspace, the xtask's too.
//! `cargo tree` resolves them for the named packages, as `cargo build` does.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use serde::Deserialize;
use underpin_base::{Error, Result, Sha256, error, process};

use super::Crates;
use crate::workspace::{Workspace, read_toml};

/// A package as `Cargo.lock` tells it from all others.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CrateId {
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) origin: Origin,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Origin {
    Path,
    DefaultRegistry,
    Registry(String),
    Git { url: String, commit: String },
}

#[derive(Debug, Default)]
pub(crate) struct Crate {
    /// Whether the platform lists it.
    pub(crate) root: bool,
    pub(crate) license: Option<String>,
    pub(crate) checksum: Option<Sha256>,
    pub(crate) features: BTreeSet<String>,
    pub(crate) needs: BTreeSet<CrateId>,
}

#[derive(Deserialize)]
struct Lock {
    #[serde(default)]
    package: Vec<Locked>,
}

#[derive(Deserialize)]
struct Locked {
    name: String,
    version: String,
    source: Option<String>,
    checksum: Option<Sha256>,
}

/// Has Cargo fetch what building these crates needs. `cargo fetch` would take the whole workspace's.
pub(crate) fn download(workspace: &Workspace<'_>, crates: &Crates) -> Result<()> {
    process::text(tree(workspace, crates)?.arg("--edges=normal,build")).map(drop)
}

fn tree(workspace: &Workspace<'_>, crates: &Crates) -> Result<Command> {
    let mut cargo = super::command::command(workspace, "tree")?;
    cargo.args(crates.arguments()).arg(format!("--target={}", workspace.target));
    Ok(cargo)
}

/// Leaves out what runs only while building: build scripts' dependencies, and procedural macros.
pub(crate) fn linked(
    workspace: &Workspace<'_>,
    crates: &Crates,
) -> Result<BTreeMap<CrateId, Crate>> {
    let mut graph: BTreeMap<CrateId, Crate> = BTreeMap::new();
    if crates.names.is_empty() {
        return Ok(graph);
    }
    let mut tree = tree(workspace, crates)?;
    tree.args(["--edges=normal,no-proc-macro", "--prefix=depth", "--color=never"])
        // The last tab sets off the mark that Cargo adds to a repeated package.
        .arg("--format=\t{p}\t{f}\t{l}\t");
    let tree = process::text(&mut tree).map_err(|error| error.about("cannot list the crates"))?;
    let lock: Lock = read_toml(&workspace.cargo.root.join("Cargo.lock"), 64 << 20)?;

    let mut above: Vec<CrateId> = Vec::new();
    for line in tree.lines().filter(|line| !line.is_empty()) {
        let mut fields = line.split('\t');
        let mut field = || fields.next().unwrap_or_default();
        let (depth, package, features, license) = (field(), field(), field(), field());
        let depth: usize =
            depth.parse().map_err(|_| error!("cannot read this line of `cargo tree`: {line}"))?;
        let (id, checksum) = lock.find(package)?;
        above.truncate(depth);
        if let Some(user) = above.last().and_then(|user| graph.get_mut(user)) {
            user.needs.insert(id.clone());
        }
        let entry = graph.entry(id.clone()).or_default();
        entry.root |= depth == 0;
        entry.checksum = checksum;
        entry.license = Some(license.to_owned()).filter(|text| !text.is_empty());
        entry.features.extend(features.split_terminator(',').map(str::to_owned));
        above.push(id);
    }
    Ok(graph)
}

/// Leaves in `graph` only the crates that these programs and C-compatible libraries are made of.
pub(crate) fn keep_linked_into(
    workspace: &Workspace<'_>,
    graph: &mut BTreeMap<CrateId, Crate>,
    binaries: &BTreeSet<&Path>,
) -> Result<()> {
    let mut cargo = super::command::command(workspace, "metadata")?;
    let metadata = process::text(cargo.args(["--no-deps", "--format-version=1"]))?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata).map_err(Error::new)?;
    let is_shipped = |target: &serde_json::Value| {
        let name = target["name"].as_str().unwrap_or_default();
        let file = if target["kind"][0] == "bin" {
            name.to_owned()
        } else {
            format!("lib{}.so", name.replace('-', "_"))
        };
        binaries.iter().any(|binary| binary.ends_with(&file))
    };
    for package in metadata["packages"].as_array().into_iter().flatten() {
        if !package["targets"].as_array().into_iter().flatten().any(is_shipped) {
            let own = graph.iter_mut().filter(|(id, _)| package["name"] == id.name.as_str());
            own.for_each(|(_, entry)| entry.root = false);
        }
    }
    let mut pending =
        Vec::from_iter(graph.iter().filter(|(_, entry)| entry.root).map(|(id, _)| id.clone()));
    let mut kept = BTreeMap::new();
    while let Some(id) = pending.pop() {
        if let Some(entry) = graph.remove(&id) {
            pending.extend(entry.needs.iter().cloned());
            kept.insert(id, entry);
        }
    }
    *graph = kept;
    Ok(())
}

impl Lock {
    /// `shown` is `NAME vVERSION`, then the source in brackets unless that is the default registry.
    fn find(&self, shown: &str) -> Result<(CrateId, Option<Sha256>)> {
        let mut words = shown.splitn(3, ' ');
        let mut word = || words.next().unwrap_or_default();
        let (name, version) = (word(), word().trim_start_matches('v'));
        let place = word().trim_start_matches("(proc-macro)").trim_matches([' ', '(', ')']);
        let origin = |source: Option<&str>| match source.map(|text| text.split_once('+')) {
            None => place.starts_with('/').then_some(Origin::Path),
            Some(Some(("git", pinned))) => {
                let (address, commit) = pinned.rsplit_once('#')?;
                let (_, short) = place.rsplit_once('#')?;
                commit.starts_with(short).then(|| Origin::Git {
                    url: address.split('?').next().unwrap_or(address).to_owned(),
                    commit: commit.to_owned(),
                })
            }
            Some(_) if place.is_empty() => Some(Origin::DefaultRegistry),
            Some(index) => index
                .filter(|_| place.starts_with("registry "))
                .map(|(_, url)| Origin::Registry(url.to_owned())),
        };
        let mut candidates = self
            .package
            .iter()
            .filter(|locked| locked.name == name && locked.version == version)
            .filter_map(|locked| Some((origin(locked.source.as_deref())?, locked.checksum)));
        match (candidates.next(), candidates.next()) {
            (Some((origin, checksum)), None) => {
                let (name, version) = (name.to_owned(), version.to_owned());
                Ok((CrateId { name, version, origin }, checksum))
            }
            _ => Err(error!("cannot tell which entry of Cargo.lock is {name} {version}")),
        }
    }
}
