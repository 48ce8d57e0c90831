//! The work on a plan's units, in parallel: fetching ahead, restoring, building and auditing.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Instant;

use underpin_base::schedule::Schedule;
use underpin_base::{Error, Name, Result, Task};

use super::freshness::{Assessment, Freshness};
use super::installer::{Installer, Outcome, Status, TRANSFERS_AT_ONCE};
use super::prefix::Prefix;
use crate::build::{Goal, Runner};
use crate::fetch::{Fetched, Fetcher};
use crate::plan::{Compile, Recipe, Unit};
use crate::remote::Download;
use crate::sdk::Presence;
use crate::stage;
use crate::store::{Artifact, EntryFolder, Lookup};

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

struct Run<'a> {
    installer: &'a Installer<'a>,
    /// There is one whenever something has to be built.
    runner: Option<Runner<'a>>,
    jobs: &'a [Job<'a>],
}

impl Installer<'_> {
    /// Returns an outcome for each unit of the plan, in its order.
    pub fn run(&self, prefix: Option<&Prefix>) -> Result<Vec<Outcome>> {
        let jobs: Vec<Job<'_>> =
            self.plan.units.iter().map(|unit| self.job(unit, prefix)).collect::<Result<_>>()?;
        let mut result = Ok(());
        if jobs.iter().any(|job| job.outcome.get().is_none()) {
            let runner = jobs.iter().any(|job| job.missing).then(|| self.runner()).transpose()?;
            result = Run { installer: self, runner, jobs: &jobs }.all();
        }
        // One failure is no reason for other machines to repeat the builds that succeeded.
        self.push(
            jobs.iter().filter_map(|job| Some((job.unit, job.outcome.get()?.status))).collect(),
        );
        result?;
        let outcomes = jobs.into_iter().filter_map(|job| {
            let (outcome, dep) = (job.outcome.into_inner()?, &job.unit.dep);
            let copied = dep.compile().is_none() && !dep.in_place();
            Some(Outcome { status: if copied { Status::Found } else { outcome.status }, ..outcome })
        });
        Ok(outcomes.collect())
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
        let missing = matches!(pending, Some(Assessment { freshness: Freshness::Missing, .. }));
        let (download, source) = Default::default();
        Ok(Job { unit, pending: Mutex::new(pending), missing, download, source, outcome })
    }
}

impl<'a> Run<'a> {
    /// Sources are fetched ahead, on threads of their own, while the builds go by the schedule.
    fn all(&self) -> Result<()> {
        let Self { installer, jobs, .. } = *self;
        let cost = |job: &Job<'_>| if job.missing { installer.estimate(job.unit) } else { 0 };
        let costs: Vec<(u64, &[usize])> =
            jobs.iter().map(|job| (cost(job), &job.unit.needs[..])).collect();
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
                        let error = error.about(job.unit.dep.title());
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
        let closure = installer.plan.closure(unit).into_iter().map(|need| &self.jobs[need]);
        let needs: Vec<(&Name, &Artifact)> = closure
            .filter_map(|need| Some((&need.unit.dep.name, &need.outcome.get()?.artifact)))
            .collect();
        let entry = match freshness {
            Freshness::Installed { artifact, .. } => {
                installer.audit(unit, &artifact, &needs, &task)?;
                return Ok(Outcome { artifact, status: Status::Fresh, reason });
            }
            Freshness::Stored(entry) => entry,
            Freshness::Missing => {
                let Fetcher { cache, reporter, .. } = installer.fetcher;
                let _lock = cache.lock(&unit.key.to_string(), &unit.dep.title(), reporter)?;
                // Another run may have built it meanwhile.
                match store.look_up(unit.key) {
                    Lookup::Found(entry)
                        if unit.dep.is_cacheable() && installer.why_unusable(&entry).is_none() =>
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
        let started = Instant::now();
        let built = runner.build(unit, Goal::Install, fetched, needs, task)?;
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
