//! Keeps track of the commands that have failed, which decides whether a build tree can serve again.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use underpin_base::{Result, files};

use super::command_line::CommandLine;

/// Those of the current build: a link to each output, and an empty file for each command's number.
const CURRENT: &str = "failed-commands";
const IGNORED: &str = "ignored-failures";

pub(super) fn note_output(work: &Path, folder: &Path, line: &CommandLine) {
    let source = line.sources().next().map(|(source, _)| Path::new(source).with_extension("o"));
    let implicit = source.map(|object| files::name_of(&object));
    let output = line.output().or(implicit.as_deref()).map(|name| folder.join(name));
    // A Makefile's own probes write to /dev/null.
    if let Some(output) = output.filter(|output| output.starts_with(work)) {
        _ = files::link(output, &work.join(CURRENT).join(format!("by-{}", std::process::id())));
    }
}

pub(super) fn note_command(work: &Path, number: u64) -> Result<()> {
    Ok(files::replace(&work.join(CURRENT).join(number.to_string()), &[][..])?)
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs_err::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// What the compiles and links that have failed were to make.
pub fn failed_outputs(work: &Path) -> Vec<PathBuf> {
    entries(&work.join(CURRENT)).flat_map(fs_err::read_link).collect()
}

pub fn forget_failures(work: &Path) -> Result<()> {
    Ok(files::remove(&work.join(CURRENT))?)
}

/// Is called when a build has passed. Returns the commands that have failed in it, or in an earlier one that passed.
pub fn ignored_failures(work: &Path) -> Result<HashSet<u64>> {
    let numbers =
        |folder| entries(&work.join(folder)).flat_map(|file| files::name_of(&file).parse::<u64>());
    for number in numbers(CURRENT) {
        files::replace(&work.join(IGNORED).join(number.to_string()), &[][..])?;
    }
    Ok(numbers(IGNORED).collect())
}
