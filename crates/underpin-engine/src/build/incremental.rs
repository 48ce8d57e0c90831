//! Reuses a build tree when only the text of C and C++ files has changed.
//!
//! A configure step, a generator or a nested project may read such a file too, and would not
//! run again. The files' access times and the compilers' reports show which, and a change to
//! one of those starts clean.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_OMIT, utimensat};
use serde::{Deserialize, Serialize};
use underpin_base::digests::Stamp;
use underpin_base::listing::Content;
use underpin_base::{Result, Sha256, files};

use crate::builder::Work;
use crate::store::Reads;

const EXTENSIONS: [&str; 13] =
    ["c", "cc", "cpp", "cxx", "c++", "h", "hh", "hpp", "hxx", "inc", "inl", "ipp", "tcc"];

/// Lies in a work folder only while its last build is complete.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Reusable {
    /// A hash of all that the build tree depends on, but for the source's text.
    settings: Sha256,
    /// A hash of the source files' stamps, which shows a build that wrote among them.
    stamps: Sha256,
    /// The code files that something reads which the build system would not run again.
    unfollowed: BTreeSet<PathBuf>,
    pub(super) reads: Reads,
}

fn is_code(path: &Path) -> bool {
    path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension == *known))
}

fn stamps(source: &Path, listing: &[PathBuf]) -> Sha256 {
    Sha256::of_parts(
        listing.iter().map(|path| format!("{path:?} {:?}", Stamp::of(&source.join(path)).ok())),
    )
}

/// Watches which source files a build reads.
pub(super) struct Watch {
    source: PathBuf,
    listing: Vec<PathBuf>,
    /// A file that every configure step reads. If its time does not move, access times are off.
    project_file: PathBuf,
    stamps: Sha256,
    /// `None` until the configure step is over, and where access times are off.
    read_by_configure: Option<BTreeSet<PathBuf>>,
}

impl Watch {
    pub(super) fn start(work: &Work, project_file: PathBuf) -> Result<Self> {
        let source = work.source();
        let listing = files::list(&source, |_| false)?;
        let unread = Timestamps {
            last_access: Timespec { tv_sec: 0, tv_nsec: 0 },
            last_modification: Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
        };
        for path in listing.iter().filter(|path| is_code(path) || **path == project_file) {
            utimensat(CWD, source.join(path), &unread, AtFlags::SYMLINK_NOFOLLOW)
                .map_err(std::io::Error::from)?;
        }
        Ok(Self {
            stamps: stamps(&source, &listing),
            source,
            listing,
            project_file,
            read_by_configure: None,
        })
    }

    fn was_read(&self, path: &Path) -> bool {
        !fs_err::symlink_metadata(self.source.join(path)).is_ok_and(|file| file.atime() == 0)
    }

    fn read_so_far(&self) -> BTreeSet<PathBuf> {
        self.listing.iter().filter(|path| is_code(path) && self.was_read(path)).cloned().collect()
    }

    pub(super) fn configured(&mut self) {
        self.read_by_configure = self.was_read(&self.project_file).then(|| self.read_so_far());
    }

    /// For a build in a reused tree, which has no configure step.
    pub(super) fn continue_from(&mut self, state: &Reusable) {
        self.read_by_configure = Some(state.unfollowed.clone());
    }

    /// Call it before the install step, which always runs again. The sets are those of [`followed`](super::reads::followed).
    pub(super) fn finish(
        mut self,
        settings: Sha256,
        [followed, hidden]: [BTreeSet<PathBuf>; 2],
    ) -> Option<Reusable> {
        let mut unfollowed = self.read_by_configure.take()?;
        unfollowed.extend(self.read_so_far().difference(&followed).cloned().chain(hidden));
        Some(Reusable { settings, stamps: self.stamps, unfollowed, reads: Reads::default() })
    }
}

impl Reusable {
    /// Removes the state from the folder, so that a build that does not finish is never reused.
    pub(super) fn take(work: &Work) -> Result<Option<Self>> {
        let state = files::read_json(&work.state_file());
        work.forget_state()?;
        Ok(state)
    }

    pub(super) fn save(&self, work: &Work) {
        files::try_write_json(&work.state_file(), self);
    }

    /// Brings the old source up to the tree `next`. `None` means that the build must start clean.
    pub(super) fn update(
        self,
        work: &Work,
        next: &Path,
        settings: Sha256,
        reuse_unchanged: bool,
    ) -> Result<Option<Self>> {
        let source = work.source();
        if self.settings != settings || !source.is_dir() || !work.build().is_dir() {
            return Ok(None);
        }
        let listing = files::list(&source, |_| false)?;
        if listing != files::list(next, |_| false)? || stamps(&source, &listing) != self.stamps {
            return Ok(None);
        }
        let mut changed = Vec::new();
        for path in &listing {
            let content = |root: &Path| Content::read(&root.join(path), Sha256::of_file);
            match (content(&source)?, content(next)?) {
                (old, new) if old == new => {}
                (
                    Some(Content::File { executable: old, .. }),
                    Some(Content::File { executable, .. }),
                ) if old == executable && is_code(path) && !self.unfollowed.contains(path) => {
                    changed.push((path, executable));
                }
                _ => return Ok(None),
            }
        }
        // That macro is the time of a file, which here is that of the edit.
        let tells_time = |path: &PathBuf| {
            is_code(path)
                && fs_err::read(next.join(path))
                    .is_ok_and(|code| memchr::memmem::find(&code, b"__TIMESTAMP__").is_some())
        };
        let is_safe =
            if changed.is_empty() { reuse_unchanged } else { !listing.iter().any(tells_time) };
        if !is_safe {
            return Ok(None);
        }
        for (path, executable) in changed {
            let file = source.join(path);
            files::remove(&file)?;
            files::copy(&next.join(path), &file, executable)?;
            // With whole-second times, an edit could look no newer than its object file.
            if fs_err::metadata(&file)?.mtime_nsec() == 0 {
                return Ok(None);
            }
        }

        Ok(Some(self))
    }
}
