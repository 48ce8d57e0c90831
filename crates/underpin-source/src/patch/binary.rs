//! Git binary patches, both ways. diffy's decoder is not used: it inflates
//! without a bound and never returns from a stream that is cut short.

use std::io::{self, Read, Write};

use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;

use super::cursor::Cursor;
use super::refusal::{Checked, Refusal};
use super::{base85, blob_id};

pub(super) const MAX_FILE_BYTES: usize = 256 << 20;

pub(super) struct Binary<'a> {
    old_id: &'a str,
    new_id: &'a str,
    forward: Block,
}

struct Block {
    is_delta: bool,
    size: usize,
    compressed: Vec<u8>,
}

impl<'a> Binary<'a> {
    /// Reads from the `GIT binary patch` line on.
    pub(super) fn read(cursor: &mut Cursor<'a>, ids: Option<(&'a str, &'a str)>) -> Checked<Self> {
        let (old_id, new_id) = ids
            .filter(|(old, new)| matches!((old.len(), new.len()), (40, 40) | (64, 64)))
            .ok_or_else(|| cursor.refuse("a binary patch needs an `index` line with full ids"))?;
        cursor.advance();
        let forward =
            read_block(cursor)?.ok_or_else(|| cursor.refuse("the binary data is missing"))?;
        let _reverse = read_block(cursor)?;
        Ok(Self { old_id, new_id, forward })
    }

    /// `file` is only for messages.
    pub(super) fn apply(&self, old: &[u8], file: &str) -> Checked<Vec<u8>> {
        if !blob_id::names(self.old_id, old) {
            return Err(if blob_id::names(self.new_id, old) {
                Refusal::already_applied(file)
            } else {
                Refusal::new(format!("{file} is not the binary file that the patch was made from"))
            });
        }
        let data = self.forward.inflate();
        let new = if self.forward.is_delta {
            data.and_then(|delta| apply_delta(old, &delta))
        } else {
            data
        };
        new.filter(|new| blob_id::names(self.new_id, new)).ok_or_else(|| {
            let limit = MAX_FILE_BYTES >> 20;
            Refusal::new(format!(
                "the binary data for {file} is damaged, or yields more than {limit} MiB"
            ))
        })
    }
}

impl Block {
    fn inflate(&self) -> Option<Vec<u8>> {
        let mut data = Vec::new();
        let mut decoder = ZlibDecoder::new(&self.compressed[..]).take(self.size as u64 + 1);
        decoder.read_to_end(&mut data).ok()?;
        (data.len() == self.size).then_some(data)
    }
}

fn read_block(cursor: &mut Cursor) -> Checked<Option<Block>> {
    let is_delta = cursor.starts_with("delta ");
    let Some(digits) = cursor.after("literal ").or(cursor.after("delta ")) else {
        return Ok(None);
    };
    let size = str::from_utf8(digits)
        .ok()
        .and_then(|digits| digits.parse().ok())
        .filter(|&size| size <= MAX_FILE_BYTES)
        .ok_or_else(|| {
            let limit = MAX_FILE_BYTES >> 20;
            cursor.refuse(format!(
                "the size of binary data must be a number within the limit of {limit} MiB"
            ))
        })?;
    cursor.advance();
    let mut compressed = Vec::new();
    while !cursor.is_blank() {
        base85::decode_line(cursor.line(), &mut compressed)
            .ok_or_else(|| cursor.refuse("the binary data is damaged"))?;
        cursor.advance();
    }
    cursor.advance();
    Ok(Some(Block { is_delta, size, compressed }))
}

/// A delta is the two sizes, then instructions to copy from `old` or to insert.
fn apply_delta(old: &[u8], mut delta: &[u8]) -> Option<Vec<u8>> {
    let (old_size, new_size) = (read_size(&mut delta)?, read_size(&mut delta)?);
    if old_size != old.len() || new_size > MAX_FILE_BYTES {
        return None;
    }
    let mut new = Vec::new();
    while let Some(&instruction) = delta.split_off_first() {
        let piece = match instruction {
            0 => return None,
            1..0x80 => delta.split_off(..usize::from(instruction))?,
            _ => {
                // Each low bit says whether one byte of the offset or the length follows.
                let mut fields = [0; 8];
                for bit in (0..7).filter(|bit| instruction & (1 << bit) != 0) {
                    fields[bit] = *delta.split_off_first()?;
                }
                let fields = u64::from_le_bytes(fields);
                let length = match (fields >> 32) as usize {
                    0 => 0x10000,
                    length => length,
                };
                old.get(fields as u32 as usize..)?.get(..length)?
            }
        };
        if new.len() + piece.len() > new_size {
            return None;
        }
        new.extend_from_slice(piece);
    }
    (new.len() == new_size).then_some(new)
}

fn read_size(delta: &mut &[u8]) -> Option<usize> {
    let mut size = 0;
    for shift in (0..63).step_by(7) {
        let byte = *delta.split_off_first()?;
        size |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return size.try_into().ok();
        }
    }
    None
}

/// Writes the new content, and then the old, which lets git reverse the patch.
pub(super) fn write(old: &[u8], new: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    writeln!(out, "GIT binary patch")?;
    for content in [new, old] {
        writeln!(out, "literal {}", content.len())?;
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(content)?;
        base85::encode(&encoder.finish()?, out);
        writeln!(out)?;
    }
    Ok(())
}
