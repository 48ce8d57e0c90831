//! The one runner of every builder: it lays out a work folder and runs the phases in it.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use underpin_base::listing;
use underpin_base::{Error, Flock, Host, Reporter, Result, Task, files};

use super::advice::Adviser;
use super::folders::Given;
use super::incremental::{self, State};
use super::job::Job;
use super::languages::Languages;
use super::reads::{self, Gathered};
use super::sandbox::Sandbox;
use super::start::{Reuse, Start};
use super::step::{Attempts, StepRunner};
use super::{installed, pkg_config, shims, watching};
use crate::builder::{Builder, Context, Phase, Provided, TestFilter, Work, exports};
use crate::cache::{Cache, work_lock};
use crate::fetch::{Fetched, edit_hint};
use crate::host_files::HostFiles;
use crate::manifest::builders::LibraryKind;
use crate::manifest::raw::InstallFrom;
use crate::plan::{Dep, Unit};
use crate::toolchain::{Tools, ToolsWanted};
use crate::watcher::{self, Position};
use crate::wrapper::{
    Launcher, Slots, StepSettings, failed_outputs, forget_failures, ignored_failures,
};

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
    Install(Reuse),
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
    /// These two are for the fields of the same names in [`Output`](crate::store::Output).
    pub builder: String,
    pub options: Vec<String>,
    /// False when an earlier build tree was reused, or the result works only with this one.
    pub clean: bool,
    /// Whether every step has run in this build.
    pub from_scratch: bool,
    pub seen: Gathered,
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
        self.attempt(unit, goal, fetched, given, task, self.slots.jobs)
    }

    fn attempt(
        &self,
        unit: &Unit,
        goal: Goal<'_>,
        fetched: &Fetched,
        given: &Given<'_>,
        task: &Task<'_>,
        jobs: usize,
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
        let mut tools = self.tools(&job, &builder)?;
        let emulator = match goal {
            Goal::Test(Some(_)) => unit.toolchain.emulator(self.host)?,
            _ => Vec::new(),
        };
        let programs =
            tools.program.iter().map(PathBuf::as_path).chain([tools.generator.program()]);
        let more = programs.map(|program| program.display().to_string()).chain(emulator.clone());
        let settings = job.settings(&builder, more.chain([self.sandbox.is_some().to_string()]));
        let reuse = match goal {
            Goal::Install(reuse) => reuse,
            Goal::Test(_) if recipe.incremental => Reuse::Tree,
            Goal::Test(_) => Reuse::Nothing,
        };
        let source = listing::scan(&next)?;
        let start =
            Start::choose(self.host_files, &job, &builder, (&next, &source), settings, reuse)?;
        start.lay_out(&job, &next)?;
        let from_scratch = matches!(start, Start::Clean);
        let clean = start.is_clean();
        let wanted = job.wanted(&builder);
        let allowed = given.host_libraries(unit);
        let languages = Languages::set_up(&job, &source, self.host, task)?;
        tools.variables.extend(languages.variables.clone());
        let (search, flags) = job.install_wrapper(
            self.host,
            &builder,
            languages.roles,
            languages.gpu.clone(),
            allowed.as_ref(),
            self.epoch,
        )?;
        let context = Context {
            toolchain: &unit.toolchain,
            tools: &tools,
            work,
            project: work.source().join(&subdir),
            search,
            flags,
            env: &recipe.env,
            epoch: self.epoch,
            jobs,
            compilers: shims::compiler_names(&unit.toolchain),
            more_compilers: &languages.compilers,
            gpu_archs: &languages.gpu.archs,
            allows_native: languages.gpu.allows_native,
            hides_system: allowed.is_some(),
            takes_from_build: recipe.install.from == InstallFrom::Build,
            emulator,
            wanted,
            provided: Provided::new(given.needs.iter().copied()),
        };
        let adviser =
            Adviser { host: self.host, unit, recipe, builder: &builder, context: &context };
        let (watcher, hiding) = &watching::start(&job, allowed.as_ref())?;
        let (pools, launcher) = (self.slots.pools.clone(), self.launcher.clone());
        let mut runner = StepRunner {
            adviser,
            watcher,
            seal: watching::seal(work, &self.slots),
            sandbox: self.sandbox.as_ref(),
            settings: StepSettings { pools, launcher, probing: false },
            from_scratch,
            task,
            cache: self.cache,
            host_files: self.host_files,
            log: None,
        };
        let shell = |error: Error| match testing {
            true => error,
            false => error.hint(format!(
                "`{} shell {}` opens the build folder with this step's environment",
                self.host.command, dep.name
            )),
        };
        let folder = if builder.is_configurable() { work.build() } else { context.project.clone() };
        let installs = !testing && !context.takes_from_build;
        // Also keeps the state from which the next build may start.
        let conclude = |finished: bool| -> Result<Gathered> {
            let mut log = watcher.logs.events_from(Position::default())?;
            unit.toolchain.check_unchanged(self.host)?;
            pkg_config::log_originals(
                &mut log,
                self.host,
                &unit.toolchain,
                &work.system_packages(),
            )?;
            reads::log_own(
                &mut log,
                &job,
                &if installs { work.destdir() } else { folder.clone() },
            )?;
            watcher::add_searches(&mut log, &self.host_files.libraries);
            log.0.extend(hiding.consulted.0.iter().cloned());
            if finished {
                watching::check_complete(&log, work, &builder, task)?;
            }
            let seen = reads::gather(&job, &log, hiding.has_packages, self.host_files)?;
            if seen.unsettled.is_none() {
                let (source, reads, stamps) =
                    (source.clone(), seen.reads.clone(), incremental::stamps(work)?);
                let unchecked = match &start {
                    Start::Edited(edit) if !finished => Some(edit.unchecked()),
                    _ => None,
                };
                let first_end = start.first_end().or(finished.then(|| watcher.logs.position()));
                State { settings, source, reads, finished, clean, stamps, first_end, unchecked }
                    .save(work);
            }
            Ok(seen)
        };

        if from_scratch {
            runner
                .phase(Phase::Prepare)
                .and_then(|_| runner.phase(Phase::Configure))
                .map_err(shell)?;
        }
        drop(slot);
        let options = builder.chosen(&context)?;
        if matches!(start, Start::Finished(..)) {
            task.note("the build has finished before, so it is only staged again");
        } else {
            forget_failures(&work.root)?;
            let compiled = runner.phase(Phase::Compile);
            // Any other command that fails may leave half a file, which then passes for finished.
            let is_tidy = !failed_outputs(&work.root).is_empty();
            match compiled {
                Ok(Attempts::Two) if !is_tidy => {
                    task.note("building from scratch (a failed command may have left its output)");
                    drop(lock);
                    return self.attempt(unit, goal, fetched, given, task, 1);
                }
                Ok(_) => {}
                Err(error) => {
                    if is_tidy {
                        _ = conclude(false);
                    }
                    return Err(shell(error));
                }
            }
            if installs {
                self.install(&mut runner, &folder, shell)?;
            }
        }
        let probes = ignored_failures(&work.root)?;
        if let Start::Edited(edit) = &start
            && let Some(why) = edit.objection(work, builder.has_whole_rules(), &probes)?
        {
            task.note(format!("building from scratch ({why})"));
            drop(lock);
            return self.build(unit, goal, fetched, given, task);
        }
        if recipe.instrument.coverage {
            work.reset_counters()?;
        }
        let seen = conclude(true)?;
        if let Goal::Test(Some(filter)) = goal {
            let tested = runner.phase(Phase::Test(filter));
            State::restamp(work)?;
            tested?;
        }
        Ok(Built {
            folder,
            linkage: context.wanted.linkage,
            builder: builder.name().name().to_owned(),
            options,
            work: job.work,
            subdir,
            clean: clean && dep.is_cacheable(),
            from_scratch,
            seen,
            _lock: lock,
        })
    }

    /// The builder's programs, with the variables that they need on this machine.
    fn tools(&self, Job { unit, recipe, .. }: &Job<'_>, builder: &Builder) -> Result<Tools> {
        let mut tools = Tools::find(builder.tools(), &unit.toolchain, self.host, self.cache)?;
        if let Some(pins) = &unit.toolchain.pins {
            // The programs that the build makes and runs load these.
            let sanitizers =
                (!recipe.instrument.sanitizers.is_empty()).then(|| pins.sanitizer_runtimes());
            let folders = [pins.runtimes().folder].into_iter().chain(sanitizers);
            let folders = Vec::from_iter(folders.map(|folder| folder.display().to_string()));
            tools.variables.insert("LD_LIBRARY_PATH".into(), folders.join(":"));
        }
        // rustup's programs would look for their toolchains in the build's own HOME.
        let rustup = self
            .host
            .path("RUSTUP_HOME")
            .or(self.host.path("HOME").map(|home| home.join(".rustup")));
        if let Some(folder) = rustup.filter(|folder| folder.is_dir()) {
            tools.variables.insert("RUSTUP_HOME".into(), folder.display().to_string());
        }
        Ok(tools)
    }

    /// Installs into DESTDIR what was built in `folder`. `shell` adds the hint for a failed step.
    fn install(
        &self,
        runner: &mut StepRunner<'_>,
        folder: &Path,
        shell: impl Fn(Error) -> Error,
    ) -> Result<()> {
        let (Adviser { builder, context, .. }, logs) = (runner.adviser, &runner.watcher.logs);
        let compiled =
            if builder.is_configurable() { logs.position() } else { Position::default() };
        runner.phase(Phase::Install).map_err(|error| match builder.targets() {
            [] => shell(builder.install_hint(context).into_iter().fold(error, Error::hint)),
            _ => error.hint(TOO_FEW_TARGETS),
        })?;
        watching::check_install(&logs.events_from(compiled)?, builder, runner.task)?;
        installed::complete(builder, context, folder, runner.task)?;
        self.ask_cmake(context, runner)
    }

    /// Has CMake say what an installed package asks of its users, for staging to read.
    fn ask_cmake(&self, context: &Context<'_>, runner: &mut StepRunner<'_>) -> Result<()> {
        let packages = exports::packages(context.work)?;
        if packages.is_empty() {
            return Ok(());
        }
        let wanted = ToolsWanted { programs: &[("cmake", "cmake")], ninja: true, make: true };
        let tools = &Tools::find(wanted, context.toolchain, self.host, self.cache)?;
        let (question, _slot) =
            (exports::question(&packages, tools, context)?, self.slots.acquire()?);
        match runner.run(question, Phase::Install, &StepSettings::in_one_slot(true)) {
            Ok(()) => Ok(()),
            Err(error) => exports::note_failure(context.work, &error),
        }
    }

    /// Returns the patched source, which lies beside the work folder's last one.
    fn unpack(&self, job: &Job<'_>, fetched: &Fetched, task: &Task<'_>) -> Result<PathBuf> {
        let next = job.work.root.join("incoming/src");
        files::remove(files::folder_of(&next))?;
        files::create_parent(&next)?;
        fetched.prepare(&next, &edit_hint(self.host, &job.unit.dep.name), task).map(|()| next)
    }
}
