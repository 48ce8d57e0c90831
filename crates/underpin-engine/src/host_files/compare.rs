//! Tells whether this machine still gives the answers that a build got.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::PoisonError;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use underpin_base::digests::Stamp;
use underpin_base::{Sha256, files, threads};

use super::answer::Answer;
use super::names::{HostFiles, LIBRARY, PROGRAM, is_plain};
use crate::store::Reads;
use crate::toolchain::Toolchain;
use crate::watcher::Libraries;

/// While these paths keep their stamps, a list of answers holds. A folder stands for all the names that it lacks.
#[derive(Serialize, Deserialize)]
struct Witnesses {
    /// One on each line.
    paths: String,
    stamps: Sha256,
}

fn stamp_of(path: &str) -> Option<Stamp> {
    std::fs::metadata(path).ok().as_ref().map(Stamp::from)
}

fn digest(stamps: &[Option<Stamp>]) -> Sha256 {
    Sha256::of_parts(stamps.iter().map(|stamp| stamp.map_or(vec![0], Stamp::to_bytes)))
}

/// The nearest thing that is there. A link that leads nowhere answers for itself.
fn witness(path: &Path) -> &Path {
    path.ancestors().find(|above| above.symlink_metadata().is_ok()).unwrap_or(path)
}

/// A folder in which everybody writes, such as `/tmp`, stays, and its stamp changes all the time.
fn is_busy(folder: &Path) -> bool {
    folder.metadata().is_ok_and(|folder| folder.is_dir() && folder.mode() & 0o1002 == 0o1002)
}

impl HostFiles<'_> {
    /// How this machine differs from the one that a build saw, if it does. No file is read while the stamps stay the same.
    pub fn difference(&self, reads: &Reads, toolchain: &Toolchain) -> Option<String> {
        if reads.sysroot != toolchain.setup.sysroot.is_some() {
            return Some(format!(
                "the last build had {} sysroot",
                if reads.sysroot { "a" } else { "no" }
            ));
        }
        let (roots, text) = (self.roots(toolchain), reads.host_files.text());
        let list = Sha256::of_parts([text, &format!("{roots:?} {:?}", self.host.variable("PATH"))]);
        let matched = || self.matched.lock().unwrap_or_else(PoisonError::into_inner);
        if text.is_empty() || matched().contains(&list) {
            return None;
        }
        let memo = self.cache.memo("answers", list);
        let holds = |known: Witnesses| digest(&self.first_stamps(&known.paths)) == known.stamps;
        if !files::read_json(&memo).is_some_and(holds) {
            let started = SystemTime::now();
            let witnesses = match self.ask_again(reads, &roots) {
                Ok(witnesses) => witnesses,
                Err(difference) => return Some(difference),
            };
            let paths =
                Vec::from_iter(witnesses.iter().map(|path| path.to_string_lossy())).join("\n");
            let stamps = Vec::from_iter(paths.lines().map(stamp_of));
            if stamps.iter().flatten().all(|stamp| stamp.is_old_at(started))
                && witnesses.iter().all(|path| is_plain(path))
            {
                files::try_write_json(&memo, &Witnesses { paths, stamps: digest(&stamps) });
            }
        }
        matched().insert(list);
        None
    }

    /// As this run has first found them. The builds of a stack have most of their files in common.
    fn first_stamps(&self, paths: &str) -> Vec<Option<Stamp>> {
        let mut known = self.stamps.lock().unwrap_or_else(PoisonError::into_inner);
        let new = Vec::from_iter(paths.lines().filter(|path| !known.contains_key(*path)));
        known.extend(threads::map(&new, |path| ((*path).to_owned(), stamp_of(path))));
        paths.lines().map(|path| known[path]).collect()
    }

    /// Returns the witnesses, or the first difference.
    fn ask_again(
        &self,
        reads: &Reads,
        roots: &[(String, PathBuf)],
    ) -> Result<BTreeSet<PathBuf>, String> {
        let searched = self.host.search_path().chain(Libraries::places());
        let mut witnesses = BTreeSet::from_iter(searched.map(|place| witness(&place).to_owned()));
        for (name, text) in reads.host_files.iter() {
            let Some(then) = Answer::parse(text) else {
                return Err(
                    "the record of what the last build read is missing or damaged".to_owned()
                );
            };
            let path = self.locate(name, roots);
            let now = path.as_ref().map_or(Answer::Absent, |path| then.again(path, &self.digests));
            if now != then {
                let plain = name.trim_start_matches(PROGRAM).trim_start_matches(LIBRARY);
                let shown = path.map_or(plain.to_owned(), |path| path.display().to_string());
                return Err(then.change_to(now, &shown));
            }
            if let Answer::Link(_) = then {
                witnesses.extend(path.as_deref().and_then(Path::parent).map(Path::to_owned));
            }
            // A file that is no program yet, or a link that leads nowhere, can become one while its folder stays the same.
            if let Some(program) = name.strip_prefix(PROGRAM) {
                let places = self.host.search_path().map(|folder| folder.join(program));
                let earlier = places.take_while(|file| Some(file) != path.as_ref());
                witnesses.extend(earlier.filter(|file| file.symlink_metadata().is_ok()));
            }
            let Some(path) = path else { continue };
            match then {
                Answer::Folder if is_busy(&path) => {}
                Answer::Absent if is_busy(witness(&path)) => _ = witnesses.insert(path),
                _ => _ = witnesses.insert(witness(&path).to_owned()),
            }
        }
        Ok(witnesses)
    }
}
