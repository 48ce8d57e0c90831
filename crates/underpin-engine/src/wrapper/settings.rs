//! What a build tells its compiler wrapper.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use serde::{Deserialize, Serialize};
use underpin_base::{Error, Result};

use super::launcher::Launcher;
use super::slots::Pools;
use crate::manifest::GpuArchs;
use crate::toolchain::{Compiler, Language};

/// Starts a line of the wrapper's output that the build's error repeats as a hint.
pub const HINT: &str = "underpin: hint: ";

pub(super) const VARIABLE: &str = "UNDERPIN_LAUNCH";

/// What the wrapper does when it is started under some name.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Role {
    Compiler(Language, Compiler),
    Nvcc(Nvcc),
    /// A program that nvcc runs on PTX, and that has no prefix maps.
    NvccStage(PathBuf),
    Nasm(PathBuf),
    /// A script around a compiler, which the watcher sends here in its turn.
    Driver(PathBuf),
    /// Stands in for a launcher that the project has found by itself, and runs the compiler without it.
    NoLauncher(PathBuf),
    Linker(PathBuf),
    Assembler(PathBuf),
    /// Runs this program in its place, such as the target's `ar`.
    Alias(PathBuf),
    /// Leaves stripping to staging, which first reads the symbols and keeps the debug information.
    Strip(PathBuf),
    /// Tells this time in the place of the present one.
    Date(PathBuf, u64),
    /// Copies files, and leaves their owner as it is.
    Install(PathBuf),
    /// Does nothing, because the real program needs root or would change this machine.
    Skip,
    /// Fails the build, with the reason why a needed dependency's program cannot run.
    Refuse(String),
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct AddedFlags {
    /// What a toolchain file and a sysroot ask for.
    pub target: BTreeMap<Language, Vec<String>>,
    pub target_link: Vec<String>,
    /// The default flags. They go first, so that the project's own choices stay.
    pub defaults: Vec<String>,
    pub link_defaults: Vec<String>,
    pub executable: Vec<String>,
    /// The flags that hold a path of this machine. No project sees these, so none can store them.
    pub prefix_maps: Vec<String>,
    pub includes: Vec<String>,
    /// A folder whose `features.h` fortifies a source that has undefined the macro for it.
    pub fortifier: Option<PathBuf>,
    pub lib_dirs: Vec<PathBuf>,
    /// These serve the link, and get no RUNPATH entry.
    pub link_dirs: Vec<PathBuf>,
    /// The manifest's flags. They go last, and overrule the project's.
    pub manifest: BTreeMap<Language, Vec<String>>,
    pub link: Vec<String>,
}

/// The nvcc of a build's toolkit.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Nvcc {
    pub program: PathBuf,
    /// The path by which it is to find the rest of its toolkit.
    pub called: PathBuf,
    /// The wrapper's link for the C++ compiler.
    pub host: PathBuf,
    /// Whether it has `--frandom-seed`, and whether its stages have `--orig_src_path_name`.
    pub takes_seed: bool,
    pub takes_path: bool,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Gpu {
    pub archs: GpuArchs,
    /// Whether the manifest has waived `native-cpu`.
    pub allows_native: bool,
}

impl Gpu {
    pub const NATIVE_HINT: &str = "name the architectures in `gpu-archs`, which then take its place, or accept it with `waive.native-cpu = \"the reason\"`";

    /// Whether the manifest's `options` take the place of a `flag` that asks for this machine's GPU.
    pub(super) fn overrules_native(
        &self,
        flag: &str,
        options: &[String],
        probing: bool,
    ) -> Result<bool> {
        if options.is_empty() && !self.allows_native && !probing {
            return Err(Error::new(format!(
                "{flag} builds for this machine's GPU, so the result differs from machine to machine\n{HINT}{}",
                Self::NATIVE_HINT
            )));
        }
        Ok(!options.is_empty())
    }
}

/// Lies in a file beside the links, so that it also holds where a build clears the environment.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct WrapperSettings {
    pub work: PathBuf,
    /// The same folder, by a path that is the same on every machine.
    pub work_alias: String,
    /// The folder of the links, which the real programs must not find on `PATH`.
    pub bin: PathBuf,
    pub needs: PathBuf,
    pub roles: BTreeMap<String, Role>,
    pub flags: AddedFlags,
    pub gpu: Gpu,
    /// Whether programs in the build tree get a RUNPATH to the needed libraries.
    pub run_in_tree: bool,
    /// Whether a shared library without a SONAME gets its file's name as one.
    pub name_libraries: bool,
    /// How the target's name starts in a compiler's `-dumpmachine`, if a compiler of the host may build for it.
    pub processor: Option<String>,
    /// Whether a command may not name the host's folders of headers, as a `foo-config` of the host would make it.
    pub hide_headers: bool,
}

impl WrapperSettings {
    pub const FILE: &str = ".underpin-wrapper.json";
}

/// What changes from step to step. It is passed in a variable, since a launcher may have secrets.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct StepSettings {
    pub pools: Pools,
    pub launcher: Option<Launcher>,
    /// In a configure step every command is a probe, whose failure is an answer.
    pub probing: bool,
}

impl StepSettings {
    /// For commands that run within one job slot, which is taken already.
    pub fn in_one_slot(probing: bool) -> Self {
        Self { probing, ..Self::default() }
    }

    pub fn pass_to(&self, command: &mut Command) -> Result<()> {
        command.env(VARIABLE, serde_json::to_string(self).map_err(Error::new)?);
        Ok(())
    }
}
