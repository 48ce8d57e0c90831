//! Sets each binary's RUNPATH after the link.
//!
//! `$ORIGIN` does not survive every build system's quoting, and the right value
//! depends on where a file is installed. Each link reserves room with a
//! placeholder, so that the editor seldom has to make the file grow.

use std::collections::BTreeSet;
use std::path::Path;

use crate::editor::Edit;
use crate::{Elf, Result, files};

const ROOM: usize = 240;
/// Starts the entry with which `underpin-link` reserves room in a Rust binary.
pub const PADDING: &str = "$ORIGIN/underpin-padding";

pub fn placeholder() -> String {
    format!("/_{:-<ROOM$}", "")
}

pub fn reserving_flags(wanted: bool) -> Vec<String> {
    if wanted {
        vec!["-Wl,--enable-new-dtags".to_owned(), format!("-Wl,-rpath,{}", placeholder())]
    } else {
        Vec::new()
    }
}

/// `$ORIGIN`-relative ways from a file to `folders`. All paths are below one root.
pub fn entries<'a>(file: &Path, folders: impl IntoIterator<Item = &'a Path>) -> String {
    let ways: BTreeSet<_> =
        folders.into_iter().map(|folder| files::relative(files::folder_of(file), folder)).collect();
    let entries = ways
        .iter()
        .map(|way| format!("$ORIGIN/{}", way.display()).trim_end_matches('/').to_owned());
    entries.collect::<Vec<String>>().join(":")
}

/// Gives the binary at `path` the RUNPATH `wanted`, or none if that is empty, and keeps `elf` in step.
pub fn set(path: &Path, elf: &mut Elf, wanted: &str) -> Result<()> {
    // glibc's start code refuses a static program that has one.
    let wanted = if elf.is_static() { "" } else { wanted };
    if elf.runpath.as_ref().map_or("", |old| &old.text) != wanted {
        Edit::runpath(wanted).apply(path)?;
        elf.runpath = Elf::open(path)?.and_then(|now| now.runpath);
    }
    Ok(())
}
