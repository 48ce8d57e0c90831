//! Writes entries below a root folder, for every format.
//!
//! Nothing is written through a link: each folder on an entry's way is known to be
//! real, a folder is never replaced, and the last step of a path is created exclusively.

use std::ffi::OsStr;
use std::fs::Permissions;
use std::io::{self, BufRead, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};
use underpin_base::{Error, Result, bail, error};

use super::limits::Budget;
use super::{cut_short, links, quoted, unreadable};

pub(super) enum Content<'a> {
    Folder,
    File { mode: u32, size: u64, data: &'a mut dyn BufRead },
    Symlink(&'a [u8]),
    HardLink(&'a [u8]),
}

pub(super) struct Tree {
    pub(super) budget: Budget,
    root: PathBuf,
    /// The folder last written to. Neighbouring entries share it, and so its checks.
    current: PathBuf,
    /// For each level of `current` below the root, the time to set on leaving it.
    times: Vec<Option<Timespec>>,
    has_symlinks: bool,
}

impl Tree {
    pub(super) fn create(root: PathBuf, budget: Budget) -> Result<Self> {
        create_folder(&root)?;
        Ok(Self { budget, current: root.clone(), root, times: Vec::new(), has_symlinks: false })
    }

    pub(super) fn add(&mut self, name: &[u8], modified: Timespec, content: Content) -> Result<()> {
        self.budget.spend_entries(1)?;
        if let Content::File { size, .. } = content {
            self.budget.spend_bytes(size)?;
        }
        self.write(name, modified, content)
            .map_err(|error| error.about(format!("entry {}", quoted(name))))
    }

    /// Returns the folder that holds the source: the root, or the only folder in it.
    /// With `left_out`, links to absolute paths are removed and listed there, and not refused.
    pub(super) fn finish(mut self, left_out: Option<&mut Vec<PathBuf>>) -> Result<PathBuf> {
        self.leave_to(0)?;
        // What macOS puts beside a folder that it archives.
        let is_metadata = |entry: &fs_err::DirEntry| {
            let name = entry.file_name();
            name == "__MACOSX" || name == ".DS_Store" || name.as_encoded_bytes().starts_with(b"._")
        };
        let top = fs_err::read_dir(&self.root)?
            .filter(|entry| !entry.as_ref().is_ok_and(is_metadata))
            .take(2);
        let source = match top.collect::<io::Result<Vec<_>>>()?.as_slice() {
            [] => bail!("the archive has no entries"),
            [only] if only.file_type()?.is_dir() => only.path(),
            _ => self.root.clone(),
        };
        if self.has_symlinks {
            if let Some(left_out) = left_out {
                *left_out = links::remove_absolute(&source)?;
            }
            links::check(&source, &self.root)?;
        }
        Ok(source)
    }

    /// The same for an archive whose root is meant as it is.
    pub(super) fn finish_whole(mut self) -> Result<()> {
        self.leave_to(0)?;
        links::check(&self.root, &self.root)
    }

    fn write(&mut self, name: &[u8], modified: Timespec, content: Content) -> Result<()> {
        let steps = steps(name).ok_or_else(|| Error::new("its path leaves the tree"))?;
        match content {
            Content::Folder => {
                self.enter(&steps, steps.len().saturating_sub(1))?;
                if let Some(time) = self.times.last_mut() {
                    *time = Some(modified);
                }
            }
            Content::File { mode, size, data } => {
                let file = replace(&self.place(&steps)?, |path| fs_err::File::create_new(path))?;
                copy(data, size, &file)?;
                let mode = if mode & 0o111 == 0 { 0o644 } else { 0o755 };
                file.set_permissions(Permissions::from_mode(mode))?;
                rustix::fs::futimens(file.file(), &both(modified)).map_err(io::Error::from)?;
            }
            Content::Symlink(target) => {
                let (target, path) = (OsStr::from_bytes(target), self.place(&steps)?);
                replace(&path, |path| fs_err::os::unix::fs::symlink(target, path))?;
                set_time(&path, modified)?;
                self.has_symlinks = true;
            }
            Content::HardLink(target) => {
                let (original, path) = (self.earlier_entry(target)?, self.place(&steps)?);
                // tar stores a file that it is given twice as a link to itself.
                if original != path {
                    replace(&path, |path| fs_err::hard_link(&original, path))?;
                }
            }
        }
        Ok(())
    }

    /// Makes the folders that lead to an entry and returns its path.
    fn place(&mut self, steps: &[&OsStr]) -> Result<PathBuf> {
        let (last, folders) = steps.split_last().ok_or_else(|| Error::new("it has no name"))?;
        self.enter(folders, folders.len())?;
        Ok(self.current.join(last))
    }

    /// Makes `steps` the current folder. The first `implied` of them are not the entry
    /// itself, so they count against the budget when they have to be made.
    fn enter(&mut self, steps: &[&OsStr], implied: usize) -> Result<()> {
        let open = self.current.iter().skip(self.root.iter().count());
        let shared = open.zip(steps).take_while(|(a, b)| a == *b).count();
        self.leave_to(shared)?;
        for (depth, step) in steps.iter().enumerate().skip(shared) {
            let path = self.current.join(step);
            let time = match create_folder(&path) {
                Ok(()) => {
                    self.budget.spend_entries(u64::from(depth < implied))?;
                    None
                }
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                    Some(self.time_of_real_folder(&path)?)
                }
                Err(error) => return Err(error.into()),
            };
            self.current = path;
            self.times.push(time);
        }
        Ok(())
    }

    fn leave_to(&mut self, depth: usize) -> Result<()> {
        for time in self.times.drain(depth..).rev() {
            if let Some(time) = time {
                set_time(&self.current, time)?;
            }
            self.current.pop();
        }
        Ok(())
    }

    fn time_of_real_folder(&self, path: &Path) -> Result<Timespec> {
        let found = fs_err::symlink_metadata(path)?;
        if found.is_dir() {
            return Ok(Timespec { tv_sec: found.mtime(), tv_nsec: found.mtime_nsec() as _ });
        }
        let name = links::entry_name(path, &self.root);
        Err(Error::new(if found.is_symlink() {
            format!("its path goes through the link {name}")
        } else {
            format!("{name} is both a file and a folder")
        }))
    }

    /// Finds what a hard link names, without following a symbolic link on the way.
    fn earlier_entry(&self, target: &[u8]) -> Result<PathBuf> {
        let refuse = |why| error!("it is a hard link to {}, {why}", quoted(target));
        let absent = || refuse("which is not an earlier file of the archive");
        let mut path = self.root.clone();
        let mut in_folder = true;
        for step in steps(target).ok_or_else(|| refuse("which is outside the tree"))? {
            if !in_folder {
                return Err(absent());
            }
            path.push(step);
            in_folder = fs_err::symlink_metadata(&path).map_err(|_| absent())?.is_dir();
        }
        if in_folder { Err(absent()) } else { Ok(path) }
    }
}

pub(super) fn whole_seconds(tv_sec: i64) -> Timespec {
    Timespec { tv_sec, tv_nsec: 0 }
}

/// Splits a name into plain steps, or returns `None` if it is absolute or has a `..`.
fn steps(name: &[u8]) -> Option<Vec<&OsStr>> {
    Path::new(OsStr::from_bytes(name))
        .components()
        .filter(|part| *part != Component::CurDir)
        .map(|part| match part {
            Component::Normal(step) => Some(step),
            _ => None,
        })
        .collect()
}

fn create_folder(path: &Path) -> io::Result<()> {
    fs_err::create_dir(path)?;
    fs_err::set_permissions(path, Permissions::from_mode(0o755))
}

/// A later entry takes the place of an earlier one of the same name, as in tar.
fn replace<T>(path: &Path, create: impl Fn(&Path) -> io::Result<T>) -> Result<T> {
    match create(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            if fs_err::symlink_metadata(path)?.is_dir() {
                bail!("an earlier entry made it a folder");
            }
            fs_err::remove_file(path)?;
            Ok(create(path)?)
        }
        created => Ok(created?),
    }
}

/// Unlike `io::copy`, this tells a bad archive from a full disk and needs no second buffer.
fn copy(data: &mut dyn BufRead, mut left: u64, mut file: &fs_err::File) -> Result<()> {
    while left > 0 {
        let buffer = data.fill_buf().map_err(unreadable)?;
        let count = left.min(buffer.len() as u64) as usize;
        if count == 0 {
            return Err(cut_short());
        }
        file.write_all(&buffer[..count])?;
        data.consume(count);
        left -= count as u64;
    }
    Ok(())
}

fn set_time(path: &Path, time: Timespec) -> io::Result<()> {
    Ok(rustix::fs::utimensat(CWD, path, &both(time), AtFlags::SYMLINK_NOFOLLOW)?)
}

fn both(time: Timespec) -> Timestamps {
    Timestamps { last_access: time, last_modification: time }
}
