//! What a builder is told about one build, and the environment that its commands start from.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use underpin_base::files;

use super::flags::{self, BuildFlags, Search};
use super::work::Work;
use crate::toolchain::{Toolchain, Tools};

pub struct Context<'a> {
    pub toolchain: &'a Toolchain,
    pub tools: &'a Tools,
    pub work: &'a Work,
    /// The folder with the project file, in the work folder's copy of the source.
    pub project: PathBuf,
    pub search: Search,
    pub flags: BuildFlags,
    /// The manifest's `env`.
    pub env: &'a BTreeMap<String, String>,
    pub epoch: u64,
    pub jobs: usize,
}

impl Context<'_> {
    /// A command that runs in the build folder and inherits no variable but `PATH`.
    pub(super) fn command(&self, program: &Path) -> Command {
        let Self { toolchain, work, .. } = self;

        let native = !toolchain.target.is_cross();
        let mut first = vec![files::folder_of(&work.wrapper()).to_owned()];
        first.extend(native.then(|| work.needs().join("bin")));
        // The host's .pc files describe the host's machine.
        let pkg_config = if native && toolchain.setup.sysroot.is_none() {
            "PKG_CONFIG_PATH"
        } else {
            "PKG_CONFIG_LIBDIR"
        };
        let mut command = toolchain.programs.command(program);
        command
            .current_dir(work.build())
            .env("PATH", toolchain.programs.path_with(&first))
            .env("HOME", work.root.join("home"))
            .env("TMPDIR", work.root.join("tmp"))
            .env("SOURCE_DATE_EPOCH", self.epoch.to_string())
            // `git describe` must not find a repository that merely encloses the cache.
            .env("GIT_CEILING_DIRECTORIES", &work.root)
            // CMake 4 refuses projects that ask for less. As a variable, this reaches nested projects too.
            .env("CMAKE_POLICY_VERSION_MINIMUM", "3.5")
            .env("PYTHONDONTWRITEBYTECODE", "1")
            .env("PYTHONHASHSEED", "0")
            .env("PERL_HASH_SEED", "0")
            .env(pkg_config, flags::joined(&self.search.pkg_config(), ":"))
            .envs(self.env.iter().map(|(name, value)| (name, work.fill(value))));
        command
    }

    pub(super) fn program(&self) -> &Path {
        self.tools.program.as_deref().unwrap_or(self.tools.generator.program())
    }

    /// Ninja or make itself: `cmake --build` would be one more process between a signal and the compilers.
    pub(super) fn generate(&self, targets: &[impl AsRef<OsStr>]) -> Command {
        let mut command = self.command(self.tools.generator.program());
        command.arg(format!("-j{}", self.jobs)).args(targets);
        command
    }
}
