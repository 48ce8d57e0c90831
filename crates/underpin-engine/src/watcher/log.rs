//! Reads what the hook has logged.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use underpin_base::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
    Read,
    /// Read in the mode [`Following`](super::Mode::Following).
    Followed,
    /// Only found to be there.
    Tested,
    Listed,
    /// Read as a link, which it need not be.
    LinkRead,
    Missed,
    /// A program or a shared library in memory.
    Loaded,
    Started,
    /// A started program that has the hook.
    Entered,
    /// It is on the host, and hidden.
    Withheld,
    /// A write.
    Refused,
    /// The subject is a host's name or address.
    Connected,
}

impl Event {
    fn of(letter: u8) -> Option<Self> {
        Some(match letter {
            b'r' => Self::Read,
            b'f' => Self::Followed,
            b't' => Self::Tested,
            b'l' => Self::Listed,
            b'k' => Self::LinkRead,
            b'm' => Self::Missed,
            b'd' => Self::Loaded,
            b'x' => Self::Started,
            b'e' => Self::Entered,
            b'h' => Self::Withheld,
            b'w' => Self::Refused,
            b'n' => Self::Connected,
            _ => return None,
        })
    }
}

#[derive(Debug, Default)]
pub struct Log(pub BTreeSet<(Event, PathBuf)>);

impl Log {
    /// Leaves out what is below the paths in `own`.
    pub(super) fn read(file: &Path, position: u64, own: &[PathBuf]) -> Result<Self> {
        let mut file = fs_err::File::open(file).map_err(|_| {
            Error::new("the record of what the build has read could not be written")
                .hint("check that the cache's disk has room")
        })?;
        file.seek(SeekFrom::Start(position))?;
        let mut log = Self::default();
        for entry in BufReader::new(file).split(0) {
            let entry = entry?;
            let Some((letter, subject)) = entry.split_first() else { continue };
            let subject = PathBuf::from(OsString::from_vec(subject.to_vec()));
            if !own.iter().any(|folder| subject.starts_with(folder)) {
                log.0.extend(Event::of(*letter).map(|event| (event, subject)));
            }
        }
        Ok(log)
    }

    pub fn all(&self, wanted: Event) -> impl Iterator<Item = &Path> {
        let from = self.0.range((wanted, PathBuf::new())..);
        from.take_while(move |(event, _)| *event == wanted).map(|(_, path)| path.as_path())
    }

    /// The programs that ran without the hook, as a static one does.
    pub fn unwatched(&self) -> impl Iterator<Item = &Path> {
        self.all(Event::Started)
            .filter(|program| !self.0.contains(&(Event::Entered, program.to_path_buf())))
    }
}
