//! Reads what the hook has logged.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use underpin_base::{Error, Result, elf, files};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
    Read,
    /// Read in the mode [`Following`](super::Mode::Following).
    Followed,
    /// Read by a linker, or as far as a linker would.
    Linked,
    /// Only found to be there.
    Tested,
    Listed,
    /// Read as a link, which it need not be.
    LinkRead,
    Missed,
    /// A program or a shared library in memory.
    Loaded,
    /// The subject is the name of a library that the loader was asked for.
    Sought,
    /// A folder of `LD_LIBRARY_PATH`.
    Searched,
    Started,
    /// A started program that has the hook.
    Entered,
    /// It is on the host, and hidden.
    Withheld,
    /// The build has made a link that leads out of the work folders. It has no subject.
    Pointed,
    /// A write has added to a file of an earlier build, or the install step has edited one.
    Appended,
    /// A write.
    Refused,
    /// The subject is a host's name or address.
    Connected,
}

impl Event {
    pub fn takes_content(self) -> bool {
        matches!(self, Self::Read | Self::Followed | Self::Linked | Self::Loaded | Self::Started)
    }

    fn of(letter: u8) -> Option<Self> {
        Some(match letter {
            b'r' => Self::Read,
            b'f' => Self::Followed,
            b'i' => Self::Linked,
            b't' => Self::Tested,
            b'l' => Self::Listed,
            b'k' => Self::LinkRead,
            b'm' => Self::Missed,
            b'd' => Self::Loaded,
            b'n' => Self::Sought,
            b's' => Self::Searched,
            b'x' => Self::Started,
            b'e' => Self::Entered,
            b'h' => Self::Withheld,
            b'p' => Self::Pointed,
            b'a' => Self::Appended,
            b'w' => Self::Refused,
            b'c' => Self::Connected,
            _ => return None,
        })
    }
}

/// One of the build's own files, as one command has read it.
pub struct CommandRead<'a> {
    /// The same for each run of the command.
    pub command: u64,
    /// `Followed` for a compiler, `Linked` for a linker, `Loaded` for their plugins, and `Read` for any other program.
    pub event: Event,
    pub file: &'a Path,
}

/// Hands out the entries of the log of commands in their order. There can be millions.
pub(super) fn command_reads(
    file: &Path,
    range: Range<u64>,
    mut take: impl FnMut(CommandRead<'_>),
) -> Result<()> {
    let mut file = open(file, range.start)?.take(range.end - range.start);
    let mut entry = Vec::new();
    while file.read_until(0, &mut entry)? > 0 {
        let start = entry.iter().position(|byte| *byte == b'/').unwrap_or_default();
        let number =
            entry.get(1..start).and_then(|digits| str::from_utf8(digits).ok()?.parse().ok());
        if let (Some(command), Some(event)) = (number, Event::of(entry[0])) {
            let file = Path::new(OsStr::from_bytes(&entry[start..entry.len() - 1]));
            take(CommandRead { command, event, file });
        }
        entry.clear();
    }
    Ok(())
}

fn open(file: &Path, position: u64) -> Result<BufReader<fs_err::File>> {
    let mut file = fs_err::File::open(file).map_err(|_| {
        Error::new("the record of what the build has read could not be written")
            .hint("check that the cache's disk has room")
    })?;
    file.seek(SeekFrom::Start(position))?;
    Ok(BufReader::new(file))
}

#[derive(Debug, Default)]
pub struct Log(pub BTreeSet<(Event, PathBuf)>);

impl Log {
    /// Leaves out what is below the paths in `own`.
    pub(super) fn read(file: &Path, position: u64, own: &[PathBuf]) -> Result<Self> {
        let mut log = Self::default();
        for entry in open(file, position)?.split(0) {
            let entry = entry?;
            let Some((letter, subject)) = entry.split_first() else { continue };
            let subject = PathBuf::from(OsString::from_vec(subject.to_vec()));
            if !own.iter().any(|folder| subject.starts_with(folder)) {
                log.0.extend(Event::of(*letter).map(|event| (event, subject)));
            }
        }
        Ok(log)
    }

    pub fn has(&self, event: Event, path: &Path) -> bool {
        self.0.contains(&(event, path.to_owned()))
    }

    pub fn all(&self, wanted: Event) -> impl Iterator<Item = &Path> {
        let from = self.0.range((wanted, PathBuf::new())..);
        from.take_while(move |(event, _)| *event == wanted).map(|(_, path)| path.as_path())
    }

    /// The programs that ran without the hook, as a static one does, or that make their system calls past it.
    pub fn unwatched(&self) -> impl Iterator<Item = &Path> {
        self.all(Event::Started).filter(|program| {
            !self.has(Event::Entered, program)
                || files::name_of(program).starts_with("qemu-")
                || elf::is_written_in_go(program)
        })
    }
}
