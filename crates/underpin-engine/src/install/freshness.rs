//! Where a dependency is before anything is done: in the prefix, in the store, or to be built, and why.

use std::path::PathBuf;
use std::time::Duration;

use underpin_base::{Sha256, files};

use super::installer::Installer;
use super::prefix::Prefix;
use crate::fetch::Fetcher;
use crate::plan::Unit;
use crate::store::input::{self, Change};
use crate::store::{Artifact, Entry, Input, Lookup, Output};
use crate::toolchain::identify;

pub enum Freshness {
    /// Whole in the prefix. It needs a new audit only if the policy has changed.
    Installed {
        artifact: Artifact,
        audited: bool,
    },
    Stored(Entry),
    Missing,
}

pub struct Assessment {
    pub freshness: Freshness,
    pub changes: Vec<Change>,
    pub reason: String,
}

/// What is remembered of a dependency's last build in this checkout.
#[derive(serde::Serialize, serde::Deserialize)]
struct LastBuild {
    inputs: Vec<Input>,
    /// How long a clean build took, which orders the next run's work.
    milliseconds: u64,
}

impl Installer<'_> {
    fn last_build_file(&self, unit: &Unit) -> PathBuf {
        let subject = format!("{:?} {} {}", self.manifest, unit.toolchain.target, unit.dep.name);
        self.fetcher.cache.memo("built", Sha256::of(subject))
    }

    fn last_build(&self, unit: &Unit) -> Option<LastBuild> {
        files::read_json(&self.last_build_file(unit))
    }

    /// A build's length in milliseconds: as last time, or else a guess that is the same for all.
    pub(super) fn estimate(&self, unit: &Unit) -> u64 {
        self.last_build(unit).map_or(10_000, |last| last.milliseconds)
    }

    /// `clean_build` is how long it took, if it was one.
    pub(super) fn note_build(&self, unit: &Unit, clean_build: Option<Duration>) {
        let milliseconds =
            clean_build.map_or_else(|| self.estimate(unit), |time| time.as_millis() as u64);
        let last = LastBuild { inputs: unit.inputs.clone(), milliseconds };
        files::try_write_json(&self.last_build_file(unit), &last);
    }

    /// Why an undamaged entry cannot serve this run, if it cannot.
    pub(super) fn why_unusable(&self, unit: &Unit, entry: &Entry) -> Option<String> {
        if !entry.clean && (self.options.only_clean || self.fetcher.remote.pushes()) {
            return Some("the cached build was incremental".to_owned());
        }
        if !self.fetcher.remote.trusts(entry) {
            return Some("no trusted key signed the cached build".to_owned());
        }
        self.changed_program(unit, &entry.output)
    }

    /// Compares the programs that the source called for, which are not in the key. One that is not installed differs in nothing.
    pub(super) fn changed_program(&self, unit: &Unit, output: &Output) -> Option<String> {
        let Fetcher { host, cache, .. } = self.fetcher;
        // An entry may come from another machine, so it does not choose what is run here.
        let known = unit.dep.compile()?.builders.iter().flat_map(|builder| builder.all_programs());
        known.into_iter().find_map(|(name, _)| {
            let old = output.programs.iter().find(|input| input.kind == *name)?;
            let new = identify(name, &host.find(name)?, &unit.toolchain, host, cache).ok()?.input;
            input::changes(std::slice::from_ref(old), &[new]).first().map(Change::to_string)
        })
    }

    pub fn assess(&self, unit: &Unit, prefix: Option<&Prefix>) -> Assessment {
        if !unit.dep.is_cacheable() {
            let reason = "coverage needs its build folder".to_owned();
            return Assessment { freshness: Freshness::Missing, changes: Vec::new(), reason };
        }
        let installed = prefix.and_then(|prefix| Some((prefix, prefix.installed(&unit.dep.name)?)));
        let mut causes: Vec<String> = Vec::new();
        // A push comes from the store, and so must all that it was built against.
        let will_do = |output: &Output| {
            !self.fetcher.remote.pushes()
                || matches!(self.store().look_up(unit.key), Lookup::Found(entry)
                if entry.output == *output && self.why_unusable(unit, &entry).is_none())
        };
        if let Some((prefix, installed)) = installed.filter(|(_, installed)| {
            installed.key == unit.key
                && will_do(&installed.output)
                && self.changed_program(unit, &installed.output).is_none()
        }) {
            match prefix.verify(installed, self.fetcher.digests) {
                Ok(artifact) => {
                    let freshness = Freshness::Installed {
                        artifact,
                        audited: installed.policy == unit.dep.policy,
                    };
                    return Assessment {
                        freshness,
                        changes: Vec::new(),
                        reason: "up to date".to_owned(),
                    };
                }
                Err(file) => {
                    causes.push(format!("{} was damaged or missing in the prefix", file.display()))
                }
            }
        }
        let previous = match installed {
            Some((_, installed)) => Some(installed.inputs.clone()),
            None => self.last_build(unit).map(|last| last.inputs),
        };
        let changes =
            previous.as_ref().map(|old| input::changes(old, &unit.inputs)).unwrap_or_default();
        causes.extend(changes.iter().map(Change::to_string));
        let (freshness, cause) = match self.store().look_up(unit.key) {
            Lookup::Found(entry) => match self.why_unusable(unit, &entry) {
                Some(why) => (Freshness::Missing, Some(why)),
                None => (
                    Freshness::Stored(entry),
                    causes.is_empty().then(|| "not in the prefix".to_owned()),
                ),
            },
            Lookup::Damaged(file) => {
                (Freshness::Missing, Some(format!("{file} was damaged in the cache")))
            }
            Lookup::Missing if previous.is_none() => {
                (Freshness::Missing, Some("not built before".to_owned()))
            }
            Lookup::Missing => (
                Freshness::Missing,
                changes.is_empty().then(|| "no longer in the cache".to_owned()),
            ),
        };
        causes.extend(cause);
        Assessment { freshness, changes, reason: causes.join("; ") }
    }
}
