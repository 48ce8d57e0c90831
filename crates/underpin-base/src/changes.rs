//! The one way to change a user's files: under a lock, from their present content, all or none.
//!
//! A journal holds the old content while the new files are renamed in. If the run is killed
//! meanwhile, the next one puts the old content back.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Error, Flock, Reporter, Result, Sha256, error, files};

const LOCK: &str = ".underpin-edit.lock";
const JOURNAL: &str = ".underpin-edit-v1.json";
const BYTE_ORDER_MARK: &str = "\u{feff}";

struct Change {
    path: PathBuf,
    /// `None` for a new file.
    old: Option<Vec<u8>>,
    new: Vec<u8>,
}

/// How to take one change back.
#[derive(Serialize, Deserialize)]
struct Undo {
    /// Relative to the journal's folder, so that the checkout can move.
    path: PathBuf,
    /// In hexadecimal.
    old: Option<String>,
    new: Sha256,
    /// How many of the folders above the file are new.
    new_folders: usize,
}

/// The edits that a command has asked for.
#[derive(Default)]
pub struct Changes(Vec<Change>);

fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    path.exists().then(|| files::read_limited(path, 2 * files::MAX_RECORD_BYTES)).transpose()
}

impl Changes {
    /// The files that lie in `folder` while a change is under way.
    pub fn own_paths(folder: &Path) -> [PathBuf; 2] {
        [LOCK, JOURNAL].map(|name| folder.join(name))
    }

    /// Makes the changes that `edit` asks for. `folder` is that of the manifest.
    /// Returns a line for each file written, which names it as seen from `cwd`.
    ///
    /// `edit` runs once without the lock, so that a refusal, or nothing to change, writes nothing at all.
    pub fn apply(
        folder: &Path,
        cwd: &Path,
        reporter: &Reporter,
        mut edit: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<Vec<String>> {
        let mut gather = || {
            let mut changes = Self::default();
            edit(&mut changes).map(|()| changes)
        };
        if !folder.join(LOCK).exists() && gather()?.0.is_empty() {
            return Ok(Vec::new());
        }
        let _lock = Flock::acquire(&folder.join(LOCK), "this checkout's files", reporter)?;
        roll_back_interrupted(folder, reporter)?;
        let changes = gather()?;
        changes.write(folder).inspect_err(|_| _ = roll_back(folder))?;
        let lines = changes.0.iter().map(|Change { path, old, .. }| {
            let verb = if old.is_some() { "updated" } else { "created" };
            format!("{verb} {}", files::relative(cwd, path).display())
        });
        Ok(lines.collect())
    }

    /// Takes back what a killed run has half done. Call it before the files are read.
    pub fn recover(folder: &Path, reporter: &Reporter) -> Result<()> {
        if !Self::own_paths(folder).iter().any(|path| path.exists()) {
            return Ok(());
        }
        let _lock = Flock::acquire(&folder.join(LOCK), "this checkout's files", reporter)?;
        roll_back_interrupted(folder, reporter)
    }

    /// Gives a file new bytes. `limit` is the most that underpin reads of such a file.
    pub fn replace(
        &mut self,
        path: &Path,
        old: Option<Vec<u8>>,
        new: Vec<u8>,
        limit: u64,
    ) -> Result<()> {
        if new.len() as u64 > limit {
            let (name, limit) = (files::name_of(path), limit >> 20);
            return Err(error!(
                "{name} would be larger than the limit of {limit} MiB, so nothing is written"
            ));
        }
        match self.0.iter_mut().find(|change| change.path == path) {
            Some(earlier) => earlier.new = new,
            None if old.as_ref() == Some(&new) => {}
            None => self.0.push(Change { path: path.to_owned(), old, new }),
        }
        Ok(())
    }

    /// Leaves an existing file as it is.
    pub fn create(&mut self, path: &Path, text: &str) -> Result<()> {
        if path.exists() { Ok(()) } else { self.edit(path, |_| Ok(text.to_owned())) }
    }

    /// `change` sees LF line endings and no byte order mark, and the file keeps its own. A missing file is empty.
    pub fn edit(&mut self, path: &Path, change: impl FnOnce(&str) -> Result<String>) -> Result<()> {
        let bytes = match self.0.iter().find(|change| change.path == path) {
            Some(earlier) => Some(earlier.new.clone()),
            None => path
                .exists()
                .then(|| files::read_limited(path, files::MAX_TEXT_BYTES))
                .transpose()?,
        };
        let written = files::decode(path, bytes.clone().unwrap_or_default())?;
        let old = written.replace("\r\n", "\n");
        let new = change(&old)?;
        if new == old && (bytes.is_some() || new.is_empty()) {
            return Ok(());
        }
        let has_mark =
            bytes.as_ref().is_some_and(|bytes| bytes.starts_with(BYTE_ORDER_MARK.as_bytes()));
        let new =
            [if has_mark { BYTE_ORDER_MARK } else { "" }, &with_line_endings_of(&written, &new)]
                .concat();
        self.replace(path, bytes, new.into_bytes(), files::MAX_TEXT_BYTES)
    }

    fn write(&self, folder: &Path) -> Result<()> {
        let undos = self.0.iter().map(|Change { path, old, new }| Undo {
            path: files::relative(folder, path),
            old: old.as_ref().map(hex::encode),
            new: Sha256::of(new),
            new_folders: path.ancestors().skip(1).take_while(|above| !above.exists()).count(),
        });
        let journal = serde_json::to_vec(&Vec::from_iter(undos)).map_err(Error::new)?;
        files::replace(&folder.join(JOURNAL), &journal[..])?;
        for Change { path, old, new } in &self.0 {
            // An editor knows nothing of the lock.
            if read(path)? != *old {
                return Err(crate::digests::changed_during_run(path.display()));
            }
            files::replace(path, &new[..]).map_err(|error| {
                Error::from(error).about(format!("cannot write {}", path.display()))
            })?;
        }
        Ok(files::remove(&folder.join(JOURNAL))?)
    }
}

fn roll_back_interrupted(folder: &Path, reporter: &Reporter) -> Result<()> {
    for path in roll_back(folder)? {
        reporter.warn(format!("took back an interrupted command's change to {}", path.display()));
    }
    Ok(())
}

/// Leaves alone a file that has been edited since. Returns those that it has put back.
fn roll_back(folder: &Path) -> Result<Vec<PathBuf>> {
    let (journal, mut undone) = (folder.join(JOURNAL), Vec::new());
    for undo in files::read_json::<Vec<Undo>>(&journal).unwrap_or_default().into_iter().rev() {
        let path = files::resolve(&folder.join(&undo.path))?;
        _ = files::remove(&files::unfinished(&path));
        if Sha256::of_file(&path).ok() == Some(undo.new) {
            match undo.old {
                Some(old) => files::replace(&path, &hex::decode(old).map_err(Error::new)?[..])?,
                None => files::remove(&path)?,
            }
            undone.push(undo.path);
        }
        path.ancestors()
            .skip(1)
            .take(undo.new_folders)
            .for_each(|made| _ = fs_err::remove_dir(made));
    }
    files::remove(&files::unfinished(&journal))?;
    Ok(files::remove(&journal).map(|()| undone)?)
}

/// Each line that `old` has too ends as it did there, and the others as most lines did.
fn with_line_endings_of(old: &str, new: &str) -> String {
    let mut endings: HashMap<&str, VecDeque<&str>> = HashMap::new();
    for line in old.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
        let ending = if line.ends_with("\r\n") { "\r\n" } else { "\n" };
        endings.entry(&line[..line.len() - ending.len()]).or_default().push_back(ending);
    }
    let usual =
        if old.matches("\r\n").count() * 2 > old.matches('\n').count() { "\r\n" } else { "\n" };
    let lines = new.split_inclusive('\n').flat_map(|line| match line.strip_suffix('\n') {
        Some(text) => [text, endings.get_mut(text).and_then(VecDeque::pop_front).unwrap_or(usual)],
        None => [line, ""],
    });
    lines.collect()
}
