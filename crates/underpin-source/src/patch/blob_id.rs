//! Git's ids for file content, which are a binary patch's only context.
//! SHA-1 serves here as a checksum that the format dictates, not as a defence.

use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use underpin_base::Sha256;

pub(super) const ABSENT: &str = "0000000000000000000000000000000000000000";

pub(super) fn of(content: &[u8]) -> String {
    hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, &object(content)))
}

/// Whether a full id, from a SHA-1 or a SHA-256 repository, stands for this content.
pub(super) fn names(id: &str, content: &[u8]) -> bool {
    if id.bytes().all(|digit| digit == b'0') {
        content.is_empty()
    } else if id.len() == 64 {
        id == Sha256::of(object(content)).to_string()
    } else {
        id == of(content)
    }
}

/// Whether an id, which may be abbreviated, stands for an empty file.
pub(super) fn names_empty(id: &str) -> bool {
    of(b"").starts_with(id) || Sha256::of(object(b"")).to_string().starts_with(id)
}

fn object(content: &[u8]) -> Vec<u8> {
    [format!("blob {}\0", content.len()).as_bytes(), content].concat()
}
