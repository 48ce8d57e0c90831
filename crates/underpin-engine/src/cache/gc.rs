//! Shrinks the cache, least recently used first, beside running builds.

use std::path::{Path, PathBuf};

use underpin_base::{Flock, Reporter, Result, files};

use super::Cache;

/// Ends the name of a folder that is out of use and not yet deleted.
const RETIRED: &str = ".doomed";

#[derive(Default, serde::Serialize)]
pub struct Collected {
    pub removed_items: usize,
    pub removed_bytes: u64,
    pub kept_bytes: u64,
}

impl Cache {
    pub fn collect(&self, max_bytes: u64, reporter: &Reporter) -> Result<Collected> {
        if !self.root.exists() && !self.owns_work() {
            return Ok(Collected::default());
        }
        let _alone = Flock::acquire(&self.lock_path("gc"), "the cache", reporter)?;
        self.remove_abandoned()?;
        let mut items = self.inventory()?;
        let is_retired = |path: &PathBuf| files::name_of(path).ends_with(RETIRED);
        // What a killed `cache gc` left goes first, which also frees its name.
        for leftover in items.extract_if(.., |item| item.paths.iter().any(is_retired)) {
            leftover.paths.iter().try_for_each(|path| files::remove(path))?;
        }
        items.sort_by_key(|item| item.used);
        let mut collected = Collected {
            kept_bytes: items.iter().map(|item| item.bytes).sum(),
            ..Collected::default()
        };

        // Runs wait while the leases are held, so folders are only renamed here.
        let leased = self.leased()?;
        let mut retired = Vec::new();
        for item in &items {
            if collected.kept_bytes <= max_bytes {
                break;
            }
            if item.is_among(&leased.names) {
                continue;
            }
            for path in &item.paths {
                retired.extend(retire(path)?);
            }
            collected.removed_items += 1;
            collected.removed_bytes += item.bytes;
            collected.kept_bytes -= item.bytes;
        }
        for link in self.debug_files()?.iter().filter(|path| !path.exists()) {
            files::remove(link)?;
        }
        drop(leased);
        retired.iter().try_for_each(|path| files::remove(path))?;
        Ok(collected)
    }
}

/// Removes a file. A folder is moved aside in one step, so that no run meets half of it.
fn retire(path: &Path) -> std::io::Result<Option<PathBuf>> {
    let retired = if path.is_dir() {
        let aside = path.with_file_name(files::name_of(path) + RETIRED);
        fs_err::rename(path, &aside).map(|()| Some(aside))
    } else {
        fs_err::remove_file(path).map(|()| None)
    };
    match retired {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        other => other,
    }
}
