//! Checks that no symbolic link of an unpacked tree leads out of it.
//!
//! This runs on the finished tree, because a later entry can change where an
//! earlier link leads, and dropping the root folder changes what is outside.

use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use underpin_base::{Result, error, files};

use super::quoted;

/// Linux gives up on a path after following this many links.
const MAX_HOPS: u32 = 40;

/// Removes the links to absolute paths, such as automake's `INSTALL`, and returns their names.
pub(super) fn remove_absolute(source: &Path) -> Result<Vec<PathBuf>> {
    let mut links = files::list(source, |_| false)?;
    links.retain(|path| {
        std::fs::read_link(source.join(path)).is_ok_and(|target| target.is_absolute())
    });
    links.iter().try_for_each(|path| fs_err::remove_file(source.join(path)))?;
    Ok(links)
}

/// Refuses a link that leaves `source`, and names it relative to `archive_root`.
pub(super) fn check(source: &Path, archive_root: &Path) -> Result<()> {
    for entry in walkdir::WalkDir::new(source) {
        let entry = entry.map_err(io::Error::from)?;
        if !entry.file_type().is_symlink() {
            continue;
        }
        let target = fs_err::read_link(entry.path())?;
        let mut walk = Walk { source, at: entry.path().to_owned(), hops: 0 };
        if walk.follow(&target)? == Outcome::Outside {
            let error = error!(
                "entry {}: it is a link to {}, which is outside the tree",
                entry_name(entry.path(), archive_root),
                quoted(target.as_os_str().as_bytes()),
            );
            return Err(error.hint("repack the source without that link"));
        }
    }
    Ok(())
}

pub(super) fn entry_name(path: &Path, archive_root: &Path) -> String {
    let name = path.strip_prefix(archive_root).unwrap_or(path);
    quoted(name.as_os_str().as_bytes())
}

#[derive(PartialEq)]
enum Outcome {
    Inside,
    Outside,
    Loop,
}

/// Resolves a path as the kernel would, except that a missing step counts as a folder,
/// since a patch or the build may yet make it.
struct Walk<'a> {
    source: &'a Path,
    at: PathBuf,
    hops: u32,
}

impl Walk<'_> {
    /// Moves from the link at `self.at` to its `target`.
    fn follow(&mut self, target: &Path) -> io::Result<Outcome> {
        self.hops += 1;
        if self.hops > MAX_HOPS {
            return Ok(Outcome::Loop);
        }
        self.at.pop();
        for part in target.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir if self.at != self.source => drop(self.at.pop()),
                Component::Normal(step) => {
                    self.at.push(step);
                    if let Some(next) = link_target(&self.at)? {
                        match self.follow(&next)? {
                            Outcome::Inside => {}
                            end => return Ok(end),
                        }
                    }
                }
                _ => return Ok(Outcome::Outside),
            }
        }
        Ok(Outcome::Inside)
    }
}

fn link_target(path: &Path) -> io::Result<Option<PathBuf>> {
    fs_err::read_link(path).map(Some).or_else(|error| match error.kind() {
        ErrorKind::InvalidInput | ErrorKind::NotFound | ErrorKind::NotADirectory => Ok(None),
        _ => Err(error),
    })
}
