//! The one runner of every builder: it lays out a work folder and runs the phases in it.

use std::path::{Path, PathBuf};

use underpin_base::listing::Listing;
use underpin_base::{Error, Flock, Host, Name, Reporter, Result, Sha256, Task, files};

use super::flags;
use super::incremental::{Reusable, Watch};
use super::launcher::Launcher;
use super::sandbox::Sandbox;
use super::slots::Slots;
use super::step::StepRunner;
use super::wrapper::WrapperSettings;
use crate::builder::{Builder, Context, Phase, Search, Step, TestFilter, Work};
use crate::cache::{Cache, work_lock};
use crate::fetch::{Fetched, edit_hint};
use crate::manifest::raw::InstallFrom;
use crate::plan::{Compile, Dep, Unit};
use crate::store::{Artifact, input, output};
use crate::toolchain::Toolchain;

pub struct Runner<'a> {
    pub host: &'a Host,
    pub cache: &'a Cache,
    pub reporter: &'a Reporter,
    pub epoch: u64,
    pub slots: Slots,
    pub launcher: Option<Launcher>,
    pub sandbox: Option<Sandbox>,
    /// Whether an earlier build tree may be reused.
    pub incremental: bool,
}

/// What a build is for, once it has compiled.
#[derive(Debug, Clone, Copy)]
pub enum Goal<'a> {
    Install,
    /// Without a filter, the tests are only built.
    Test(Option<&'a TestFilter>),
}

/// A work folder in which a build has just succeeded.
pub struct Built {
    pub work: Work,
    /// The compile commands.
    pub database: PathBuf,
    /// False when an earlier build tree was reused, or the result works only with this one.
    pub clean: bool,
    _lock: Flock,
}

pub fn lock_work(work: &Work, dep: &Dep, cache: &Cache, reporter: &Reporter) -> Result<Flock> {
    let lock = cache.lock(&work_lock(&files::name_of(&work.root)), &dep.title(), reporter)?;
    cache.create_work().map(|()| lock)
}

/// One build, as the runner has been asked for it.
struct Job<'a> {
    unit: &'a Unit,
    recipe: &'a Compile,
    work: Work,
    needs: &'a [(&'a Name, &'a Artifact)],
    testing: bool,
    /// A hash of all that the build tree depends on, but for the text of its source.
    settings: Sha256,
}

impl Runner<'_> {
    pub fn build(
        &self,
        unit: &Unit,
        goal: Goal<'_>,
        fetched: &Fetched,
        needs: &[(&Name, &Artifact)],
        task: &Task<'_>,
    ) -> Result<Built> {
        let (dep, testing) = (&unit.dep, matches!(goal, Goal::Test(_)));
        let (recipe, tools) = dep
            .compile()
            .zip(unit.tools.as_ref())
            .ok_or_else(|| Error::new("a prebuilt SDK cannot be built"))?;
        let builder = recipe.test.as_ref().filter(|_| testing).unwrap_or(&recipe.builder);
        let work = recipe.work(&dep.name, unit.toolchain.target, testing, self.cache);
        let lock = lock_work(&work, dep, self.cache, self.reporter)?;
        let job = Job {
            unit,
            recipe,
            work,
            needs,
            testing,
            settings: self.settings(unit, builder, needs),
        };
        let work = &job.work;

        let slot = self.slots.acquire()?;
        let mut state = self.lay_out(&job, fetched, task)?;
        let clean = state.is_none();
        let search = Search::new(work, needs);
        let context = Context {
            toolchain: &unit.toolchain,
            tools,
            work,
            project: work.source().join(&dep.subdir),
            flags: flags::of(unit, recipe, work, &search),
            search,
            env: &recipe.env,
            epoch: self.epoch,
            jobs: self.slots.jobs,
        };
        let log = self.cache.log(&dep.name, unit.key);
        files::create_parent(&log)?;
        let log = fs_err::File::create(log)?;
        let mut steps = StepRunner { work, sandbox: self.sandbox.as_ref(), task, log };
        let record = (!builder.tracks_commands()).then(|| work.root.join("commands.jsonl"));
        let wrapper = WrapperSettings {
            pools: self.slots.pools.clone(),
            launcher: self.launcher.clone(),
            record: record.clone(),
        };
        let mut run = |phase: Phase<'_>| {
            builder.steps(phase, &context)?.into_iter().try_for_each(|Step(name, mut command)| {
                match phase {
                    Phase::Compile => wrapper.pass_to(&mut command)?,
                    Phase::Install => _ = command.env("DESTDIR", work.destdir()),
                    Phase::Configure | Phase::Test(_) => {}
                }
                steps.run(Step(
                    if name == "compile" && !clean { "recompile" } else { name },
                    command,
                ))
            })
        };
        let shell = |error: Error| match testing {
            true => error,
            false => error.hint(format!(
                "`{} shell {}` opens the build folder with this step's environment",
                self.host.command, dep.name
            )),
        };

        if clean {
            let project = dep.subdir.join(builder.project_file());
            check_project(&work.source(), &project)?;
            let watch =
                builder.tracks_commands().then(|| Watch::start(work, project)).transpose()?;
            run(Phase::Configure).map_err(shell)?;
            state = watch.and_then(|watch| watch.finish(job.settings));
        }
        drop(slot);
        record.iter().try_for_each(|file| fs_err::write(file, ""))?;
        run(Phase::Compile).map_err(shell)?;
        if !testing && recipe.install.from == InstallFrom::Install {
            run(Phase::Install).map_err(|error| match builder.targets() {
                [] => shell(error),
                _ => error.hint("the install step may want more than the named `targets` built; `install.from = \"build\"` does without it"),
            })?;
        }
        state.iter().for_each(|state| state.save(work));
        if recipe.instrument.coverage {
            work.reset_counters()?;
        }
        if let Goal::Test(Some(filter)) = goal {
            run(Phase::Test(filter))?;
        }
        let database = record.unwrap_or_else(|| work.build().join("compile_commands.json"));
        Ok(Built { work: job.work, database, clean: clean && dep.is_cacheable(), _lock: lock })
    }

    /// Brings the work folder's source up to date. Returns the state of a build tree that can be reused.
    fn lay_out(
        &self,
        job: &Job<'_>,
        fetched: &Fetched,
        task: &Task<'_>,
    ) -> Result<Option<Reusable>> {
        let Job { unit: Unit { dep, .. }, recipe, work, .. } = job;
        let incoming = work.root.join("incoming");
        let next = incoming.join("src");
        files::remove(&incoming)?;
        files::create_parent(&next)?;
        fetched.prepare(&next, &edit_hint(self.host, &dep.name), task)?;
        // With nothing changed, a build for the store is here because an entry was lost or damaged.
        let reuse_unchanged = job.testing || !dep.is_cacheable();
        let state = match Reusable::take(work)? {
            Some(state) if self.incremental && recipe.incremental => {
                state.update(work, &next, job.settings, reuse_unchanged)?
            }
            _ => None,
        };
        if state.is_none() {
            work.clear(&incoming)?;
            fs_err::rename(&next, work.source())?;
            for folder in ["home", "tmp"] {
                fs_err::create_dir(work.root.join(folder))?;
            }
            output::merge(&work.needs(), job.needs)?;
            if let Some((path, text)) = &recipe.options_header {
                files::replace(&work.generated().join(path), text.as_bytes())?;
            }
        }
        for stale in [work.wrapper(), work.destdir(), incoming] {
            files::remove(&stale)?;
        }
        files::link(&self.host.program, &work.wrapper())?;
        Ok(state)
    }

    fn settings(&self, unit: &Unit, builder: &Builder, needs: &[(&Name, &Artifact)]) -> Sha256 {
        let inputs =
            unit.inputs.iter().filter(|input| input.kind != "source" && input.kind != "patch");
        let sdks = needs.iter().filter(|(_, need)| need.output.sdk.is_some());
        let sdks: Vec<&Listing> = sdks.map(|(_, need)| &need.output.files).collect();
        let Toolchain { programs, setup, .. } = &*unit.toolchain;
        let places =
            (&programs.cc, &programs.cxx, &unit.tools, setup, sdks, self.sandbox.is_some());
        Sha256::of(format!("{} {builder:?} {places:?}", input::key(inputs)))
    }
}

fn check_project(source: &Path, project: &Path) -> Result<()> {
    const KINDS: [(&str, &str); 4] = [
        ("CMakeLists.txt", "builder = \"cmake\""),
        ("meson.build", "builder = \"meson\""),
        ("configure", "builder = \"autotools\""),
        ("configure.ac", "autotools.autoreconf = true"),
    ];
    if source.join(project).is_file() {
        return Ok(());
    }
    let error = Error::new(format!("the source has no {}", project.display()));
    let listing = files::list(source, |_| false)?;
    let others = listing
        .iter()
        .filter_map(|path| Some((path, KINDS.iter().position(|(file, _)| path.ends_with(file))?)));
    let Some((other, kind)) = others.min_by_key(|(path, kind)| (path.components().count(), *kind))
    else {
        return Err(error.hint(
            "underpin builds CMake, Meson and Autotools projects; a patch can add a CMakeLists.txt",
        ));
    };
    let mut settings = Vec::new();
    settings
        .extend((other.file_name() != project.file_name()).then(|| format!("`{}`", KINDS[kind].1)));
    settings.extend(
        (other.parent() != project.parent())
            .then(|| format!("`subdir = \"{}\"`", files::folder_of(other).display())),
    );
    Err(error.hint(format!("it has {}: set {}", other.display(), settings.join(" and "))))
}
