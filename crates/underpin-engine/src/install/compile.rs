//! Takes one unit from its source to an audited entry in the store.

use std::time::Instant;

use underpin_base::digests::changed_during_run;
use underpin_base::{Result, Task, files};

use super::freshness::Needs;
use super::installer::Installer;
use crate::fetch::Fetched;
use crate::plan::{Compile, Unit};
use crate::runner::{Built, Given, Goal, Reuse, Runner};
use crate::stage;
use crate::store::{Artifact, EntryFolder};

pub(super) struct Compilation<'a> {
    pub(super) installer: &'a Installer<'a>,
    pub(super) unit: &'a Unit,
    pub(super) recipe: &'a Compile,
    pub(super) given: Given<'a>,
    pub(super) needs: &'a Needs<'a>,
}

impl Compilation<'_> {
    /// The caller holds the key's lock.
    pub(super) fn run(
        &self,
        runner: &Runner<'_>,
        fetched: &Fetched,
        task: &Task<'_>,
    ) -> Result<Artifact> {
        let Self { installer, unit, recipe, given, .. } = self;
        installer.provide(&unit.toolchain)?;
        let started = Instant::now();
        let built = self.build(runner, fetched, task)?;
        let plan = installer.plan;
        plan.closure(unit)
            .into_iter()
            .try_for_each(|need| installer.check_sdk(&plan.units_for(unit.machine)[need]))?;
        task.step("strip and audit");
        let scratch = installer.fetcher.cache.scratch()?;
        let made = EntryFolder(scratch.path().join("entry"));
        let staged = stage::stage(unit, recipe, &built, &given.needs, &made, task)?;
        installer.audit(unit, &staged, &given.needs, task)?;
        let entry = made.record(unit.key, &unit.dep.version, staged.output, built.clean)?;
        let artifact = installer.keep(unit, &made, entry, Some(self.needs))?;
        installer.note_build(unit, built.from_scratch.then(|| started.elapsed()));
        if !built.seen.hidden.is_empty() {
            task.note(hidden_line(&built.seen.hidden));
        }
        task.note(format!("built in {:.1} s", started.elapsed().as_secs_f64()));
        Ok(artifact)
    }

    /// Builds once more if a host file changes meanwhile, since some commands may have seen the old one.
    fn build(&self, runner: &Runner<'_>, fetched: &Fetched, task: &Task<'_>) -> Result<Built> {
        let Self { installer, unit, given, .. } = self;
        let reuse = if installer.is_rebuilt(unit) {
            Reuse::Nothing
        } else if installer.wants_clean(unit) {
            Reuse::Finished
        } else {
            Reuse::Tree
        };
        let built = runner.build(unit, Goal::Install(reuse), fetched, given, task)?;
        let Some(file) = built.seen.unsettled.clone() else { return Ok(built) };
        drop(built);
        task.note(format!("building again ({} changed during the build)", file.display()));
        let built = runner.build(unit, Goal::Install(Reuse::Nothing), fetched, given, task)?;
        match &built.seen.unsettled {
            Some(file) if installer.is_shared_on(unit) => {
                return Err(changed_during_run(file.display()));
            }
            Some(file) => task.warn(format!(
                "{} changes during each build, so this result is never reused",
                file.display()
            )),
            None => {}
        }
        Ok(built)
    }
}

/// Says in one line why a feature may be off.
fn hidden_line(hidden: &[String]) -> String {
    const NAMED: usize = 4;
    let names = Vec::from_iter(hidden.iter().take(NAMED).map(|file| files::name_of(file.as_ref())));
    let more = match hidden.len() - names.len() {
        0 => String::new(),
        more => format!(" and {more} more, which `explain` lists"),
    };
    format!("looked for, and hidden on the host: {}{more}", names.join(", "))
}
