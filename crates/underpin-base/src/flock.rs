//! Locks between runs. The kernel releases one when its holder dies, so none goes stale.

use std::fs::TryLockError;
use std::io::Write;

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::files;
use crate::report::Reporter;

#[derive(Debug)]
pub struct Flock {
    path: PathBuf,
    _file: std::fs::File,
}

impl Flock {
    /// Waits for the lock, saying who holds it. `subject` is what it protects.
    pub fn acquire(path: &Path, subject: &str, reporter: &Reporter) -> Result<Self> {
        let mut told = false;
        loop {
            let file = files::open_lock(path)?;
            match file.try_lock() {
                Ok(()) => {}
                Err(TryLockError::Error(error)) => return Err(error.into()),
                Err(TryLockError::WouldBlock) => {
                    if !std::mem::replace(&mut told, true) {
                        let holder =
                            fs_err::read_to_string(path).ok().filter(|text| !text.is_empty());
                        let holder = holder.as_deref().unwrap_or("another run");
                        reporter
                            .note(format!("waiting for {holder}, which is working on {subject}"));
                    }
                    file.lock()?;
                }
            }
            if let Some(lock) = Self::claim(path, file)? {
                return Ok(lock);
            }
        }
    }

    /// Takes the lock only if nobody holds it.
    pub fn try_acquire(path: &Path) -> Result<Option<Self>> {
        let file = files::open_lock(path)?;
        match file.try_lock() {
            Ok(()) => Self::claim(path, file),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    /// The last holder removed its file on release, so the one we locked may no longer be the lock.
    fn claim(path: &Path, mut file: std::fs::File) -> Result<Option<Self>> {
        if !files::is_at(&file, path)? {
            return Ok(None);
        }
        let folder = fs_err::read_link("/proc/self/cwd").unwrap_or_default();
        let holder = format!("process {} in {}", std::process::id(), folder.display());
        if file.metadata()?.len() > 0 {
            file.set_len(0)?;
        }
        // The name is a courtesy, and the lock must work on a full disk.
        _ = file.write_all(holder.as_bytes());
        Ok(Some(Self { path: path.to_owned(), _file: file }))
    }
}

impl Drop for Flock {
    fn drop(&mut self) {
        _ = fs_err::remove_file(&self.path);
    }
}
