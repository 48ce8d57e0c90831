//! What running commands have looked up in the cache, and `cache gc` must leave.
//!
//! A run lists those names in one file that it keeps locked, however many there
//! are. It adds a name before it looks, under a shared lock. `cache gc`
//! reads the lists and takes things away while it holds that lock alone. So either
//! the name is seen, or the thing is gone before the run looks for it.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};

use tempfile::NamedTempFile;
use underpin_base::files;

use super::Cache;

#[derive(Debug, Default)]
pub(super) struct Leases(Mutex<Option<NamedTempFile>>);

/// While this lives, no run can lease anything more.
pub(super) struct Leased {
    pub(super) names: BTreeSet<String>,
    _gc_lock: File,
}

impl Cache {
    /// Keeps the store entry, download or work folder with this lock name until the run ends.
    pub fn lease(&self, name: &str) {
        // A cache that cannot be written to can still be read.
        _ = self.try_lease(name);
    }

    fn try_lease(&self, name: &str) -> io::Result<()> {
        let mut own = self.leases.0.lock().unwrap_or_else(PoisonError::into_inner);
        let gc_lock = self.gc_lock()?;
        gc_lock.lock_shared()?;
        let list = match &mut *own {
            Some(list) => list,
            None => {
                let folder = self.folder("pins");
                fs_err::create_dir_all(&folder)?;
                // Readable, for a `cache gc` that another user runs.
                let list = NamedTempFile::new_in(folder)?;
                files::set_mode(list.path(), false)?;
                list.as_file().lock()?;
                own.insert(list)
            }
        };
        list.write_all(format!("{name}\n").as_bytes())
    }

    fn gc_lock(&self) -> io::Result<File> {
        let path = self.folder("gate");
        files::create_parent(&path)?;
        let mut options = fs_err::OpenOptions::new();
        let file = options.create(true).read(true).append(true).open(path)?;
        Ok(file.into_file())
    }

    /// Also removes the lists of runs that were killed.
    pub(super) fn leased(&self) -> io::Result<Leased> {
        let gc_lock = self.gc_lock()?;
        gc_lock.lock()?;
        let mut names = BTreeSet::new();
        for path in super::inventory::children(&self.folder("pins"))? {
            let list = match fs_err::File::open(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                opened => opened?.into_file(),
            };
            if list.try_lock_shared().is_ok() {
                _ = fs_err::remove_file(path);
            } else {
                names.extend(io::read_to_string(list)?.lines().map(str::to_owned));
            }
        }
        Ok(Leased { names, _gc_lock: gc_lock })
    }
}
