//! Lists what the cache holds, with each thing's size and last use.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use underpin_base::files;

use super::{Cache, RECORD, TOOLCHAIN, work_lock};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Store,
    Downloads,
    Work,
    Toolchains,
    Logs,
    Memos,
    Debug,
}

impl Kind {
    pub const ALL: [Self; 7] = [
        Self::Store,
        Self::Downloads,
        Self::Work,
        Self::Toolchains,
        Self::Logs,
        Self::Memos,
        Self::Debug,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Store => "store",
            Self::Downloads => "downloads",
            Self::Work => "work",
            Self::Toolchains => "toolchains",
            Self::Logs => "logs",
            Self::Memos => "memos",
            Self::Debug => "debug",
        }
    }

    pub fn folder(self, cache: &Cache) -> PathBuf {
        match self {
            Self::Store | Self::Downloads | Self::Logs => cache.folder(self.name()),
            Self::Work | Self::Toolchains => cache.work.clone(),
            Self::Memos => cache.folder("memo"),
            Self::Debug => cache.debug(),
        }
    }
}

/// What is kept or removed as a whole.
pub struct Item {
    pub kind: Kind,
    /// A download has more than one: itself, a part of it, and the mark of its last use.
    pub(super) paths: Vec<PathBuf>,
    pub bytes: u64,
    pub(super) used: SystemTime,
    /// What runs lease it by.
    name: String,
}

impl Item {
    pub(super) fn is_among(&self, leases: &BTreeSet<String>) -> bool {
        let begins_one = |start: &str| {
            let mut from = leases.range(start.to_owned()..);
            from.next().is_some_and(|lease| lease.starts_with(start))
        };
        match self.kind {
            // A variant's name is its key and a number.
            Kind::Store => self.name.split('-').next().is_some_and(begins_one),
            Kind::Downloads => begins_one(&self.name),
            Kind::Work | Kind::Toolchains => leases.contains(&work_lock(&self.name)),
            // A log's name ends in the start of its key.
            Kind::Logs => self.name.rsplit('-').next().is_some_and(begins_one),
            Kind::Memos | Kind::Debug => false,
        }
    }
}

/// A folder that is not there has none.
pub(super) fn children(folder: &Path) -> io::Result<Vec<PathBuf>> {
    match fs_err::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries?.map(|entry| Ok(entry?.path())).collect(),
    }
}

/// The room taken on disk. Files that a running build removes meanwhile count for nothing.
fn size_of(path: &Path) -> u64 {
    let size = |file: std::fs::Metadata| file.len().max(file.blocks() * 512);
    match fs_err::symlink_metadata(path) {
        Ok(folder) if folder.is_dir() => {
            let entries = walkdir::WalkDir::new(path).into_iter().flatten();
            let files = entries.flat_map(|entry| fs_err::symlink_metadata(entry.path()));
            files.map(size).sum()
        }
        other => other.map_or(0, size),
    }
}

impl Cache {
    pub fn inventory(&self) -> io::Result<Vec<Item>> {
        let mut items: BTreeMap<(Kind, String), Item> = BTreeMap::new();
        for kind in Kind::ALL {
            for path in self.members(kind)? {
                let file_name = files::name_of(&path);
                let name = match kind {
                    Kind::Downloads => file_name.split('.').next().unwrap_or_default(),
                    Kind::Logs => file_name.trim_end_matches(".log"),
                    Kind::Debug => &path.to_string_lossy(),
                    _ => &file_name,
                };
                let marker = match kind {
                    Kind::Store => path.join(RECORD),
                    _ => path.clone(),
                };
                let used = fs_err::symlink_metadata(marker).and_then(|file| file.modified());
                let item = items.entry((kind, name.to_owned())).or_insert(Item {
                    kind,
                    paths: Vec::new(),
                    bytes: 0,
                    used: SystemTime::UNIX_EPOCH,
                    name: name.to_owned(),
                });
                item.bytes += size_of(&path);
                item.used = used.map_or(item.used, |used| used.max(item.used));
                item.paths.push(path);
            }
        }
        Ok(items.into_values().collect())
    }

    fn members(&self, kind: Kind) -> io::Result<Vec<PathBuf>> {
        match kind {
            Kind::Work | Kind::Toolchains if !self.owns_work() => Ok(Vec::new()),
            Kind::Work | Kind::Toolchains => {
                let mut folders = children(&self.work)?;
                folders.retain(|path| {
                    files::name_of(path).starts_with(TOOLCHAIN) == (kind == Kind::Toolchains)
                });
                Ok(folders)
            }
            // The links there belong to store entries, and the files to the workspace's own binaries.
            Kind::Debug => {
                let mut files = self.debug_files()?;
                files.retain(|path| !path.is_symlink());
                Ok(files)
            }
            _ => children(&kind.folder(self)),
        }
    }

    pub(super) fn debug_files(&self) -> io::Result<Vec<PathBuf>> {
        let mut found = Vec::new();
        for folder in children(&self.debug().join(".build-id"))? {
            if folder.is_dir() {
                found.extend(children(&folder)?);
            }
        }
        found.retain(|path| path.extension().is_some_and(|end| end == "debug"));
        Ok(found)
    }
}
