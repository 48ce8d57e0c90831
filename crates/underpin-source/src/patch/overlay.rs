//! The tree as the patch has changed it so far, held in memory, and the step
//! that writes it out. No link is followed, on disk or in memory.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{Metadata, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

use underpin_base::Result;

use super::name::shown;
use super::refusal::{Checked, Refusal};

/// A few lines of a patch can copy a large file, so their sum needs a bound.
const MAX_RESULT_BYTES: u64 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Mode {
    Regular,
    Executable,
    Link,
}

/// A file, or a link whose content is its target.
#[derive(Clone, PartialEq)]
pub(super) struct Entry {
    pub(super) mode: Mode,
    pub(super) content: Rc<Vec<u8>>,
}

pub(super) struct Overlay<'a> {
    root: &'a Path,
    /// `None` marks a deleted entry.
    changes: BTreeMap<PathBuf, Option<Entry>>,
    bytes: u64,
}

impl Mode {
    pub(super) fn of_file(bits: u32) -> Self {
        if bits & 0o100 == 0 { Self::Regular } else { Self::Executable }
    }

    /// As git writes it.
    pub(super) fn bits(self) -> u32 {
        match self {
            Self::Regular => 0o100644,
            Self::Executable => 0o100755,
            Self::Link => 0o120000,
        }
    }
}

impl Entry {
    pub(super) fn read(path: &Path) -> io::Result<Self> {
        let metadata = fs_err::symlink_metadata(path)?;
        let (mode, content) = if metadata.is_symlink() {
            (Mode::Link, fs_err::read_link(path)?.into_os_string().into_vec())
        } else if metadata.is_file() {
            (Mode::of_file(metadata.permissions().mode()), fs_err::read(path)?)
        } else {
            return Err(io::Error::other(format!("{} is neither a file nor a link", shown(path))));
        };
        Ok(Self { mode, content: Rc::new(content) })
    }

    fn write(&self, path: &Path, time: SystemTime) -> io::Result<()> {
        if self.mode == Mode::Link {
            return fs_err::os::unix::fs::symlink(OsStr::from_bytes(&self.content), path);
        }
        let mut file = fs_err::File::create(path)?;
        file.write_all(&self.content)?;
        file.set_permissions(Permissions::from_mode(self.mode.bits() & 0o777))?;
        file.set_modified(time)
    }
}

impl<'a> Overlay<'a> {
    pub(super) fn new(root: &'a Path) -> Self {
        Self { root, changes: BTreeMap::new(), bytes: 0 }
    }

    /// A folder does not count, since the patch may yet empty it.
    pub(super) fn exists(&self, path: &Path) -> Checked<bool> {
        let exists = match self.changes.get(path) {
            Some(entry) => entry.is_some(),
            None => self.on_disk(path)?.is_some_and(|metadata| !metadata.is_dir()),
        };
        let is_new_link = |folder: &&Path| matches!(self.changes.get(*folder), Some(Some(entry)) if entry.mode == Mode::Link);
        match folders(path).iter().copied().find(is_new_link) {
            Some(link) if !exists => Err(through_link(path, link)),
            _ => Ok(exists),
        }
    }

    pub(super) fn get(&self, path: &Path) -> Checked<Option<Entry>> {
        if !self.exists(path)? {
            return Ok(None);
        }
        match self.changes.get(path) {
            Some(entry) => Ok(entry.clone()),
            None => Ok(Some(Entry::read(&self.root.join(path))?)),
        }
    }

    pub(super) fn set(&mut self, path: &Path, entry: Option<Entry>) -> Checked<()> {
        let size =
            |entry: &Option<Entry>| entry.as_ref().map_or(0, |entry| entry.content.len() as u64);
        self.bytes += size(&entry);
        self.bytes -= size(&self.changes.insert(path.to_owned(), entry).flatten());
        if self.bytes > MAX_RESULT_BYTES {
            let limit = MAX_RESULT_BYTES >> 20;
            return Err(Refusal::new(format!("the changed files exceed the limit of {limit} MiB")));
        }
        Ok(())
    }

    /// Refuses a result that needs one name as both a file and a folder. This
    /// waits for the end, as git lists a new file before the folder it replaces.
    pub(super) fn check(&self) -> Checked<()> {
        for (path, entry) in self.live() {
            let name = shown(path);
            let target = &entry.content;
            if entry.mode == Mode::Link
                && (target.is_empty() || target.len() > 4095 || target.contains(&0))
            {
                return Err(Refusal::new(format!("the link {name} has no valid target")));
            }
            for folder in folders(path) {
                match self.get(folder)? {
                    Some(entry) if entry.mode == Mode::Link => {
                        return Err(through_link(path, folder));
                    }
                    Some(_) => {
                        let folder = shown(folder);
                        return Err(Refusal::new(format!(
                            "{name} cannot be created: {folder} is a file"
                        )));
                    }
                    None => {}
                }
            }
            if self.on_disk(path)?.is_some_and(|metadata| metadata.is_dir()) {
                for inner in walkdir::WalkDir::new(self.root.join(path)) {
                    let inner = inner.map_err(Refusal::new)?;
                    if !inner.file_type().is_dir()
                        && !self.changes.contains_key(&path.join(inner.relative_path()))
                    {
                        return Err(Refusal::new(format!("{name} already exists as a folder")));
                    }
                }
            }
        }
        Ok(())
    }

    /// Writes all content aside first, so that a full disk leaves the tree as it was.
    pub(super) fn write(&self) -> Result<()> {
        let staging = tempfile::Builder::new().prefix(".patch-").tempdir_in(self.root)?;
        let staged = |number: usize| staging.path().join(number.to_string());
        // With one time for all, make does not take a patched `configure` for
        // older than the `configure.ac` that was patched along with it.
        let time = SystemTime::now();
        for (number, (_, entry)) in self.live().enumerate() {
            entry.write(&staged(number), time)?;
        }

        for (path, _) in self.changes.iter().filter(|(_, entry)| entry.is_none()) {
            // A file that the patch both created and deleted was never written.
            if self
                .on_disk(path)
                .is_ok_and(|found| found.is_some_and(|metadata| !metadata.is_dir()))
            {
                fs_err::remove_file(self.root.join(path))?;
                for folder in folders(path).iter().rev() {
                    if fs_err::remove_dir(self.root.join(folder)).is_err() {
                        break;
                    }
                }
            }
        }
        // Folders come before any new link, which a file system that ignores
        // case could otherwise put in their place.
        for (path, _) in self.live() {
            let target = self.root.join(path);
            if fs_err::symlink_metadata(&target).is_ok_and(|metadata| metadata.is_dir()) {
                fs_err::remove_dir_all(&target)?;
            }
        }
        for (path, _) in self.live() {
            fs_err::create_dir_all(self.root.join(path.parent().unwrap_or(path)))?;
        }
        for (number, (path, _)) in self.live().enumerate() {
            fs_err::rename(staged(number), self.root.join(path))?;
        }
        Ok(staging.close()?)
    }

    fn live(&self) -> impl Iterator<Item = (&PathBuf, &Entry)> {
        (self.changes.iter()).filter_map(|(path, entry)| Some((path, entry.as_ref()?)))
    }

    fn on_disk(&self, path: &Path) -> Checked<Option<Metadata>> {
        let look = |path: &Path| match fs_err::symlink_metadata(self.root.join(path)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            other => other.map(Some),
        };
        for folder in folders(path) {
            match look(folder)? {
                Some(metadata) if metadata.is_dir() => {}
                Some(metadata) if metadata.is_symlink() && !self.changes.contains_key(folder) => {
                    return Err(through_link(path, folder));
                }
                _ => return Ok(None),
            }
        }
        Ok(look(path)?)
    }
}

/// The folders that lead to a relative path, outermost first.
fn folders(path: &Path) -> Vec<&Path> {
    let mut folders: Vec<&Path> = path.ancestors().skip(1).collect();
    folders.pop();
    folders.reverse();
    folders
}

fn through_link(path: &Path, link: &Path) -> Refusal {
    Refusal::new(format!(
        "{} goes through the symbolic link {}, which could lead outside the source tree",
        shown(path),
        shown(link)
    ))
}
