//! Reuses a build tree when only the text of C and C++ files has changed.
//!
//! A configure step may read such a file, for a version number or a test. The
//! files' access times show which it read, and a change to one starts clean.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_OMIT, utimensat};
use serde::{Deserialize, Serialize};
use underpin_base::digests::Stamp;
use underpin_base::listing::Content;
use underpin_base::{Result, Sha256, files};

use crate::builder::Work;

const EXTENSIONS: [&str; 13] =
    ["c", "cc", "cpp", "cxx", "c++", "h", "hh", "hpp", "hxx", "inc", "inl", "ipp", "tcc"];

/// Lies in a work folder only while its last build is complete.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Reusable {
    /// A hash of all that the build tree depends on, but for the source's text.
    #[serde(rename = "shape")]
    settings: Sha256,
    /// A hash of the source files' stamps, which shows a build that wrote among them.
    stamps: Sha256,
    read_by_configure: BTreeSet<PathBuf>,
}

fn is_code(path: &Path) -> bool {
    path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension == *known))
}

fn stamps(source: &Path, listing: &[PathBuf]) -> Sha256 {
    Sha256::of_parts(
        listing.iter().map(|path| format!("{path:?} {:?}", Stamp::of(&source.join(path)).ok())),
    )
}

/// Watches which source files a configure step reads.
pub(super) struct Watch {
    source: PathBuf,
    listing: Vec<PathBuf>,
    /// A file that every configure step reads. If its time does not move, access times are off.
    project_file: PathBuf,
    stamps: Sha256,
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
        Ok(Self { stamps: stamps(&source, &listing), source, listing, project_file })
    }

    pub(super) fn finish(self, settings: Sha256) -> Option<Reusable> {
        let was_read = |path: &PathBuf| {
            !fs_err::symlink_metadata(self.source.join(path)).is_ok_and(|file| file.atime() == 0)
        };
        was_read(&self.project_file).then(|| Reusable {
            settings,
            stamps: self.stamps,
            read_by_configure: self
                .listing
                .iter()
                .filter(|path| is_code(path) && was_read(path))
                .cloned()
                .collect(),
        })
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
        mut self,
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
                ) if old == executable
                    && is_code(path)
                    && !self.read_by_configure.contains(path) =>
                {
                    changed.push((path, executable));
                }
                _ => return Ok(None),
            }
        }
        if changed.is_empty() && !reuse_unchanged {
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
        self.stamps = stamps(&source, &listing);
        Ok(Some(self))
    }
}
