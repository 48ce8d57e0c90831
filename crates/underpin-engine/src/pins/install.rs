//! One pinned toolchain: what is known of it without its files, and how they get into the cache.

use std::path::PathBuf;
use std::process::Command;

use underpin_base::{Error, Host, Result, Sha256, Target, error, files};
use underpin_source::Pinned;

use super::adapt;
use super::channel::{self, Channel};
use super::lock::{FILE_NAME, ToolchainLock, update_hint};
use super::packages::Packages;
use super::runtimes::Runtimes;
use crate::cache::{Cache, TOOLCHAIN};
use crate::fetch::{Fetcher, Verified};
use crate::manifest::local::Local;
use crate::manifest::{GlibcVersion, Manifest};

/// Raise this with any change to what is made of the packages.
const ADAPTED: u32 = 3;

#[derive(Debug)]
pub struct Pins {
    pub target: Target,
    pub glibc: GlibcVersion,
    /// A hash of the packages. It is all that a key knows of the toolchain.
    pub id: Sha256,
    /// Where the toolchain is, once it is installed.
    pub root: PathBuf,
    packages: Packages,
}

impl Pins {
    pub fn read(
        manifest: &Manifest,
        target: Target,
        local: &Local,
        host: &Host,
        cache: &Cache,
    ) -> Result<Self> {
        let update = |error: Error| error.hint(update_hint(host));
        let lock = ToolchainLock::read_to_use(manifest, host)?.ok_or_else(|| {
            update(error!("the manifest has `[toolchain]`, and there is no {FILE_NAME}"))
        })?;
        let Some(table) = manifest.toolchain().filter(|table| lock.fits(Some(table))) else {
            return Err(update(error!("`[toolchain]` has changed since {FILE_NAME} was written")));
        };
        let record = lock.record(target)?.ok_or_else(|| {
            update(error!(
                "{FILE_NAME} has no toolchain that builds for {target} on this kind of machine"
            ))
        })?;
        let hashes = record.packages.iter().map(|package| package.sha256.to_string());
        let id = Sha256::of_parts(hashes.chain([ADAPTED.to_string()]));
        let mut this = Self {
            target,
            glibc: table.glibc.clone(),
            id,
            root: cache.work.join(format!("{TOOLCHAIN}{}", id.short())),
            packages: Packages::new(String::new(), record, Channel::new(host, local), true),
        };
        this.packages.title = this.title();
        Ok(this)
    }

    pub fn version_of(&self, name: &str) -> Option<&str> {
        self.packages.version_of(name)
    }

    pub fn gcc_version(&self) -> &str {
        self.version_of(&format!("gcc_impl_{}", channel::platform(self.target.arch.name)))
            .unwrap_or_default()
    }

    pub fn title(&self) -> String {
        format!(
            "GCC {} with glibc {} for {}",
            self.gcc_version(),
            self.glibc,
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
        self.packages.files(fetcher)
    }

    /// Unpacks the toolchain, unless the cache has it whole. It stays there until this run ends.
    pub fn install(&self, fetcher: &Fetcher<'_>) -> Result<()> {
        self.packages.install(&self.root, fetcher, |tree| {
            adapt::adapt(tree, self.target)?;
            let program = |name: &str| tree.join(files::relative(&self.root, &self.program(name)));
            if !program("gcc").exists() {
                return Ok(());
            }
            Runtimes { folder: tree.join("runtimes"), ..self.runtimes() }.make(|name| {
                let mut command = Command::new(program(name));
                command.env_clear().env("TMPDIR", files::folder_of(tree));
                command
            })
        })
    }
}
