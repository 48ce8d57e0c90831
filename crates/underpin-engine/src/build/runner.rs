//! The one runner of every builder: it lays out a work folder and runs the phases in it.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use underpin_base::{Error, Flock, Host, Reporter, Result, Sha256, Task, files};

use super::advice::Adviser;
use super::folders::Given;
use super::incremental::{Reusable, source_stamps};
use super::job::Job;
use super::reads::{self, Gathered, LinkedArchives};
use super::sandbox::Sandbox;

use super::step::StepRunner;
use super::{installed, pkg_config, shims, watching};
use crate::builder::{Builder, Context, Phase, Provided, Retry, Step, TestFilter, Work};
use crate::cache::{Cache, work_lock};
use crate::fetch::{Fetched, edit_hint};
use crate::host_files::HostFiles;
use crate::manifest::builders::LibraryKind;
use crate::manifest::raw::InstallFrom;
use crate::plan::{Dep, Unit};
use crate::store::{Input, Reads};
use crate::toolchain::Tools;
use crate::wrapper::{Launcher, Slots, StepSettings};

const TOO_FEW_TARGETS: &str = "the install step may want more than the named `targets` built; \
    `install.from = \"build\"` does without it";

pub struct Runner<'a> {
    pub host: &'a Host,
    pub cache: &'a Cache,
    pub reporter: &'a Reporter,
    pub epoch: u64,
    pub slots: Slots,
    pub launcher: Option<Launcher>,
    pub sandbox: Option<Sandbox>,
    pub host_files: &'a HostFiles<'a>,
}

/// What a build is for, once it has compiled.
#[derive(Debug, Clone, Copy)]
pub enum Goal<'a> {
    Install,
    /// The same, but in no earlier build tree.
    CleanInstall,
    /// Without a filter, the tests are only built.
    Test(Option<&'a TestFilter>),
}

/// A work folder in which a build has just succeeded.
pub struct Built {
    pub work: Work,
    /// The folder with the project's build files, below the source.
    pub subdir: PathBuf,
    /// Where the build has left what it made.
    pub folder: PathBuf,
    /// The kind of library that the project was asked for.
    pub linkage: Option<LibraryKind>,
    /// These five are for the fields of the same names in [`Output`](crate::store::Output).
    pub builder: String,
    pub options: Vec<String>,
    pub programs: Vec<Input>,
    pub hidden: Vec<String>,
    pub unwatched: Vec<String>,
    /// False when an earlier build tree was reused, or the result works only with this one.
    pub clean: bool,
    pub reads: Reads,
    pub archives: LinkedArchives,
    /// A host file that changed while the build ran.
    pub unsettled: Option<PathBuf>,
    _lock: Flock,
}

pub fn lock_work(work: &Work, dep: &Dep, cache: &Cache, reporter: &Reporter) -> Result<Flock> {
    let lock = cache.lock(&work_lock(&files::name_of(&work.root)), &dep.title(), reporter)?;
    cache.create_work().map(|()| lock)
}

impl Runner<'_> {
    pub fn build(
        &self,
        unit: &Unit,
        goal: Goal<'_>,
        fetched: &Fetched,
        given: &Given<'_>,
        task: &Task<'_>,
    ) -> Result<Built> {
        let (dep, testing) = (&unit.dep, matches!(goal, Goal::Test(_)));
        let recipe = dep.compile().ok_or_else(|| Error::new("a prebuilt SDK cannot be built"))?;
        let work = recipe.work(&dep.name, unit.toolchain.target, testing, self.cache);
        let lock = lock_work(&work, dep, self.cache, self.reporter)?;
        let job = Job { unit, recipe, work, given, testing, started: SystemTime::now() };
        let work = &job.work;

        let slot = self.slots.acquire()?;
        let next = self.unpack(&job, fetched, task)?;
        let (builder, subdir) = job.builder(&next, task)?;
        let mut tools = Tools::find(builder.tools(), &unit.toolchain, self.host, self.cache)?;
        if let Some(pins) =
            unit.toolchain.pins.as_ref().filter(|_| !recipe.instrument.sanitizers.is_empty())
        {
            tools
                .variables
                .insert("LD_LIBRARY_PATH".into(), pins.sanitizer_runtimes().display().to_string());
        }
        // rustup's programs would look for their toolchains in the build's own HOME.
        let rustup = self
            .host
            .path("RUSTUP_HOME")
            .or(self.host.path("HOME").map(|home| home.join(".rustup")));
        if let Some(folder) = rustup.filter(|folder| folder.is_dir()) {
            tools.variables.insert("RUSTUP_HOME".into(), folder.display().to_string());
        }
        let emulator = match goal {
            Goal::Test(Some(_)) => unit.toolchain.emulator(self.host)?,
            _ => Vec::new(),
        };
        let settings = Sha256::of(format!(
            "{} {:?} {emulator:?}",
            job.settings(self.sandbox.is_some()),
            tools.identity
        ));
        let may_reuse = recipe.incremental && !matches!(goal, Goal::CleanInstall);
        let clean = !self.lay_out(&job, &next, may_reuse.then_some(settings))?;
        let wanted = job.wanted(&builder);
        let allowed = given.host_libraries(&dep.policy);
        let (search, flags) =
            job.install_wrapper(self.host, &builder, allowed.as_ref(), self.epoch)?;
        let context = Context {
            toolchain: &unit.toolchain,
            tools: &tools,
            work,
            project: work.source().join(&subdir),
            search,
            flags,
            env: &recipe.env,
            epoch: self.epoch,
            jobs: self.slots.jobs,
            compilers: shims::compiler_names(&unit.toolchain),
            hides_system: allowed.is_some(),
            takes_from_build: recipe.install.from == InstallFrom::Build,
            emulator,
            wanted,
            provided: Provided::new(given.needs.iter().copied()),
        };
        let log = self.cache.log(&dep.name, unit.key);
        files::create_parent(&log)?;
        let log = fs_err::File::create(log)?;
        let adviser =
            Adviser { host: self.host, unit, recipe, builder: &builder, context: &context };
        let (watcher, hiding) = &watching::start(&job, allowed.as_ref())?;
        let mut runner =
            StepRunner { work, watcher, sandbox: self.sandbox.as_ref(), task, log, adviser };
        let mut run = |phase: Phase<'_>| self.phase(phase, &builder, &context, clean, &mut runner);
        let shell = |error: Error| match testing {
            true => error,
            false => error.hint(format!(
                "`{} shell {}` opens the build folder with this step's environment",
                self.host.command, dep.name
            )),
        };

        let stamps = builder.follows_headers().then(|| source_stamps(work)).transpose()?;
        if clean {
            run(Phase::Prepare).and_then(|()| run(Phase::Configure)).map_err(shell)?;
        }
        drop(slot);
        let options = builder.chosen(&context)?;
        let folder = if builder.is_configurable() { work.build() } else { context.project.clone() };
        run(Phase::Compile).map_err(shell)?;
        let (mut seen, compiled) = (watcher.log_from(0)?, watcher.position());
        let mut state =
            stamps.map(|stamps| Reusable::new(work, settings, stamps, &seen)).transpose()?;
        if !testing && !context.takes_from_build {
            run(Phase::Install).map_err(|error| match builder.targets() {
                [] => shell(builder.install_hint(&context).into_iter().fold(error, Error::hint)),
                _ => error.hint(TOO_FEW_TARGETS),
            })?;
            seen.0.extend(watcher.log_from(compiled)?.0);
        }
        watching::check_complete(&seen, work, &builder.options_keys().join("` or `"), task)?;
        if !testing && !context.takes_from_build {
            installed::complete(&builder, &context, &folder, task)?;
        }
        unit.toolchain.check_unchanged(self.host, self.cache)?;
        pkg_config::log_originals(&mut seen, self.host, &unit.toolchain, &work.system_packages())?;
        seen.0.extend(hiding.consulted.0.iter().cloned());
        let Gathered { reads, archives, unsettled, hidden, unwatched } =
            reads::gather(&job, &seen, hiding.has_packages, self.host_files)?;
        if let Some(state) = state.as_mut().filter(|_| unsettled.is_none()) {
            state.reads = reads.clone();
            state.save(work);
        }
        if recipe.instrument.coverage {
            work.reset_counters()?;
        }
        if let Goal::Test(Some(filter)) = goal {
            run(Phase::Test(filter))?;
        }
        let unkeyed = tools
            .identity
            .iter()
            .filter(|input| input.kind != "generator" && !unit.inputs.contains(input));
        Ok(Built {
            folder,
            linkage: context.wanted.linkage,
            builder: builder.name().name().to_owned(),
            options,
            programs: unkeyed.cloned().collect(),
            hidden,
            unwatched,
            work: job.work,
            subdir,
            clean: clean && dep.is_cacheable(),
            reads,
            archives,
            unsettled,
            _lock: lock,
        })
    }

    fn phase(
        &self,
        phase: Phase<'_>,
        builder: &Builder,
        context: &Context<'_>,
        clean: bool,
        runner: &mut StepRunner<'_>,
    ) -> Result<()> {
        let settings = match phase {
            // The whole step has one slot already.
            Phase::Prepare | Phase::Configure => {
                StepSettings { probing: true, ..StepSettings::default() }
            }
            _ => StepSettings {
                pools: self.slots.pools.clone(),
                launcher: self.launcher.clone(),
                probing: false,
            },
        };
        let run = |runner: &mut StepRunner<'_>, steps: Vec<Step>| {
            steps.into_iter().try_for_each(|Step(name, mut command)| {
                settings.pass_to(&mut command)?;
                command.envs(
                    matches!(phase, Phase::Install).then(|| ("DESTDIR", context.work.destdir())),
                );
                runner.run(
                    Step(if name == "compile" && !clean { "recompile" } else { name }, command),
                    watching::modes(phase, self.launcher.is_some()),
                )
            })
        };
        let Err(error) = run(runner, builder.steps(phase, context)?) else { return Ok(()) };
        let Retry { steps, note } = builder.retry(phase, context)?.ok_or(error)?;
        runner.task.note(note);
        run(runner, steps)
    }

    /// Returns the patched source, which lies beside the work folder's last one.
    fn unpack(&self, job: &Job<'_>, fetched: &Fetched, task: &Task<'_>) -> Result<PathBuf> {
        let next = job.work.root.join("incoming/src");
        files::remove(files::folder_of(&next))?;
        files::create_parent(&next)?;
        fetched.prepare(&next, &edit_hint(self.host, &job.unit.dep.name), task).map(|()| next)
    }

    /// Brings the work folder's source up to `next`. Returns whether the build tree can be reused,
    /// which takes `settings` equal to its own.
    fn lay_out(&self, job: &Job<'_>, next: &Path, settings: Option<Sha256>) -> Result<bool> {
        let (Job { unit, recipe, work, .. }, incoming) = (job, files::folder_of(next));
        // With nothing changed, a build for the store is here because an entry was lost or damaged.
        let reuse_unchanged = job.testing || !unit.dep.is_cacheable();
        let is_reused = match Reusable::take(work)?.zip(settings) {
            Some((state, settings))
                if self.host_files.difference(&state.reads, &unit.toolchain).is_none() =>
            {
                state.update(work, next, settings, reuse_unchanged)?
            }
            _ => false,
        };
        if !is_reused {
            work.clear(incoming)?;
            fs_err::rename(next, work.source())?;
            for folder in ["home", "tmp"] {
                fs_err::create_dir(work.root.join(folder))?;
            }
            job.given.lay_out(work)?;
            if let Some((path, text)) = &recipe.options_header {
                files::replace(&work.generated().join(path), text.as_bytes())?;
            }
        }
        files::remove(&work.destdir())?;
        Ok(files::remove(incoming).map(|()| is_reused)?)
    }
}
