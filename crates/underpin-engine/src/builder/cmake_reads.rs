//! Asks CMake which files a configure step has read, and which it has found.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use underpin_base::{Result, files};

const API: &str = ".cmake/api/v1";

#[derive(Deserialize)]
struct Reply {
    inputs: Vec<Input>,
}

#[derive(Deserialize)]
struct Input {
    path: PathBuf,
    /// One of CMake's own modules, for which its version stands in the key.
    #[serde(default, rename = "isCMake")]
    is_cmake: bool,
}

/// Makes the next configure step in `build` answer.
pub(super) fn ask(build: &Path) -> Result<()> {
    let query = build.join(API).join("query/client-underpin/cmakeFiles-v1");
    files::create_parent(&query)?;
    Ok(fs_err::write(query, "")?)
}

pub(super) fn read(build: &Path) -> Result<Vec<PathBuf>> {
    let folder = build.join(API).join("reply");
    let names = if folder.is_dir() { files::list(&folder, |_| true)? } else { Vec::new() };
    let names = names.iter().filter(|name| files::name_of(name).starts_with("cmakeFiles-"));
    let inputs = names
        .filter_map(|name| files::read_json::<Reply>(&folder.join(name)))
        .flat_map(|reply| reply.inputs);
    Ok(inputs
        .filter(|input| !input.is_cmake && input.path.is_absolute())
        .map(|input| input.path)
        .collect())
}

/// What `find_program`, `find_library` and `find_file` have found, but for the toolchain's own programs.
pub(super) fn found(build: &Path) -> Result<Vec<PathBuf>> {
    let cache = fs_err::read(build.join("CMakeCache.txt"))?;
    let cache = String::from_utf8_lossy(&cache);
    let entries = cache.lines().filter_map(|line| line.split_once(":FILEPATH="));
    Ok(entries
        .filter(|(name, path)| !name.starts_with("CMAKE_") && path.starts_with('/'))
        .map(|(_, path)| path.into())
        .collect())
}
