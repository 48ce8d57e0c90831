//! The files and links of a tree, each with its hash or target.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use serde::{Deserialize, Serialize};

use crate::{Sha256, files, threads};

/// Files and links by their path below a root.
pub type Listing = BTreeMap<PathBuf, Content>;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Content {
    File { sha256: Sha256, executable: bool },
    Link(PathBuf),
}

impl Content {
    /// `None` for a folder, a socket or the like.
    pub fn read(
        path: &Path,
        hash: impl Fn(&Path) -> io::Result<Sha256>,
    ) -> io::Result<Option<Self>> {
        let metadata = fs_err::symlink_metadata(path)?;
        Ok(if metadata.is_symlink() {
            Some(Self::Link(fs_err::read_link(path)?))
        } else if metadata.is_file() {
            Some(Self::File { sha256: hash(path)?, executable: files::is_executable(&metadata) })
        } else {
            None
        })
    }

    pub fn copy(&self, from: &Path, to: &Path) -> io::Result<()> {
        match self {
            Self::File { executable, .. } => files::copy(from, to, *executable),
            Self::Link(target) => files::link(target, to),
        }
    }
}

impl fmt::Display for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File { sha256, executable: false } => write!(f, "{sha256}"),
            Self::File { sha256, executable: true } => write!(f, "{sha256} executable"),
            Self::Link(target) => write!(f, "-> {}", target.display()),
        }
    }
}

pub fn scan(root: &Path) -> io::Result<Listing> {
    let contents = threads::map(&files::list(root, |_| false)?, |path| {
        Ok(Content::read(&root.join(path), Sha256::of_file)?.map(|content| (path.clone(), content)))
    });
    contents.into_iter().filter_map(Result::transpose).collect()
}

/// The first listed file that is missing below `root`, or is not as listed.
pub fn first_damaged<'a>(
    root: &Path,
    listing: &'a Listing,
    hash: impl Fn(&Path) -> io::Result<Sha256>,
) -> Option<&'a Path> {
    let is_damaged = |path: &Path, content: &Content| {
        !files::stays_inside(path)
            || Content::read(&root.join(path), &hash).ok().flatten().as_ref() != Some(content)
    };
    listing.iter().find(|(path, content)| is_damaged(path, content)).map(|(path, _)| path.as_path())
}
