//! The layout of the per-user cache. Anything in it can be deleted between runs.

mod gc;
mod inventory;
mod leases;

use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use underpin_base::{Error, Flock, Host, Name, Reporter, Result, Sha256, error, files, process};

pub use self::inventory::Kind;
use self::leases::Leases;

/// The format version. A new one gets a new folder, so releases can share a cache.
pub const LAYOUT: &str = "v1";

/// The file in which an entry of the store describes itself.
pub const RECORD: &str = "entry.json";

/// Starts the name of a pinned toolchain among the work folders. Its programs need a plain path too.
pub const TOOLCHAIN: &str = "_toolchain-";

/// The name under which a work folder is locked and leased.
pub fn work_lock(folder: &str) -> String {
    format!("work-{folder}")
}

#[derive(Debug)]
pub struct Cache {
    pub root: PathBuf,
    /// Where builds run. Upstream builds break on a space or a quote in their
    /// path, so for a cache with such a path this lies in a temporary folder.
    pub work: PathBuf,
    /// Holds this run's temporary folders, and is locked while the run lives.
    run: OnceLock<(tempfile::TempDir, Option<Flock>)>,
    leases: Leases,
}

impl Cache {
    /// `configured` is the folder that the local settings name.
    pub fn find(host: &Host, configured: Option<&Path>) -> Result<Self> {
        let users = host.path("XDG_CACHE_HOME").or_else(|| Some(host.path("HOME")?.join(".cache")));
        let root = host.path("UNDERPIN_CACHE_DIR").or(configured.map(Path::to_owned));
        let root = root.or(users.map(|folder| folder.join("underpin"))).ok_or_else(|| {
            Error::new("there is no folder for the cache, because HOME is not set")
                .hint("set UNDERPIN_CACHE_DIR")
        })?;
        let root = files::resolve(&root)?;
        let is_plain = |path: &Path| {
            path.to_str()
                .is_some_and(|text| process::is_plain(text) && !text.contains([':', ',', '=', '+']))
        };
        let work = if is_plain(&root) {
            root.join(LAYOUT).join("work")
        } else {
            let temporary =
                Some(files::resolve(&host.temporary_folder())?).filter(|path| is_plain(path));
            let cache = Sha256::of(root.as_os_str().as_encoded_bytes()).short();
            let user = rustix::process::geteuid().as_raw();
            temporary.unwrap_or("/tmp".into()).join(format!("underpin-{user}-{cache}"))
        };
        Ok(Self { root, work, run: OnceLock::new(), leases: Leases::default() })
    }

    pub fn folder(&self, name: &str) -> PathBuf {
        self.root.join(LAYOUT).join(name)
    }

    pub fn downloads(&self) -> PathBuf {
        self.folder("downloads")
    }

    /// Notes a download's use for `cache gc`, beside it: touching the file would have it hashed again.
    pub fn note_use(&self, download: &Path) {
        if download.starts_with(self.downloads()) {
            _ = std::fs::File::create(download.with_extension("used"))
                .and_then(|mark| mark.set_modified(SystemTime::now()));
        }
    }

    /// The folder to give gdb as its `debug-file-directory`. Its layout is gdb's, so it has no version.
    pub fn debug(&self) -> PathBuf {
        self.root.join("debug")
    }

    /// A file for something that only saves time or improves a message.
    pub fn memo(&self, kind: &str, subject: Sha256) -> PathBuf {
        self.folder("memo").join(format!("{kind}-{}.json", subject.short()))
    }

    pub fn log(&self, name: &Name, key: Sha256) -> PathBuf {
        self.folder("logs").join(format!("{name}-{}.log", key.short()))
    }

    pub fn lock_path(&self, name: &str) -> PathBuf {
        self.folder("locks").join(name)
    }

    /// Also leases the name, because what was made under a lock is read long after.
    pub fn lock(&self, name: &str, subject: &str, reporter: &Reporter) -> Result<Flock> {
        self.lease(name);
        Flock::acquire(&self.lock_path(name), subject, reporter)
    }

    /// Creates the folder for builds. In a shared temporary folder, another user may have got there first.
    pub fn create_work(&self) -> Result<()> {
        files::create_parent(&self.work)?;
        _ = std::fs::DirBuilder::new().mode(0o700).create(&self.work);
        fs_err::symlink_metadata(&self.work)?;
        if self.owns_work() {
            return Ok(());
        }
        Err(error!("{} belongs to another user", self.work.display())
            .hint("set TMPDIR to a folder of your own"))
    }

    fn owns_work(&self) -> bool {
        fs_err::symlink_metadata(&self.work).is_ok_and(|folder| {
            let ours = folder.is_dir() && folder.uid() == rustix::process::geteuid().as_raw();
            ours || self.work.starts_with(&self.root)
        })
    }

    /// Removes the temporary folders of runs that were killed.
    fn remove_abandoned(&self) -> Result<()> {
        for path in inventory::children(&self.folder("tmp"))? {
            if let Some(_abandoned) = Flock::try_acquire(&self.lock_path(&files::name_of(&path)))? {
                _ = files::remove(&path);
            }
        }
        Ok(())
    }

    /// A temporary folder on the cache's file system. What killed runs left is removed first.
    pub fn scratch(&self) -> Result<tempfile::TempDir> {
        if let Some((run, _)) = self.run.get() {
            return Ok(tempfile::tempdir_in(run)?);
        }
        let all = self.folder("tmp");
        fs_err::create_dir_all(&all)?;
        self.remove_abandoned()?;
        // The lock is taken before the folder exists, so no other run sees it unlocked.
        let unique = format!(
            "{} {:?} {:?}",
            std::process::id(),
            std::thread::current().id(),
            SystemTime::now()
        );
        let name = format!("run-{}", Sha256::of(unique).short());
        let lock = Flock::try_acquire(&self.lock_path(&name))?;
        let folder = tempfile::Builder::new().prefix(&name).rand_bytes(0).tempdir_in(&all)?;
        let (run, _) = self.run.get_or_init(|| (folder, lock));
        Ok(tempfile::tempdir_in(run)?)
    }
}
