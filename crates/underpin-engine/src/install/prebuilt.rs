//! Prebuilt SDKs, which are found, unpacked or copied, and never built.

use std::path::{Path, PathBuf};

use underpin_base::{Result, Task, files};
use underpin_source::licence;

use super::installer::{Installer, Outcome, Status};
use super::prefix::Prefix;
use crate::fetch::{Fetched, Fetcher, edit_hint};
use crate::manifest::prebuilt::Prebuilt;
use crate::plan::{Dep, Recipe, Unit};
use crate::sdk::{Presence, Sdk, SearchSettings};
use crate::store::{Artifact, EntryFolder, Output};
use crate::toolchain::Language;
use crate::{pins, stage};

/// What is known of an SDK that stays where it is.
pub fn sdk_status(dep: &Dep) -> Option<(Status, String)> {
    match &dep.recipe {
        _ if !dep.in_place() => None,
        Recipe::Sdk(_, Presence::Found(sdk)) => {
            Some((Status::Found, format!("in {} (from {})", sdk.root.display(), sdk.origin)))
        }
        Recipe::Sdk(_, Presence::Absent(why)) => Some((Status::Absent, why.clone())),
        Recipe::Conda(..) => Some((Status::Found, "in the cache (from conda-forge)".to_owned())),
        _ => Some((Status::Found, "in the cache (from the archive)".to_owned())),
    }
}

impl Installer<'_> {
    fn sdk_in(&self, unit: &Unit, spec: &Prebuilt, tree: &Path) -> Result<Sdk> {
        let Fetcher { host, checkout: folder, .. } = self.fetcher;
        let (target, sysroot) = (unit.toolchain.target, unit.toolchain.setup.sysroot.as_deref());
        let search = SearchSettings { host, target, sysroot, folder };
        Sdk::unpacked(&tree.join(&unit.dep.subdir), spec, &search)
    }

    fn unpack(&self, unit: &Unit, fetched: &Fetched, tree: &Path, task: &Task<'_>) -> Result<()> {
        fetched.prepare(tree, &edit_hint(self.fetcher.host, &unit.dep.name), task)
    }

    /// Unpacks an SDK that is used in the cache, unless it is there.
    fn provide_sdk(&self, unit: &Unit) -> Result<()> {
        match (&unit.dep.recipe, &unit.cached_sdk) {
            (Recipe::Conda(_, pinned), _) => pinned.install(&self.fetcher),
            (_, Some(root)) => {
                pins::provide(root, &unit.dep.title(), &self.fetcher, |tree, task| {
                    self.unpack(unit, &self.fetch(unit, task)?, tree, task)
                })
            }
            _ => Ok(()),
        }
    }

    /// Unpacks the SDKs that are used in the cache, and fails if one cannot work with a compiler that it would get.
    pub(super) fn prepare_toolkits(&self) -> Result<()> {
        for unit in self.plan.tool_units.iter().chain(&self.plan.units) {
            let checked = self.provide_sdk(unit).and_then(|()| self.check_host_compiler(unit));
            checked.map_err(|error| error.about(self.title(unit)))?;
        }
        Ok(())
    }

    fn check_host_compiler(&self, unit: &Unit) -> Result<()> {
        let root = unit.toolkits.values().find(|root| Language::Cuda.driver_in(root).is_some());
        let Some(root) =
            root.filter(|_| unit.dep.compile().is_some() && !self.store().knows(unit.key))
        else {
            return Ok(());
        };
        let is_accepted =
            unit.inputs.iter().any(|input| input.value.contains("-allow-unsupported-compiler"));
        let Some(error) = unit.toolchain.too_new_for(root).filter(|_| !is_accepted) else {
            return Ok(());
        };
        // A library that only calls the toolkit's runtime does not run nvcc.
        let (scratch, task) = (self.fetcher.cache.scratch()?, self.task(unit));
        let tree = scratch.path().join("source");
        self.unpack(unit, &self.fetch(unit, &task)?, &tree, &task)?;
        let listing = files::list(&tree, |_| false)?;
        if listing.iter().any(|path| Language::of_source(path) == Some(Language::Cuda)) {
            return Err(error);
        }
        Ok(())
    }

    /// The SDK of a unit that stays where it is. One in the cache must be unpacked already.
    fn sdk_in_place(&self, unit: &Unit) -> Result<Option<Sdk>> {
        match (&unit.dep.recipe, &unit.cached_sdk) {
            (Recipe::Conda(spec, _) | Recipe::Unpack(spec, _), Some(root)) if root.is_dir() => {
                self.sdk_in(unit, spec, root).map(Some)
            }
            _ => Ok(unit.dep.sdk().cloned()),
        }
    }

    /// The links to an SDK that stays where it is.
    pub(super) fn output_in_place(&self, unit: &Unit) -> Result<Option<Output>> {
        let dep = &unit.dep;
        if !dep.in_place() {
            return Ok(None);
        }
        let output = self.sdk_in_place(unit)?.map(|sdk| sdk.in_place(&dep.name));
        Ok(Some(output.transpose()?.unwrap_or_default()))
    }

    /// `None` for a dependency that has files of its own to install.
    pub(super) fn in_place(&self, unit: &Unit, prefix: Option<&Prefix>) -> Result<Option<Outcome>> {
        let (dep, Fetcher { reporter, digests, .. }) = (&unit.dep, &self.fetcher);
        let Some((status, reason)) = sdk_status(dep) else { return Ok(None) };
        let sdk = self.sdk_in_place(unit)?;
        let output =
            sdk.as_ref().map(|sdk| sdk.in_place(&dep.name)).transpose()?.unwrap_or_default();
        let installed = prefix.and_then(|prefix| {
            let same = prefix
                .installed(&dep.name)
                .filter(|old| old.key == unit.key && old.output == output)?;
            prefix.verify(same, digests).ok()
        });
        match (&installed, &sdk) {
            (Some(_), _) => {}
            (None, Some(sdk)) => {
                sdk.out_of_reach()?.into_iter().for_each(|text| self.task(unit).warn(text));
                reporter.note(format!("{}: found {reason}", dep.title()));
            }
            (None, None) => reporter.note(format!("{}: absent, and optional ({reason})", dep.name)),
        }
        // A link is made from its listing, so there is no folder to copy from.
        let artifact = installed.unwrap_or(Artifact { root: PathBuf::new(), output });
        Ok(Some(Outcome::new(artifact, status, reason)))
    }

    /// Puts a copy of the SDK in a binary archive into the store.
    pub(super) fn unpack_sdk(
        &self,
        unit: &Unit,
        spec: &Prebuilt,
        fetched: &Fetched,
        task: &Task<'_>,
    ) -> Result<Artifact> {
        let scratch = self.fetcher.cache.scratch()?;
        let tree = scratch.path().join("archive");
        self.unpack(unit, fetched, &tree, task)?;
        self.copy_unpacked(unit, spec, &tree, task)
    }

    pub(super) fn copy_unpacked(
        &self,
        unit: &Unit,
        spec: &Prebuilt,
        tree: &Path,
        task: &Task<'_>,
    ) -> Result<Artifact> {
        let sdk = self.sdk_in(unit, spec, tree)?;
        let inside = licence::find(&sdk.root, Path::new(""), unit.dep.license_files.as_deref());
        let has_own = inside.is_ok_and(|found| !found.is_empty());
        self.copy_sdk(unit, &sdk, if has_own { &sdk.root } else { tree }, task)
    }

    /// The licence texts are looked for from `top`, which is the SDK's root or lies above it.
    pub(super) fn copy_sdk(
        &self,
        unit: &Unit,
        sdk: &Sdk,
        top: &Path,
        task: &Task<'_>,
    ) -> Result<Artifact> {
        task.step("copy");
        let scratch = self.fetcher.cache.scratch()?;
        let made = EntryFolder(scratch.path().join("entry"));
        sdk.out_of_reach()?.into_iter().for_each(|text| task.warn(text));
        if !sdk.is_standard(&sdk.root) {
            let subdir = if top == sdk.root { Path::new("") } else { &unit.dep.subdir };
            stage::licences(&made.tree(), &unit.dep, top, subdir, task)?;
        }
        let output = sdk.copy_to(&made.tree(), &unit.dep.name, &unit.dep.policy, task)?;
        stage::screen(&made.tree(), None)?;
        self.check_sdk(unit)?;
        self.keep(unit, &made, made.record(unit.key, &unit.dep.version, output, true)?, None)
    }
}
