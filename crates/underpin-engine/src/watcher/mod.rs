//! The watcher: a hook in every program of a build, which hides the host, logs what is read, and guards the machine.
//!
//! The hook's source is in `hook/` beside `src/`. This module writes its rules and reads its log.

mod hidden;
mod libraries;
mod loader;
mod log;
mod owners;
mod rules;
mod seal;

use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;

use underpin_base::{Host, Result, files};

pub use self::hidden::{Hidden, Hiding};
pub use self::libraries::Libraries;
pub use self::loader::add_searches;
pub use self::log::{CommandRead, Event, Log};
pub use self::rules::{Kind, Rules};
pub use self::seal::Seal;

const HOOK: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/hook.so"));
const FOLDER: &str = "watch";
const LOGS: [&str; 2] = ["log", "commands"];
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
    /// It sends no compiler to the wrapper, which has started this one.
    InCompiler = b'c',
    /// The command can be made to run again when a file that it reads has changed.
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

/// Has the build's own files that a compile or link reads logged under `number`.
pub fn follow(command: &mut Command, host: &Host, number: u64) {
    let modes = letters(&[Mode::InCompiler, Mode::Following]);
    command.env(VARIABLE, format!("{}{modes}{number}", host.text(VARIABLE).unwrap_or_default()));
}

/// Tells the hook that the build in `work` uses link-time optimisation.
pub fn note_lto(work: &Path) -> Result<()> {
    Ok(fs_err::write(work.join(FOLDER).join("lto"), "")?)
}

/// The logs of a work folder, which outlast a build.
pub struct Logs(PathBuf);

impl Logs {
    pub fn of(work: &Path) -> Self {
        Self(work.join(FOLDER))
    }

    /// Where the log of events and that of commands end now.
    pub fn position(&self) -> Position {
        let [events, commands] =
            LOGS.map(|log| self.0.join(log).metadata().map_or(0, |log| log.len()));
        Position { events, commands }
    }

    pub fn events_from(&self, start: Position) -> Result<Log> {
        Log::read(&self.0.join(LOGS[0]), start.events, &self.temporary())
    }

    pub fn command_reads(
        &self,
        range: Range<Position>,
        take: impl FnMut(CommandRead<'_>),
    ) -> Result<()> {
        log::command_reads(&self.0.join(LOGS[1]), range.start.commands..range.end.commands, take)
    }

    fn temporary(&self) -> Vec<PathBuf> {
        let marks = fs_err::read_dir(self.0.join("tmp")).into_iter().flatten().flatten();
        marks.map(|mark| Path::new("/tmp").join(mark.file_name())).collect()
    }
}

#[derive(Debug, Default, Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct Position {
    events: u64,
    commands: u64,
}

/// The hook's folder in one build. When dropped, it removes what the build has left in `/tmp`.
pub struct Watcher {
    pub logs: Logs,
}

impl Watcher {
    /// A reused build tree keeps its log, since what made its files still counts.
    pub fn install(work: &Path, rules: &Rules) -> Result<Self> {
        let folder = work.join(FOLDER);
        fs_err::create_dir_all(folder.join("tmp"))?;
        files::replace(&folder.join("hook.so"), HOOK)?;
        files::replace(
            &folder.join("state"),
            &[vec![0; TABLE_BYTES], rules.to_bytes()].concat()[..],
        )?;
        for log in LOGS {
            fs_err::OpenOptions::new().create(true).append(true).open(folder.join(log))?;
        }
        Ok(Self { logs: Logs(folder) })
    }

    pub fn attach(&self, command: &mut Command, modes: &[Mode]) {
        let mut preload = OsString::from(self.logs.0.join("hook.so"));
        if let Some((_, Some(own))) = command.get_envs().find(|(name, _)| *name == PRELOAD) {
            preload.extend([OsStr::new(":"), own]);
        }
        // Another processor's loader would complain of the hook.
        command.env(PRELOAD, preload).env("QEMU_UNSET_ENV", PRELOAD);
        set_modes(command, modes);
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        for path in self.logs.temporary() {
            _ = files::remove(&path);
        }
    }
}
