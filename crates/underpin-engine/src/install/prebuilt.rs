//! Prebuilt SDKs, which are found or copied and never built.

use std::path::{Path, PathBuf};

use underpin_base::{Result, Task};

use super::installer::{Installer, Outcome, Status};
use super::prefix::Prefix;
use crate::fetch::{Fetched, Fetcher, edit_hint};
use crate::manifest::prebuilt::Prebuilt;
use crate::plan::{Dep, Recipe, Unit};
use crate::sdk::{Presence, Sdk, SearchSettings};
use crate::stage;
use crate::store::{Artifact, EntryFolder, Output};

/// What discovery has said of an SDK that stays where it is.
pub fn sdk_status(dep: &Dep) -> Option<(Status, String)> {
    match &dep.recipe {
        Recipe::Sdk(_, Presence::Found(sdk)) if dep.in_place() => {
            Some((Status::Found, format!("in {} (from {})", sdk.root.display(), sdk.origin)))
        }
        Recipe::Sdk(_, Presence::Absent(why)) => Some((Status::Absent, why.clone())),
        _ => None,
    }
}

impl Installer<'_> {
    /// The links to an SDK that stays where it is.
    pub(super) fn output_in_place(&self, unit: &Unit) -> Result<Option<Output>> {
        let dep = &unit.dep;
        if !dep.in_place() {
            return Ok(None);
        }
        Ok(Some(dep.sdk().map(|sdk| sdk.in_place(&dep.name)).transpose()?.unwrap_or_default()))
    }

    /// `None` for a dependency that has files of its own to install.
    pub(super) fn in_place(&self, unit: &Unit, prefix: Option<&Prefix>) -> Result<Option<Outcome>> {
        let (dep, Fetcher { reporter, digests, .. }) = (&unit.dep, &self.fetcher);
        let Some(((status, reason), output)) = sdk_status(dep).zip(self.output_in_place(unit)?)
        else {
            return Ok(None);
        };
        let installed = prefix.and_then(|prefix| {
            let same = prefix
                .installed(&dep.name)
                .filter(|old| old.key == unit.key && old.output == output)?;
            prefix.verify(same, digests).ok()
        });
        match (&installed, dep.sdk()) {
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
        let Fetcher { host, cache, checkout: folder, .. } = self.fetcher;
        let scratch = cache.scratch()?;
        let tree = scratch.path().join("archive");
        fetched.prepare(&tree, &edit_hint(host, &unit.dep.name), task)?;
        let (target, sysroot) = (unit.toolchain.target, unit.toolchain.setup.sysroot.as_deref());
        let search = SearchSettings { host, target, sysroot, folder };
        self.copy_sdk(unit, &Sdk::unpacked(&tree.join(&unit.dep.subdir), spec, &search)?, task)
    }

    pub(super) fn copy_sdk(&self, unit: &Unit, sdk: &Sdk, task: &Task<'_>) -> Result<Artifact> {
        task.step("copy");
        let scratch = self.fetcher.cache.scratch()?;
        let made = EntryFolder(scratch.path().join("entry"));
        sdk.out_of_reach()?.into_iter().for_each(|text| task.warn(text));
        if !sdk.is_standard(&sdk.root) {
            stage::licences(&made.tree(), &unit.dep, &sdk.root, Path::new(""), task)?;
        }
        let output = sdk.copy_to(&made.tree())?;
        stage::screen(&made.tree(), None)?;
        self.check_sdk(unit)?;
        self.keep(unit, &made, made.record(unit.key, &unit.dep.version, output, true)?, None)
    }
}
