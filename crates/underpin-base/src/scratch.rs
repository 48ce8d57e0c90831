//! A temporary folder outside the cache, which a later run removes if this one is killed.

use std::path::Path;

use crate::{Flock, Result, files};

const LOCK: &str = ".in-use";

#[derive(Debug)]
pub struct Scratch {
    folder: tempfile::TempDir,
    _lock: Option<Flock>,
}

impl Scratch {
    /// Makes a folder in `parent` whose name begins with `prefix`.
    pub fn new(parent: &Path, prefix: &str) -> Result<Self> {
        for entry in fs_err::read_dir(parent)?.flatten() {
            let path = entry.path();
            // A folder that was kept on purpose has no lock file.
            if files::name_of(&path).starts_with(prefix)
                && !path.is_symlink()
                && path.join(LOCK).exists()
                && let Ok(Some(_abandoned)) = Flock::try_acquire(&path.join(LOCK))
            {
                _ = files::remove(&path);
            }
        }
        let folder = tempfile::Builder::new().prefix(prefix).tempdir_in(parent)?;
        Ok(Self { _lock: Flock::try_acquire(&folder.path().join(LOCK))?, folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Leaves the folder in place when the run ends.
    pub fn keep(&mut self) {
        self.folder.disable_cleanup(true);
    }
}
