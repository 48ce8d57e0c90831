//! From a dependency's pins to a pristine tree with its patches applied.

mod file;
mod git;
mod pin;
mod source;
mod versions;

use std::path::Path;
use std::time::{Duration, SystemTime};

use underpin_base::{Host, Name, Result, Task, files};
use underpin_source::{Folder, archive, patch};

pub use self::file::{Fetcher, Verified};
pub use self::git::{Checkout, Commit};
pub use self::source::{Patch, PatchFile, PatchedSource, Source};

/// A dependency's source and patches, on this machine and checked.
#[derive(Debug)]
pub struct Fetched {
    pub pristine: Pristine,
    pub patches: Vec<LoadedPatch>,
}

#[derive(Debug)]
pub enum Pristine {
    Archive(String, Verified),
    Git(Checkout),
    Folder(Folder),
}

#[derive(Debug)]
pub struct LoadedPatch {
    pub patch: Patch,
    pub bytes: Vec<u8>,
}

impl Fetcher<'_> {
    /// `folder` is the listing of a folder source.
    pub fn source(
        &self,
        dep: &PatchedSource,
        folder: Option<&Folder>,
        task: &Task<'_>,
    ) -> Result<Fetched> {
        let pristine = match (&dep.source, folder) {
            (Source::Archive(pinned), _) => {
                Pristine::Archive(pinned.file_name(), self.file(pinned, task)?)
            }
            (Source::Git(commit), _) => Pristine::Git(self.checkout(commit, task)?),

            (Source::Folder(_), Some(folder)) => Pristine::Folder(folder.clone()),
            (Source::Folder(path), None) => {
                Pristine::Folder(Folder::read(path, &[], self.digests)?)
            }
        };
        let mut patches = Vec::new();
        for patch in &dep.patches {
            let read = |path: &Path| files::read_limited(path, patch::MAX_BYTES);
            let bytes = match &patch.file {
                PatchFile::Local(path) => read(path)?,
                PatchFile::Remote(pinned) => self.file(pinned, task)?.read(read)?,
            };
            patches.push(LoadedPatch { patch: patch.clone(), bytes });
        }
        Ok(Fetched { pristine, patches })
    }

    /// Pushes those parts of a source that are on this machine. Fetching a file is what pushes it.
    pub fn push_held(&self, dep: &PatchedSource, task: &Task<'_>) {
        let fetcher = Fetcher { offline: true, ..*self };
        if let Source::Git(commit) = &dep.source {
            _ = fetcher.checkout(commit, task);
        }
        dep.pinned_files().for_each(|pinned| _ = fetcher.file(pinned, task));
    }
}

impl Pristine {
    /// Makes `tree`, which must not exist, from the unpatched source.
    pub fn unpack(&self, tree: &Path, task: &Task<'_>) -> Result<()> {
        match self {
            Self::Archive(name, file) => {
                let left_out = file.read(|path| {
                    archive::unpack_source(path, tree).map_err(|error| error.about(name))
                })?;
                for link in left_out {
                    task.note(format!("left out {link:?}, which is a link to an absolute path"));
                }
                Ok(())
            }
            Self::Git(Checkout { folder, .. }) | Self::Folder(folder) => folder.copy_to(tree),
        }
    }
}

impl LoadedPatch {
    pub fn apply(&self, tree: &Path, task: &Task<'_>) -> Result<()> {
        for note in patch::apply(tree, &self.patch.name, &self.bytes, self.patch.options)? {
            task.note(note);
        }
        Ok(())
    }
}

impl Fetched {
    /// Makes `tree` from the source and all patches. A patch that fails gets `hint`.
    pub fn prepare(&self, tree: &Path, hint: &str, task: &Task<'_>) -> Result<()> {
        task.step("unpack");
        let started = SystemTime::now();
        self.pristine.unpack(tree, task)?;
        for patch in &self.patches {
            task.step(&format!("apply {}", patch.patch.name));
            patch.apply(tree, task).map_err(|error| error.hint(hint))?;
        }
        fix_times(tree, started)
    }
}

/// Dates what patches have written, and what an archive dates in the future,
/// one second after the newest other file. make then regenerates only what a
/// patch calls for, and `__TIMESTAMP__` is the same in every build.
fn fix_times(tree: &Path, started: SystemTime) -> Result<()> {
    const SECOND: Duration = Duration::from_secs(1);
    let (mut newest, mut recent) = (SystemTime::UNIX_EPOCH, Vec::new());
    for entry in walkdir::WalkDir::new(tree) {
        let entry = entry.map_err(std::io::Error::from)?;
        if entry.file_type().is_file() {
            match entry.metadata().map_err(std::io::Error::from)?.modified()? {
                // The file system's clock runs a little behind the system's.
                time if time >= started - SECOND => recent.push(entry.into_path()),
                time => newest = newest.max(time),
            }
        }
    }
    for path in recent {
        fs_err::File::open(path)?.file().set_modified(newest + SECOND)?;
    }
    Ok(())
}

/// What to do about a patch of `dep` that does not apply.
pub fn edit_hint(host: &Host, dep: &Name) -> String {
    format!("`{} patch edit {dep}` opens the source with the earlier patches applied", host.command)
}
