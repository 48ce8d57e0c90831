//! A store entry as one file: a gzipped tar of its record, tree and debug information.

use std::io::{BufWriter, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use tar::{EntryType, Header};
use underpin_base::listing::{self, Content};
use underpin_base::{Error, Result, Sha256, bail, files};
use underpin_source::archive;

use crate::cache::RECORD;
use crate::store::{Entry, EntryFolder, METADATA, Origin, Reads};

/// The record is read into memory.
pub(super) const MAX_RECORD_BYTES: u64 = 64 << 20;

fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header
}

/// The same entry gives the same bytes, wherever it came from.
pub(super) fn pack(folder: &EntryFolder, entry: &Entry, to: &Path) -> Result<()> {
    let file = BufWriter::new(fs_err::File::create(to)?);
    let mut tar = tar::Builder::new(GzEncoder::new(file, Compression::default()));
    let record = entry.with_origin(Origin::Built).text()?;
    let mut first = header(EntryType::Regular, 0o644, record.len() as u64);
    tar.append_data(&mut first, RECORD, record.as_bytes())?;
    for (root, listing) in folder.parts(entry) {
        let top = files::relative(&folder.0, &root);
        tar.append_data(&mut header(EntryType::Directory, 0o755, 0), &top, &[][..])?;
        for (path, content) in listing {
            match content {
                Content::Link(target) => {
                    let mut link = header(EntryType::Symlink, 0o777, 0);
                    tar.append_link(&mut link, top.join(path), target)?;
                }
                Content::File { executable, .. } => {
                    let file = fs_err::File::open(root.join(path))?;
                    let mode = if *executable { 0o755 } else { 0o644 };
                    let mut regular = header(EntryType::Regular, mode, file.metadata()?.len());
                    tar.append_data(&mut regular, top.join(path), file)?;
                }
            }
        }
    }
    Ok(tar.into_inner()?.finish()?.flush()?)
}

/// Makes `folder`, and refuses whatever a clean build of `key` could not have left there.
pub(super) fn unpack(blob: &Path, key: Sha256, folder: &EntryFolder) -> Result<Entry> {
    archive::unpack(blob, &folder.0)?;
    let record = fs_err::symlink_metadata(folder.0.join(RECORD));
    if !record.is_ok_and(|file| file.is_file() && file.len() <= MAX_RECORD_BYTES) {
        bail!("it has no usable record");
    }
    let entry = folder
        .read(key)
        .ok_or_else(|| Error::new("its record is damaged, or is that of another key"))?;
    if !entry.clean {
        bail!("it is not from a clean build");
    }
    // A scan follows no link, so no listed path can lead through one.
    let mut as_recorded = fs_err::read_dir(&folder.0)?.count() == 3;
    for (root, listing) in folder.parts(&entry) {
        as_recorded &= root.is_dir() && !root.is_symlink() && listing::scan(&root)? == *listing;
    }
    if !as_recorded {
        bail!("its files are not as its record lists them");
    }
    if !has_harmless_names(&entry) {
        bail!("it has a file name that no build may install");
    }
    Ok(entry)
}

pub(super) fn has_plain_names(reads: &Reads) -> bool {
    let mut lines =
        reads.need_files.iter().chain([&reads.host_files]).flat_map(|list| list.text().lines());
    lines.all(|line| !line.contains(char::is_control))
}

/// These names end up on terminals, in the lines that build scripts read, and in the debug folder.
fn has_harmless_names(entry: &Entry) -> bool {
    let is_plain = |name: &str| !name.contains(char::is_control);
    let output = &entry.output;
    output.libraries.iter().all(|library| is_plain(&library.name))
        && output
            .options
            .iter()
            .chain(&output.hidden)
            .chain(&output.unwatched)
            .all(|text| is_plain(text))
        && output.reads.iter().all(has_plain_names)
        && output
            .compiled
            .values()
            .flat_map(|compiled| compiled.archives.keys().chain(&compiled.unseen))
            .all(|name| is_plain(name))
        && output
            .files
            .keys()
            .all(|path| path.to_str().is_some_and(is_plain) && !path.starts_with(METADATA))
        && entry.debug.iter().all(|(path, content)| {
            matches!(content, Content::File { .. })
                && path.starts_with(".build-id")
                && path.components().count() == 3
                && path.extension().is_some_and(|end| end == "debug")
                && files::name_of(files::folder_of(path)).len() == 2
        })
}
