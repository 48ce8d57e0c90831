//! Keeps Git LFS pointers out of a staged tree.

use std::path::Path;

use memchr::memmem;
use underpin_base::{Result, files};
use underpin_source::lfs;

/// Fails if a file in `tree` is a pointer, or holds one of those in `source`, as a compiled-in table would.
pub fn refuse(tree: &Path, source: Option<&Path>) -> Result<()> {
    let mut known = Vec::new();
    if let Some(source) = source {
        for path in files::list(source, |_| false)? {
            known.extend(lfs::pointer(&source.join(&path)).map(|text| (path, text)));
        }
    }
    for path in files::list(tree, |_| false)? {
        let file = tree.join(&path);
        if lfs::is_pointer(&file) {
            return Err(lfs::refusal(&path));
        }
        if known.is_empty() || file.is_symlink() {
            continue;
        }
        let bytes = fs_err::read(&file)?;
        if memmem::find(&bytes, lfs::START).is_some()
            && let Some((pointer, _)) =
                known.iter().find(|(_, text)| memmem::find(&bytes, text).is_some())
        {
            return Err(lfs::refusal(pointer)
                .detail(format!("the build has put it into {}", path.display())));
        }
    }
    Ok(())
}
