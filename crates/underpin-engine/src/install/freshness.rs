//! Where a dependency is before anything is done: in the prefix, in the store, or to be built, and why.

use std::path::PathBuf;
use std::time::Duration;

use underpin_base::{Result, Sha256, files};

use super::installer::Installer;
use super::prefix::{Installed, Prefix};
use crate::fetch::Fetcher;
use crate::plan::{Machine, Unit};
use crate::store::input::{self, Change};
use crate::store::{Artifact, Cleanness, Entry, EntryFolder, Input, Lookup, Output};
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
    /// Whether a result is at hand that will do if the needs that are still to be built come out as before.
    pub(super) waits_for_needs: bool,
}

impl Assessment {
    fn new(freshness: Freshness, reason: impl Into<String>) -> Self {
        Self { freshness, changes: Vec::new(), reason: reason.into(), waits_for_needs: false }
    }

    /// The output, unless it has yet to be made.
    pub fn output(&self) -> Option<&Output> {
        match &self.freshness {
            Freshness::Installed { artifact, .. } => Some(&artifact.output),
            Freshness::Stored(entry) => Some(&entry.output),
            Freshness::Missing => None,
        }
    }
}

/// The digest of each direct need of a unit, where it is known already.
pub(super) type Needs = [Option<Sha256>];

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

    /// Whether `--rebuild` names the unit or one of its tools.
    pub(super) fn is_rebuilt(&self, unit: &Unit) -> bool {
        let names = &self.options.rebuild;
        let is_named = |unit: &Unit| names.contains(&unit.dep.name);
        !names.is_empty()
            && (is_named(unit)
                || self
                    .plan
                    .tool_closure(unit)
                    .iter()
                    .any(|tool| is_named(&self.plan.tool_units[*tool])))
    }

    /// The least that this run takes. A tool is always clean, since its users' records do not show how it was built.
    pub(super) fn least_cleanness(&self, unit: &Unit) -> Cleanness {
        match unit.dep.compile() {
            None => Cleanness::Incremental,
            _ if self.options.only_clean
                || self.fetcher.remote.pushes()
                || unit.machine == Machine::Build =>
            {
                Cleanness::Clean
            }
            Some(recipe) if !recipe.incremental => Cleanness::OwnTree,
            _ => Cleanness::Incremental,
        }
    }

    /// Why an entry cannot serve this run, if it cannot.
    pub(super) fn why_unusable(&self, unit: &Unit, entry: &Entry, needs: &Needs) -> Option<String> {
        self.why_outdated(unit, &entry.output, needs).or_else(|| match entry.cleanness() {
            _ if !self.fetcher.remote.trusts(entry) => {
                Some("no trusted key signed the cached build".to_owned())
            }
            cleanness if cleanness >= self.least_cleanness(unit) => None,
            Cleanness::Incremental => Some("the cached build was incremental".to_owned()),
            _ => Some("the cached build was made on an incremental one".to_owned()),
        })
    }

    /// Why a build here and now could give something else under the same key, if it could.
    pub(super) fn why_outdated(
        &self,
        unit: &Unit,
        output: &Output,
        needs: &Needs,
    ) -> Option<String> {
        self.changed_program(unit, output).or_else(|| self.changed_read(unit, output, needs))
    }

    fn changed_read(&self, unit: &Unit, output: &Output, needs: &Needs) -> Option<String> {
        unit.dep.compile()?;
        let Some(reads) = &output.reads else {
            return Some("the cached build has no record of what it read".to_owned());
        };
        let mut known = unit
            .dep
            .needs
            .iter()
            .zip(needs)
            .filter_map(|(name, digest)| Some((name.clone(), (*digest)?)));
        self.host_files.difference(reads, &unit.toolchain).or_else(|| {
            known
                .find(|need| !reads.needs.contains(need))
                .map(|(name, _)| format!("the files of {name} changed"))
        })
    }

    /// Puts a new entry in the store, in the place of the variant that fits this machine. The caller holds the key's lock.
    pub(super) fn keep(
        &self,
        unit: &Unit,
        made: &EntryFolder,
        entry: Entry,
        needs: &Needs,
    ) -> Result<Artifact> {
        self.store()
            .insert(made, entry, |old| self.why_outdated(unit, &old.output, needs).is_none())
    }

    /// Compares the programs that the source called for, which are not in the key. One that is not installed differs in nothing.
    fn changed_program(&self, unit: &Unit, output: &Output) -> Option<String> {
        let Fetcher { host, cache, .. } = self.fetcher;
        // An entry may come from another machine, so it does not choose what is run here.
        let known = unit.dep.compile()?.builders.iter().flat_map(|builder| builder.all_programs());
        known.into_iter().find_map(|(name, _)| {
            let old = output.programs.iter().find(|input| input.kind == *name)?;
            let new = identify(name, &host.find(name)?, &unit.toolchain, host, cache).ok()?.input;
            input::changes(std::slice::from_ref(old), &[new]).first().map(Change::to_string)
        })
    }

    /// Assesses the target's units, in the plan's order.
    pub fn assess_all(&self, prefix: Option<&Prefix>) -> Vec<Assessment> {
        let (mut all, mut digests): (Vec<Assessment>, Vec<Option<Sha256>>) = Default::default();
        for unit in &self.plan.units {
            let assessment = self.assess(
                unit,
                prefix,
                &Vec::from_iter(unit.needs.iter().map(|need| digests[*need])),
            );
            digests.push(if unit.dep.in_place() {
                Some(Output::default().digest())
            } else {
                assessment.output().map(Output::digest)
            });
            all.push(assessment);
        }
        all
    }

    pub(super) fn assess(&self, unit: &Unit, prefix: Option<&Prefix>, needs: &Needs) -> Assessment {
        if !unit.dep.is_cacheable() {
            return Assessment::new(Freshness::Missing, "coverage needs its build folder");
        }
        if self.is_rebuilt(unit) {
            return Assessment::new(Freshness::Missing, "--rebuild was given");
        }
        let assessment = self.look_for(unit, prefix, needs);
        let unknown = unit.dep.needs.iter().zip(needs).find(|(_, digest)| digest.is_none());
        let is_compiled = unit.dep.compile().is_some();
        match unknown {
            Some((need, _)) if is_compiled && assessment.output().is_some() => Assessment {
                waits_for_needs: true,
                ..Assessment::new(
                    Freshness::Missing,
                    format!("{need} is built again, and its files may change"),
                )
            },
            _ => assessment,
        }
    }

    /// Whether the prefix's copy is as clean as this run wants it. A push also takes its entry from the store.
    fn is_clean_enough(&self, unit: &Unit, installed: &Installed) -> bool {
        let (least, remote) = (self.least_cleanness(unit), self.fetcher.remote);
        let known =
            if installed.from_scratch { Cleanness::OwnTree } else { Cleanness::Incremental };
        known >= least && !remote.pushes()
            || self
                .store()
                .holding(unit.key, &installed.output)
                .is_some_and(|entry| entry.cleanness() >= least && remote.trusts(&entry))
    }

    /// Only the store says where the prefix's copy came from.
    fn is_trusted(&self, unit: &Unit, installed: &Installed) -> bool {
        let remote = self.fetcher.remote;
        !remote.checks_signatures()
            || unit.dep.compile().is_none()
            || self
                .store()
                .record_of(unit.key, &installed.output)
                .is_some_and(|entry| remote.trusts(&entry))
    }

    fn look_for(&self, unit: &Unit, prefix: Option<&Prefix>, needs: &Needs) -> Assessment {
        let installed = prefix.and_then(|prefix| Some((prefix, prefix.installed(&unit.dep.name)?)));
        let mut causes: Vec<String> = Vec::new();
        if let Some((prefix, installed)) =
            installed.filter(|(_, installed)| installed.key == unit.key)
        {
            match self.why_outdated(unit, &installed.output, needs) {
                Some(why) => causes.push(why),
                None if !self.is_clean_enough(unit, installed)
                    || !self.is_trusted(unit, installed) => {}
                None => match prefix.verify(installed, self.fetcher.digests) {
                    Ok(artifact) => {
                        let audited = installed.policy == unit.dep.policy;
                        return Assessment::new(
                            Freshness::Installed { artifact, audited },
                            "up to date",
                        );
                    }
                    Err(file) => causes
                        .push(format!("{} was damaged or missing in the prefix", file.display())),
                },
            }
        }
        let previous = match installed {
            Some((_, installed)) => Some(installed.inputs.clone()),
            None => self.last_build(unit).map(|last| last.inputs),
        };
        let changes =
            previous.as_ref().map(|old| input::changes(old, &unit.inputs)).unwrap_or_default();
        causes.extend(changes.iter().map(Change::to_string));
        let (freshness, cause) =
            match self.store().look_up(unit.key, |entry| self.why_unusable(unit, entry, needs)) {
                Lookup::Found(entry) => (
                    Freshness::Stored(entry),
                    causes.is_empty().then(|| "not in the prefix".to_owned()),
                ),
                Lookup::Unusable(why) => {
                    (Freshness::Missing, Some(why).filter(|why| !causes.contains(why)))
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
        Assessment { changes, ..Assessment::new(freshness, causes.join("; ")) }
    }
}
