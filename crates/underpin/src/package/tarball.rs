//! Writes tar files whose bytes depend only on their members and one time.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use lzma_rust2::{XzOptions, XzWriter};
use tar::{EntryType, Header};
use underpin_base::Result;

use super::Metadata;
use super::part::{self, Content, Format, Members, Part};

#[derive(Debug, Clone, Copy)]
pub(super) enum Compression {
    None,
    Gzip,
    Xz,
}

impl Compression {
    pub(super) fn extension(self) -> &'static str {
        match self {
            Self::None => "tar",
            Self::Gzip => "tar.gz",
            Self::Xz => "tar.xz",
        }
    }
}

pub(super) fn write(
    metadata: &Metadata<'_>,
    parts: &[Part<'_>],
    compression: Compression,
    out: &Path,
) -> Result<()> {
    let root = metadata.archive_root.clone().unwrap_or_default();
    for part in parts {
        let suffix = part::suffix(part.component, Format::Tar);
        let name = format!("{}{suffix}.{}", metadata.archive, compression.extension());
        create(&out.join(name), &part.members(&root), metadata.time, compression)?;
    }
    Ok(())
}

pub(super) fn create(
    path: &Path,
    members: &Members,
    time: u32,
    compression: Compression,
) -> Result<()> {
    let mut file = BufWriter::new(fs_err::File::create(path)?);
    match compression {
        Compression::None => append(&mut file, members, time)?,
        Compression::Gzip => {
            let mut gzip = flate2::write::GzEncoder::new(&mut file, flate2::Compression::default());
            append(&mut gzip, members, time)?;
            gzip.finish()?;
        }
        Compression::Xz => {
            let mut xz = XzWriter::new(&mut file as &mut dyn Write, XzOptions::with_preset(6))?;
            append(&mut xz, members, time)?;
            xz.finish()?;
        }
    }
    Ok(file.flush()?)
}

fn append(writer: &mut dyn Write, members: &Members, time: u32) -> io::Result<()> {
    let mut builder = tar::Builder::new(writer);
    for (path, member) in members {
        let path = path.strip_prefix("/").unwrap_or(path);
        let mut header = Header::new_gnu();
        header.set_mode(member.mode.into());
        header.set_mtime(time.into());
        header.set_size(0);
        header.set_uid(0);
        header.set_gid(0);
        header.set_username("root")?;
        header.set_groupname("root")?;
        match &member.content {
            Content::Folder => {
                header.set_entry_type(EntryType::Directory);
                builder.append_data(&mut header, path.join(""), io::empty())?;
            }
            Content::Link(target) => {
                header.set_entry_type(EntryType::Symlink);
                builder.append_link(&mut header, path, target)?;
            }
            Content::File(file) => {
                let file = fs_err::File::open(file)?;
                header.set_entry_type(EntryType::Regular);
                header.set_size(file.metadata()?.len());
                builder.append_data(&mut header, path, file)?;
            }
        }
    }
    builder.finish()
}
