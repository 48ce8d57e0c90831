//! Names the host's files in a way that holds on another machine too.
//!
//! | name | stands for |
//! |---|---|
//! | `/usr/include/zlib.h` | that path |
//! | `<sysroot>/…`, `<toolchain-file>/…`, `<sdk NAME>/…` | a path below that folder, wherever it lies now |
//! | `<PATH>/bison` | the program that `PATH` has under that name |
//! | `<loader>/libz.so.1` | the library that the system has under that name |
//! | `<bytes>/2f61ff` | a path that is not plain text, in hexadecimal |

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};

use underpin_base::digests::Stamp;
use underpin_base::files::RealPaths;
use underpin_base::{Digests, Host, Name, Sha256, files};

use crate::cache::Cache;
use crate::toolchain::Toolchain;
use crate::watcher::Libraries;

pub(super) const PROGRAM: &str = "<PATH>/";

pub(super) const LIBRARY: &str = "<loader>/";

const BYTES: &str = "<bytes>/";

/// Whether a path can stand on a line as it is.
pub(super) fn is_plain(path: &Path) -> bool {
    path.to_str().is_some_and(|text| !text.contains(char::is_control))
}

pub struct HostFiles<'a> {
    pub(super) host: &'a Host,
    pub(super) cache: &'a Cache,
    /// All checkouts share these, and a run with nothing to do does not read them.
    pub(super) digests: Digests,
    /// The SDKs that are used where they lie, each with its root.
    sdks: Vec<(&'a Name, &'a Path)>,
    pub libraries: LazyLock<Libraries>,
    /// The lists that have matched in this run. Many dependencies have the same.
    pub(super) matched: Mutex<HashSet<Sha256>>,
    pub(super) stamps: Mutex<HashMap<String, Option<Stamp>>>,
}

impl<'a> HostFiles<'a> {
    pub fn new(host: &'a Host, cache: &'a Cache, sdks: Vec<(&'a Name, &'a Path)>) -> Self {
        let (libraries, matched, stamps) =
            (LazyLock::new(Libraries::read as _), Mutex::default(), Mutex::default());
        let digests = Digests::load(cache.memo("digests", Sha256::of("host files")));
        Self { host, cache, digests, sdks, libraries, matched, stamps }
    }

    /// The folders that may lie elsewhere on another machine, each with its name.
    pub(super) fn roots(&self, toolchain: &Toolchain) -> Vec<(String, PathBuf)> {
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

    /// Where a path lies on the host. `None` for the build's own files, the pinned ones and the kernel's.
    pub(super) fn outside(
        &self,
        path: &Path,
        toolchain: &Toolchain,
        real: &mut RealPaths,
    ) -> Option<PathBuf> {
        let cache = self.cache;
        let store = cache.folder("");
        // A link in the work folder may lead out. Other links stay, so that it shows when one is pointed elsewhere.
        let path = if path.starts_with(&cache.work) { real.of(path) } else { path };
        let keyed = toolchain
            .setup
            .toolchain_file
            .iter()
            .flat_map(|file| file.included.iter().chain([&file.path]));
        let is_own = [&cache.work, &store, &self.host.program]
            .into_iter()
            .chain(keyed)
            .any(|own| path.starts_with(own));
        let is_kernels = ["/dev", "/proc", "/run", "/sys"].iter().any(|top| path.starts_with(top));
        // A checkout may lie in shared memory.
        let is_kernels =
            is_kernels && !path.starts_with("/dev/shm") && !path.starts_with("/run/media");
        (path.is_absolute() && !is_kernels && !is_own).then(|| path.to_owned())
    }

    /// The name of a file that a command has been given, if it is the host's.
    pub fn name(&self, path: &Path, toolchain: &Toolchain) -> Option<String> {
        let has_step_up = path.iter().any(|part| part == "..");
        let folder = files::folder_of(path);
        let path = if has_step_up {
            folder.canonicalize().ok()?.join(path.file_name()?)
        } else {
            files::normalise(path)
        };
        Some(self.name_of(&self.outside(&path, toolchain, &mut RealPaths::default())?, toolchain))
    }

    pub(super) fn name_of(&self, path: &Path, toolchain: &Toolchain) -> String {
        let roots = self.roots(toolchain);
        let below =
            roots.iter().filter_map(|(name, root)| Some((name, path.strip_prefix(root).ok()?)));
        match below.min_by_key(|(_, rest)| rest.as_os_str().len()) {
            Some((root, rest)) if is_plain(rest) => format!("{root}/{}", rest.display()),
            _ if !is_plain(path) => format!("{BYTES}{}", hex::encode(path.as_os_str().as_bytes())),
            None if self.host.search_path().any(|folder| Some(&*folder) == path.parent())
                && self.host.find(&files::name_of(path)).is_some_and(|found| found == path) =>
            {
                format!("{PROGRAM}{}", files::name_of(path))
            }
            _ => path.display().to_string(),
        }
    }

    /// The program of that name, or else any such file in a folder of `PATH`.
    pub(super) fn on_path(&self, name: &str) -> Option<PathBuf> {
        let mut files = self.host.search_path().map(|folder| folder.join(name));
        self.host.find(name).or_else(|| files.find(|file| file.exists()))
    }

    pub(super) fn locate(&self, name: &str, roots: &[(String, PathBuf)]) -> Option<PathBuf> {
        if name.starts_with('/') {
            return Some(name.into());
        }
        if let Some(program) = name.strip_prefix(PROGRAM) {
            return self.on_path(program);
        }
        if let Some(library) = name.strip_prefix(LIBRARY) {
            return self.libraries.find(library);
        }
        if let Some(digits) = name.strip_prefix(BYTES) {
            return Some(OsString::from_vec(hex::decode(digits).ok()?).into());
        }
        let (root, rest) = name.split_once('/')?;
        roots.iter().find(|(known, _)| known == root).map(|(_, folder)| folder.join(rest))
    }
}
