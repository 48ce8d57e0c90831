//! Names the files that a build has read on its machine, and compares them with this machine's.
//!
//! | name | stands for |
//! |---|---|
//! | `/usr/include/zlib.h` | that path |
//! | `<sysroot>/…`, `<toolchain-file>/…`, `<sdk NAME>/…` | a path below that folder, wherever it lies now |
//! | `<PATH>/bison` | the program that `PATH` has under that name |
//! | `<compiler>` | the commands that a wrapper in the place of the compiler runs |

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use underpin_base::digests::Stamp;
use underpin_base::{Digests, Host, Name, Result, Sha256, files};

use crate::cache::Cache;
use crate::store::Reads;
use crate::toolchain::Toolchain;

pub const COMPILER: &str = "<compiler>";
const PROGRAM: &str = "<PATH>/";

pub struct HostFiles<'a> {
    host: &'a Host,
    cache: &'a Cache,
    digests: &'a Digests,
    /// The SDKs that are used where they lie, each with its root.
    sdks: Vec<(&'a Name, &'a Path)>,
    /// The lists that have matched in this run. Many dependencies have the same.
    matched: Mutex<HashSet<Sha256>>,
}

/// The files that one build has read, each by its name.
#[derive(Debug, Default)]
pub struct Recorded {
    pub hashes: BTreeMap<String, Sha256>,
    /// The first that changed while the build ran.
    pub unsettled: Option<PathBuf>,
}

impl<'a> HostFiles<'a> {
    pub fn new(
        host: &'a Host,
        cache: &'a Cache,
        digests: &'a Digests,
        sdks: Vec<(&'a Name, &'a Path)>,
    ) -> Self {
        Self { host, cache, digests, sdks, matched: Mutex::default() }
    }

    /// The folders that may lie elsewhere on another machine, each with its name.
    fn roots(&self, toolchain: &Toolchain) -> Vec<(String, PathBuf)> {
        let setup = &toolchain.setup;
        let sysroot = setup.sysroot.iter().map(|root| ("<sysroot>".to_owned(), root.clone()));
        let file = setup
            .toolchain_file
            .iter()
            .map(|file| ("<toolchain-file>".to_owned(), files::folder_of(&file.path).to_owned()));
        let sdks =
            self.sdks.iter().map(|(name, root)| (format!("<sdk {name}>"), (*root).to_owned()));
        sysroot.chain(file).chain(sdks).collect()
    }

    /// `None` for a file that is no host file: the build's own, a pinned one, or one that is gone.
    pub fn name(&self, path: &Path, toolchain: &Toolchain) -> Option<String> {
        let real = path.canonicalize().ok().filter(|real| real.is_file())?;
        let keyed = toolchain
            .setup
            .toolchain_file
            .iter()
            .flat_map(|file| file.included.iter().chain([&file.path]));
        let ours =
            [&self.cache.work, &self.cache.root, &self.host.program].into_iter().chain(keyed);
        if ours
            .map(PathBuf::as_path)
            .chain(["/proc", "/sys"].map(Path::new))
            .any(|own| real.starts_with(own))
        {
            return None;
        }
        // The links stay in the name, so that it shows when one of them is pointed elsewhere.
        let written = files::normalise(path);
        let is_same = !written.starts_with(&self.cache.work)
            && written.canonicalize().is_ok_and(|other| other == real);
        let path = if is_same { written } else { real };
        let roots = self.roots(toolchain);
        let below =
            roots.iter().filter_map(|(name, root)| Some((name, path.strip_prefix(root).ok()?)));
        let name = match below.min_by_key(|(_, rest)| rest.as_os_str().len()) {
            Some((root, rest)) => format!("{root}/{}", rest.to_str()?),
            None if self.host.find(&files::name_of(&path)).is_some_and(|found| found == path) => {
                format!("{PROGRAM}{}", files::name_of(&path))
            }
            None => path.to_str()?.to_owned(),
        };
        Some(name).filter(|name| !name.contains(char::is_control))
    }

    fn locate(&self, name: &str, roots: &[(String, PathBuf)]) -> Option<PathBuf> {
        if name.starts_with('/') {
            return Some(name.into());
        }
        if let Some(program) = name.strip_prefix(PROGRAM) {
            return self.host.find(program);
        }
        let (root, rest) = name.split_once('/')?;
        roots.iter().find(|(known, _)| known == root).map(|(_, folder)| folder.join(rest))
    }

    /// Hashes the host files among `paths`, which a build has read since `started`.
    pub fn record<'p>(
        &self,
        paths: impl Iterator<Item = &'p PathBuf>,
        toolchain: &Toolchain,
        started: SystemTime,
    ) -> Result<Recorded> {
        let mut recorded = Recorded::default();
        let is_new = |file: std::fs::Metadata| Stamp::from(&file).is_after(started);
        for (path, name) in paths.filter_map(|path| Some((path, self.name(path, toolchain)?))) {
            let mut hash = self.digests.of(path)?;
            let mut links = path
                .ancestors()
                .filter(|above| !above.starts_with(&self.cache.work))
                .flat_map(Path::symlink_metadata)
                .filter(std::fs::Metadata::is_symlink);
            if path.metadata().is_ok_and(is_new) || links.any(is_new) {
                // No content has this hash, so the result is never taken for current.
                hash = Sha256::of(hash.to_string());
                recorded.unsettled.get_or_insert(files::normalise(path));
            }
            recorded.hashes.insert(name, hash);
        }
        recorded.hashes.extend(toolchain.behind_wrapper().map(|hash| (COMPILER.to_owned(), hash)));
        Ok(recorded)
    }

    /// How this machine differs from the one that a build saw, if it does. No file is read while the stamps stay the same.
    pub fn difference(&self, reads: &Reads, toolchain: &Toolchain) -> Option<String> {
        if reads.sysroot != toolchain.setup.sysroot.is_some() {
            return Some(format!(
                "the last build had {} sysroot",
                if reads.sysroot { "a" } else { "no" }
            ));
        }
        let (roots, compiler) =
            (self.roots(toolchain), toolchain.behind_wrapper().map(|hash| hash.to_string()));
        let list = Sha256::of_parts([reads.text(), &format!("{roots:?} {compiler:?}")]);
        let matched = || self.matched.lock().unwrap_or_else(PoisonError::into_inner);
        if reads.text().is_empty() || matched().contains(&list) {
            return None;
        }
        let (mut found, mut stamps, started) = (Vec::new(), Vec::new(), SystemTime::now());
        for (name, hash) in reads.host_files() {
            if name == COMPILER {
                if compiler.as_deref() != Some(hash) {
                    return Some(format!(
                        "the compiler behind {} changed",
                        toolchain.programs.cc.program.display()
                    ));
                }
                continue;
            }
            let path = self.locate(name, &roots);
            // An entry may come from another machine, and must not make us read a device or a pipe.
            let file = path
                .as_ref()
                .and_then(|path| path.metadata().ok())
                .filter(std::fs::Metadata::is_file);
            let (Some(path), Some(file)) = (path, file) else {
                return Some(format!("{} is gone", name.trim_start_matches(PROGRAM)));
            };
            stamps.push(Stamp::from(&file));
            found.push((path, hash));
        }
        let (memo, all) = (
            self.cache.memo("host-files", list),
            Sha256::of_parts(stamps.iter().map(|stamp| stamp.to_bytes())),
        );
        if files::read_json(&memo) != Some(all) {
            let differs = |(path, hash): &&(PathBuf, &str)| {
                !self.digests.of(path).is_ok_and(|now| now.to_string() == *hash)
            };
            if let Some((path, _)) = found.iter().find(differs) {
                return Some(format!("{} changed", path.display()));
            }
            if stamps.iter().all(|stamp| stamp.is_old_at(started)) {
                files::try_write_json(&memo, &all);
            }
        }
        matched().insert(list);
        None
    }
}
