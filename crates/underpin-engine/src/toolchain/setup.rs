//! The sysroot and the CMake toolchain file of a target.

use std::path::{Path, PathBuf};
use std::process::Command;

use underpin_base::{Error, Host, Result, files, process};

use crate::cache::Cache;

/// What describes the target's machine, beyond its triple.
#[derive(Debug, Default, Clone)]
pub struct TargetSetup {
    pub sysroot: Option<PathBuf>,
    pub toolchain_file: Option<PathBuf>,
    /// The compilers that the toolchain file names.
    pub(super) cc: Option<String>,
    pub(super) cxx: Option<String>,
}

impl TargetSetup {
    pub fn new(
        sysroot: Option<&Path>,
        toolchain_file: Option<&Path>,
        host: &Host,
        cache: &Cache,
    ) -> Result<Self> {
        let mut this = Self::default();
        if let Some(file) = toolchain_file {
            this.read(&files::resolve(file)?, host, cache)?;
        }
        if let Some(sysroot) = sysroot.or(this.sysroot.as_deref()) {
            if !sysroot.is_dir() {
                return Err(Error::new(format!(
                    "the sysroot {} is not a folder",
                    sysroot.display()
                )));
            }
            this.sysroot = Some(files::resolve(sysroot)?);
        }
        Ok(this)
    }

    /// A toolchain file is a program, so CMake has to say what it sets. The
    /// key, strip and the other build systems then follow the same compilers.
    fn read(&mut self, file: &Path, host: &Host, cache: &Cache) -> Result<()> {
        const SCRIPT: &str = "include(\"${FILE}\")\n\
            foreach(name CMAKE_C_COMPILER CMAKE_CXX_COMPILER CMAKE_SYSROOT)\n  message(STATUS \"${name}=${${name}}\")\nendforeach()\n";
        files::check_size(file, 16 << 20)?;
        let scratch = cache.scratch()?;
        let script = scratch.path().join("read.cmake");
        fs_err::write(&script, SCRIPT)?;
        let mut cmake = Command::new(host.require("cmake", "cmake")?);
        cmake.env_clear().envs(host.variable("PATH").map(|path| ("PATH", path)));
        let answer =
            process::text(cmake.arg(format!("-DFILE={}", file.display())).arg("-P").arg(script))?;
        let value = |name: &str| {
            let found = answer
                .lines()
                .find_map(|line| line.strip_prefix("-- ")?.strip_prefix(name)?.strip_prefix('='));
            found.filter(|value| !value.is_empty())
        };
        let command =
            |list: &str| list.split(';').map(process::quote).collect::<Vec<String>>().join(" ");
        self.cc = value("CMAKE_C_COMPILER").map(command);
        self.cxx = value("CMAKE_CXX_COMPILER").map(command);
        self.sysroot = value("CMAKE_SYSROOT").map(PathBuf::from);
        self.toolchain_file = Some(file.to_owned());
        Ok(())
    }
}
