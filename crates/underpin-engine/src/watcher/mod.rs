//! The watcher: a hook in every program of a build, which hides the host, logs what is read, and guards the machine.
//!
//! The hook's source is in `hook/` beside `src/`. This module writes its rules and reads its log.

mod hidden;
mod log;
mod owners;
mod rules;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use underpin_base::{Host, Result, files};

pub use self::hidden::{Hidden, Hiding};
pub use self::log::{Event, Log};
pub use self::rules::{Kind, Rules};

const HOOK: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/hook.so"));
const VARIABLE: &str = "UNDERPIN_WATCH";
pub const PRELOAD: &str = "LD_PRELOAD";

/// The size of the hook's table of what it has logged.
const TABLE_BYTES: usize = 1 << 20;

/// One of the things that the hook does in a program, beyond hiding.
#[derive(Debug, Clone, Copy)]
#[repr(u8)]
pub enum Mode {
    /// It logs, and refuses writes outside the build.
    Watched = b'w',
    Offline = b'o',
    /// It has the kernel deny TCP, which no later program can undo.
    Sealed = b's',
    /// It sends no compiler to the wrapper, which has started this one.
    InCompiler = b'c',
    /// The command runs again whenever a source that it reads has changed.
    Following = b'f',
    /// It only hides headers, for a launcher, which needs its own folders and sockets.
    Launched = b'l',
}

fn letters(modes: &[Mode]) -> String {
    modes.iter().map(|mode| char::from(*mode as u8)).collect()
}

/// Gives a command that a watched program starts these modes in the place of its own.
pub fn set_modes(command: &mut Command, modes: &[Mode]) {
    command.env(VARIABLE, letters(modes));
}

/// Gives a command these modes and those of this process, which is a part of a build.
pub fn add_modes(command: &mut Command, host: &Host, modes: &[Mode]) {
    command.env(VARIABLE, host.text(VARIABLE).unwrap_or_default().to_owned() + &letters(modes));
}

/// The hook's folder in one build. When dropped, it removes what the build has left in `/tmp`.
pub struct Watcher {
    folder: PathBuf,
}

impl Watcher {
    /// A reused build tree keeps its log, since what made its files still counts.
    pub fn install(work: &Path, rules: &Rules) -> Result<Self> {
        let folder = work.join("watch");
        files::remove(&folder.join("tmp"))?;
        fs_err::create_dir_all(folder.join("tmp"))?;
        files::replace(&folder.join("hook.so"), HOOK)?;
        files::replace(
            &folder.join("state"),
            &[vec![0; TABLE_BYTES], rules.to_bytes()].concat()[..],
        )?;
        fs_err::OpenOptions::new().create(true).append(true).open(folder.join("log"))?;
        Ok(Self { folder })
    }

    pub fn attach(&self, command: &mut Command, modes: &[Mode]) {
        let mut preload = OsString::from(self.folder.join("hook.so"));
        if let Some((_, Some(own))) = command.get_envs().find(|(name, _)| *name == PRELOAD) {
            preload.extend([OsStr::new(":"), own]);
        }
        // Another processor's loader would complain of the hook.
        command.env(PRELOAD, preload).env("QEMU_UNSET_ENV", PRELOAD);
        set_modes(command, modes);
    }

    /// Where the log ends now.
    pub fn position(&self) -> u64 {
        self.folder.join("log").metadata().map_or(0, |log| log.len())
    }

    pub fn log_from(&self, position: u64) -> Result<Log> {
        Log::read(&self.folder.join("log"), position, &self.temporary())
    }

    fn temporary(&self) -> Vec<PathBuf> {
        let marks = fs_err::read_dir(self.folder.join("tmp")).into_iter().flatten().flatten();
        marks.map(|mark| Path::new("/tmp").join(mark.file_name())).collect()
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        for path in self.temporary() {
            _ = files::remove(&path);
        }
    }
}
