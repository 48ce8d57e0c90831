//! What the machine has answered when a build asked for a path.

use std::fmt;
use std::path::Path;

use underpin_base::{Digests, Sha256, files};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Answer {
    Absent,
    /// For these three, the build has seen no more than what kind of thing it is.
    Present,
    Program,
    Folder,
    /// The hash of a link's text.
    Link(Sha256),
    /// The hash of a folder's names.
    Names(Sha256),
    /// The hash of what a link takes from a needed library.
    Interface(Sha256),
    Content(Sha256),
    /// The content of a file that the build has also found to be executable.
    Runnable(Sha256),
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent => f.write_str("absent"),
            Self::Present => f.write_str("present"),
            Self::Program => f.write_str("program"),
            Self::Folder => f.write_str("folder"),
            Self::Link(hash) => write!(f, "link:{hash}"),
            Self::Names(hash) => write!(f, "names:{hash}"),
            Self::Interface(hash) => write!(f, "interface:{hash}"),
            Self::Runnable(hash) => write!(f, "program:{hash}"),
            Self::Content(hash) => hash.fmt(f),
        }
    }
}

impl Answer {
    pub fn parse(text: &str) -> Option<Self> {
        match text.split_once(':') {
            None if text == "absent" => Some(Self::Absent),
            None if text == "present" => Some(Self::Present),
            None if text == "program" => Some(Self::Program),
            None if text == "folder" => Some(Self::Folder),
            None => text.parse().ok().map(Self::Content),
            Some(("link", hash)) => hash.parse().ok().map(Self::Link),
            Some(("program", hash)) => hash.parse().ok().map(Self::Runnable),
            Some(("names", hash)) => hash.parse().ok().map(Self::Names),
            Some(("interface", hash)) => hash.parse().ok().map(Self::Interface),
            Some(_) => None,
        }
    }

    /// Says how the answer for `file` has changed.
    pub fn change_to(self, now: Self, file: &str) -> String {
        match (self, now) {
            (_, Self::Absent) => format!("{file} is gone"),
            (Self::Absent, _) => format!("{file} has appeared"),
            (Self::Interface(_), _) => format!("the interface of {file} changed"),
            _ => format!("{file} changed"),
        }
    }

    pub(super) fn link(path: &Path) -> Self {
        match std::fs::read_link(path) {
            Ok(text) => Self::Link(Sha256::of(text.as_os_str().as_encoded_bytes())),
            Err(_) => Self::presence(path),
        }
    }

    pub(super) fn presence(path: &Path) -> Self {
        match path.metadata() {
            Ok(found) if found.is_dir() => Self::Folder,
            Ok(found) if files::is_executable(&found) => Self::Program,
            Ok(_) => Self::Present,
            Err(_) => Self::Absent,
        }
    }

    pub(super) fn names(path: &Path) -> Self {
        let Ok(entries) = fs_err::read_dir(path) else { return Self::presence(path) };
        let mut names = Vec::from_iter(entries.flatten().map(|entry| {
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            files::name_of(&entry.path()) + if is_folder { "/" } else { "" }
        }));
        // Python adds this one whenever somebody imports a module.
        names.retain(|name| name != "__pycache__/");
        names.sort();
        Self::Names(Sha256::of_parts(names))
    }

    pub(super) fn content(path: &Path, digests: &Digests) -> Self {
        // An entry may come from another machine, and must not make us read a device or a pipe.
        let hash = path.is_file().then(|| digests.of(path).ok()).flatten();
        hash.map_or_else(|| Self::presence(path), Self::Content)
    }

    /// Two answers for one file as one. Mostly, it is the one that says more.
    pub(super) fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Content(hash), Self::Program | Self::Runnable(_))
            | (Self::Program, Self::Content(hash)) => Self::Runnable(hash),
            (Self::Content(_) | Self::Runnable(_), _) => self,
            _ => self.max(other),
        }
    }

    /// The answer to the same question now.
    pub(super) fn again(self, path: &Path, digests: &Digests) -> Self {
        match self {
            Self::Absent | Self::Present | Self::Program | Self::Folder => Self::presence(path),
            Self::Link(_) => Self::link(path),
            Self::Names(_) => Self::names(path),
            Self::Interface(_) | Self::Content(_) => Self::content(path, digests),
            Self::Runnable(_) => Self::content(path, digests).and(Self::presence(path)),
        }
    }
}
