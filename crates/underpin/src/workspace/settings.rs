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
    pub(crate) cargo: CargoChoices,
}

/// What `build` and `test` pass on to Cargo.
#[derive(Debug, Default, Clone, clap::Args)]
pub(crate) struct CargoChoices {
    /// Build the crates with this profile of Cargo's
    #[arg(long, value_name = "NAME")]
    pub(crate) profile: Option<String>,
    /// Also turn these features of the crates on, separated by commas or spaces
    #[arg(short = 'F', long, value_name = "FEATURES")]
    pub(crate) features: Vec<String>,
    /// Further arguments for Cargo
    #[arg(last = true, value_name = "ARGS")]
    pub(crate) arguments: Vec<String>,
}

impl CargoChoices {
    pub(crate) fn is_for_debugging(&self) -> bool {
        matches!(self.profile.as_deref(), Some("dev" | "test"))
    }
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
