//! The work on a plan's units, in parallel: fetching ahead, restoring, building and auditing.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Instant;

use underpin_base::schedule::Schedule;
use underpin_base::{Error, Name, Result, Task};

use super::freshness::{Assessment, Freshness};
use super::installer::{Installer, Outcome, Status, TRANSFERS_AT_ONCE};
use super::prefix::Prefix;
use crate::build::{Given, Goal, Runner};
use crate::fetch::{Fetched, Fetcher};
use crate::plan::{Compile, Machine, Recipe, Unit};
use crate::remote::Download;
use crate::sdk::Presence;
use crate::stage;
use crate::store::{Artifact, EntryFolder, Lookup, output};

/// What a run knows of one unit.
struct Job<'a> {
    unit: &'a Unit,
    /// Taken by the thread that does the work. A fresh unit has none.
    pending: Mutex<Option<Assessment>>,
    missing: bool,
    download: OnceLock<Option<Download>>,
    source: OnceLock<Result<Fetched>>,
    outcome: OnceLock<Outcome>,
}

impl<'a> Job<'a> {
    fn new(unit: &'a Unit, outcome: OnceLock<Outcome>, pending: Option<Assessment>) -> Self {
        let missing = matches!(pending, Some(Assessment { freshness: Freshness::Missing, .. }));
        let (download, source) = Default::default();
        Self { unit, pending: Mutex::new(pending), missing, download, source, outcome }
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
}

impl Installer<'_> {
    /// Returns an outcome for each of the target's units, in the plan's order.
    pub fn run(&self, prefix: Option<&Prefix>) -> Result<Vec<Outcome>> {
        let units = self.plan.units.iter().map(|unit| self.job(unit, prefix));
        let units: Vec<Job<'_>> = units.collect::<Result<_>>()?;
        let users = units.iter().filter(|job| job.missing).map(|job| job.unit);
        let mut jobs = self.tool_jobs(users.flat_map(|unit| unit.build_tools.clone()).collect())?;
        jobs.extend(units);
        let jobs = self.finish(jobs)?.into_iter().skip(self.plan.tool_units.len());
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
            self.finish(self.tool_jobs(BTreeSet::from_iter(unit.build_tools.clone()))?)?;
        let closure = self.plan.tool_closure(unit).into_iter();
        Ok(closure
            .filter_map(|index| {
                Some((&self.plan.tool_units[index].dep.name, jobs[index].outcome.take()?.artifact))
            })
            .collect())
    }

    /// A job for each tool. It has work only if a build that has to run wants the tool.
    fn tool_jobs(&self, mut wanted: BTreeSet<usize>) -> Result<Vec<Job<'_>>> {
        let mut jobs = Vec::new();
        for (index, unit) in self.plan.tool_units.iter().enumerate().rev() {
            let job = if wanted.contains(&index) {
                self.job(unit, None)?
            } else {
                Job::new(unit, OnceLock::new(), None)
            };
            wanted.extend(
                unit.needs.iter().filter(|_| job.is_pending() || job.outcome.get().is_some()),
            );
            wanted.extend(unit.build_tools.iter().filter(|_| job.missing));
            jobs.push(job);
        }
        jobs.reverse();
        Ok(jobs)
    }

    /// `jobs` start with one for each tool.
    fn finish<'a>(&self, jobs: Vec<Job<'a>>) -> Result<Vec<Job<'a>>> {
        let mut result = Ok(());
        if jobs.iter().any(Job::is_pending) {
            let runner = jobs.iter().any(|job| job.missing).then(|| self.runner()).transpose()?;
            result = Run { installer: self, runner, jobs: &jobs }.all();
        }
        // One failure is no reason for other machines to repeat the builds that succeeded.
        self.push(
            jobs.iter().filter_map(|job| Some((job.unit, job.outcome.get()?.status))).collect(),
        );
        result.map(|()| jobs)
    }

    fn job<'a>(&self, unit: &'a Unit, prefix: Option<&Prefix>) -> Result<Job<'a>> {
        let (outcome, pending) = match self.in_place(unit, prefix)? {
            Some(outcome) => (outcome.into(), None),
            None => match self.assess(unit, prefix) {
                Assessment {
                    freshness: Freshness::Installed { artifact, audited: true },
                    reason,
                    ..
                } => (Outcome { artifact, status: Status::Fresh, reason }.into(), None),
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
        wanted.retain(|&index| jobs[index].missing);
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
                    Some(Ok(outcome)) => job.outcome.set(outcome).is_ok(),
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

    /// The remote cache is asked once, and before the source.
    fn download(&self, job: &'a Job<'a>) -> Option<&'a Download> {
        job.download.get_or_init(|| self.installer.download(job.unit)).as_ref()
    }

    fn source(&self, job: &'a Job<'a>) -> Result<&'a Fetched> {
        let fetch = || self.installer.fetch(job.unit, &self.installer.task(job.unit));
        job.source.get_or_init(fetch).as_ref().map_err(Error::clone)
    }

    fn one(
        &self,
        job: &'a Job<'a>,
        Assessment { freshness, reason, .. }: Assessment,
    ) -> Result<Outcome> {
        let (installer, unit) = (self.installer, job.unit);
        let (task, store) = (installer.task(unit), installer.store());
        let needs = self.artifacts(unit.machine, installer.plan.closure(unit));
        let entry = match freshness {
            Freshness::Installed { artifact, .. } => {
                installer.audit(unit, &artifact, &needs, &task)?;
                return Ok(Outcome { artifact, status: Status::Fresh, reason });
            }
            Freshness::Stored(entry) => entry,
            Freshness::Missing => {
                let Fetcher { cache, reporter, .. } = installer.fetcher;
                let _lock = cache.lock(&unit.key.to_string(), &installer.title(unit), reporter)?;
                // Another run may have built it meanwhile.
                match store.look_up(unit.key) {
                    Lookup::Found(entry)
                        if unit.dep.is_cacheable()
                            && installer.why_unusable(unit, &entry).is_none() =>
                    {
                        entry
                    }
                    _ => return self.make(job, reason, &needs, &task),
                }
            }
        };
        let artifact = store.take(entry)?;
        installer.audit(unit, &artifact, &needs, &task)?;
        task.note(format!("restored from the cache ({reason})"));
        Ok(Outcome { artifact, status: Status::Restored, reason })
    }

    /// Fills the store's entry. The caller holds the key's lock.
    fn make(
        &self,
        job: &'a Job<'a>,
        reason: String,
        needs: &[(&Name, &Artifact)],
        task: &Task<'_>,
    ) -> Result<Outcome> {
        let (installer, unit) = (self.installer, job.unit);
        if let Some(download) = self.download(job)
            && let Some(artifact) = installer.restore(unit, download, needs, task)?
        {
            task.note(format!("restored from the remote cache ({reason})"));
            return Ok(Outcome { artifact, status: Status::Restored, reason });
        }
        task.note(format!("building ({reason})"));
        let artifact = match (&unit.dep.recipe, &self.runner) {
            (Recipe::Compile(recipe), Some(runner)) => {
                self.compile(job, recipe, runner, needs, task)?
            }
            (Recipe::Unpack(spec, _), _) => {
                installer.unpack_sdk(unit, spec, self.source(job)?, task)?
            }
            (Recipe::Sdk(_, Presence::Found(sdk)), _) => installer.copy_sdk(unit, sdk, task)?,
            _ => return Err(Error::new("no build was planned")),
        };
        Ok(Outcome { artifact, status: Status::Built, reason })
    }

    fn compile(
        &self,
        job: &'a Job<'a>,
        recipe: &Compile,
        runner: &Runner<'_>,
        needs: &[(&Name, &Artifact)],
        task: &Task<'_>,
    ) -> Result<Artifact> {
        let (installer, unit) = (self.installer, job.unit);
        let fetched = self.source(job)?;
        installer.provide(&unit.toolchain)?;
        let started = Instant::now();
        let tools = self.artifacts(Machine::Build, installer.plan.tool_closure(unit));
        let built = runner.build(
            unit,
            Goal::Install,
            fetched,
            &Given { needs: needs.to_vec(), tools },
            task,
        )?;
        task.step("strip and audit");
        let scratch = installer.fetcher.cache.scratch()?;
        let made = EntryFolder(scratch.path().join("entry"));
        let staged = stage::stage(unit, recipe, &built, needs, &made, task)?;
        installer.audit(unit, &staged, needs, task)?;
        let artifact =
            installer.store().insert(&made, made.record(unit.key, staged.output, built.clean)?)?;
        installer.note_build(unit, built.clean.then(|| started.elapsed()));
        task.note(format!("built in {:.1} s", started.elapsed().as_secs_f64()));
        Ok(artifact)
    }
}
