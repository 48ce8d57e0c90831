//! An SDK of conda packages: what the lock file says of it, and the vendor's layout in which builds see it.

use std::path::{Path, PathBuf};

use underpin_base::{Host, Result, Sha256, Target, error, files};
use underpin_source::Pinned;

use super::channel::Channel;
use super::lock::{FILE_NAME, Package, ToolchainLock, update_hint};
use super::packages::Packages;
use crate::cache::{Cache, TOOLCHAIN};
use crate::fetch::{Fetcher, Verified};
use crate::manifest::Manifest;
use crate::manifest::local::Local;
use crate::manifest::prebuilt::Prebuilt;

/// Raise this with any change to what is made of the packages.
const ADAPTED: &str = "sdk 1";

/// conda adds the runtimes of its own compiler. They serve the SDK's programs, and no link.
const COMPILER_RUNTIMES: [&str; 7] =
    ["stdc++", "gcc_s", "gomp", "atomic", "quadmath", "itm", "gfortran"];

#[derive(Debug)]
pub struct PinnedSdk {
    /// A hash of the packages.
    pub id: Sha256,
    /// Where it is, once it is installed.
    pub root: PathBuf,
    /// That of the first package that the manifest names.
    pub version: Option<String>,
    /// Those of all the packages that it names.
    pub license: Option<String>,
    packages: Packages,
}

impl PinnedSdk {
    pub fn read(
        manifest: &Manifest,
        spec: &Prebuilt,
        local: &Local,
        host: &Host,
        cache: &Cache,
    ) -> Result<Self> {
        let lock = ToolchainLock::read_to_use(manifest, host)?;
        let record = lock.as_ref().map(|lock| lock.sdk(&spec.conda)).transpose()?.flatten();
        let Some(record) = record else {
            return Err(error!(
                "{FILE_NAME} has no pins for this `prebuilt.conda` on this kind of machine"
            )
            .hint(update_hint(host)));
        };
        let hashes = record.packages.iter().map(|package| package.sha256.to_string());
        let id = Sha256::of_parts(hashes.chain([ADAPTED.to_owned()]));
        let mut named: Vec<&Package> = Vec::new();
        for written in &spec.conda {
            let name = written.split(['=', '<', '>', '!', '~', ' ']).next();
            named.extend(record.packages.iter().find(|package| Some(&*package.name) == name));
        }
        let mut licenses = Vec::new();
        for license in named.iter().filter_map(|package| package.license.as_ref()) {
            let term =
                if license.contains(" OR ") { format!("({license})") } else { license.clone() };
            if !licenses.contains(&term) {
                licenses.push(term);
            }
        }
        Ok(Self {
            id,
            root: cache.work.join(format!("{TOOLCHAIN}{}", id.short())),
            version: named.first().map(|package| package.version.clone()),
            license: (!licenses.is_empty()).then(|| licenses.join(" AND ")),
            packages: Packages::new(
                spec.conda.join(" "),
                record,
                Channel::new(host, local),
                spec.push,
            ),
        })
    }

    /// The name, version and hash of each package.
    pub fn listed(&self) -> impl Iterator<Item = (&str, &str, Sha256)> {
        self.packages.list.iter().map(|package| (&*package.name, &*package.version, package.sha256))
    }

    /// The packages, on this machine and checked.
    pub fn files(&self, fetcher: &Fetcher<'_>) -> Result<Vec<(Pinned, Verified)>> {
        self.packages.files(fetcher)
    }

    pub fn install(&self, fetcher: &Fetcher<'_>) -> Result<()> {
        self.packages.install(&self.root, fetcher, adapt)
    }
}

fn adapt(tree: &Path) -> Result<()> {
    for name in COMPILER_RUNTIMES {
        files::remove(&tree.join(format!("lib/lib{name}.so")))?;
    }
    let folders = target_folders(Target::host()?.arch.name);
    let Some(own) = folders.iter().find(|own| tree.join(own).is_dir()) else { return Ok(()) };
    expose(tree, &own.join("include"), Path::new("include"))?;
    expose(tree, &own.join("lib"), Path::new("lib64"))
}

/// Where a toolkit that serves several processors has the files for one.
pub fn target_folders(arch: &str) -> Vec<PathBuf> {
    let names = if arch == "aarch64" { vec!["sbsa", arch] } else { vec![arch] };
    names.iter().map(|name| format!("targets/{name}-linux").into()).collect()
}

/// Makes what is in `from` appear at `place` too.
fn expose(tree: &Path, from: &Path, place: &Path) -> Result<()> {
    if tree.join(place).symlink_metadata().is_err() {
        if tree.join(from).exists() {
            files::link(files::relative(files::folder_of(place), from), &tree.join(place))?;
        }
    } else if !tree.join(place).is_symlink()
        && tree.join(place).is_dir()
        && tree.join(from).is_dir()
    {
        for entry in fs_err::read_dir(tree.join(from))? {
            let name = entry?.file_name();
            expose(tree, &from.join(&name), &place.join(&name))?;
        }
    }
    Ok(())
}
