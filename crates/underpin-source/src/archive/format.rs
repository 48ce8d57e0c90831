//! Tells from a file's first bytes which kind of archive it is, or what it is instead.

use underpin_base::{Error, error};

/// How much of a file the functions here need to see.
pub const HEAD_BYTES: u64 = 512;

#[derive(Clone, Copy)]
pub(super) enum Format {
    Tar(Option<Compression>),
    Zip,
}

#[derive(Clone, Copy)]
pub(super) enum Compression {
    Gzip,
    Xz,
    Bzip2,
    Zstd,
}

impl Format {
    pub(super) fn of(head: &[u8]) -> Option<Self> {
        let compression = match head {
            // A tar archive opens with a file name, which can spell any magic number.
            _ if is_tar(head) => None,
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => return Some(Self::Zip),
            [0x1f, 0x8b, ..] => Some(Compression::Gzip),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Compression::Xz),
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => Some(Compression::Bzip2),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                Some(Compression::Zstd)
            }
            _ => return None,
        };
        Some(Self::Tar(compression))
    }
}

/// Whether `head` opens with a tar header. Only the checksum can tell, as v7 has no magic number.
pub fn is_tar(head: &[u8]) -> bool {
    let Some(block) = head.first_chunk::<512>() else {
        return false;
    };
    let Ok(stated) = tar::Header::from_byte_slice(block).cksum() else {
        return false;
    };
    let mut block = *block;
    block[148..156].fill(b' ');
    let unsigned: u32 = block.iter().map(|&byte| u32::from(byte)).sum();
    // Some old writers summed signed bytes.
    let signed = || block.iter().map(|&byte| i64::from(byte as i8)).sum::<i64>();
    stated == unsigned || i64::from(stated) == signed()
}

/// Names the things that commonly arrive in place of a file.
pub fn describe(head: &[u8]) -> Option<&'static str> {
    if head.is_empty() {
        return Some("an empty file");
    }
    let text = head.strip_prefix(b"\xef\xbb\xbf").unwrap_or(head);
    let text = text.trim_ascii_start().to_ascii_lowercase();
    if text.starts_with(crate::lfs::START) {
        return Some("a Git LFS pointer");
    }
    let has = |tag: &&str| memchr::memmem::find(&text, tag.as_bytes()).is_some();
    let tags = ["<!doctype html", "<html", "<head", "<body", "<title", "<script", "<meta"];
    (text.starts_with(b"<") && tags.iter().any(has)).then_some("an HTML page")
}

pub(super) fn not_an_archive(head: &[u8]) -> Error {
    match describe(head) {
        Some(what) => error!("not an archive but {what}"),
        None => Error::new("not an archive of a known format")
            .hint("the formats are tar (plain, gzip, xz, bzip2 or zstd) and zip"),
    }
}
