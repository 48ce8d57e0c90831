//! Walks the entries of a tar stream.
//!
//! The tar crate decodes each header. Its entry iterator is not used, because it
//! holds long names of any size in memory and takes a missing end marker for the end.

use std::io::{self, BufRead, Read};

use tar::Header;
use underpin_base::{Error, Result, error};

use super::format::{HEAD_BYTES, describe, is_tar};
use super::limits::{self, MAX_TRAILER_BYTES};
use super::pax::Overrides;
use super::tree::{Content, Tree, whole_seconds};
use super::{cut_short, damaged, quoted, unreadable};

const BLOCK_BYTES: usize = 512;
const END_MARKER: [u8; BLOCK_BYTES] = [0; BLOCK_BYTES];

pub(super) fn unpack(input: &mut dyn BufRead, tree: &mut Tree) -> Result<()> {
    let mut header = first_header(input)?;
    let mut overrides = Overrides::default();
    while *header.as_bytes() != END_MARKER {
        if !is_tar(header.as_bytes()) {
            return Err(damaged("a tar header's checksum does not match"));
        }
        match header.entry_type().as_byte() {
            b'L' => overrides.name = Some(until_nul(record(&header, input, tree)?)),
            b'K' => overrides.target = Some(until_nul(record(&header, input, tree)?)),
            b'x' | b'X' => overrides
                .read(&record(&header, input, tree)?)
                .ok_or_else(|| damaged("a PAX record is malformed"))?,
            // The commit id of `git archive` and volume labels describe no file.
            b'g' | b'V' => drop(record(&header, input, tree)?),
            _ => entry(&header, std::mem::take(&mut overrides), input, tree)?,
        }
        input.read_exact(header.as_mut_bytes()).map_err(unreadable)?;
    }
    trailer(input)
}

fn first_header(input: &mut dyn BufRead) -> Result<Header> {
    let head = read_up_to(HEAD_BYTES, input)?;
    if is_tar(&head) || head == END_MARKER {
        return Ok(Header::from_byte_slice(&head).clone());
    }
    Err(Error::new(match describe(&head) {
        Some(what) => format!("not an archive but {what}, compressed"),
        None => "a compressed file that holds no tar archive".to_owned(),
    }))
}

fn entry(
    header: &Header,
    overrides: Overrides,
    input: &mut dyn BufRead,
    tree: &mut Tree,
) -> Result<()> {
    let name = overrides.name.unwrap_or_else(|| header.path_bytes().into());
    let target =
        overrides.target.or_else(|| header.link_name_bytes().map(Into::into)).unwrap_or_default();
    // Some writers leave the time and mode blank. Times before 1970 are in two's complement.
    let modified =
        overrides.modified.unwrap_or_else(|| whole_seconds(header.mtime().unwrap_or(0) as i64));
    let refuse = |what: &str| Err(error!("entry {} is {what}", quoted(&name)));

    let kind = header.entry_type().as_byte();
    if overrides.sparse || kind == b'S' {
        return refuse("a sparse file, which is not supported")
            .map_err(|error| error.hint("make the archive without `--sparse`"));
    }
    match kind {
        b'5' => tree.add(&name, modified, Content::Folder),
        // Before there was a type for folders, a slash marked them.
        0 | b'0' if name.ends_with(b"/") => tree.add(&name, modified, Content::Folder),
        0 | b'0' | b'7' => {
            let size = overrides.size.map_or_else(|| stated_size(header), Ok)?;
            let file = Content::File { mode: header.mode().unwrap_or(0), size, data: &mut *input };
            tree.add(&name, modified, file)?;
            skip_padding(size, input)
        }
        b'1' => tree.add(&name, modified, Content::HardLink(&target)),
        b'2' => tree.add(&name, modified, Content::Symlink(&target)),
        b'3' | b'4' | b'6' => refuse("a device or a named pipe"),
        _ => refuse(&format!("of the unknown type {}", quoted(&[kind]))),
    }
}

/// Reads the data of a header that is about other entries.
fn record(header: &Header, input: &mut dyn BufRead, tree: &mut Tree) -> Result<Vec<u8>> {
    // A volume label's size field is blank.
    let size = stated_size(header).unwrap_or(0);
    limits::check_record_size(size)?;
    tree.budget.spend_bytes(size + BLOCK_BYTES as u64)?;
    let data = read_up_to(size, input)?;
    if (data.len() as u64) < size {
        return Err(cut_short());
    }
    skip_padding(size, input)?;
    Ok(data)
}

/// Reads to the end, where a compressed stream keeps its checksum.
fn trailer(input: &mut dyn BufRead) -> Result<()> {
    let second_marker = read_up_to(BLOCK_BYTES as u64, input)?;
    if second_marker.iter().any(|&byte| byte != 0) {
        return Err(damaged("a tar header is blank"));
    }
    let mut rest = input.take(MAX_TRAILER_BYTES + 1);
    if io::copy(&mut rest, &mut io::sink()).map_err(unreadable)? > MAX_TRAILER_BYTES {
        return Err(damaged("it goes on long after its end marker"));
    }
    Ok(())
}

fn stated_size(header: &Header) -> Result<u64> {
    header.entry_size().map_err(|_| damaged("a tar header's size is not a number"))
}

fn read_up_to(size: u64, input: &mut dyn BufRead) -> Result<Vec<u8>> {
    let mut data = Vec::new();
    input.take(size).read_to_end(&mut data).map_err(unreadable)?;
    Ok(data)
}

fn skip_padding(size: u64, input: &mut dyn BufRead) -> Result<()> {
    let padding = (size.wrapping_neg() % BLOCK_BYTES as u64) as usize;
    input.read_exact(&mut [0; BLOCK_BYTES][..padding]).map_err(unreadable)
}

fn until_nul(mut text: Vec<u8>) -> Vec<u8> {
    text.truncate(memchr::memchr(0, &text).unwrap_or(text.len()));
    text
}
