//! The work on a plan's units, in parallel: fetching ahead, restoring, building and auditing.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use underpin_base::schedule::Schedule;
use underpin_base::{Error, Name, Result, Sha256, Task, files};

use super::compile::Compilation;
use super::freshness::{Assessment, Freshness, Needs};
use super::installer::{Installer, Outcome, Status, TRANSFERS_AT_ONCE};
use super::prefix::Prefix;
use super::versions::check_versions;
use crate::build::{Given, Runner};
use crate::fetch::{Fetched, Fetcher};
use crate::plan::{Machine, Recipe, Unit};
use crate::remote::Download;
use crate::sdk::Presence;

use crate::store::{Artifact, Cleanness, Lookup, output};

/// What a run knows of one unit.
struct Job<'a> {
    unit: &'a Unit,
    /// Taken by the thread that does the work. A fresh unit has none.
    pending: Mutex<Option<Assessment>>,
    missing: bool,
    /// Whether it may turn out to need no build, once its needs are there.
    waits_for_needs: bool,
    /// Of its output, where that is known.
    digest: OnceLock<Sha256>,
    download: OnceLock<Option<Download>>,
    source: OnceLock<Result<Fetched>>,
    outcome: OnceLock<Outcome>,
}

impl<'a> Job<'a> {
    fn new(unit: &'a Unit, outcome: OnceLock<Outcome>, pending: Option<Assessment>) -> Self {
        let missing = matches!(pending, Some(Assessment { freshness: Freshness::Missing, .. }));
        let waits_for_needs = pending.as_ref().is_some_and(|pending| pending.waits_for_needs);
        let output = outcome
            .get()
            .map(|outcome| &outcome.artifact.output)
            .or(pending.as_ref().and_then(Assessment::output));
        let digest = output.map(|output| output.digest().into()).unwrap_or_default();
        let (download, source) = Default::default();
        Self {
            unit,
            pending: Mutex::new(pending),
            missing,
            waits_for_needs,
            digest,
            download,
            source,
            outcome,
        }
    }

    fn is_pending(&self) -> bool {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner).is_some()
    }
}

struct Run<'a> {
    installer: &'a Installer<'a>,
    /// There is one whenever something has to be built.
    runner: Option<Runner<'a>>,
    jobs: &'a [Job<'a>],
    prefix: Option<&'a Prefix>,
}

/// The digests of a unit's direct needs, among the jobs of its machine.
fn digests(unit: &Unit, jobs: &[Job<'_>]) -> Vec<Option<Sha256>> {
    unit.needs.iter().map(|need| jobs[*need].digest.get().copied()).collect()
}

impl Installer<'_> {
    /// Returns an outcome for each of the target's units, in the plan's order.
    pub fn run(&self, prefix: Option<&Prefix>) -> Result<Vec<Outcome>> {
        check_versions(
            self.plan.all_deps(),
            prefix,
            files::folder_of(self.manifest),
            &self.fetcher,
        )?;
        let mut units: Vec<Job<'_>> = Vec::with_capacity(self.plan.units.len());
        for unit in &self.plan.units {
            units.push(self.job(unit, prefix, &digests(unit, &units))?);
        }
        let users = units.iter().filter(|job| job.missing).map(|job| job.unit);
        let jobs = self.tool_jobs(users.flat_map(|unit| unit.build_tools.clone()).collect())?;
        units.splice(..0, jobs);
        let jobs = self.finish(units, prefix)?.into_iter().skip(self.plan.tool_units.len());
        let outcomes = jobs.filter_map(|job| {
            let (outcome, dep) = (job.outcome.into_inner()?, &job.unit.dep);
            let copied = dep.compile().is_none() && !dep.in_place();
            Some(Outcome { status: if copied { Status::Found } else { outcome.status }, ..outcome })
        });
        let mut outcomes: Vec<Outcome> = outcomes.collect();
        output::drop_shared_indexes(
            outcomes.iter_mut().map(|outcome| &mut outcome.artifact.output),
        );
        Ok(outcomes)
    }

    /// The tools of one unit, with what they need.
    pub fn tools_of(&self, unit: &Unit) -> Result<Vec<(&Name, Artifact)>> {
        let mut jobs =
            self.finish(self.tool_jobs(BTreeSet::from_iter(unit.build_tools.clone()))?, None)?;
        let closure = self.plan.tool_closure(unit).into_iter();
        Ok(closure
            .filter_map(|index| {
                Some((&self.plan.tool_units[index].dep.name, jobs[index].outcome.take()?.artifact))
            })
            .collect())
    }

    /// A job for each tool. It has work only if a build that has to run wants the tool.
    fn tool_jobs(&self, mut wanted: BTreeSet<usize>) -> Result<Vec<Job<'_>>> {
        let units = &self.plan.tool_units;
        loop {
            let mut jobs: Vec<Job<'_>> = Vec::new();
            for (index, unit) in units.iter().enumerate().rev() {
                wanted.extend(wanted.contains(&index).then_some(&unit.needs).into_iter().flatten());
            }
            for (index, unit) in units.iter().enumerate() {
                jobs.push(match wanted.contains(&index) {
                    true => self.job(unit, None, &digests(unit, &jobs))?,
                    false => Job::new(unit, OnceLock::new(), None),
                });
            }
            // A tool that has to be built wants tools of its own.
            let known = wanted.len();
            wanted.extend(
                jobs.iter().filter(|job| job.missing).flat_map(|job| &job.unit.build_tools),
            );
            if wanted.len() == known {
                return Ok(jobs);
            }
        }
    }

    /// `jobs` start with one for each tool.
    fn finish<'a>(&self, jobs: Vec<Job<'a>>, prefix: Option<&Prefix>) -> Result<Vec<Job<'a>>> {
        let mut result = Ok(());
        if jobs.iter().any(Job::is_pending) {
            let runner = jobs.iter().any(|job| job.missing).then(|| self.runner()).transpose()?;
            result = Run { installer: self, runner, jobs: &jobs, prefix }.all();
        }
        // One failure is no reason for other machines to repeat the builds that succeeded.
        self.push(jobs.iter().filter_map(|job| Some((job.unit, job.outcome.get()?))).collect());
        result.map(|()| jobs)
    }

    fn job<'a>(&self, unit: &'a Unit, prefix: Option<&Prefix>, needs: &Needs) -> Result<Job<'a>> {
        let (outcome, pending) = match self.in_place(unit, prefix)? {
            Some(outcome) => (outcome.into(), None),
            None => match self.assess(unit, prefix, needs) {
                Assessment {
                    freshness: Freshness::Installed { artifact, audited: true },
                    reason,
                    ..
                } => (
                    Outcome { artifact, status: Status::Fresh, reason, cleanness: None }.into(),
                    None,
                ),
                assessment => (OnceLock::new(), Some(assessment)),
            },
        };
        Ok(Job::new(unit, outcome, pending))
    }
}

impl<'a> Run<'a> {
    /// Sources are fetched ahead, on threads of their own, while the builds go by the schedule.
    fn all(&self) -> Result<()> {
        let Self { installer, jobs, .. } = *self;
        let cost = |job: &Job<'_>| if job.missing { installer.estimate(job.unit) } else { 0 };
        let earlier = jobs.iter().map(|job| {
            let needs = job.unit.needs.iter().map(|need| self.first_of(job.unit.machine) + need);
            Vec::from_iter(needs.chain(job.unit.build_tools.iter().copied()))
        });
        let earlier: Vec<Vec<usize>> = earlier.collect();
        let costs: Vec<(u64, &[usize])> =
            jobs.iter().zip(&earlier).map(|(job, earlier)| (cost(job), &earlier[..])).collect();
        let schedule = Schedule::new(&costs, installer.options.keep_going);
        let mut wanted = schedule.by_urgency();
        wanted.retain(|&index| jobs[index].missing && !jobs[index].waits_for_needs);
        let next = AtomicUsize::new(0);
        let errors: Mutex<Vec<Error>> = Mutex::default();
        std::thread::scope(|scope| {
            for _ in 0..TRANSFERS_AT_ONCE.min(wanted.len().saturating_sub(1)) {
                scope.spawn(|| {
                    while let Some(&index) = wanted.get(next.fetch_add(1, Ordering::Relaxed)) {
                        if self.download(&jobs[index]).is_none() {
                            _ = self.source(&jobs[index]);
                        }
                    }
                });
            }
            // One build more than there are slots keeps a core busy while another waits for its source.
            schedule.run(if installer.jobs == 1 { 1 } else { installer.jobs + 1 }, |index| {
                let job = &jobs[index];
                let assessment = job.pending.lock().unwrap_or_else(PoisonError::into_inner).take();
                match assessment.map(|assessment| self.one(job, assessment)) {
                    Some(Ok(outcome)) => {
                        job.digest.get_or_init(|| outcome.artifact.output.digest());
                        job.outcome.set(outcome).is_ok()
                    }
                    Some(Err(error)) => {
                        let error = error.about(installer.title(job.unit));
                        errors.lock().unwrap_or_else(PoisonError::into_inner).push(error);
                        false
                    }
                    None => true,
                }
            });
            next.store(wanted.len(), Ordering::Relaxed);
        });
        installer
            .fetcher
            .reporter
            .conclude(errors.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    fn first_of(&self, machine: Machine) -> usize {
        if machine == Machine::Build { 0 } else { self.installer.plan.tool_units.len() }
    }

    fn artifacts(&self, machine: Machine, positions: Vec<usize>) -> Vec<(&'a Name, &'a Artifact)> {
        let jobs = positions.into_iter().map(|index| &self.jobs[self.first_of(machine) + index]);
        jobs.filter_map(|job| Some((&job.unit.dep.name, &job.outcome.get()?.artifact))).collect()
    }

    fn digests(&self, unit: &Unit) -> Vec<Option<Sha256>> {
        digests(unit, &self.jobs[self.first_of(unit.machine)..])
    }

    /// Whether all that a unit is built against is clean. That of a direct need covers the others.
    fn stands_on_clean(&self, unit: &Unit) -> bool {
        unit.needs.iter().map(|need| &self.jobs[self.first_of(unit.machine) + need]).all(|job| {
            let cleanness = job.outcome.get().and_then(|outcome| {
                let stored = || {
                    Some(
                        self.installer
                            .store()
                            .holding(job.unit.key, &outcome.artifact.output)?
                            .cleanness(),
                    )
                };
                outcome.cleanness.or_else(stored)
            });
            job.unit.dep.compile().is_none() || cleanness == Some(Cleanness::Clean)
        })
    }

    /// The remote cache is asked before the source, and often before the needs are there.
    fn download(&self, job: &'a Job<'a>) -> Option<&'a Download> {
        job.download
            .get_or_init(|| self.installer.download(job.unit, &self.digests(job.unit)))
            .as_ref()
    }

    fn source(&self, job: &'a Job<'a>) -> Result<&'a Fetched> {
        let fetch = || self.installer.fetch(job.unit, &self.installer.task(job.unit));
        job.source.get_or_init(fetch).as_ref().map_err(Error::clone)
    }

    fn one(&self, job: &'a Job<'a>, mut assessment: Assessment) -> Result<Outcome> {
        let (installer, unit, digests) = (self.installer, job.unit, self.digests(job.unit));
        if assessment.waits_for_needs {
            assessment = installer.assess(
                unit,
                self.prefix.filter(|_| unit.machine == Machine::Target),
                &digests,
            );
        }
        let Assessment { freshness, reason, .. } = assessment;
        let (task, store) = (installer.task(unit), installer.store());
        let needs = self.artifacts(unit.machine, installer.plan.closure(unit));
        let entry = match freshness {
            Freshness::Installed { artifact, .. } => {
                installer.audit(unit, &artifact, &needs, &task)?;
                return Ok(Outcome { artifact, status: Status::Fresh, reason, cleanness: None });
            }
            Freshness::Stored(entry) => entry,
            Freshness::Missing => {
                let Fetcher { cache, reporter, .. } = installer.fetcher;
                let _lock = cache.lock(&unit.key.to_string(), &installer.title(unit), reporter)?;
                // Another run may have built it meanwhile.
                match store.look_up(unit.key, |entry| installer.why_unusable(unit, entry, &digests))
                {
                    Lookup::Found(entry)
                        if unit.dep.is_cacheable() && !installer.is_rebuilt(unit) =>
                    {
                        entry
                    }
                    _ => return self.make(job, reason, &needs, &task),
                }
            }
        };
        installer.check_version(unit, &entry, &task)?;
        let cleanness = Some(entry.cleanness());
        let artifact = store.take(entry)?;
        installer.audit(unit, &artifact, &needs, &task)?;
        task.note(format!("restored from the cache ({reason})"));
        Ok(Outcome { artifact, status: Status::Restored, reason, cleanness })
    }

    /// Fills the store's entry. The caller holds the key's lock.
    fn make(
        &self,
        job: &'a Job<'a>,
        reason: String,
        needs: &[(&Name, &Artifact)],
        task: &Task<'_>,
    ) -> Result<Outcome> {
        let (installer, unit, digests) = (self.installer, job.unit, self.digests(job.unit));
        let is_outdated = |early: &&Download| {
            installer.why_outdated(unit, &early.entry.output, &digests).is_some()
        };
        let again =
            self.download(job).filter(is_outdated).map(|_| installer.download(unit, &digests));
        if let Some(download) = again.as_ref().map_or(self.download(job), Option::as_ref)
            && let Some(artifact) = installer.restore(unit, download, needs, &digests, task)?
        {
            task.note(format!("restored from the remote cache ({reason})"));
            return Ok(Outcome {
                artifact,
                status: Status::Restored,
                reason,
                cleanness: Some(Cleanness::Clean),
            });
        }
        task.note(format!("building ({reason})"));
        let (artifact, cleanness) =
            match (&unit.dep.recipe, &self.runner) {
                (Recipe::Compile(recipe), Some(runner)) => {
                    let tools = self.artifacts(Machine::Build, installer.plan.tool_closure(unit));
                    let (given, on_clean) =
                        (Given { needs: needs.to_vec(), tools }, self.stands_on_clean(unit));
                    Compilation { installer, unit, recipe, given, digests: &digests, on_clean }
                        .run(runner, self.source(job)?, task)?
                }
                (Recipe::Unpack(spec, _), _) => {
                    (installer.unpack_sdk(unit, spec, self.source(job)?, task)?, Cleanness::Clean)
                }
                (Recipe::Sdk(_, Presence::Found(sdk)), _) => {
                    (installer.copy_sdk(unit, sdk, task)?, Cleanness::Clean)
                }
                _ => return Err(Error::new("no build was planned")),
            };
        Ok(Outcome { artifact, status: Status::Built, reason, cleanness: Some(cleanness) })
    }
}
