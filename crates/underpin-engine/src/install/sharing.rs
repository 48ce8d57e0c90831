//! A run's dealings with the remote cache: it takes the entries that pass the audit, and pushes its own.

use underpin_base::schedule::Schedule;
use underpin_base::{Error, Name, Result, Task};

use super::installer::{Installer, Status, TRANSFERS_AT_ONCE};
use crate::fetch::{Fetcher, PatchedSource};
use crate::plan::Unit;
use crate::remote::Download;
use crate::store::{Artifact, Lookup};

/// A vendor's files are not ours to pass on.
fn is_shared(unit: &Unit) -> bool {
    unit.dep.compile().is_some() && unit.dep.is_cacheable()
}

impl Installer<'_> {
    /// The remote cache's copy of a unit.
    pub(super) fn download(&self, unit: &Unit) -> Option<Download> {
        // What is locked or compared must be this machine's own work.
        if self.options.only_clean || !is_shared(unit) {
            return None;
        }
        let task = self.task(unit);
        let download = self.fetcher.remote.download(unit.key, self.fetcher.cache, &task);
        let download = download.unwrap_or_else(|error| self.reject(unit, error, &task));
        download.filter(|download| self.changed_program(unit, &download.entry.output).is_none())
    }

    /// Moves a download into the store, if it passes the audit. The caller holds the key's lock.
    pub(super) fn restore(
        &self,
        unit: &Unit,
        download: &Download,
        needs: &[(&Name, &Artifact)],
        task: &Task<'_>,
    ) -> Result<Option<Artifact>> {
        let Download { folder, entry, .. } = download;
        if let Err(error) = self.audit(unit, &folder.artifact(entry.output.clone()), needs, task) {
            return Ok(self.reject(unit, error, task));
        }
        let artifact = self.store().insert(folder, entry.clone())?;
        self.note_build(unit, None);
        Ok(Some(artifact))
    }

    fn reject<T>(&self, unit: &Unit, why: Error, task: &Task<'_>) -> Option<T> {
        self.fetcher.remote.note_bad(unit.key);
        // Its hints are about a source or a manifest, and neither is at fault.
        task.warn(why.without_hints().about("skipped the remote cache's entry"));
        None
    }

    /// Pushes each of these units, and those of their sources and toolchains that are on this machine.
    pub(super) fn push(&self, mut done: Vec<(&Unit, Status)>) {
        let Fetcher { remote, cache, .. } = self.fetcher;
        done.retain(|(unit, _)| remote.pushes() && is_shared(unit));
        let mut toolchains =
            Vec::from_iter(done.iter().filter_map(|(unit, _)| unit.toolchain.pins.as_ref()));
        toolchains.dedup_by_key(|pins| pins.id);
        for pins in toolchains {
            _ = pins.files(&Fetcher { offline: true, ..self.fetcher });
        }
        Schedule::new(&vec![(0, &[][..]); done.len()], true).run(TRANSFERS_AT_ONCE, |index| {
            let (unit, status) = done[index];
            let task = self.task(unit);
            if (remote.take_bad(unit.key) || !remote.holds(unit.key, &task))
                && let Lookup::Found(entry) = self.store().look_up(unit.key)
                && let Err(error) = remote.push(&entry, cache, &task)
            {
                task.warn(error.about("cannot push"));
            }
            // Fetching a file pushes it, and a build has done that already.
            let source = unit.dep.source().filter(|_| status != Status::Built);
            for pinned in source.into_iter().flat_map(PatchedSource::pinned_files) {
                _ = Fetcher { offline: true, ..self.fetcher }.file(pinned, &task);
            }
            true
        });
    }
}
