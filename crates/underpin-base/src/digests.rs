//! Remembers the hashes of files between runs, so that a run with nothing to do
//! reads none of them.

use std::collections::HashMap;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::files;
use crate::hash::Sha256;

/// Changes whenever a file's content does: no program can set the change time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp(u64, u64, i64, i64);

impl Stamp {
    pub fn of(path: &Path) -> io::Result<Self> {
        let file = fs_err::metadata(path)?;
        Ok(Self(file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
    }

    /// A file written within one tick of the file system's clock could change
    /// again without changing its stamp.
    fn is_old_enough(self) -> bool {
        let Self(_, _, seconds, nanoseconds) = self;
        let tick = Duration::from_millis(if nanoseconds == 0 { 2000 } else { 50 });
        let changed = Duration::new(seconds.unsigned_abs(), nanoseconds.unsigned_abs() as u32);
        SystemTime::UNIX_EPOCH.elapsed().is_ok_and(|now| now > changed + tick)
    }
}

#[derive(Debug, Default)]
struct Known {
    hashes: HashMap<String, (Stamp, Sha256)>,
    changed: bool,
}

#[derive(Debug)]
pub struct Digests {
    file: PathBuf,
    known: Mutex<Known>,
}

impl Digests {
    pub fn load(file: PathBuf) -> Self {
        let hashes = files::read_json(&file).unwrap_or_default();
        Self { file, known: Mutex::new(Known { hashes, changed: false }) }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn of(&self, path: &Path) -> io::Result<Sha256> {
        let stamp = Stamp::of(path)?;
        let name = path.to_str();
        if let Some(&(known, hash)) =
            name.and_then(|name| self.known().hashes.get(name).copied()).as_ref()
            && known == stamp
        {
            return Ok(hash);
        }
        let old_enough = stamp.is_old_enough();
        let hash = Sha256::of_file(path)?;
        if let Some(name) = name.filter(|_| old_enough) {
            let mut known = self.known();
            known.hashes.insert(name.to_owned(), (stamp, hash));
            known.changed = true;
        }
        Ok(hash)
    }
}

impl Drop for Digests {
    fn drop(&mut self) {
        let mut known = self.known();
        if known.changed {
            known.hashes.retain(|path, _| Path::new(path).exists());
            files::try_write_json(&self.file, &known.hashes);
        }
    }
}
