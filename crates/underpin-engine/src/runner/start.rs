//! Decides how much of a work folder's last build serves the next, and lays the folder out for that.

use std::path::Path;

use underpin_base::listing::Listing;
use underpin_base::{Result, Sha256, files};

use super::incremental::{self, Edit, State};
use super::job::Job;
use crate::builder::Builder;
use crate::host_files::HostFiles;
use crate::toolchain::ToolsWanted;
use crate::watcher::Position;

/// The file of a work folder that says which builds of the needs lie in it.
const NEEDS_HASH: &str = "needs.sha256";

/// How much of the work folder's last build may serve.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reuse {
    Nothing,
    /// A clean build of the same source.
    Finished,
    Tree,
}

/// Where a build starts.
pub(super) enum Start {
    Clean,
    Edited(Box<Edit>),
    /// Only staging is left. It has [`State::clean`] and [`State::first_end`].
    Finished(bool, Option<Position>),
}

impl Start {
    /// Whether the result will be that of a clean build.
    pub(super) fn is_clean(&self) -> bool {
        matches!(self, Self::Clean | Self::Finished(true, _))
    }

    pub(super) fn first_end(&self) -> Option<Position> {
        match self {
            Self::Edited(edit) => edit.first_end,
            Self::Finished(_, first_end) => *first_end,
            Self::Clean => None,
        }
    }

    /// `next` is the new source, with its listing. An edit brings the work folder's source up to it.
    pub(super) fn choose(
        host_files: &HostFiles<'_>,
        job: &Job<'_>,
        builder: &Builder,
        (next, source): (&Path, &Listing),
        settings: Sha256,
        reuse: Reuse,
    ) -> Result<Self> {
        let Job { unit, work, .. } = job;
        let state = State::take(work)?.filter(|state| {
            reuse != Reuse::Nothing
                && state.settings == settings
                && host_files.difference(&state.reads, &unit.toolchain).is_none()
                && incremental::stamps(work).is_ok_and(|stamps| stamps == state.stamps)
        });
        let Some(state) = state else { return Ok(Self::Clean) };
        let is_same = state.finished && state.source == *source && !job.testing;
        let has_its_needs =
            files::holds(&work.root.join(NEEDS_HASH), job.content_of_needs().as_bytes());
        let reads_hold = |answers| job.need_files().difference(answers).is_none();
        let fits = has_its_needs || state.reads.need_files.as_ref().is_some_and(reads_hold);
        if is_same && fits && (state.clean || reuse == Reuse::Tree) {
            return Ok(Self::Finished(state.clean, state.first_end));
        }
        // A script has no rules that would leave out what is done.
        if !has_its_needs || reuse != Reuse::Tree || builder.tools() == ToolsWanted::NONE {
            return Ok(Self::Clean);
        }
        let edit = state.edit(job, next, source, builder.has_whole_rules())?;
        Ok(edit.map_or(Self::Clean, |edit| Self::Edited(Box::new(edit))))
    }

    pub(super) fn lay_out(&self, job: &Job<'_>, next: &Path) -> Result<()> {
        let (Job { recipe, work, .. }, incoming) = (job, files::folder_of(next));
        if let Self::Clean = self {
            work.clear(incoming)?;
            fs_err::rename(next, work.source())?;
            for folder in ["home", "tmp"] {
                fs_err::create_dir(work.root.join(folder))?;
            }
            job.given.lay_out(work)?;
            fs_err::write(work.root.join(NEEDS_HASH), job.content_of_needs())?;
            if let Some((path, text)) = &recipe.options_header {
                files::replace(&work.generated().join(path), text.as_bytes())?;
            }
        }
        if let Self::Edited(_) = self {
            files::remove(&work.destdir())?;
        }
        Ok(files::remove(incoming)?)
    }
}
