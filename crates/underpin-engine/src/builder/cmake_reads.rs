//! Asks CMake which files a configure step has read, and which it has found.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use underpin_base::{Error, Result, files, process};

use crate::toolchain::Tools;

const API: &str = ".cmake/api/v1";
const TRACE: &str = ".cmake/trace.json";
const READ: &str = ".cmake/read.json";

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

/// One command of CMake's trace.
#[derive(Deserialize)]
struct Traced {
    args: Vec<String>,
}

/// Makes the next configure step in `build` answer, if it gets these arguments.
pub(super) fn ask(build: &Path, tools: &Tools) -> Result<Vec<String>> {
    let query = build.join(API).join("query/client-underpin/cmakeFiles-v1");
    files::create_parent(&query)?;
    fs_err::write(query, "")?;
    // Only the trace shows what `file()` reads. It has this form since 3.17.
    let is_old = tools
        .identity
        .iter()
        .any(|input| [" 3.15.", " 3.16."].iter().any(|version| input.note.contains(version)));
    let arguments = [
        "--trace-expand".into(),
        "--trace-format=json-v1".into(),
        format!("--trace-redirect={}", build.join(TRACE).display()),
    ];
    Ok(if is_old { Vec::new() } else { arguments.into() })
}

/// What the `file()` command has read, once the trace has been condensed.
pub(super) fn read_by_commands(build: &Path) -> Vec<PathBuf> {
    files::read_json(&build.join(READ)).unwrap_or_default()
}

/// Keeps only that of the trace, which also has the value of every variable that was used, secret or not.
pub(super) fn condense_trace(build: &Path) -> Result<()> {
    let (Ok(trace), mut found) = (std::fs::File::open(build.join(TRACE)), Vec::new()) else {
        return Ok(());
    };
    fs_err::remove_file(build.join(TRACE))?;
    process::lines(trace, &mut |line| {
        let is_file = [r#""cmd":"file""#, r#""cmd":"FILE""#]
            .iter()
            .any(|mark| memchr::memmem::find(line.as_bytes(), mark.as_bytes()).is_some());
        if is_file
            && let Ok(Traced { args }) = serde_json::from_str(line)
            && let [verb, rest @ ..] = &args[..]
        {
            let count = match verb.as_str() {
                "COPY" | "INSTALL" => {
                    rest.iter().position(|word| word == "DESTINATION").unwrap_or(0)
                }
                verb => usize::from(
                    ["READ", "STRINGS", "COPY_FILE", "MD5"].contains(&verb)
                        || verb.starts_with("SHA"),
                ),
            };
            found.extend(
                rest.iter()
                    .take(count)
                    .flat_map(|list| list.split(';'))
                    .filter(|path| path.starts_with('/'))
                    .map(PathBuf::from),
            );
        }
    })?;
    Ok(fs_err::write(build.join(READ), serde_json::to_vec(&found).map_err(Error::new)?)?)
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
