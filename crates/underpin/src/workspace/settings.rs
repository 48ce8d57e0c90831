//! What the flags and variables that all commands share have said.

use std::path::PathBuf;

use underpin_base::{Host, Result, Target};
use underpin_engine::manifest;
use underpin_engine::plan::Request;
use underpin_engine::remote::RemoteSettings;

#[derive(Debug, Clone)]
pub(crate) struct Settings {
    pub(crate) manifest: Option<PathBuf>,
    pub(crate) request: Request,
    /// Set only by `--target`.
    pub(crate) target: Option<Target>,
    pub(crate) sysroot: Option<PathBuf>,
    pub(crate) toolchain_file: Option<PathBuf>,
    pub(crate) prefix: Option<PathBuf>,
    pub(crate) mirrors: Vec<String>,
    pub(crate) remote: RemoteSettings,
    pub(crate) offline: bool,
    pub(crate) jobs: Option<usize>,
    pub(crate) outer_jobserver: Option<PathBuf>,
}

impl Settings {
    /// The named manifest, or the nearest one at or above the current folder.
    pub(crate) fn find_manifest(&self, host: &Host) -> Option<PathBuf> {
        let nearest = || {
            host.cwd
                .ancestors()
                .map(|folder| folder.join(manifest::FILE_NAME))
                .find(|path| path.is_file())
        };
        let named = self.manifest.as_ref().map(|path| host.cwd.join(path));
        named
            .map(|path| if path.is_dir() { path.join(manifest::FILE_NAME) } else { path })
            .or_else(nearest)
    }

    pub(crate) fn target(&self) -> Result<Target> {
        self.target.map_or_else(Target::host, Ok)
    }
}
