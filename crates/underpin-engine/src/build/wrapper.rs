//! The compiler wrapper: this program again, in front of each compile and link of a build.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};
use underpin_base::{Error, Host, Result, files, process};

use super::launcher::Launcher;
use super::slots::Pools;
use crate::audit::is_c_family;

const VARIABLE: &str = "UNDERPIN_LAUNCH";

/// What the wrapper is told, through [`VARIABLE`].
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct WrapperSettings {
    pub(super) pools: Pools,
    pub(super) launcher: Option<Launcher>,
    /// The file to add each compile command to, for a build system that keeps no list of its own.
    pub(super) record: Option<PathBuf>,
}

impl WrapperSettings {
    pub(super) fn pass_to(&self, command: &mut Command) -> Result<()> {
        command.env(VARIABLE, serde_json::to_string(self).map_err(Error::new)?);
        Ok(())
    }
}

/// Runs one compiler command in a slot, and returns its exit status.
pub fn run(host: &Host, command_line: &[OsString]) -> Result<u8> {
    let settings: WrapperSettings =
        host.text(VARIABLE).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    settings.record.iter().try_for_each(|file| record(file, host, command_line))?;
    let launcher = settings.launcher.as_ref().filter(|launcher| launcher.takes(command_line));
    let defers_macros = launcher.is_some_and(|launcher| launcher.defers_macros);
    let launcher_words =
        launcher.iter().flat_map(|launcher| launcher.words.iter().map(OsString::from));
    // A project that fortifies itself defines the macro after us, which alone would be a warning.
    let arguments = command_line.iter().flat_map(|argument| {
        let undefine = ["-", "-Wp,-"].into_iter().find(|start| {
            argument.as_encoded_bytes().starts_with(format!("{start}D_FORTIFY_SOURCE").as_bytes())
        });
        undefine.map(|_| OsString::from("-U_FORTIFY_SOURCE")).into_iter().chain([argument.clone()])
    });
    let mut words = launcher_words.chain(arguments);
    let mut command = Command::new(words.next().unwrap_or_default());
    command
        .args(words)
        .args(defers_macros.then_some("-fdirectives-only"))
        .env_remove(VARIABLE)
        .envs(launcher.iter().flat_map(|launcher| launcher.variables.clone()));
    let _slot = settings.pools.acquire()?;
    let status = process::run(&mut command)?;
    Ok(status.code().map_or(1, |code| code as u8))
}

fn record(file: &Path, host: &Host, command_line: &[OsString]) -> Result<()> {
    let words: Vec<String> =
        command_line.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let source = words.iter().rfind(|word| is_c_family(Path::new(word)));
    let (Some(source), true) = (source, words.iter().any(|word| word == "-c")) else {
        return Ok(());
    };
    let implicit = ["-o".to_owned(), files::name_of(&Path::new(source).with_extension("o"))];
    let quoted: Vec<String> =
        words.iter().chain(&implicit).map(|word| process::quote(word)).collect();
    let entry = serde_json::json!({
        "directory": host.cwd.to_string_lossy(),
        "file": files::normalise(&host.cwd.join(source)).to_string_lossy(),
        "command": quoted.join(" "),
    });
    // One write to a file opened for appending, so that compilers side by side do not mix their lines.
    Ok(fs_err::OpenOptions::new()
        .append(true)
        .open(file)?
        .write_all(format!("{entry}\n").as_bytes())?)
}
