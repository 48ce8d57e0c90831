//! The crates that are linked into a platform's binaries.
//!
//! `cargo metadata` unifies features over the whole workspace, the xtask's too.
//! `cargo tree` resolves them for the named packages, as `cargo build` does.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use serde::Deserialize;
use underpin_base::{Error, Result, Sha256, error, files, process};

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
    /// For a crate that is named by its path.
    pub(crate) folder: Option<PathBuf>,
    pub(crate) features: BTreeSet<String>,
    pub(crate) needs: BTreeSet<CrateId>,
}

/// The workspace's `Cargo.lock`.
#[derive(Deserialize)]
pub(crate) struct Lock {
    #[serde(default)]
    pub(crate) package: Vec<Locked>,
}

#[derive(Deserialize)]
pub(crate) struct Locked {
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) source: Option<String>,
    checksum: Option<Sha256>,
    #[serde(default)]
    pub(crate) dependencies: Vec<String>,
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
    let lock = Lock::read(workspace)?;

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
        entry.folder = package
            .split_once(" (/")
            .and_then(|(_, rest)| Some(Path::new("/").join(rest.strip_suffix(')')?)));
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
    pub(crate) fn read(workspace: &Workspace<'_>) -> Result<Self> {
        read_toml(&workspace.cargo.root.join("Cargo.lock"), 64 << 20)
    }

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

/// Where a crate's files lie on this machine.
pub(crate) struct CrateSource {
    pub(crate) folder: PathBuf,
    pub(crate) license_file: Option<PathBuf>,
    pub(crate) is_from_git: bool,
    /// Whether it is a part of this workspace.
    pub(crate) is_member: bool,
}

/// Finds the crates of `graph`, if it can without `cargo metadata`, which downloads those of the whole workspace.
pub(crate) fn sources<'a>(
    workspace: &Workspace<'_>,
    graph: &'a BTreeMap<CrateId, Crate>,
) -> Result<Vec<(&'a CrateId, CrateSource)>> {
    let root = &workspace.cargo.root;
    let mut sources = Vec::new();
    for (id, entry) in graph {
        let folder = match &entry.folder {
            Some(folder) => folder.clone(),
            None => downloaded(workspace, id)?,
        };
        let manifest: toml::Table = read_toml(&folder.join("Cargo.toml"), files::MAX_TEXT_BYTES)?;
        let named =
            manifest.get("package").and_then(|package| package.get("license-file")?.as_str());
        sources.push((
            id,
            CrateSource {
                license_file: named.map(PathBuf::from),
                is_from_git: matches!(id.origin, Origin::Git { .. }),
                is_member: id.origin == Origin::Path && folder.starts_with(root),
                folder,
            },
        ));
    }
    Ok(sources)
}

/// The folder into which Cargo has unpacked a crate of a registry or a repository.
fn downloaded(workspace: &Workspace<'_>, id: &CrateId) -> Result<PathBuf> {
    let CrateId { name, version, origin } = id;
    if !matches!(origin, Origin::Git { .. })
        && let Some(home) = &workspace.cargo.home
    {
        let registries =
            fs_err::read_dir(home.join("registry/src")).into_iter().flatten().flatten();
        let folders = registries.map(|registry| registry.path().join(format!("{name}-{version}")));
        if let [only] = &Vec::from_iter(folders.filter(|folder| folder.is_dir()))[..] {
            return Ok(only.clone());
        }
    }
    // It is vendored, from a repository, or in several registries.
    static ALL: OnceLock<Result<serde_json::Value>> = OnceLock::new();
    let all = ALL.get_or_init(|| {
        let mut cargo = super::command::command(workspace, "metadata")?;
        cargo
            .args(["--format-version=1", "--all-features"])
            .arg(format!("--filter-platform={}", workspace.target));
        serde_json::from_str(&process::text(&mut cargo)?).map_err(Error::new)
    });
    let packages = all.as_ref().map_err(Error::clone)?["packages"].as_array().into_iter().flatten();
    let mut found = packages.filter(|package| {
        let is_from_git =
            package["source"].as_str().is_some_and(|source| source.starts_with("git+"));
        package["name"] == **name
            && package["version"] == **version
            && is_from_git == matches!(origin, Origin::Git { .. })
    });
    let manifest = found.find_map(|package| package["manifest_path"].as_str());
    let manifest =
        manifest.ok_or_else(|| error!("cannot find the files of the crate {name} {version}"))?;
    Ok(files::folder_of(manifest.as_ref()).to_owned())
}
