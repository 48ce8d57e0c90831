//! `abi`: compares the prefix's shared libraries with those of a folder or of a git revision.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::json;
use underpin_base::report::count;
use underpin_base::{Error, Result, error};
use underpin_engine::install::{BuildOptions, Prefix};

use super::deps::{self, InstallOptions};
use crate::abi::revision::Revision;
use crate::abi::{self, Abidiff, Comparison, Library, Status};
use crate::workspace::Workspace;

#[derive(Debug, clap::Args)]
pub(crate) struct AbiFlags {
    /// Only these dependencies, with what they need
    #[arg(value_name = "NAME")]
    pub(crate) names: Vec<String>,
    /// The old side: another prefix, or a git revision of the manifest
    #[arg(long, value_name = "DIR|REV")]
    against: String,
    /// Also compare parameters and structures, with libabigail's abidiff
    #[arg(long)]
    types: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(
    workspace: &Workspace<'_>,
    flags: &AbiFlags,
    building: BuildOptions,
) -> Result<()> {
    let against = &flags.against;
    let abidiff = flags.types.then(|| Abidiff::find(workspace)).transpose()?;
    let revision = revision(workspace, against)?;
    let selection = workspace.select(&workspace.settings.request)?;
    let folder = workspace.host.cwd.join(against);
    if revision.is_none() && folder.canonicalize()? == workspace.prefix {
        return Err(error!("{against} is the prefix itself")
            .hint("compare with a copy of the old prefix, or with a git revision")
            .usage());
    }

    let past = revision.map(|revision| revision.install(workspace, &building)).transpose();
    let past = past.map_err(|error| error.about(format!("at {against}")))?;
    let old = match &past {
        Some(past) => Library::all_of(past.artifacts.iter())?,
        None => Library::all_in(&folder)?,
    };
    if past.is_none() && old.is_empty() && !Prefix::is_at(&folder) {
        return Err(error!("{against} is no prefix, and holds no shared library").usage());
    }

    // A stale prefix would pass for an upgrade that changes nothing. But two named prefixes are taken as they are.
    let is_given =
        past.is_none() && workspace.settings.prefix.is_some() && Prefix::is_at(&workspace.prefix);
    let options = InstallOptions { building, ..InstallOptions::default() };
    let installation = (!is_given)
        .then(|| deps::install(workspace, workspace.plan(selection)?, &options))
        .transpose()?;
    let mut new = Library::all_in(&workspace.prefix)?;
    // A revision gives only the selection, while the prefix also keeps what earlier runs took.
    if let Some(installation) = installation.as_ref().filter(|_| past.is_some()) {
        let outputs = installation.outcomes.iter().map(|outcome| &outcome.artifact.output);
        let selected = BTreeSet::from_iter(
            outputs.flat_map(|output| output.files.keys().map(AsRef::<Path>::as_ref)),
        );
        new.retain(|library| selected.contains(Path::new(&library.path)));
    }
    if let Some((old, new)) =
        old.first().zip(new.first()).filter(|(old, new)| old.arch() != new.arch())
    {
        return Err(error!(
            "{against} is for {}, and the prefix is for {}",
            old.arch(),
            new.arch()
        )
        .hint("choose the architecture with --target"));
    }
    // A folder holds the libraries of the other dependencies too.
    let is_partial = past.is_none() && !is_given && !flags.names.is_empty();
    let mut comparisons = abi::compare(&old, &new);
    comparisons.retain(|comparison| !is_partial || comparison.status != Status::Removed);
    if let Some(abidiff) = abidiff {
        comparisons.iter_mut().try_for_each(|comparison| abidiff.check(comparison))?;
    }
    report(workspace, flags, &comparisons)
}

/// `None` for a folder. A name that is both means the revision, unless the folder is a prefix.
fn revision(workspace: &Workspace<'_>, typed: &str) -> Result<Option<Revision>> {
    let folder = workspace.host.cwd.join(typed);
    if Prefix::is_at(&folder) {
        return Ok(None);
    }
    match Revision::find(workspace, typed) {
        Ok(revision) => Ok(Some(revision)),
        Err(_) if folder.is_dir() => Ok(None),
        Err(why) => Err(error!("`{typed}` is neither a folder nor a git revision")
            .detail(why.without_hints())
            .usage()),
    }
}

fn report(
    workspace: &Workspace<'_>,
    flags: &AbiFlags,
    comparisons: &[Comparison<'_>],
) -> Result<()> {
    let (reporter, against) = (workspace.reporter, &flags.against);
    let broken = Vec::from_iter(
        comparisons.iter().filter(|library| library.breaks()).map(|library| library.name),
    );
    if flags.json {
        reporter.json(
            &json!({"against": against, "ok": broken.is_empty(), "libraries": comparisons}),
        )?;
    } else if comparisons.is_empty() {
        reporter.note("there are no shared libraries to compare");
    } else {
        comparisons.iter().try_for_each(|library| reporter.data(library))?;
    }
    if broken.is_empty() {
        return Ok(());
    }
    let libraries = count(broken.len(), "library breaks", "libraries break");
    Err(Error::new(format!("{libraries} programs that were built with {against}"))
        .details(broken)
        .hint("put back what is gone, or give the library a new SONAME"))
}
