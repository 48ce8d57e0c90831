//! Unpacks a source archive into a folder, whatever its format, without letting
//! any entry reach outside that folder.

mod conda;
mod decompress;
mod format;
mod limits;
mod links;
mod pax;
mod tarball;
mod tree;
mod zipfile;

#[cfg(test)]
mod tests;

use std::fmt::Display;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use format::Format;
use limits::Budget;
use tree::Tree;
use underpin_base::{Error, Result, error};

pub use conda::unpack_conda;
pub use format::{HEAD_BYTES, describe, is_tar};
pub use limits::MAX_BYTES;

/// Creates `dest` with the archive's contents, or with those of its single root folder.
///
/// The work is done beside `dest`, and nothing is left behind by a failure.
pub fn unpack(archive: &Path, dest: &Path) -> Result<()> {
    unpack_within(Budget::default(), archive, dest, None)
}

/// The same for a source, whose links to absolute paths are left out. It returns their names.
pub fn unpack_source(archive: &Path, dest: &Path) -> Result<Vec<PathBuf>> {
    let mut left_out = Vec::new();
    unpack_within(Budget::default(), archive, dest, Some(&mut left_out)).map(|()| left_out)
}

fn unpack_within(
    budget: Budget,
    archive: &Path,
    dest: &Path,
    left_out: Option<&mut Vec<PathBuf>>,
) -> Result<()> {
    let (file, format) = open(archive)?;

    let scratch = tempfile::tempdir_in(dest.parent().unwrap_or(dest))?;
    if matches!(format, Format::Zip) && conda::is_conda(archive) {
        unpack_conda(archive, &scratch.path().join("tree"))?;
        return Ok(fs_err::rename(scratch.path().join("tree"), dest)?);
    }
    let mut tree = Tree::create(scratch.path().join("tree"), budget)?;
    match format {
        Format::Tar(compression) => {
            decompress::read(file, compression, |input| tarball::unpack(input, &mut tree))?;
        }
        Format::Zip => zipfile::unpack(archive, &mut tree)?,
    }
    Ok(fs_err::rename(tree.finish(left_out)?, dest)?)
}

fn open(archive: &Path) -> Result<(fs_err::File, Format)> {
    let mut file = fs_err::File::open(archive)?;
    limits::check_file_size(file.metadata()?.len())?;
    let mut head = Vec::new();
    (&mut file).take(HEAD_BYTES).read_to_end(&mut head)?;
    file.rewind()?;
    Ok((file, Format::of(&head).ok_or_else(|| format::not_an_archive(&head))?))
}

fn damaged(reason: impl Display) -> Error {
    error!("the archive is damaged: {reason}")
}

fn cut_short() -> Error {
    damaged("it is cut short")
}

/// For a failure to read the archive, as opposed to a failure to write the tree.
fn unreadable(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => cut_short(),
        io::ErrorKind::OutOfMemory => limits::window_too_large(),
        _ => damaged(error),
    }
}

/// Names are escaped because they come from outside and end up on a terminal.
fn quoted(name: &[u8]) -> String {
    format!("`{}`", String::from_utf8_lossy(name).escape_debug())
}
