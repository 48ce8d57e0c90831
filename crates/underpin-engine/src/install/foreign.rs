//! Keeps the files in a prefix that underpin did not write, when the prefix is replaced.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use underpin_base::listing::Content;
use underpin_base::{Digests, Result, files};
use walkdir::WalkDir;

use crate::store::METADATA;

/// Each path that underpin has written or is about to, with each content that it has there.
pub(super) type Ours<'a> = BTreeMap<&'a Path, Vec<&'a Content>>;

/// Links each foreign file of `old` into `new`. One whose place is taken goes below `aside`, and is returned with its new path.
/// So do all, unless `ours` is `complete`, since they may be what is left of a dependency.
pub(super) fn carry_over(
    old: &Path,
    new: &Path,
    aside: &Path,
    ours: &Ours<'_>,
    complete: bool,
    digests: &Digests,
) -> Result<Vec<(PathBuf, PathBuf)>> {
    let (mut displaced, mut folders) = (Vec::new(), Vec::new());
    if !old.is_dir() {
        return Ok(displaced);
    }
    let walk = WalkDir::new(old).min_depth(1).into_iter();
    for entry in walk.filter_entry(|entry| entry.relative_path() != Path::new(METADATA)) {
        let entry = entry.map_err(std::io::Error::from)?;
        let (path, file) = (entry.relative_path(), entry.path());
        let is_free = complete
            && !new.join(path).exists()
            && path
                .ancestors()
                .map(|part| new.join(part))
                .all(|part| !part.is_symlink() && !part.is_file());
        if entry.file_type().is_dir() {
            let is_ours =
                ours.range(path..).next().is_some_and(|(inner, _)| inner.starts_with(path));
            if is_free && !is_ours {
                fs_err::create_dir_all(new.join(path))?;
                folders.push((new.join(path), fs_err::metadata(file)?.permissions()));
            }
            continue;
        }
        if let Some(contents) = ours.get(path)
            && Content::read(file, |file| digests.of(file))?
                .is_some_and(|found| contents.contains(&&found))
        {
            continue;
        }
        let mut place = new.join(path);
        // A changed copy of one of our files must not outlive its dependency either.
        if !is_free || ours.contains_key(path) {
            place = files::unused_name(&aside.join(path));
            displaced.push((path.to_owned(), place.clone()));
        }
        files::create_parent(&place)?;
        fs_err::hard_link(file, place)?;
    }
    for (folder, permissions) in folders.into_iter().rev() {
        fs_err::set_permissions(folder, permissions)?;
    }
    Ok(displaced)
}
