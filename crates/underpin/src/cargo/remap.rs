//! Keeps this machine's folders out of Rust binaries.
//!
//! In RUSTFLAGS, `--remap-path-prefix` would make plain Cargo and the xtask
//! rebuild each other's work. Cargo does not track `RUSTC_WRAPPER`, so this
//! program runs as that and adds the flags.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};
use underpin_base::{Error, Host, Result, process};
use underpin_engine::builder::INSTALL_PREFIX;

use crate::workspace::CargoLayout;

const VARIABLE: &str = "UNDERPIN_RUSTC_REMAP";

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Remap {
    /// Where two match, rustc takes the later.
    folders: Vec<(PathBuf, String)>,
    inner_wrapper: Option<PathBuf>,
}

impl Remap {
    pub(super) fn new(layout: &CargoLayout, build_dir: Option<&Path>, host: &Host) -> Result<Self> {
        let rustc = |arguments: &[&str]| {
            let mut command = Command::new(host.variable("RUSTC").unwrap_or("rustc".as_ref()));
            process::text(command.args(arguments).current_dir(&layout.root))
        };
        let version = rustc(&["-vV"])?;
        let commit =
            version.lines().find_map(|line| line.strip_prefix("commit-hash: ")).unwrap_or_default();
        let named =
            |folder: &Path, name: &str| (folder.to_owned(), format!("{INSTALL_PREFIX}/{name}"));
        let mut folders =
            vec![named(&layout.root, "workspace"), named(&layout.target_dir, "target")];
        folders.extend(
            build_dir
                .filter(|folder| *folder != layout.target_dir)
                .map(|folder| named(folder, "target")),
        );
        folders.extend(layout.home.iter().map(|home| named(home, "cargo")));
        // With rust-src installed, rustc names the standard library's files by their local paths.
        folders.push((
            Path::new(&rustc(&["--print", "sysroot"])?).join("lib/rustlib/src/rust"),
            format!("/rustc/{commit}"),
        ));
        folders.sort_by_key(|(folder, _)| folder.components().count());
        Ok(Self { folders, inner_wrapper: layout.rustc_wrapper.clone() })
    }

    pub(super) fn folders(&self) -> impl Iterator<Item = PathBuf> {
        self.folders.iter().map(|(folder, _)| folder.clone())
    }

    pub(super) fn apply(&self, cargo: &mut Command, host: &Host) -> Result<()> {
        cargo
            .env("RUSTC_WRAPPER", &host.program)
            .env(VARIABLE, serde_json::to_string(self).map_err(Error::new)?);
        Ok(())
    }

    /// The settings for this process, if Cargo has started it as the wrapper of `program`.
    pub(crate) fn inherited(host: &Host, program: &str) -> Option<Self> {
        let is_compiler = program.contains('/') || program.contains("rustc");
        serde_json::from_str(host.text(VARIABLE).filter(|_| is_compiler)?).ok()
    }

    /// Becomes rustc. Returns only when that cannot start.
    pub(crate) fn exec(&self, command_line: &[OsString]) -> Error {
        let mut words = self
            .inner_wrapper
            .iter()
            .map(|wrapper| wrapper.as_os_str())
            .chain(command_line.iter().map(OsString::as_os_str));
        let mut command = Command::new(words.next().unwrap_or_default());
        command.args(words);
        command.args(
            self.folders
                .iter()
                .map(|(folder, name)| format!("--remap-path-prefix={}={name}", folder.display())),
        );
        // Not every compiler asks the linker for one, and debug information is found by it.
        process::exec(command.arg("-Clink-arg=-Wl,--build-id"))
    }
}
