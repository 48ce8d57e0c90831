//! One pinned toolchain: what is known of it without its files, and how they get into the cache.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::SystemTime;

use underpin_base::{Error, Host, Result, Sha256, Target, error, files};
use underpin_source::{Pinned, Place, archive};

use super::channel::{self, Channel};
use super::lock::{FILE_NAME, Package, ToolchainLock};
use super::runtimes::Runtimes;
use super::{adapt, package, seal};
use crate::cache::{Cache, TOOLCHAIN, work_lock};
use crate::fetch::{Fetcher, Verified};
use crate::manifest::{GlibcVersion, Manifest};

/// Raise this with any change to what is made of the packages.
const ADAPTED: u32 = 3;
const AT_ONCE: usize = 4;

#[derive(Debug)]
pub struct Pins {
    pub target: Target,
    pub glibc: GlibcVersion,
    /// A hash of the packages. It is all that a key knows of the toolchain.
    pub id: Sha256,
    /// Where the toolchain is, once it is installed.
    pub root: PathBuf,
    packages: Vec<Package>,
    channel: Channel,
    locked_channel: String,
    installed: OnceLock<Result<()>>,
}

impl Pins {
    pub fn read(
        manifest: &Manifest,
        target: Target,
        channel: Channel,
        host: &Host,
        cache: &Cache,
    ) -> Result<Self> {
        let update = |error: Error| {
            error.hint(format!("run `{} toolchain update`, and commit {FILE_NAME}", host.command))
        };
        let lock = ToolchainLock::read(manifest)
            .map_err(
                |error| if ToolchainLock::has_conflict(manifest) { update(error) } else { error },
            )?
            .ok_or_else(|| {
                update(error!("the manifest has `[toolchain]`, and there is no {FILE_NAME}"))
            })?;
        if !manifest.toolchain().is_some_and(|table| lock.fits(table)) {
            return Err(update(error!("`[toolchain]` has changed since {FILE_NAME} was written")));
        }
        let record = lock.record(target)?.ok_or_else(|| {
            update(error!(
                "{FILE_NAME} has no toolchain that builds for {target} on this kind of machine"
            ))
        })?;
        let hashes = record.packages.iter().map(|package| package.sha256.to_string());
        let id = Sha256::of_parts(hashes.chain([ADAPTED.to_string()]));
        Ok(Self {
            target,
            glibc: lock.glibc.clone(),
            id,
            root: cache.work.join(format!("{TOOLCHAIN}{}", id.short())),
            packages: record.packages.clone(),
            channel,
            locked_channel: record.channel.clone(),
            installed: OnceLock::new(),
        })
    }

    pub fn version_of(&self, name: &str) -> Option<&str> {
        self.packages
            .iter()
            .find(|package| package.name == name)
            .map(|package| package.version.as_str())
    }

    pub fn gcc_version(&self) -> &str {
        self.version_of(&format!("gcc_impl_{}", channel::platform(self.target.arch.name)))
            .unwrap_or_default()
    }

    pub fn title(&self) -> String {
        format!(
            "GCC {} with glibc {} for {}",
            self.gcc_version(),
            String::from(self.glibc.clone()),
            self.target.arch.name
        )
    }

    /// The target's `gcc`, `ar` or the like.
    pub fn program(&self, name: &str) -> PathBuf {
        self.root.join("bin").join(format!("{}-{name}", adapt::triple(self.target)))
    }

    pub fn sysroot(&self) -> PathBuf {
        self.root.join(adapt::triple(self.target)).join("sysroot")
    }

    /// What makes a Clang use the pinned C library and C++ library.
    pub fn clang_flags(&self) -> [String; 3] {
        [
            format!("--target={}", adapt::triple(self.target)),
            format!("--sysroot={}", self.sysroot().display()),
            format!("--gcc-toolchain={}", self.root.display()),
        ]
    }

    pub fn runtimes(&self) -> Runtimes {
        Runtimes { folder: self.root.join("runtimes"), id: self.id.short() }
    }

    pub fn sanitizer_runtimes(&self) -> PathBuf {
        self.root.join(adapt::SANITIZERS)
    }

    /// The packages, on this machine and checked.
    pub fn files(&self, fetcher: &Fetcher<'_>) -> Result<Vec<(Pinned, Verified)>> {
        let files = Mutex::new(Vec::new());
        self.fetch(fetcher, |_, pinned, file| {
            files.lock().unwrap_or_else(PoisonError::into_inner).push((pinned.clone(), file));
            Ok(())
        })?;
        Ok(files.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    /// Gets each package and hands it to `take`, with its position. The largest go first.
    fn fetch(
        &self,
        fetcher: &Fetcher<'_>,
        take: impl Fn(usize, &Pinned, Verified) -> Result<()> + Sync,
    ) -> Result<()> {
        let place = self.channel.place(fetcher.host, &self.locked_channel)?;
        let is_known = place.is_some();
        // Without an address, mirrors and caches still know a package by its name.
        let place = place.unwrap_or_else(|| Place::Local(fetcher.checkout.join(channel::NAME)));
        let mut pending = Vec::from_iter(self.packages.iter().enumerate());
        pending.sort_by_key(|(_, package)| Reverse(package.size));
        let pending = Mutex::new(pending.into_iter());
        let next = || pending.lock().unwrap_or_else(PoisonError::into_inner).next();
        let by_client = OnceLock::new();
        let one = |(index, package): (usize, &Package)| {
            let title = format!("{} {}", package.name, package.version);
            let pinned = Pinned::new(vec![place.join(&package.file)], package.sha256, None)?;
            let task = fetcher.reporter.task(title.clone());
            let mut file = fetcher.file(&pinned, &task);
            if let (Err(error), false) = (&file, fetcher.offline) {
                match by_client.get_or_init(|| self.download_by_client(fetcher)) {
                    Ok(()) => file = fetcher.file(&pinned, &task),
                    Err(other) => {
                        let hint =
                            "UNDERPIN_CONDA_CHANNEL sets the channel's address, with any token";
                        file = Err(error.clone().detail(other).hint(hint));
                    }
                }
            }
            if !is_known {
                file = file.map_err(channel::unknown_address);
            }
            file.and_then(|file| take(index, &pinned, file)).map_err(|error| error.about(title))
        };
        std::thread::scope(|scope| {
            let workers = [(); AT_ONCE].map(|()| {
                // After a failure, the others stop too.
                scope.spawn(|| {
                    std::iter::from_fn(&next)
                        .try_for_each(&one)
                        .inspect_err(|_| while next().is_some() {})
                })
            });
            let results = workers.map(|worker| {
                worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            });
            results.into_iter().collect()
        })
    }

    /// Puts the packages among the cache's downloads, each under the hash that it turns out to have.
    fn download_by_client(&self, fetcher: &Fetcher<'_>) -> Result<()> {
        let (scratch, task) = (fetcher.cache.scratch()?, fetcher.reporter.task(self.title()));
        let names = Vec::from_iter(
            self.packages.iter().map(|package| files::name_of(package.file.as_ref())),
        );
        let Some(folder) = self.channel.download(fetcher.host, &names, scratch.path())? else {
            return Ok(());
        };
        for path in files::list(&folder, |inner| inner.join("info").is_dir())? {
            if names.contains(&files::name_of(&path)) {
                fetcher.pin(&[Place::Local(folder.join(path))], None, &task)?;
            }
        }
        Ok(())
    }

    /// Unpacks the toolchain, unless the cache has it whole. It stays there until this run ends.
    pub fn install(&self, fetcher: &Fetcher<'_>) -> Result<()> {
        let install = || {
            let (Fetcher { cache, reporter, .. }, name) = (fetcher, files::name_of(&self.root));
            cache.create_work()?;
            let _lock = cache.lock(&work_lock(&name), &self.title(), reporter)?;
            if !seal::is_whole(&self.root) {
                let task = reporter.task(self.title());
                if self.root.exists() {
                    task.warn("the copy in the cache was changed or moved, and is installed again");
                }
                let megabytes =
                    self.packages.iter().map(|package| package.size).sum::<u64>() / 1_000_000;
                task.step(&format!("install {} packages, {megabytes} MB", self.packages.len()));
                let partial = self.root.with_extension("partial");
                cache.lease(&work_lock(&files::name_of(&partial)));
                files::remove(&partial)?;
                fs_err::create_dir(&partial)?;
                let unpacked = self.unpack(fetcher, &partial);
                files::remove(&partial)?;
                unpacked?;
            }
            // For `cache gc`, which removes what was used least recently.
            _ = std::fs::File::open(&self.root)
                .and_then(|folder| folder.set_modified(SystemTime::now()));
            Ok(())
        };
        self.installed.get_or_init(install).clone()
    }

    fn unpack(&self, fetcher: &Fetcher<'_>, scratch: &Path) -> Result<()> {
        let (folder, tree) = (|index: usize| scratch.join(index.to_string()), scratch.join("tree"));
        self.fetch(fetcher, |index, _, file| {
            file.read(|path| archive::unpack_conda(path, &folder(index)))?;
            package::prepare(&folder(index), &self.root, self.version_of("python"))
        })?;
        // In the lock file's order, so that it is always the same one that wins if two have one file.
        (0..self.packages.len()).try_for_each(|index| package::merge(&folder(index), &tree))?;
        adapt::adapt(&tree, self.target)?;
        let program = |name: &str| tree.join(files::relative(&self.root, &self.program(name)));
        if program("gcc").exists() {
            Runtimes { folder: tree.join("runtimes"), ..self.runtimes() }.make(|name| {
                let mut command = Command::new(program(name));
                command.env_clear().env("TMPDIR", scratch);
                command
            })?;
        }
        seal::write(&tree, &self.root)?;
        Ok(files::swap_in(&tree, &self.root)?)
    }
}
