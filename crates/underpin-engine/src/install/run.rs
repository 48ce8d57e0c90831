//! The work on a plan's units, in parallel. Each is decided on once, when its needs are done.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use underpin_base::schedule::Schedule;
use underpin_base::{Error, Name, Result, Task, error, files};

use super::compile::Compilation;
use super::freshness::{Assessment, Freshness, Needs};
use super::installer::{Installer, Outcome, Status, TRANSFERS_AT_ONCE};
use super::prefix::Prefix;
use super::versions::check_versions;
use crate::fetch::{Fetched, Fetcher};
use crate::plan::{Machine, Recipe, Unit};
use crate::runner::{Given, Runner};
use crate::sdk::Presence;
use crate::store::{Artifact, Lookup, output};

/// What a run knows of one unit.
struct Job<'a> {
    unit: &'a Unit,
    source: OnceLock<Result<Fetched>>,
    outcome: OnceLock<Result<Outcome>>,
}

impl Job<'_> {
    fn done(&self) -> Option<&Outcome> {
        self.outcome.get()?.as_ref().ok()
    }
}

struct Run<'a> {
    installer: &'a Installer<'a>,
    prefix: Option<&'a Prefix>,
    /// The first build makes it.
    runner: OnceLock<Result<Runner<'a>>>,
    units: Vec<Job<'a>>,
    /// A tool is worked on only when a build asks for it.
    tools: Vec<Job<'a>>,
    building: AtomicUsize,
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
        self.prepare_toolkits()?;
        let run = Run::new(self, prefix);
        let result = run.all();
        // One failure is no reason for other machines to repeat the builds that succeeded.
        run.push();
        result?;
        let mut outcomes = Vec::new();
        for Job { unit, outcome, .. } in run.units {
            let Some(mut outcome) = outcome.into_inner().transpose()? else { continue };
            if unit.dep.compile().is_none() && !unit.dep.in_place() {
                outcome.status = Status::Found;
            }
            outcomes.push(outcome);
        }
        output::drop_shared_indexes(
            outcomes.iter_mut().map(|outcome| &mut outcome.artifact.output),
        );
        Ok(outcomes)
    }

    /// The tools of one unit, with what they need.
    pub fn tools_of(&self, unit: &Unit) -> Result<Vec<(&Name, Artifact)>> {
        let run = Run::new(self, None);
        let tools = run.tools_of(unit)?.into_iter().map(|(name, tool)| (name, tool.clone()));
        let tools = tools.collect();
        run.push();
        Ok(tools)
    }
}

impl<'a> Run<'a> {
    fn new(installer: &'a Installer<'a>, prefix: Option<&'a Prefix>) -> Self {
        let jobs = |units: &'a [Unit]| {
            Vec::from_iter(units.iter().map(|unit| Job {
                unit,
                source: OnceLock::new(),
                outcome: OnceLock::new(),
            }))
        };
        let (units, tools) = (jobs(&installer.plan.units), jobs(&installer.plan.tool_units));
        Self { installer, prefix, runner: OnceLock::new(), units, tools, building: 0.into() }
    }

    fn push(&self) {
        let jobs = self.tools.iter().chain(&self.units);
        self.installer.push(jobs.filter_map(|job| Some((job.unit, job.done()?))).collect());
    }

    /// Whether this machine has no result under the unit's key.
    fn is_new(&self, unit: &Unit) -> bool {
        let installed = self.prefix.and_then(|prefix| prefix.installed(&unit.dep.name));
        installed.is_none_or(|old| old.key != unit.key) && !self.installer.store().knows(unit.key)
    }

    /// The sources that are sure to be needed are fetched ahead, on threads of their own.
    fn all(&self) -> Result<()> {
        let Self { installer, units, .. } = self;
        let Fetcher { reporter, remote, .. } = installer.fetcher;
        let is_new = Vec::from_iter(units.iter().map(|job| self.is_new(job.unit)));
        let costs = units.iter().zip(&is_new).map(|(Job { unit, .. }, is_new)| {
            (if *is_new { installer.estimate(unit) } else { 0 }, &unit.needs[..])
        });
        let schedule = Schedule::new(&Vec::from_iter(costs), installer.options.keep_going);
        let mut ahead = schedule.by_urgency();
        ahead.retain(|&index| {
            let dep = &units[index].unit.dep;
            is_new[index] && dep.source().is_some() && !dep.in_place() && !remote.is_read()
        });
        let next = AtomicUsize::new(0);
        // Each with whether it has been shown.
        let failures: Mutex<Vec<(Error, &Name, bool)>> = Mutex::default();
        std::thread::scope(|scope| {
            for _ in 0..TRANSFERS_AT_ONCE.min(ahead.len().saturating_sub(1)) {
                scope.spawn(|| {
                    while let Some(&index) = ahead.get(next.fetch_add(1, Ordering::Relaxed)) {
                        _ = self.source(&units[index]);
                    }
                });
            }
            // One build more than there are slots keeps a core busy while another waits for its source.
            schedule.run(if installer.jobs == 1 { 1 } else { installer.jobs + 1 }, |index| {
                let Err(error) = self.outcome(&units[index]) else { return true };
                // The other builds may take long.
                let goes_on = self.building.load(Ordering::Relaxed) > 0
                    || installer.options.keep_going
                        && units.iter().any(|job| job.outcome.get().is_none());
                if goes_on {
                    reporter.error(&error);
                }
                let failure = (error, &units[index].unit.dep.name, goes_on);
                failures.lock().unwrap_or_else(PoisonError::into_inner).push(failure);
                false
            });
            next.store(ahead.len(), Ordering::Relaxed);
        });
        let failures = failures.into_inner().unwrap_or_else(PoisonError::into_inner);
        let names = Vec::from_iter(failures.iter().map(|(_, name, _)| name.as_str())).join(", ");
        let has_shown = failures.iter().any(|(.., is_shown)| *is_shown);
        let summary = has_shown.then(|| error!("{names} failed, as shown above"));
        let unshown = failures.into_iter().filter(|(.., is_shown)| !is_shown);
        reporter.conclude(unshown.map(|(error, ..)| error).chain(summary).collect())
    }

    fn jobs(&self, machine: Machine) -> &[Job<'a>] {
        if machine == Machine::Build { &self.tools } else { &self.units }
    }

    /// Its needs are done.
    fn outcome<'r>(&'r self, job: &'r Job<'a>) -> Result<&'r Outcome> {
        let work = || self.one(job).map_err(|error| error.about(self.installer.title(job.unit)));
        job.outcome.get_or_init(work).as_ref().map_err(Error::clone)
    }

    fn artifacts(&self, machine: Machine, positions: Vec<usize>) -> Vec<(&'a Name, &Artifact)> {
        let jobs = positions.into_iter().map(|index| &self.jobs(machine)[index]);
        jobs.filter_map(|job| Some((&job.unit.dep.name, &job.done()?.artifact))).collect()
    }

    fn tools_of(&self, unit: &Unit) -> Result<Vec<(&'a Name, &Artifact)>> {
        let closure = self.installer.plan.tool_closure(unit);
        closure.iter().rev().try_for_each(|&index| self.outcome(&self.tools[index]).map(drop))?;
        Ok(self.artifacts(Machine::Build, closure))
    }

    fn source<'r>(&self, job: &'r Job<'a>) -> Result<&'r Fetched> {
        let fetch = || self.installer.fetch(job.unit, &self.installer.task(job.unit));
        job.source.get_or_init(fetch).as_ref().map_err(Error::clone)
    }

    fn one(&self, job: &Job<'a>) -> Result<Outcome> {
        let (installer, unit) = (self.installer, job.unit);
        let prefix = self.prefix.filter(|_| unit.machine == Machine::Target);
        if let Some(outcome) = installer.in_place(unit, prefix)? {
            return Ok(outcome);
        }
        let result = |need: usize| {
            self.jobs(unit.machine)[need].done().map(|done| (&done.artifact.output, done.digest))
        };
        let needs = installer.needs(unit, result).ok_or_else(|| Error::new("a need has failed"))?;
        let Assessment { freshness, reason, .. } = installer.assess(unit, prefix, Some(&needs));
        let (task, store) = (installer.task(unit), installer.store());
        let audit = |artifact: &Artifact| {
            let needs = self.artifacts(unit.machine, installer.plan.closure(unit));
            installer.audit(unit, artifact, &needs, &task)
        };
        let entry = match freshness {
            Freshness::Installed { artifact, audited } => {
                if !audited {
                    audit(&artifact)?;
                }
                return Ok(Outcome::new(artifact, Status::Fresh, reason));
            }
            Freshness::Stored(entry) => entry,
            Freshness::Missing => {
                let Fetcher { cache, reporter, .. } = installer.fetcher;
                let _lock = cache.lock(&unit.key.to_string(), &installer.title(unit), reporter)?;
                // Another run may have built it meanwhile.
                match store
                    .look_up(unit.key, |entry| installer.why_unusable(unit, entry, Some(&needs)))
                {
                    Lookup::Found(entry)
                        if unit.dep.is_cacheable() && !installer.is_rebuilt(unit) =>
                    {
                        entry
                    }
                    _ => {
                        self.building.fetch_add(1, Ordering::Relaxed);
                        let made = self.make(job, reason, &needs, &task);
                        self.building.fetch_sub(1, Ordering::Relaxed);
                        return made;
                    }
                }
            }
        };
        installer.check_version(unit, &entry, &task)?;
        let mut artifact = store.take(entry)?;
        needs.adopt(&mut artifact.output);
        audit(&artifact)?;
        task.note(format!("restored from the cache ({reason})"));
        Ok(Outcome::new(artifact, Status::Restored, reason))
    }

    /// Fills the store's entry. The caller holds the key's lock.
    fn make(
        &self,
        job: &Job<'a>,
        reason: String,
        against: &Needs<'_>,
        task: &Task<'_>,
    ) -> Result<Outcome> {
        let (installer, unit) = (self.installer, job.unit);
        let needs = self.artifacts(unit.machine, installer.plan.closure(unit));
        if let Some(download) = installer.download(unit, against)
            && let Some(mut artifact) = installer.restore(unit, &download, &needs, against, task)?
        {
            against.adopt(&mut artifact.output);
            task.note(format!("restored from the remote cache ({reason})"));
            return Ok(Outcome::new(artifact, Status::Restored, reason));
        }
        let tools = self.tools_of(unit)?;
        task.note(format!("building ({reason})"));
        let artifact = match &unit.dep.recipe {
            Recipe::Compile(recipe) => {
                let runner = self.runner.get_or_init(|| installer.runner());
                let runner = runner.as_ref().map_err(Error::clone)?;
                let given = Given { needs, tools };
                let compilation = Compilation { installer, unit, recipe, given, needs: against };
                compilation.run(runner, self.source(job)?, task)?
            }
            Recipe::Unpack(spec, _) => installer.unpack_sdk(unit, spec, self.source(job)?, task)?,
            Recipe::Conda(spec, pinned) => {
                installer.copy_unpacked(unit, spec, &pinned.root, task)?
            }
            Recipe::Sdk(_, Presence::Found(sdk)) => {
                installer.copy_sdk(unit, sdk, &sdk.root, task)?
            }
            Recipe::Sdk(..) => return Err(Error::new("no build was planned")),
        };
        Ok(Outcome::new(artifact, Status::Built, reason))
    }
}
