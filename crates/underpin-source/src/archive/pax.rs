//! Reads the PAX records that override fields of the next tar header.

use std::str::FromStr;

use rustix::fs::Timespec;

#[derive(Default)]
pub(super) struct Overrides {
    pub(super) name: Option<Vec<u8>>,
    pub(super) target: Option<Vec<u8>>,
    pub(super) size: Option<u64>,
    pub(super) modified: Option<Timespec>,
    pub(super) sparse: bool,
}

impl Overrides {
    /// Takes in records of the form `LENGTH KEY=VALUE\n`, or returns `None` if one is malformed.
    ///
    /// The tar crate splits records at newlines, which binary extended attributes contain.
    pub(super) fn read(&mut self, mut records: &[u8]) -> Option<()> {
        while records.first().is_some_and(|&byte| byte != 0) {
            let space = memchr::memchr(b' ', records)?;
            let (record, rest) = records.split_at_checked(number(&records[..space])?)?;
            let record = record.get(space + 1..)?.strip_suffix(b"\n")?;
            let equals = memchr::memchr(b'=', record)?;
            self.set(&record[..equals], &record[equals + 1..])?;
            records = rest;
        }
        Some(())
    }

    fn set(&mut self, key: &[u8], value: &[u8]) -> Option<()> {
        match key {
            _ if value.is_empty() => {}
            b"path" | b"GNU.sparse.name" => self.name = Some(value.to_vec()),
            b"linkpath" => self.target = Some(value.to_vec()),
            b"size" => self.size = Some(number(value)?),
            b"mtime" => self.modified = Some(time(value)?),
            _ => {}
        }
        self.sparse |= key.starts_with(b"GNU.sparse.") || key == b"SUN.holesdata";
        Some(())
    }
}

fn number<T: FromStr>(digits: &[u8]) -> Option<T> {
    str::from_utf8(digits).ok()?.parse().ok()
}

fn time(value: &[u8]) -> Option<Timespec> {
    let mut parts = value.splitn(2, |&byte| byte == b'.');
    let tv_sec = number(parts.next()?)?;
    let fraction = parts.next().unwrap_or_default().iter().chain(b"000000000");
    let nanoseconds: u32 = number(&fraction.take(9).copied().collect::<Vec<_>>())?;
    Some(Timespec { tv_sec, tv_nsec: nanoseconds as _ })
}
