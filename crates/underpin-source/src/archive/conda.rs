//! Unpacks a conda package: a zip file of two zstd tarballs, or in the older format one bzip2 tarball.

use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use underpin_base::Result;
use zip::ZipArchive;

use super::format::{Compression, Format};
use super::limits::Budget;
use super::tree::Tree;
use super::zipfile::explain;
use super::{damaged, decompress, open, tarball};

/// Whether a zip file has the three members of a `.conda` package.
pub(super) fn is_conda(file: &Path) -> bool {
    let zip = fs_err::File::open(file).ok().and_then(|file| ZipArchive::new(file).ok());
    let Some(mut zip) = zip.filter(|zip| zip.len() == 3) else { return false };
    let mut is_part = |index: usize| {
        zip.by_index(index).is_ok_and(|member| {
            let name = member.name_raw();
            name == b"metadata.json"
                || name.ends_with(b".tar.zst")
                    && (name.starts_with(b"pkg-") || name.starts_with(b"info-"))
        })
    };
    (0..3).all(&mut is_part)
}

/// Creates `dest` with the package's files, and its metadata in `info`.
pub fn unpack_conda(package: &Path, dest: &Path) -> Result<()> {
    let (mut file, format) = open(package)?;
    let mut tree = Tree::create(dest.to_owned(), Budget::default())?;
    if let Format::Tar(compression) = format {
        decompress::read(file, compression, |input| tarball::unpack(input, &mut tree))?;
        return tree.finish_whole();
    }
    let mut zip = ZipArchive::new(fs_err::File::open(package)?).map_err(explain)?;
    for index in 0..zip.len() {
        let member = zip.by_index(index).map_err(explain)?;
        if member.name_raw().ends_with(b".tar.zst") {
            // The zip file stores its members as they are.
            let start = member.data_start().ok_or_else(|| damaged("a member has no data"))?;
            file.seek(SeekFrom::Start(start))?;
            let data = (&mut file).take(member.size());
            decompress::read(data, Some(Compression::Zstd), |input| {
                tarball::unpack(input, &mut tree)
            })?;
        }
    }
    tree.finish_whole()
}
