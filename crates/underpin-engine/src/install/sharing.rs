//! A run's dealings with the remote cache: it takes the entries that pass the audit, and pushes its own.

use std::cell::Cell;

use underpin_base::schedule::Schedule;
use underpin_base::{Error, Name, Result, Task, files};

use super::freshness::Needs;
use super::installer::{Installer, Outcome, Status, TRANSFERS_AT_ONCE};
use super::lock_file::LockFile;
use super::private::refuse_private_files;
use crate::fetch::Fetcher;
use crate::plan::{Recipe, Unit};
use crate::remote::Download;
use crate::store::{Artifact, Reads};

/// An SDK has no build that an entry would save.
fn is_shared(unit: &Unit) -> bool {
    unit.dep.compile().is_some() && unit.dep.is_cacheable()
}

impl Installer<'_> {
    /// The remote cache's copy of a unit.
    pub(super) fn download(&self, unit: &Unit, needs: &Needs<'_>) -> Option<Download> {
        if self.options.only_own || self.is_rebuilt(unit) || !is_shared(unit) {
            return None;
        }
        let (task, passed_over) = (self.task(unit), Cell::new(None));
        let fits = |reads: Option<&Reads>| {
            self.why_outdated(unit, reads, Some(needs))
                .map(|why| passed_over.set(Some(why)))
                .is_none()
        };
        let download = self.fetcher.remote.download(unit.key, fits, self.fetcher.cache, &task);
        let download = download.unwrap_or_else(|error| self.reject(unit, error, &task));
        if let (None, Some(why)) = (&download, passed_over.take()) {
            task.note(format!("the remote cache's entry does not fit this machine: {why}"));
        }
        download
    }

    /// Moves a download into the store, if it passes the audit. The caller holds the key's lock.
    pub(super) fn restore(
        &self,
        unit: &Unit,
        download: &Download,
        needs: &[(&Name, &Artifact)],
        against: &Needs<'_>,
        task: &Task<'_>,
    ) -> Result<Option<Artifact>> {
        let Download { folder, entry, .. } = download;
        if self.fetcher.remote.could_be_forged(entry) {
            let lock = LockFile::read(files::folder_of(self.manifest));
            if !lock.is_ok_and(|lock| lock.vouches_for(unit.key, &entry.output)) {
                task.warn(
                    Error::new("skipped the remote cache's entry: it came over plain http, and nothing vouches for it")
                        .hint("use https, give --trusted-key, or record the build with `lock`"),
                );
                return Ok(None);
            }
        }
        self.check_version(unit, entry, task)?;
        if let Err(error) = self.audit(unit, &folder.artifact(entry.output.clone()), needs, task) {
            return Ok(self.reject(unit, error, task));
        }
        let artifact = self.keep(unit, folder, entry.clone(), Some(against))?;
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
    pub(super) fn push(&self, mut done: Vec<(&Unit, &Outcome)>) {
        let Fetcher { remote, cache, .. } = self.fetcher;
        for (unit, _) in done.iter().filter(|_| remote.pushes()) {
            match &unit.dep.recipe {
                Recipe::Unpack(spec, source) if spec.push => {
                    self.fetcher.push_held(source, &self.task(unit))
                }
                Recipe::Conda(spec, pinned) if spec.push => {
                    _ = pinned.files(&Fetcher { offline: true, ..self.fetcher })
                }
                _ => {}
            }
        }
        done.retain(|(unit, _)| remote.pushes() && is_shared(unit));
        let mut toolchains =
            Vec::from_iter(done.iter().filter_map(|(unit, _)| unit.toolchain.pins.as_ref()));
        toolchains.dedup_by_key(|pins| pins.id);
        for pins in toolchains {
            _ = pins.files(&Fetcher { offline: true, ..self.fetcher });
        }
        Schedule::new(&vec![(0, &[][..]); done.len()], true).run(TRANSFERS_AT_ONCE, |index| {
            let (unit, Outcome { artifact, status, .. }) = done[index];
            let task = self.task(unit);
            if self.is_rebuilt(unit) {
                remote.note_bad(unit.key);
            }
            if let Some(entry) = self.store().holding(unit.key, &artifact.output)
                && let Err(error) =
                    refuse_private_files(unit, &entry.output, |_| true, self.fetcher.host)
                        .and_then(|()| remote.push(&entry, cache, &task))
            {
                task.warn(error.about("cannot push"));
            }
            // A build has pushed its source already.
            if let Some(source) = unit.dep.source().filter(|_| *status != Status::Built) {
                self.fetcher.push_held(source, &task);
            }
            true
        });
    }
}
