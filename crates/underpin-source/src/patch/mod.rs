//! Applies and writes patches. The text is parsed into sections, the sections
//! are applied to an overlay in memory, and only then is the tree written.

mod base85;
mod binary;
mod blob_id;
mod cursor;
mod diff;
mod header;
mod hunk;
mod mismatch;
mod name;
mod overlay;
mod parse;
mod patcher;
mod place;
mod prose;
mod refusal;
mod series;
mod source;
#[cfg(test)]
mod tests;

use std::path::Path;

use patcher::Report;
use refusal::Refusal;
use underpin_base::{Error, Result};

pub use diff::diff;
pub use parse::description;
pub use series::series;

/// The largest patch that is read.
pub const MAX_BYTES: u64 = 128 << 20;

#[derive(Clone, Copy, Debug)]
pub struct PatchOptions {
    /// How many leading components to drop from each file name, as in `patch -p`.
    pub strip: usize,
    /// How many context lines at either end of a hunk may differ, as in `patch -F`.
    pub fuzz: usize,
}

/// Applies the whole patch or none of it. Returns a line, starting with `name`,
/// for each hunk that was not applied just as it is written.
pub fn apply(tree: &Path, name: &str, patch: &[u8], options: PatchOptions) -> Result<Vec<String>> {
    let notes = run(tree, name, patch, options)?.notes;
    Ok(notes.iter().map(|note| format!("{name}: {note}")).collect())
}

/// Applies the patch, and returns it with each hunk's line numbers set to where it went.
pub fn refresh(tree: &Path, name: &str, patch: &[u8], options: PatchOptions) -> Result<Vec<u8>> {
    let mut refreshed = Vec::with_capacity(patch.len());
    let mut copied = 0;
    for (digits, number) in run(tree, name, patch, options)?.renumbered {
        refreshed.extend_from_slice(&patch[copied..digits.start]);
        refreshed.extend_from_slice(number.to_string().as_bytes());
        copied = digits.end;
    }
    refreshed.extend_from_slice(&patch[copied..]);
    Ok(refreshed)
}

/// How a patch fares on another version of its source.
#[derive(Debug)]
pub enum Applicability {
    Applies,
    /// It applies, with an offset or with fuzz.
    Moved,
    Upstream,
    Conflicts(Error),
}

/// Applies the patch if it can be. Only a patch that cannot be read is an error.
pub fn try_on(
    tree: &Path,
    name: &str,
    patch: &[u8],
    options: PatchOptions,
) -> Result<Applicability> {
    let parsed = parse::parse(patch, options.strip).map_err(|refusal| refusal.into_error(name))?;
    Ok(match run(tree, name, patch, options) {
        Ok(report) if report.notes.len() == parsed.quoted_diffs.len() => Applicability::Applies,
        Ok(_) => Applicability::Moved,
        Err(_) if patcher::is_redundant(tree, &parsed, options) => Applicability::Upstream,
        Err(error) => Applicability::Conflicts(error),
    })
}

fn run(tree: &Path, name: &str, patch: &[u8], options: PatchOptions) -> Result<Report> {
    let refused = |refusal: Refusal| refusal.into_error(name);
    let patch = parse::parse(patch, options.strip).map_err(refused)?;
    let (overlay, report) = patcher::apply(tree, &patch, options).map_err(refused)?;
    overlay.write().map_err(|error| error.about(format!("cannot write the result of {name}")))?;
    Ok(report)
}
