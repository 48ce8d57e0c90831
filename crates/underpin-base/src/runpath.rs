//! Sets each binary's RUNPATH after the link.
//!
//! `$ORIGIN` does not survive every build system's quoting, and the right value
//! depends on where a file is installed. So each link reserves room with a
//! placeholder, which is overwritten in place.

use std::collections::BTreeSet;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::elf::Runpath;
use crate::{Elf, Result, bail, files};

const ROOM: usize = 240;
/// Starts the entry with which `underpin-link` reserves room in a Rust binary.
pub const PADDING: &str = "$ORIGIN/underpin-padding";

fn placeholder() -> String {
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

/// Gives the binary at `path` the RUNPATH `wanted`, or none, and keeps `elf` in step.
pub fn set(path: &Path, elf: &mut Elf, wanted: Option<&str>) -> Result<()> {
    match (&mut elf.runpath, wanted) {
        (Some(old), None) => remove(path, old).map(|()| elf.runpath = None),
        (Some(old), Some(new)) if old.text.contains(&placeholder()) => {
            overwrite(path, old, new).map(|()| old.text = new.to_owned())
        }
        // The project has overwritten the link flags. The audit checks what it chose.
        _ => Ok(()),
    }
}

pub fn overwrite(path: &Path, old: &Runpath, new: &str) -> Result<()> {
    if new == old.text {
        return Ok(());
    }
    if new.len() >= old.text.len() {
        bail!("{} has no room for the RUNPATH {new}", files::name_of(path));
    }
    // The rest stays, because the linker lets a symbol's name share the end of a longer string.
    let file = fs_err::OpenOptions::new().write(true).open(path)?;
    Ok(file.file().write_all_at(format!("{new}\0").as_bytes(), old.offset as u64)?)
}

/// Overwrites a Rust binary's RUNPATH, and leaves nothing of the old one but room for a later change.
pub fn wipe(path: &Path, old: &Runpath, new: &str) -> Result<()> {
    // What follows the padding is the user's, and a symbol's name may share its end.
    let room = old.text.rfind(PADDING).map_or(0, |start| {
        old.text[start..].find(':').map_or(old.text.len(), |length| start + length)
    });
    let file = fs_err::OpenOptions::new().write(true).open(path)?;
    file.file().write_all_at(&vec![b'-'; room], old.offset as u64)?;
    overwrite(path, &Runpath { text: "-".repeat(old.text.len() + 1), ..old.clone() }, new)
}

/// Changes a RUNPATH that has been set once. The new one may grow into what is left of
/// the placeholder, or of the entries that were cut off a Rust binary.
pub fn reset(path: &Path, old: &Runpath, new: &str) -> Result<()> {
    let bytes = fs_err::read(path)?;
    let after = bytes.get(old.offset + old.text.len() + 1..);
    let mut strings = after.unwrap_or_default().split(|byte| *byte == 0);
    let rest = strings.next().unwrap_or_default();
    let spare = if rest.starts_with(b"$ORIGIN/") {
        // A symbol may share the last name.
        memchr::memrchr(b'/', rest).unwrap_or_default()
    } else {
        rest.iter().take_while(|byte| **byte == b'-').count()
    };
    let room = Runpath { text: "\0".repeat(old.text.len() + 1 + spare), ..old.clone() };
    // No symbol shares the end of a padded text, and the old entries name the build tree.
    if spare > ROOM {
        let file = fs_err::OpenOptions::new().write(true).open(path)?;
        file.file().write_all_at(&vec![b'-'; old.text.len() + 1], old.offset as u64)?;
    }
    if new.is_empty() { remove(path, old) } else { overwrite(path, &room, new) }
}

/// Moves the later entries of the dynamic section up over this one.
fn remove(path: &Path, old: &Runpath) -> Result<()> {
    let mut bytes = fs_err::read(path)?;
    if let Some(entries) = bytes.get_mut(old.entries.clone()) {
        entries[..old.entry_size].fill(0);
        entries.rotate_left(old.entry_size);
    }
    Ok(fs_err::write(path, bytes)?)
}
