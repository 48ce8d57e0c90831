//! Shows that a build is reproducible, or where it is not.
//!
//! An [`Experiment`] ends in two folders of results. [`compare`] knows nothing of how they were made.

mod checkout;
mod compare;
mod conditions;
mod locate;
mod trial;

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use underpin_base::scratch::Scratch;
use underpin_base::{Result, Target, Task, files};
use underpin_engine::fetch::{Fetcher, PatchedSource, Source};
use underpin_engine::plan::Selection;

pub(crate) use self::compare::{Comparison, compare};
use self::conditions::{Conditions, NotVaried, Summary};
use crate::cargo::{Crates, graph};
use crate::workspace::Workspace;

/// Two builds, ready to start, in a temporary folder that goes when this is dropped.
pub(crate) struct Experiment<'a> {
    workspace: &'a Workspace<'a>,
    scratch: Scratch,
    mirror: PathBuf,
    builds: [Conditions; 2],
    pub(crate) conditions: Summary,
}

impl<'a> Experiment<'a> {
    /// Downloads all that the builds need, so that they can run offline.
    pub(crate) fn prepare(
        workspace: &'a Workspace<'a>,
        selection: &Selection,
        crates: Option<&Crates>,
        in_place: bool,
    ) -> Result<Self> {
        let scratch =
            Scratch::new(&files::resolve(&workspace.host.temporary_folder())?, "underpin-repro-")?;
        // TMPDIR may lie inside a source folder, which leaves out what has this mark.
        fs_err::write(scratch.path().join("CACHEDIR.TAG"), "")?;
        let mirror = scratch.path().join("sources");
        let planner = workspace.planner()?;
        let mut deps = planner.deps(selection)?;
        deps.extend(planner.tool_deps(selection, &deps)?);
        workspace.announce_overrides(deps.iter());
        for (dep, source) in deps.iter().filter_map(|dep| Some((dep, dep.source()?))) {
            let task = workspace.reporter.task(dep.title());
            gather(&workspace.fetcher(), source, &mirror, &task)
                .map_err(|error| error.about(dep.title()))?;
        }
        for file in workspace.manifest.pinned_includes() {
            let found =
                workspace.fetcher().file(file, &workspace.reporter.task("include".to_owned()))?;
            add(&mirror, found.path(), file.sha256.to_string())?;
        }
        let has_tools = deps.iter().any(|dep| !dep.tools.is_empty());
        let targets = Target::all()
            .filter(|target| *target == selection.target || has_tools && !target.is_cross());
        for target in targets.filter(|_| selection.pinned) {
            for (pinned, file) in planner.pins(target)?.files(&workspace.fetcher())? {
                add(&mirror, file.path(), pinned.sha256.to_string())?;
            }
        }
        let mut builds = Conditions::pair(workspace, scratch.path());
        let mut not_varied = Vec::new();
        let mut fixed = |what, reason| not_varied.push(NotVaried { what, reason });
        let places = builds.each_ref().map(Conditions::place_for_copy);
        let copied = if in_place {
            Err("--in-place was given".to_owned())
        } else {
            checkout::copy(workspace, selection, crates, &places).map_err(|error| error.to_string())
        };
        match copied {
            Ok(()) => {
                builds.iter_mut().zip(places).for_each(|(build, place)| build.checkout = place)
            }
            Err(reason) => {
                fixed(conditions::CHECKOUT, reason);
                crates.map(|crates| graph::download(workspace, crates)).transpose()?;
            }
        }
        let [first, second] = &mut builds;
        if first.jobs == second.jobs {
            fixed(conditions::JOBS, "--jobs allows only one".to_owned());
        }
        if let Err(error) = second.enclose_in_repository(workspace.host) {
            fixed(conditions::REPOSITORY, error.headline().to_owned());
        }
        let conditions = Summary::new(&builds, not_varied);
        Ok(Self { workspace, scratch, mirror, builds, conditions })
    }

    /// Returns the folder of each build's results.
    pub(crate) fn run(&self, flags: &[String]) -> Result<[PathBuf; 2]> {
        let build = |conditions: &Conditions, name: &str| {
            self.workspace.reporter.note(format!("starting the {name} build"));
            let results = self.scratch.path().join(name);
            trial::run(self.workspace, conditions, &self.mirror, flags, &results)
                .map(|()| results)
                .map_err(|error| error.about(format!("the {name} build")))
        };
        let first = build(&self.builds[0], "first")?;
        // No timestamp of the second build may fall in the same second as one of the first.
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        std::thread::sleep(Duration::from_secs(1) - Duration::new(0, now.subsec_nanos()));
        Ok([first, build(&self.builds[1], "second")?])
    }

    /// Leaves the folder in place, and returns it.
    pub(crate) fn keep(&mut self) -> &Path {
        self.scratch.keep();
        self.scratch.path()
    }
}

/// Links a dependency's pinned files into `mirror`, from wherever this machine has or gets them.
fn gather(
    fetcher: &Fetcher<'_>,
    source: &PatchedSource,
    mirror: &Path,
    task: &Task<'_>,
) -> Result<()> {
    for file in source.pinned_files() {
        add(mirror, fetcher.file(file, task)?.path(), file.sha256.to_string())?;
    }
    if let Source::Git(commit) = &source.source {
        for pack in fetcher.checkout(commit, task)?.packs {
            add(mirror, &pack, files::name_of(&pack))?;
        }
    }
    Ok(())
}

fn add(mirror: &Path, file: &Path, name: String) -> std::io::Result<()> {
    let link = mirror.join(name);
    files::remove(&link).and_then(|()| files::link(file, &link))
}
