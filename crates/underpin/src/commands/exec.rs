//! `exec`: runs another tool with the prefix and the selected toolchain.

use std::ffi::OsString;
use std::process::Command;

use underpin_base::{Error, Result, process};

use super::deps::{self, InstallOptions};
use super::{build, env};
use crate::cargo;
use crate::workspace::Workspace;

/// Brings the prefix up to date, and becomes the command.
pub(crate) fn run(
    workspace: &Workspace<'_>,
    options: &InstallOptions,
    words: &[OsString],
) -> Result<()> {
    let Some((program, arguments)) = words.split_first() else {
        return Err(Error::new("there is no command to run").usage());
    };
    let installation =
        deps::install(workspace, workspace.plan(build::select(workspace)?)?, options)?;
    let mut command = Command::new(program);
    command
        .args(arguments)
        .envs(env::variables(workspace)?)
        .env("UNDERPIN_PREFIX", &workspace.prefix);
    let target = workspace.target;
    for (name, program) in cargo::variables(workspace, &installation.plan.toolchain)? {
        // Tools other than Cargo know only `CC` and the like. Cargo's build scripts would take that for the host's too.
        if let Some(plain) = name.strip_suffix(&format!("_{target}")).filter(|_| !target.is_cross())
        {
            command.env(plain, &program);
        }
        command.env(name, program);
    }
    command
        .envs(workspace.settings.target.map(|target| ("CARGO_BUILD_TARGET", target.to_string())));
    // The command may run underpin itself.
    drop(installation);
    Err(process::exec(&mut command))
}
