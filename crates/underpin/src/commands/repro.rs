//! `repro`: builds twice from scratch under different conditions, and compares the results.

use rustix::fs::Mode;
use serde_json::json;
use underpin_base::report::count;
use underpin_base::{Result, error};
use underpin_engine::install::BuildOptions;
use underpin_engine::plan::Selection;

use super::build;
use super::deps::{self, InstallOptions};
use crate::cargo::Crates;
use crate::package::{Format, PackageOptions};
use crate::repro::{Comparison, Experiment, compare};
use crate::workspace::Workspace;

#[derive(Debug, clap::Args)]
pub(crate) struct ReproFlags {
    /// Only these dependencies, with what they need, and no crates
    #[arg(value_name = "NAME")]
    pub(crate) names: Vec<String>,
    /// Build under bubblewrap, with no network and only the build's folder writable
    #[arg(long)]
    sandbox: bool,
    /// Build in this checkout both times, and not in two copies of it
    #[arg(long)]
    in_place: bool,
    /// Also package both builds in these formats, and compare the packages
    #[arg(long = "format", value_name = "FORMAT", value_delimiter = ',', conflicts_with = "names")]
    formats: Vec<Format>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// Be one of the two builds, under this umask
    #[arg(long, hide = true, value_name = "UMASK")]
    trial: Option<u32>,
}

/// What `build` takes when there are crates to build, else what `deps` takes.
fn select(workspace: &Workspace<'_>) -> Result<(Selection, Option<Crates>)> {
    let request = &workspace.settings.request;
    let platform = build::select(workspace)?;
    let crates = Crates::of(workspace, &platform);
    if request.deps.is_empty() && !crates.names.is_empty() {
        return Ok((platform, Some(crates)));
    }
    Ok((workspace.select(request)?, None))
}

pub(crate) fn run(workspace: Workspace<'_>, options: &ReproFlags) -> Result<()> {
    match options.trial {
        Some(umask) => trial(workspace, options, umask),
        None => experiment(&workspace, options),
    }
}

fn experiment(workspace: &Workspace<'_>, options: &ReproFlags) -> Result<()> {
    let reporter = workspace.reporter;
    let (selection, crates) = select(workspace)?;
    let mut experiment =
        Experiment::prepare(workspace, &selection, crates.as_ref(), options.in_place)?;
    reporter.note(&experiment.conditions);
    let formats = options.formats.iter().filter_map(clap::ValueEnum::to_possible_value);
    let mut flags: Vec<String> =
        formats.map(|format| format!("--format={}", format.get_name())).collect();
    flags.extend(options.sandbox.then(|| "--sandbox".to_owned()));
    let folders = (experiment.run(&flags)).map_err(|error| {
        error.detail(format!("its files are kept in {}", experiment.keep().display()))
    })?;
    let Comparison { files, differences } = compare(&folders)?;
    let reproducible = differences.is_empty();
    let kept = (!reproducible).then(|| {
        experiment.keep();
        folders.each_ref().map(|folder| folder.to_string_lossy())
    });
    if options.json {
        reporter.json(&json!({
            "reproducible": reproducible,
            "files": files,
            "varied": experiment.conditions.varied,
            "not_varied": experiment.conditions.not_varied,
            "differences": differences,
            "kept": kept,
        }))?;
    }
    let total = count(files, "file", "files");
    let Some([first, second]) = kept else {
        reporter.note(format!("reproducible: {total} identical in both builds"));
        return Ok(());
    };
    Err(error!("not reproducible: the two builds differ in {} of {total}", differences.len())
        .details(&differences)
        .hint(format!("both results are kept: compare {first} with {second}")))
}

/// One of the two builds, in a process that [`experiment`] has started. It prints the JSON of `build` or `deps`.
fn trial(mut workspace: Workspace<'_>, options: &ReproFlags, umask: u32) -> Result<()> {
    rustix::process::umask(Mode::from_bits_truncate(umask));
    // A compiler cache would hand the first build's objects to the second.
    workspace.local.launcher = None;
    workspace.cargo.rustc_wrapper = None;
    let formats = options.formats.iter().copied().collect();
    let packages = PackageOptions { formats, ..PackageOptions::default() };
    let building = BuildOptions {
        sandbox: options.sandbox,
        only_clean: true,
        only_own: true,
        ..BuildOptions::default()
    };
    let options = InstallOptions { building, json: true, ..InstallOptions::default() };
    match select(&workspace)? {
        _ if !packages.formats.is_empty() => super::package::run(&workspace, &options, &packages),
        (_, Some(_)) => build::run(&workspace, &options),
        (_, None) => deps::run(&workspace, &options),
    }
}
