//! Where a dependency is before anything is done: in the prefix, in the store, or to be built, and why.

use std::path::PathBuf;
use std::time::Duration;

use underpin_base::{Name, Result, Sha256, files};

use super::installer::Installer;
use super::prefix::{Installed, Prefix};
use crate::need_files::NeedFiles;
use crate::plan::{Machine, Unit};
use crate::store::input::{self, Change};
use crate::store::{Answers, Artifact, Entry, EntryFolder, Input, Lookup, Output, Reads};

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

impl Assessment {
    fn new(freshness: Freshness, reason: impl Into<String>) -> Self {
        Self { freshness, changes: Vec::new(), reason: reason.into() }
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

type Difference<'a> = Box<dyn Fn(&Answers) -> Option<String> + 'a>;

/// What a unit is built against.
pub(super) struct Needs<'a> {
    /// The digest of each direct need, by name.
    digests: Vec<(Name, Sha256)>,
    /// It is asked only when a digest has changed.
    difference: Difference<'a>,
}

impl Needs<'_> {
    /// Notes in a result that it fits these needs, as a new build of it would. Says which of them it was not built against.
    pub(super) fn adopt(&self, output: &mut Output) -> Option<String> {
        let reads = output.reads.as_mut()?;
        let old = std::mem::replace(&mut reads.needs, self.digests.clone());
        let (name, _) = self.digests.iter().find(|need| !old.contains(need))?;
        Some(kept_because(name))
    }
}

fn kept_because(need: &Name) -> String {
    format!("kept: {need} has changed, but not in an interface or a file that this build has used")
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

    /// Whether others will rely on the result. A tool's users do, and their records do not show how it was built.
    pub(super) fn is_shared_on(&self, unit: &Unit) -> bool {
        self.options.only_clean || self.fetcher.remote.pushes() || unit.machine == Machine::Build
    }

    /// Whether this run takes no result of a reused build tree.
    pub(super) fn wants_clean(&self, unit: &Unit) -> bool {
        unit.dep.compile().is_some_and(|recipe| !recipe.incremental || self.is_shared_on(unit))
    }

    /// `result` gives the output and the digest of a unit of the same machine. `None` if a need has none yet.
    pub(super) fn needs<'a>(
        &'a self,
        unit: &'a Unit,
        result: impl Fn(usize) -> Option<(&'a Output, Sha256)> + 'a,
    ) -> Option<Needs<'a>> {
        let name = |index: usize| &self.plan.units_for(unit.machine)[index].dep.name;
        let digests = unit.needs.iter().map(|&need| Some((name(need).clone(), result(need)?.1)));
        let mut digests: Vec<(Name, Sha256)> = digests.collect::<Option<_>>()?;
        digests.sort();
        digests.dedup();
        let difference = move |answers: &Answers| {
            let all = self.plan.closure(unit).into_iter();
            NeedFiles(all.filter_map(|need| Some((name(need), result(need)?.0))).collect())
                .difference(answers)
        };
        Some(Needs { digests, difference: Box::new(difference) })
    }

    /// Why a build here and now could give something else under the same key, if it could.
    pub(super) fn why_outdated(
        &self,
        unit: &Unit,
        reads: Option<&Reads>,
        needs: Option<&Needs<'_>>,
    ) -> Option<String> {
        unit.dep.compile()?;
        let Some(reads) = reads else {
            return Some("the cached build has no record of what it read".to_owned());
        };
        self.host_files.difference(reads, &unit.toolchain).or_else(|| {
            let needs = needs?;
            let (changed, _) = needs.digests.iter().find(|need| !reads.needs.contains(need))?;
            match &reads.need_files {
                Some(answers) => (needs.difference)(answers),
                None => Some(format!("the files of {changed} changed")),
            }
        })
    }

    /// Why an entry cannot serve this run, if it cannot.
    pub(super) fn why_unusable(
        &self,
        unit: &Unit,
        entry: &Entry,
        needs: Option<&Needs<'_>>,
    ) -> Option<String> {
        self.why_outdated(unit, entry.output.reads.as_ref(), needs).or_else(|| {
            if !self.fetcher.remote.trusts(entry) {
                return Some("no trusted key signed the cached build".to_owned());
            }
            (!entry.clean && self.wants_clean(unit))
                .then(|| "the cached build was incremental".to_owned())
        })
    }

    /// Puts a new entry in the store, in the place of the variant that fits this machine. The caller holds the key's lock.
    pub(super) fn keep(
        &self,
        unit: &Unit,
        made: &EntryFolder,
        entry: Entry,
        needs: Option<&Needs<'_>>,
    ) -> Result<Artifact> {
        let fits =
            |old: &Entry| self.why_outdated(unit, old.output.reads.as_ref(), needs).is_none();
        self.store().insert(made, entry, fits)
    }

    /// What a run would find for the target's units, as far as that can be told without one.
    pub fn assess_all(&self, prefix: Option<&Prefix>) -> Vec<Assessment> {
        let mut all = Vec::new();
        let mut results: Vec<Option<(Output, Sha256)>> = Vec::new();
        for unit in &self.plan.units {
            let needs = self.needs(unit, |need| {
                results[need].as_ref().map(|(output, digest)| (output, *digest))
            });
            let mut assessment = self.assess(unit, prefix, needs.as_ref());
            drop(needs);
            let unknown = unit.needs.iter().find(|need| results[**need].is_none());
            if let (Some(&need), Some(_)) = (unknown, unit.dep.compile().and(assessment.output())) {
                let need = &self.plan.units[need].dep.name;
                let reason =
                    format!("{need} is built again, and what this build read of it may change");
                assessment = Assessment::new(Freshness::Missing, reason);
            }
            let in_place = self.output_in_place(unit).ok().flatten();
            let output = in_place.or_else(|| assessment.output().cloned());
            let digest = output.as_ref().map(Output::digest);
            results.push(output.zip(digest));
            all.push(assessment);
        }
        all
    }

    /// Says why a result in the prefix has been kept, if it was built against other needs than it has now.
    pub fn why_kept(&self, unit: &Unit, output: &Output) -> Option<String> {
        let (then, now) =
            (self.store().record_of(unit.key, output)?.output.reads?, output.reads.as_ref()?);
        let (name, _) = now.needs.iter().find(|need| !then.needs.contains(need))?;
        Some(kept_because(name))
    }

    /// Whether the prefix's copy is as clean and as trusted as this run wants it, which only the store says.
    /// A push also takes its entry from there.
    fn may_stay(&self, unit: &Unit, installed: &Installed) -> bool {
        let (store, remote) = (self.store(), self.fetcher.remote);
        if self.wants_clean(unit) && (self.is_shared_on(unit) || !installed.from_scratch) {
            let entry = store.holding(unit.key, &installed.output);
            return entry.is_some_and(|entry| entry.clean && remote.trusts(&entry));
        }
        !remote.checks_signatures()
            || unit.dep.compile().is_none()
            || store
                .record_of(unit.key, &installed.output)
                .is_some_and(|entry| remote.trusts(&entry))
    }

    /// Without `needs`, it is taken for granted that they fit.
    pub(super) fn assess(
        &self,
        unit: &Unit,
        prefix: Option<&Prefix>,
        needs: Option<&Needs<'_>>,
    ) -> Assessment {
        if !unit.dep.is_cacheable() {
            return Assessment::new(Freshness::Missing, "coverage needs its build folder");
        }
        if self.is_rebuilt(unit) {
            return Assessment::new(Freshness::Missing, "--rebuild was given");
        }
        let installed = prefix.and_then(|prefix| Some((prefix, prefix.installed(&unit.dep.name)?)));
        let (mut causes, mut is_outdated) = (Vec::new(), false);
        if let Some((prefix, installed)) =
            installed.filter(|(_, installed)| installed.key == unit.key)
        {
            match self.why_outdated(unit, installed.output.reads.as_ref(), needs) {
                Some(why) => (causes, is_outdated) = (vec![why], true),
                None if !self.may_stay(unit, installed) => {}
                None => match prefix.verify(installed, self.fetcher.digests) {
                    Ok(mut artifact) => {
                        let kept = needs.and_then(|needs| needs.adopt(&mut artifact.output));
                        let audited = installed.policy == unit.dep.policy && kept.is_none();
                        return Assessment::new(
                            Freshness::Installed { artifact, audited },
                            kept.as_deref().unwrap_or("up to date"),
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
                Lookup::Found(mut entry) => {
                    needs.inspect(|needs| _ = needs.adopt(&mut entry.output));
                    (
                        Freshness::Stored(entry),
                        causes.is_empty().then(|| "not in the prefix".to_owned()),
                    )
                }
                // What is wrong with still older variants would only confuse.
                Lookup::Unusable(why) => (Freshness::Missing, (!is_outdated).then_some(why)),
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
