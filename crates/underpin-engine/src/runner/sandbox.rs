//! Confines a build's steps with bubblewrap.

use std::path::{Path, PathBuf};
use std::process::Command;

use underpin_base::{Host, Result, process};

use crate::watcher::PRELOAD;

/// Bubblewrap, known to start.
#[derive(Debug)]
pub struct Sandbox(PathBuf);

impl Sandbox {
    const ISOLATION: [&str; 11] = [
        "--unshare-all",
        "--die-with-parent",
        "--cap-drop",
        "ALL",
        "--ro-bind",
        "/",
        "/",
        "--dev",
        "/dev",
        "--proc",
        "/proc",
    ];

    pub fn start(host: &Host) -> Result<Self> {
        let bwrap = host
            .require("bwrap", "bubblewrap")
            .map_err(|error| error.about("the sandbox cannot start"))?;
        process::text(
            Command::new(&bwrap).args(Self::ISOLATION).arg(&host.program).arg("--version"),
        )
        .map_err(|error| {
            error
                .about("the sandbox cannot start")
                .hint("bubblewrap needs user namespaces, which containers often forbid")
        })?;
        Ok(Self(bwrap))
    }

    pub(super) fn wrap(&self, inner: &Command, writable: &Path) -> Command {
        let mut command = Command::new(&self.0);
        command.args(Self::ISOLATION).arg("--bind").args([writable, writable]);
        command.env_clear();
        for (name, value) in inner.get_envs().filter_map(|(name, value)| Some((name, value?))) {
            // The watcher would keep bubblewrap itself from making its mounts.
            if name == PRELOAD {
                command.arg("--setenv").args([name, value]);
            } else {
                command.env(name, value);
            }
        }
        command.arg("--").arg(inner.get_program()).args(inner.get_args());
        command.current_dir(inner.get_current_dir().unwrap_or(writable));
        command
    }
}
