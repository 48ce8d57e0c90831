//! File names in patches: quoting, timestamps, stripping, and keeping them inside the tree.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::refusal::{Checked, Refusal, printable};

const MAX_PATH_BYTES: usize = 4096;
const MAX_COMPONENT_BYTES: usize = 255;

const ESCAPES: [(u8, u8); 9] = [
    (b'a', 7),
    (b'b', 8),
    (b't', b'\t'),
    (b'n', b'\n'),
    (b'v', 11),
    (b'f', 12),
    (b'r', b'\r'),
    (b'"', b'"'),
    (b'\\', b'\\'),
];

/// A name as the patch gives it, unquoted.
#[derive(Clone, PartialEq)]
pub(super) struct Name {
    bytes: Vec<u8>,
    /// False in git's `rename` and `copy` lines, which leave out the `a/` or `b/`.
    prefixed: bool,
}

/// The rest of a `---` or `+++` line.
pub(super) struct Label {
    /// `None` for `/dev/null`.
    pub(super) name: Option<Name>,
    /// `diff -N` dates a missing file at the epoch.
    pub(super) at_epoch: bool,
}

impl Name {
    pub(super) fn unprefixed(text: &[u8]) -> Self {
        Self { prefixed: false, ..Self::new(text) }
    }

    fn new(text: &[u8]) -> Self {
        Self {
            bytes: unquote(text).map_or_else(|| text.to_vec(), |(bytes, _)| bytes),
            prefixed: true,
        }
    }

    /// Splits the rest of a `diff --git` line. Spaces are not quoted there, so
    /// the split is where both halves name the same file.
    pub(super) fn pair(text: &[u8]) -> Option<(Self, Self)> {
        if text.len() > 8 * MAX_PATH_BYTES {
            return None;
        }
        let halves = memchr::memchr_iter(b' ', text).map(|at| (&text[..at], &text[at + 1..]));
        let (old, new) = match unquote(text) {
            Some((_, rest)) => (&text[..text.len() - rest.len()], rest.trim_ascii()),
            None => {
                let only = halves.clone().count() == 1;
                halves.clone().find(|(old, new)| {
                    only || old == new
                        || past_prefix(old).is_some_and(|old| Some(old) == past_prefix(new))
                })?
            }
        };
        Some((Self::new(old), Self::new(new)))
    }

    pub(super) fn matches(&self, label: &Self) -> bool {
        self.bytes == label.bytes
            || !self.prefixed && past_prefix(&label.bytes) == Some(&self.bytes)
    }

    /// The path in the tree, or `None` when stripping leaves nothing.
    pub(super) fn resolve(&self, strip: usize) -> Checked<Option<PathBuf>> {
        let refuse = |why: &str| Err(Refusal::new(format!("{} {why}", printable(&self.bytes))));
        let strip = strip.saturating_sub(usize::from(!self.prefixed));
        let absolute = self.bytes.starts_with(b"/");
        if absolute && strip <= 1 {
            return refuse("is an absolute path, which leaves the source tree");
        }
        if self.bytes.len() > MAX_PATH_BYTES {
            return refuse("is too long for a file name");
        }
        let mut path = PathBuf::new();
        let parts = self.bytes.split(|&b| b == b'/').filter(|part| !part.is_empty());
        for part in parts.skip(strip - usize::from(absolute)) {
            match part {
                b"." => {}
                b".." => return refuse("leaves the source tree"),
                _ if is_git(part) => return refuse("is inside .git, which a patch may not change"),
                _ if part.contains(&0) => return refuse("is not a valid file name"),
                _ if part.len() > MAX_COMPONENT_BYTES => {
                    return refuse("is too long for a file name");
                }
                _ => path.push(OsStr::from_bytes(part)),
            }
        }
        Ok(path.file_name().is_some().then_some(path))
    }

    pub(super) fn depth(&self) -> usize {
        memchr::memchr_iter(b'/', &self.bytes).count() + usize::from(!self.prefixed)
    }

    /// The path in the tree where there is one, for messages.
    pub(super) fn shown(&self, strip: usize) -> String {
        match self.resolve(strip) {
            Ok(Some(path)) => shown(&path),
            _ => printable(&self.bytes),
        }
    }
}

impl Label {
    pub(super) fn parse(text: &[u8]) -> Self {
        let text = text.trim_ascii_start();
        let (bytes, stamp) = unquote(text).unwrap_or_else(|| {
            let end = memchr::memchr(b'\t', text)
                .or_else(|| memchr::memchr_iter(b' ', text).find(|&at| is_stamp(&text[at + 1..])));
            match end {
                Some(end) if text[end] == b'\t' => (text[..end].to_vec(), &text[end..]),
                Some(end) => (text[..end].trim_ascii_end().to_vec(), &text[end..]),
                None => (text.trim_ascii_end().to_vec(), &[]),
            }
        });
        let stamp = stamp.trim_ascii();
        // West of Greenwich the epoch falls on the day before.
        let at_epoch = stamp.starts_with(b"1970-01-01 ")
            || stamp.starts_with(b"1969-12-31 ")
            || stamp.starts_with(b"Thu Jan") && stamp.ends_with(b" 1970")
            || stamp.starts_with(b"Wed Dec 31") && stamp.ends_with(b" 1969")
            || stamp == b"(nonexistent)";
        let name = (bytes != b"/dev/null").then_some(Name { bytes, prefixed: true });
        Self { name, at_epoch }
    }
}

/// Recognises a timestamp whose tab was turned into spaces.
fn is_stamp(text: &[u8]) -> bool {
    ["0000-00-00 00:00", "Aaa Aaa _0 00:00"].iter().any(|shape| {
        text.len() >= shape.len()
            && shape.bytes().zip(text).all(|(want, &byte)| match want {
                b'0' => byte.is_ascii_digit(),
                b'_' => byte.is_ascii_digit() || byte == b' ',
                b'A' => byte.is_ascii_uppercase(),
                b'a' => byte.is_ascii_lowercase(),
                _ => byte == want,
            })
    })
}

fn past_prefix(name: &[u8]) -> Option<&[u8]> {
    memchr::memchr(b'/', name).map(|slash| &name[slash + 1..])
}

/// Ignores case, because some file systems do.
pub(super) fn is_git(component: &[u8]) -> bool {
    component.eq_ignore_ascii_case(b".git")
}

pub(super) fn shown(path: &Path) -> String {
    printable(path.as_os_str().as_bytes())
}

/// Reads a leading C-style string, and returns it with the text after it.
fn unquote(text: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let mut rest = text.strip_prefix(b"\"")?;
    let mut bytes = Vec::new();
    loop {
        let (byte, width) = match *rest {
            [] => return None,
            [b'"', ..] => return Some((bytes, &rest[1..])),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                ((a - b'0') * 64 + (b - b'0') * 8 + (c - b'0'), 4)
            }
            [b'\\', letter, ..] => (ESCAPES.iter().find(|pair| pair.0 == letter)?.1, 2),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[width..];
    }
}

/// Writes a name for a header. Unlike git it quotes spaces, which GNU patch needs.
pub(super) fn quote(prefix: &str, path: &Path) -> String {
    let mut text = prefix.to_owned();
    for &byte in path.as_os_str().as_bytes() {
        match ESCAPES.iter().find(|pair| pair.1 == byte) {
            Some(&(letter, _)) => text.extend(['\\', char::from(letter)]),
            None if byte == b' ' || byte.is_ascii_graphic() => text.push(char::from(byte)),
            None => text.push_str(&format!("\\{byte:03o}")),
        }
    }
    if text.contains([' ', '\\']) { format!("\"{text}\"") } else { text }
}
