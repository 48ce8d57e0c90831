//! The sysroot and the CMake toolchain file of a target.

use std::path::{Path, PathBuf};

use underpin_base::{Host, Result, Target, bail, files};

use super::cmake_file::CMakeFile;
use super::variables::Variables;
use crate::cache::Cache;

/// What the user says of the target's machine, beyond its triple.
#[derive(Debug, Default, Clone)]
pub struct TargetSetup {
    pub sysroot: Option<PathBuf>,
    pub toolchain_file: Option<CMakeFile>,
}

impl TargetSetup {
    /// `declared` are the manifest's variables, for the toolchain file.
    pub fn new(
        sysroot: Option<&Path>,
        toolchain_file: Option<&Path>,
        declared: &Variables,
        host: &Host,
        cache: &Cache,
    ) -> Result<Self> {
        let read = |file| CMakeFile::read(&files::resolve(file)?, declared, host, cache);
        let toolchain_file = toolchain_file.map(read).transpose()?;
        let sysroot = sysroot.or(toolchain_file.as_ref().and_then(|file| file.sysroot.as_deref()));
        if let Some(sysroot) = sysroot.filter(|sysroot| !sysroot.is_dir()) {
            bail!("the sysroot {} is not a folder", sysroot.display());
        }
        Ok(Self { sysroot: sysroot.map(files::resolve).transpose()?, toolchain_file })
    }

    /// The sysroot's folders of libraries, in the layouts of Debian and of Red Hat.
    pub fn library_folders(&self, target: Target) -> Vec<PathBuf> {
        let tops = self.sysroot.iter().map(|sysroot| sysroot.join("usr"));
        tops.flat_map(|top| target.library_folders().map(|name| top.join(name))).collect()
    }

    /// Debian's compilers look beside themselves before they look in a sysroot, unless `-B` names its C library.
    pub fn sysroot_flags(&self, target: Target) -> Vec<String> {
        let libc =
            self.library_folders(target).into_iter().find(|folder| folder.join("crt1.o").exists());
        let flags = [("--sysroot=", self.sysroot.clone()), ("-B", libc)].into_iter();
        flags
            .filter_map(|(option, folder)| Some(format!("{option}{}", folder?.display())))
            .collect()
    }
}
