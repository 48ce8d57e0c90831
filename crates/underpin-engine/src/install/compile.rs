//! Takes one unit from its source to an audited entry in the store.

use std::time::Instant;

use underpin_base::digests::changed_during_run;
use underpin_base::{Result, Task, files};

use super::freshness::Needs;
use super::installer::Installer;
use crate::build::{Built, Given, Goal, Runner};
use crate::fetch::Fetched;
use crate::plan::{Compile, Unit};
use crate::stage;
use crate::store::{Artifact, Cleanness, EntryFolder};

pub(super) struct Compilation<'a> {
    pub(super) installer: &'a Installer<'a>,
    pub(super) unit: &'a Unit,
    pub(super) recipe: &'a Compile,
    pub(super) given: Given<'a>,
    pub(super) digests: &'a Needs,
    /// Whether all its needs are clean.
    pub(super) on_clean: bool,
}

impl Compilation<'_> {
    /// The caller holds the key's lock.
    pub(super) fn run(
        &self,
        runner: &Runner<'_>,
        fetched: &Fetched,
        task: &Task<'_>,
    ) -> Result<(Artifact, Cleanness)> {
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
        let cleanness = match (built.clean, self.on_clean) {
            (false, _) => Cleanness::Incremental,
            (true, false) => Cleanness::OwnTree,
            (true, true) => Cleanness::Clean,
        };
        let artifact = installer.keep(
            unit,
            &made,
            made.record(unit.key, &unit.dep.version, staged.output, cleanness)?,
            self.digests,
        )?;
        installer.note_build(unit, built.clean.then(|| started.elapsed()));
        if !built.hidden.is_empty() {
            task.note(hidden_line(&built.hidden));
        }
        task.note(format!("built in {:.1} s", started.elapsed().as_secs_f64()));
        Ok((artifact, cleanness))
    }

    /// Builds once more if a host file changes meanwhile, since some commands may have seen the old one.
    fn build(&self, runner: &Runner<'_>, fetched: &Fetched, task: &Task<'_>) -> Result<Built> {
        let Self { installer, unit, given, .. } = self;
        let least = installer.least_cleanness(unit);
        let may_reuse = least == Cleanness::Incremental && !installer.is_rebuilt(unit);
        let built = runner.build(
            unit,
            if may_reuse { Goal::Install } else { Goal::CleanInstall },
            fetched,
            given,
            task,
        )?;
        let Some(file) = built.unsettled.clone() else { return Ok(built) };
        drop(built);
        task.note(format!("building again ({} changed during the build)", file.display()));
        let built = runner.build(unit, Goal::CleanInstall, fetched, given, task)?;
        match &built.unsettled {
            Some(file) if least == Cleanness::Clean => {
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
