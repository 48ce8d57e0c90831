//! What a builder is told about one build, and the environment that its commands start from.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::flags::{self, BuildFlags, Search};
use super::provided::Provided;
use super::switches::Wanted;
use super::work::{INSTALL_PREFIX, Work};
use crate::manifest::GpuArchs;
use crate::toolchain::{Generator, Language, Toolchain, Tools};

/// In a cross build, the name on `PATH` of this machine's own C compiler.
pub const BUILD_CC: &str = "cc-for-build";

/// A build that goes on after a failure must not take half a file for a finished one.
pub(super) const NO_LEFTOVERS: &str = "--eval=.DELETE_ON_ERROR:";

const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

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
    pub wanted: Wanted,
    pub provided: Provided,
    /// The name under which `PATH` has the compiler wrapper for each language.
    pub compilers: BTreeMap<Language, String>,
    /// The compilers of the other languages, which [`Tools::variables`] name too.
    pub more_compilers: &'a BTreeMap<Language, PathBuf>,
    pub gpu_archs: &'a GpuArchs,
    /// Whether the project may build for this machine's own GPU.
    pub allows_native: bool,
    /// Whether the system's development files are hidden from the project.
    pub hides_system: bool,
    /// Whether the files are picked from the build tree, with no install step.
    pub takes_from_build: bool,
    /// The command that runs the tests of a cross build.
    pub emulator: Vec<String>,
}

impl Context<'_> {
    /// A command that runs in the build folder and inherits no variable but `PATH`.
    pub(super) fn command(&self, program: &Path) -> Command {
        let Self { toolchain, work, .. } = self;

        let first = [work.bin(), work.tools().join("bin"), work.needs().join("bin")];
        // The host's .pc files describe the host's machine.
        let pkg_config = if toolchain.is_for_host() && !self.hides_system {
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
            .envs(&self.tools.variables)
            .envs(self.env.iter().map(|(name, value)| (name, work.fill_variable(name, value))));
        // The manifest's folders must not displace those without which the compiler does not start.
        let programs = &toolchain.programs;
        let needed =
            programs.variables.get(LIBRARY_PATH).or(self.tools.variables.get(LIBRARY_PATH));
        let needed = needed
            .map(String::as_str)
            .or(programs.secrets.get(LIBRARY_PATH).map(|path| path.expose()));
        if let (Some(own), Some(needed)) = (self.env.get(LIBRARY_PATH), needed) {
            command.env(LIBRARY_PATH, format!("{}:{needed}", work.fill(own)));
        }
        command
    }

    /// A command in the project's own folder, with the variables that hand-written builds read.
    pub(super) fn in_source(&self, program: &Path) -> Command {
        let mut command = self.command(program);
        command
            .current_dir(&self.project)
            .env("PREFIX", INSTALL_PREFIX)
            .env("JOBS", self.jobs.to_string());
        command.envs(self.compiler_variables());
        // For the programs that the build runs itself.
        let for_build = ["BUILD_CC", "CC_FOR_BUILD", "HOSTCC"].map(|name| (name, BUILD_CC));
        command.envs(for_build.into_iter().filter(|_| self.toolchain.target.is_cross()));
        command
    }

    pub(super) fn compiler_variables(&self) -> impl Iterator<Item = (&'static str, &String)> {
        self.compilers.iter().map(|(language, name)| (language.row().variable, name))
    }

    pub(super) fn program(&self) -> &Path {
        self.tools.program.as_deref().unwrap_or(self.tools.generator.program())
    }

    /// Ninja or make itself: `cmake --build` would be one more process between a signal and the compilers.
    pub(super) fn generate(&self, targets: &[impl AsRef<OsStr>]) -> Command {
        let mut command = self.command(self.tools.generator.program());
        command.args(matches!(self.tools.generator, Generator::Make(_)).then_some(NO_LEFTOVERS));
        command.arg(format!("-j{}", self.jobs)).args(targets);
        command
    }
}
