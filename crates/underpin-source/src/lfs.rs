//! Recognises the pointers that stand in for large files where Git LFS has not fetched them.

use std::path::Path;

use underpin_base::{Error, error, files};

/// How each pointer begins.
pub const START: &[u8] = b"version https://git-lfs.github.com/spec/";
/// The format allows no longer one.
const MAX_BYTES: u64 = 1024;

/// The file's content, if it is a pointer.
pub fn pointer(file: &Path) -> Option<Vec<u8>> {
    files::read_limited(file, MAX_BYTES).ok().filter(|bytes| bytes.starts_with(START))
}

pub fn is_pointer(file: &Path) -> bool {
    pointer(file).is_some()
}

pub fn refusal(path: &Path) -> Error {
    error!("{} is a Git LFS pointer, and not the data that it stands for", path.display())
        .hint("use a release archive that has the data, or a `path` source in which `git lfs pull` has run")
}
