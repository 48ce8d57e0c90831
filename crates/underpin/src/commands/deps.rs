//! `deps`: from the manifest to the prefix.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use underpin_base::report::count;
use underpin_base::symbols::{Symbols, copied_variable};
use underpin_base::{Elf, Error, Flock, Name, Result, elf, error, files};
use underpin_engine::install::lock_file::LockFile;
use underpin_engine::install::{BuildOptions, Member, Outcome, Prefix, Status, keep, link_files};
use underpin_engine::loading::{self, Layout, System};
use underpin_engine::manifest::ALL;
use underpin_engine::plan::{Plan, Request, declare};
use underpin_engine::stage::debug_path;
use underpin_engine::store::{Artifact, Compiled};

use crate::cargo::{env_file, inputs, scripts};
use crate::workspace::Workspace;

#[derive(Debug, Default, Clone)]
pub(crate) struct InstallOptions {
    pub(crate) building: BuildOptions,
    pub(crate) locked: bool,
    /// Keep no other dependency in the prefix, where a crate could link it unnoticed.
    pub(crate) only_selection: bool,
    pub(crate) timings: bool,
    pub(crate) json: bool,
}

/// A prefix that holds a plan's results, and that no other run can change while this lives.
pub(super) struct Installation {
    pub(super) plan: Plan,
    pub(super) outcomes: Vec<Outcome>,
    /// What the prefix held beyond the plan.
    kept: Vec<Name>,
    removed: Vec<Name>,
    locks: Vec<Flock>,
}

pub(crate) fn run(workspace: &Workspace<'_>, options: &InstallOptions) -> Result<()> {
    let plan = workspace.plan(workspace.select(&workspace.settings.request)?)?;
    let installation = install(workspace, plan, options)?;
    if options.json {
        workspace.reporter.json(&installation.json(workspace))?;
    }
    Ok(())
}

pub(super) fn install(
    workspace: &Workspace<'_>,
    plan: Plan,
    options: &InstallOptions,
) -> Result<Installation> {
    let (reporter, command) = (workspace.reporter, workspace.host.command);

    for name in &options.building.rebuild {
        workspace.manifest.dep(name.as_str()).map_err(Error::usage)?;
        if !plan.all_deps().any(|dep| dep.name == *name) {
            return Err(error!("--rebuild names {name}, which this command does not build").usage());
        }
    }
    let locked = options.locked.then(|| LockFile::read(workspace.manifest.folder())).transpose()?;
    if let Some(locked) = &locked {
        locked.check_inputs(&plan, command)?;
    }
    let lock = Prefix::lock(&workspace.prefix, reporter)?;
    let prefix = Prefix::open(&workspace.prefix)?;
    let outcomes = workspace.installer(&plan, &options.building).run(Some(&prefix))?;
    if let Some(locked) = &locked {
        for (unit, outcome) in plan.units.iter().zip(&outcomes) {
            locked.check_output(unit, &outcome.artifact.output, command)?;
        }
    }
    let artifacts: Vec<&Artifact> = outcomes.iter().map(|outcome| &outcome.artifact).collect();
    let others =
        if options.only_selection { Vec::new() } else { others(workspace, &plan, &prefix) };
    let members = plan.units.iter().zip(&artifacts).zip(link_files(&plan, &artifacts)?);
    let mut members = Vec::from_iter(members.map(|((unit, artifact), link_file)| Member {
        unit,
        artifact,
        link_file,
    }));
    others.iter().try_for_each(|(plan, current)| keep(&mut members, plan, current))?;

    check_loading(workspace, &plan, &prefix, &members)?;
    let changed = prefix.update(workspace.target, &members, &workspace.digests, reporter)?;
    inputs::write(workspace, &plan, &members)?;
    env_file::write(workspace)?;
    scripts::outdate(workspace, &members, changed)?;
    let names = BTreeSet::from_iter(members.iter().map(|member| &member.unit.dep.name));
    let before = prefix.receipt.iter().flat_map(|receipt| receipt.deps.keys());
    let removed = Vec::from_iter(before.filter(|name| !names.contains(name)).cloned());
    let kept = Vec::from_iter(
        members[plan.units.len()..].iter().map(|member| member.unit.dep.name.clone()),
    );
    let listed = Vec::from_iter(removed.iter().map(Name::as_str)).join(", ");
    if !removed.is_empty() && options.only_selection {
        reporter.note(format!("removed {listed} from the prefix (not selected)"));
    } else if !removed.is_empty() {
        reporter.warn(format!(
            "removed {listed} from the prefix (not selected, and no longer current)"
        ));
    }

    let (total, place) =
        (count(outcomes.len(), "dependency", "dependencies"), workspace.show(&workspace.prefix));
    let named = |status: Status, label: &str| {
        let units =
            plan.units.iter().zip(&outcomes).filter(|(_, outcome)| outcome.status == status);
        let names: Vec<&str> = units.map(|(unit, _)| unit.dep.name.as_str()).collect();
        if names.is_empty() { String::new() } else { format!("; {label}: {}", names.join(", ")) }
    };
    let sdks = named(Status::Found, "found")
        + &named(Status::Absent, "absent")
        + &if kept.is_empty() { String::new() } else { format!("; {} kept", kept.len()) };
    if changed {
        let with =
            |status: Status| outcomes.iter().filter(|outcome| outcome.status == status).count();
        let (built, restored, fresh) =
            (with(Status::Built), with(Status::Restored), with(Status::Fresh));
        reporter.note(format!(
            "{total} in {place}: {built} built, {restored} restored, {fresh} fresh{sdks}"
        ));
    } else {
        reporter.note(format!("{total} up to date in {place}{sdks}"));
    }
    if options.timings {
        super::timings::write(workspace, &plan)?;
    }
    Ok(Installation { plan, outcomes, kept, removed, locks: vec![lock] })
}

/// Loads the prefix on paper before it is written. One that stays as it is has passed already.
fn check_loading(
    workspace: &Workspace<'_>,
    plan: &Plan,
    prefix: &Prefix,
    members: &[Member<'_>],
) -> Result<()> {
    let has_passed = |Member { unit, artifact, .. }: &Member<'_>| {
        let installed = prefix.installed(&unit.dep.name);
        artifact.root == prefix.path && installed.is_some_and(|old| old.policy == unit.dep.policy)
    };
    if members.iter().all(has_passed) || is_instrumented(plan) {
        return Ok(());
    }
    let deps = members.iter().map(|member| (&member.unit.dep, member.artifact));
    Layout::of_prefix(&workspace.prefix, deps)
        .check(&System::new(&plan.toolchain, Vec::new()), |_| true)
}

/// Such libraries get their sanitizer's runtime from whatever starts the program.
fn is_instrumented(plan: &Plan) -> bool {
    let mut recipes = plan.units.iter().filter_map(|unit| unit.dep.compile());
    recipes.any(|recipe| !recipe.instrument.sanitizers.is_empty() || recipe.instrument.coverage)
}

/// Plans of what else the prefix holds, each with the files that are still current.
/// Each platform that takes a dependency may have installed it, and may build it differently.
fn others(
    workspace: &Workspace<'_>,
    plan: &Plan,
    prefix: &Prefix,
) -> Vec<(Plan, Vec<Option<Artifact>>)> {
    let manifest = &workspace.manifest;
    let selected = BTreeSet::from_iter(plan.units.iter().map(|unit| &unit.dep.name));
    let installed = prefix.receipt.iter().flat_map(|receipt| receipt.deps.keys());
    let mut wanted = BTreeSet::from_iter(
        installed
            .filter(|name| !selected.contains(name) && manifest.raw.deps.contains_key(*name))
            .map(Name::to_string),
    );
    let mut plans = Vec::new();
    for platform in [plan.selection.platform_name()]
        .into_iter()
        .chain(manifest.raw.platform.keys().map(Name::as_str))
        .chain([ALL])
    {
        if wanted.is_empty() {
            break;
        }
        let select = |deps: Vec<String>| {
            let platform = Some(platform.to_owned());
            workspace.select(&Request { deps, platform, ..workspace.settings.request.clone() })
        };
        let names = if platform == plan.selection.platform_name() || platform == ALL {
            Vec::from_iter(wanted.iter().cloned())
        } else {
            let taken = select(Vec::new()).and_then(|selection| declare(manifest, &selection));
            let taken = taken.into_iter().flatten().map(|dep| dep.name.to_string());
            taken.filter(|name| wanted.contains(name)).collect()
        };
        if names.is_empty() {
            continue;
        }
        let plan_of = |deps: Vec<String>| workspace.planner()?.plan(select(deps)?);
        // One that can no longer be planned is not current, and says nothing about the rest.
        let found = match plan_of(names.clone()) {
            Ok(plan) => vec![plan],
            Err(_) => names.into_iter().flat_map(|name| plan_of(vec![name])).collect(),
        };
        for plan in found {
            let current = workspace.installer(&plan, &BuildOptions::default()).current(prefix);
            let before = wanted.len();
            for (unit, _) in
                plan.units.iter().zip(&current).filter(|(_, artifact)| artifact.is_some())
            {
                wanted.remove(unit.dep.name.as_str());
            }
            if wanted.len() < before {
                plans.push((plan, current));
            }
        }
    }
    plans
}

impl Installation {
    /// From now on no other run builds crates in this target folder either.
    pub(super) fn lock_binaries(&mut self, workspace: &Workspace<'_>) -> Result<()> {
        workspace.lock_binaries().map(|lock| self.locks.push(lock))
    }

    /// Loads each of the crates' binaries on paper, with the libraries of the prefix.
    pub(super) fn check_binaries(
        &self,
        workspace: &Workspace<'_>,
        binaries: &[PathBuf],
    ) -> Result<()> {
        if is_instrumented(&self.plan) {
            return Ok(());
        }
        let policy = self.plan.policy_for_crates(&workspace.manifest);
        let deps = self
            .plan
            .units
            .iter()
            .zip(&self.outcomes)
            .map(|(unit, outcome)| (&unit.dep, &outcome.artifact));
        let states = binaries.iter().map(|file| self.copied_state(workspace, file));
        let states = states.collect::<Result<Vec<Compiled>>>()?;
        let mut layout = Layout::of_prefix(&workspace.prefix, deps);
        for (file, state) in binaries.iter().zip(&states) {
            let (shown, file) = (workspace.show(file).to_string().into(), files::resolve(file)?);
            let member = loading::Member {
                shown,
                file: file.clone(),
                owner: None,
                policy: &policy,
                compiled: Some(state),
            };
            layout.members.insert(file, member);
        }
        layout
            .check(&System::new(&self.plan.toolchain, Vec::new()), |member| member.owner.is_none())
    }

    /// Which of the static libraries that the prefix's shared ones hold, a crate's shared library holds too.
    fn copied_state(&self, workspace: &Workspace<'_>, file: &Path) -> Result<Compiled> {
        let outputs = || self.outcomes.iter().map(|outcome| &outcome.artifact.output);
        let held = outputs()
            .flat_map(|output| output.compiled.values())
            .flat_map(|compiled| compiled.state.keys());
        let (held, mut compiled) = (BTreeSet::from_iter(held), Compiled::default());
        if held.is_empty() || !elf::is_shared_library(file) {
            return Ok(compiled);
        }
        // Stripping has put its symbols aside.
        let aside = Elf::open(file)?.and_then(|elf| debug_path(&elf.build_id?));
        let aside =
            aside.map(|path| workspace.cache.debug().join(path)).filter(|path| path.is_file());
        let symbols = Symbols::open(aside.as_deref().unwrap_or(file))?;
        for path in outputs().flat_map(|output| output.files.keys()) {
            if held.contains(&files::name_of(path))
                && let Some(variable) = copied_variable(&workspace.prefix.join(path), &symbols)?
            {
                compiled.state.insert(files::name_of(path), variable);
            }
        }
        Ok(compiled)
    }

    pub(super) fn json(&self, workspace: &Workspace<'_>) -> Value {
        let deps = self.plan.units.iter().zip(&self.outcomes).map(|(unit, outcome)| {
            json!({
                "name": unit.dep.name,
                "version": unit.dep.version,
                "key": unit.key,
                "status": outcome.status,
                "reason": outcome.reason,
            })
        });
        let mut json = json!({"prefix": workspace.prefix.to_string_lossy(), "deps": deps.collect::<Vec<Value>>()});
        for (field, names) in [("kept", &self.kept), ("removed", &self.removed)] {
            if !names.is_empty() {
                json[field] = json!(names);
            }
        }
        json
    }
}
