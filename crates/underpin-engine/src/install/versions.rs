//! Checks each archive's version against those under which this checkout knows its hash.

use std::path::Path;

use underpin_base::Result;

use super::lock_file::LockFile;
use super::prefix::Prefix;
use crate::fetch::Fetcher;
use crate::plan::Dep;
use crate::store::Input;

/// `folder` is that of the manifest. A dependency that the prefix has under its version costs nothing.
pub fn check_versions<'a>(
    deps: impl Iterator<Item = &'a Dep>,
    prefix: Option<&Prefix>,
    folder: &Path,
    fetcher: &Fetcher<'_>,
) -> Result<()> {
    let mut lock = None;
    for dep in deps {
        let Some(pinned) = dep.archive() else { continue };
        let hash = pinned.sha256.to_string();
        let has_it = |inputs: &[Input]| {
            inputs.iter().any(|input| input.kind == "source" && input.value == hash)
        };
        let installed = prefix.and_then(|prefix| prefix.installed(&dep.name));
        let known = match installed.filter(|installed| has_it(&installed.inputs)) {
            Some(installed) if installed.version == dep.version => continue,
            Some(installed) => Some(installed.version.as_str()),
            None => None,
        };
        // Without --locked, a lock file that cannot be read is no reason to stop.
        let lock = lock.get_or_insert_with(|| {
            LockFile::read(folder).map(LockFile::versions).unwrap_or_default()
        });
        let locked =
            lock.get(&hash).and_then(|versions| versions.get(&dep.version).or(versions.first()));
        fetcher
            .check_version(
                pinned,
                locked.map(String::as_str).or(known),
                &fetcher.reporter.task(dep.title()),
            )
            .map_err(|error| error.about(dep.title()))?;
    }
    Ok(())
}
