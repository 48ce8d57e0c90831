//! Remembers the hashes of files between runs, so that a run with nothing to do
//! reads none of them.

use std::collections::HashMap;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::files;
use crate::hash::Sha256;

/// Changes whenever a file's content does: no program can set the change time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp(u64, u64, i64, i64);

impl From<&std::fs::Metadata> for Stamp {
    fn from(file: &std::fs::Metadata) -> Self {
        Self(file.ino(), file.len(), file.ctime(), file.ctime_nsec())
    }
}

impl Stamp {
    pub fn of(path: &Path) -> io::Result<Self> {
        Ok(Self::from(&fs_err::metadata(path)?))
    }

    fn time(self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::new(self.2.unsigned_abs(), self.3.unsigned_abs() as u32)
    }

    /// Whether the file has changed since `start`. A time in the future is another machine's clock, and says nothing.
    pub fn is_after(self, start: SystemTime) -> bool {
        (start..SystemTime::now()).contains(&self.time())
    }

    /// The stamp as bytes, for a hash of many.
    pub fn to_bytes(self) -> Vec<u8> {
        let Self(inode, size, seconds, nanoseconds) = self;
        [inode.to_le_bytes(), size.to_le_bytes(), seconds.to_le_bytes(), nanoseconds.to_le_bytes()]
            .concat()
    }

    /// Fails unless the file is as it was when this stamp was taken.
    pub fn check(self, path: &Path) -> crate::Result<()> {
        if Self::of(path).ok() == Some(self) {
            Ok(())
        } else {
            Err(changed_during_run(path.display()))
        }
    }

    /// A file written within one tick of the file system's clock could change
    /// again without changing its stamp.
    pub fn is_old_at(self, now: SystemTime) -> bool {
        let tick = Duration::from_millis(if self.3 == 0 { 2000 } else { 50 });
        now > self.time() + tick
    }
}

/// The error for an input that is no longer what the plan has hashed.
pub fn changed_during_run(input: impl std::fmt::Display) -> crate::Error {
    crate::error!("{input} changed during the run").hint("run the command again")
}

#[derive(Debug, Default)]
struct Known {
    hashes: HashMap<String, (Stamp, Sha256)>,
    changed: bool,
}

#[derive(Debug)]
pub struct Digests {
    file: PathBuf,
    /// The file is read when the first hash is asked for.
    known: OnceLock<Mutex<Known>>,
}

impl Digests {
    pub fn load(file: PathBuf) -> Self {
        Self { file, known: OnceLock::new() }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        let read =
            || Known { hashes: files::read_json(&self.file).unwrap_or_default(), changed: false };
        self.known.get_or_init(|| Mutex::new(read())).lock().unwrap_or_else(PoisonError::into_inner)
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
        let old_enough = stamp.is_old_at(SystemTime::now());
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
        if let Some(Ok(known)) = self.known.get_mut().map(Mutex::get_mut)
            && known.changed
        {
            known.hashes.retain(|path, _| Path::new(path).exists());
            files::try_write_json(&self.file, &known.hashes);
        }
    }
}
