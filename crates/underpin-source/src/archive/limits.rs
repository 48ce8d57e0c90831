//! The limits on what an archive may cost in disk space, entries and memory.

use underpin_base::{Error, Result, bail, error};

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

/// The largest archive file.
pub const MAX_BYTES: u64 = 8 * GIB;
const MAX_UNPACKED_BYTES: u64 = 32 * GIB;
const MAX_ENTRIES: u64 = 2_000_000;
/// The largest long name, PAX record or link target, each of which is held in memory.
const MAX_RECORD_BYTES: u64 = MIB;
/// Twice what `xz -9` needs, and all that `zstd -d` accepts by default.
pub(super) const MAX_WINDOW_BYTES: u64 = 128 * MIB;
/// The most that may follow a tar archive's end marker.
pub(super) const MAX_TRAILER_BYTES: u64 = 64 * MIB;

/// What is left to spend on one archive.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    pub(super) bytes: u64,
    pub(super) entries: u64,
}

impl Default for Budget {
    fn default() -> Self {
        Self { bytes: MAX_UNPACKED_BYTES, entries: MAX_ENTRIES }
    }
}

impl Budget {
    pub(super) fn spend_bytes(&mut self, count: u64) -> Result<()> {
        self.bytes = self.bytes.checked_sub(count).ok_or_else(|| {
            let limit = MAX_UNPACKED_BYTES / GIB;
            error!("unpacks to more than the limit of {limit} GiB")
        })?;
        Ok(())
    }

    pub(super) fn spend_entries(&mut self, count: u64) -> Result<()> {
        self.entries = self
            .entries
            .checked_sub(count)
            .ok_or_else(|| error!("has more than the limit of {MAX_ENTRIES} entries"))?;
        Ok(())
    }
}

pub(super) fn check_file_size(size: u64) -> Result<()> {
    if size > MAX_BYTES {
        let limit = MAX_BYTES / GIB;
        bail!("larger than the limit of {limit} GiB");
    }
    Ok(())
}

pub(super) fn check_record_size(size: u64) -> Result<()> {
    if size > MAX_RECORD_BYTES {
        bail!("has a name or header record over the limit of {} MiB", MAX_RECORD_BYTES / MIB);
    }
    Ok(())
}

pub(super) fn window_too_large() -> Error {
    error!("needs a decompression window over the limit of {} MiB", MAX_WINDOW_BYTES / MIB)
}
