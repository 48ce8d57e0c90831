//! Decides what `Content-Encoding: gzip` meant. Some servers put that label on a
//! `.tar.gz` as it is, and others add a real layer of gzip.

use std::io::{BufReader, Read, Seek, Write};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;
use reqwest::header::{CONTENT_ENCODING, HeaderMap};
use underpin_base::{Result, Sha256};

use crate::archive::{HEAD_BYTES, is_tar};

pub(super) fn is_gzip(headers: &HeaderMap) -> bool {
    let values = headers.get_all(CONTENT_ENCODING).iter();
    values
        .filter_map(|value| value.to_str().ok())
        .any(|value| value.to_ascii_lowercase().contains("gzip"))
}

/// Takes one layer of gzip off `file`, whose own hash is wrong, and returns the new hash.
/// Returns `None` and leaves the file alone if the layer seems to be part of it.
pub(super) fn unwrap(file: &Path, expected: Sha256, max_bytes: u64) -> Result<Option<Sha256>> {
    let mut decoder = MultiGzDecoder::new(BufReader::new(fs_err::File::open(file)?));
    // A fixed name, so that what a killed run leaves is overwritten by the next.
    let mut name = file.as_os_str().to_owned();
    name.push(".unwrapped");
    let mut inner = fs_err::OpenOptions::new()
        .read(true)
        .write(true)
        .create(true)
        .truncate(true)
        .open(&name)?;
    let path = tempfile::TempPath::try_from_path(name)?;

    let mut buffer = vec![0; 256 * 1024];
    let mut size = 0;
    loop {
        match decoder.read(&mut buffer) {
            Ok(0) => break,
            Ok(count) if size + count as u64 <= max_bytes => {
                inner.write_all(&buffer[..count])?;
                size += count as u64;
            }
            _ => return Ok(None),
        }
    }

    // When neither hash matches, the user is shown the likelier file: a login page
    // or a tarball from inside the layer, but a `.tar.gz` and not the tar within it.
    let hash = Sha256::of_file(&path)?;
    let mut head = Vec::new();
    inner.rewind()?;
    inner.take(HEAD_BYTES).read_to_end(&mut head)?;
    if hash != expected && is_tar(&head) {
        return Ok(None);
    }
    fs_err::rename(&path, file)?;
    Ok(Some(hash))
}
