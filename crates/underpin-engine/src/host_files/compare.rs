//! Tells whether this machine still gives the answers that a build got.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::PoisonError;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use underpin_base::digests::Stamp;
use underpin_base::{Sha256, files};

use super::answer::Answer;
use super::names::{HostFiles, PROGRAM};
use crate::store::Reads;
use crate::toolchain::Toolchain;

/// While these paths keep their stamps, a list of answers holds. A folder stands for all the names that it lacks.
#[derive(Serialize, Deserialize)]
struct Witnesses {
    /// One on each line.
    paths: String,
    stamps: Sha256,
}

fn stamps_of(paths: &str) -> Vec<Option<Stamp>> {
    paths.lines().map(|path| std::fs::metadata(path).ok().as_ref().map(Stamp::from)).collect()
}

fn digest(stamps: &[Option<Stamp>]) -> Sha256 {
    Sha256::of_parts(stamps.iter().map(|stamp| stamp.map_or(vec![0], Stamp::to_bytes)))
}

/// The nearest thing that is there. A link that leads nowhere answers for itself.
fn witness(path: &Path) -> &Path {
    path.ancestors().find(|above| above.symlink_metadata().is_ok()).unwrap_or(path)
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
        let holds = |known: Witnesses| digest(&stamps_of(&known.paths)) == known.stamps;
        if !files::read_json(&memo).is_some_and(holds) {
            let started = SystemTime::now();
            let paths = match self.ask_again(reads, &roots) {
                Ok(paths) => {
                    Vec::from_iter(paths.iter().map(|path| path.to_string_lossy())).join("\n")
                }
                Err(difference) => return Some(difference),
            };
            let stamps = stamps_of(&paths);
            if stamps.iter().flatten().all(|stamp| stamp.is_old_at(started)) {
                files::try_write_json(&memo, &Witnesses { paths, stamps: digest(&stamps) });
            }
        }
        matched().insert(list);
        None
    }

    /// Returns the witnesses, or the first difference.
    fn ask_again(
        &self,
        reads: &Reads,
        roots: &[(String, PathBuf)],
    ) -> Result<BTreeSet<PathBuf>, String> {
        let mut witnesses =
            BTreeSet::from_iter(self.host.search_path().map(|folder| witness(&folder).to_owned()));
        for (name, text) in reads.host_files.iter() {
            let Some(then) = Answer::parse(text) else {
                return Err(
                    "the record of what the last build read is missing or damaged".to_owned()
                );
            };
            let path = self.locate(name, roots);
            let now = path.as_ref().map_or(Answer::Absent, |path| then.again(path, self.digests));
            if now != then {
                let shown = path.map_or(name.trim_start_matches(PROGRAM).to_owned(), |path| {
                    path.display().to_string()
                });
                return Err(then.change_to(now, &shown));
            }
            if let Answer::Link(_) = then {
                witnesses.extend(path.as_deref().and_then(Path::parent).map(Path::to_owned));
            }
            witnesses.extend(path.as_deref().map(|path| witness(path).to_owned()));
        }
        Ok(witnesses)
    }
}
