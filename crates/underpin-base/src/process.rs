//! The one place that starts child processes.
//!
//! Build tools join the process group of a guardian: this program again, which
//! waits for its standard input to close and then ends the group. So however a
//! run dies, by Ctrl-C or by SIGKILL, its compilers stop with it.

use std::io::{self, BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Mutex, PoisonError};

use rustix::process::{Signal, kill_current_process_group};

use crate::{Error, Result, error, files};

/// The first argument that makes this program a guardian.
pub const GUARDIAN: &str = "__guardian";

pub fn guard() -> io::Result<()> {
    io::copy(&mut io::stdin(), &mut io::sink())?;
    Ok(kill_current_process_group(Signal::TERM)?)
}

fn guardian_group() -> Result<i32> {
    static GUARDIAN_PROCESS: Mutex<Option<Child>> = Mutex::new(None);
    let mut slot = GUARDIAN_PROCESS.lock().unwrap_or_else(PoisonError::into_inner);
    let guardian = match &mut *slot {
        Some(guardian) => guardian,
        None => {
            let mut command = Command::new("/proc/self/exe");
            command.arg0("underpin").arg(GUARDIAN).process_group(0);
            command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
            slot.insert(spawn(&mut command)?)
        }
    };
    Ok(guardian.id().cast_signed())
}

fn program_of(command: &Command) -> String {
    files::name_of(Path::new(command.get_program()))
}

fn spawn(command: &mut Command) -> Result<Child> {
    let program = Path::new(command.get_program()).display().to_string();
    command.spawn().map_err(|error| error!("cannot start {program}: {error}"))
}

/// Runs a short command and returns its standard output. A failure quotes its standard error.
pub fn output(command: &mut Command, input: Stdio) -> Result<Vec<u8>> {
    command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped());
    let output = spawn(command)?.wait_with_output()?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    Err(error!("{} failed ({})", program_of(command), output.status)
        .details(complaint.lines().filter(|line| !line.is_empty()).take(20)))
}

pub fn text(command: &mut Command) -> Result<String> {
    let bytes = output(command, Stdio::null())?;
    Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
}

/// Which of a command's streams [`stream`] reads.
#[derive(Clone, Copy)]
pub enum Streams {
    /// For a build tool, which runs under the guardian.
    Both,
    /// For a program that shows its own progress and may ask for a passphrase.
    /// It stays in the terminal's process group, where Ctrl-C reaches it.
    Stdout,
}

/// Runs a long command and hands over its output line by line.
pub fn stream(
    mut command: Command,
    streams: Streams,
    on_line: &mut dyn FnMut(&str),
) -> Result<ExitStatus> {
    let (reader, writer) = io::pipe()?;
    if let Streams::Both = streams {
        command.stderr(writer.try_clone()?).process_group(guardian_group()?);
    }
    command.stdin(Stdio::null()).stdout(writer);
    let mut child = spawn(&mut command)?;
    // The command holds the writing end, which would keep the pipe open for ever.
    drop(command);
    for line in BufReader::new(reader).split(b'\n') {
        on_line(String::from_utf8_lossy(&line?).trim_end());
    }
    Ok(child.wait()?)
}

/// Runs a command on this process's own streams.
pub fn run(command: &mut Command) -> Result<ExitStatus> {
    Ok(spawn(command)?.wait()?)
}

/// The same, but it returns the command's standard error.
pub fn run_keeping_stderr(command: &mut Command) -> Result<(ExitStatus, String)> {
    let output = spawn(command.stderr(Stdio::piped()))?.wait_with_output()?;
    Ok((output.status, String::from_utf8_lossy(&output.stderr).into_owned()))
}

/// Becomes the command. Returns only when it cannot start.
pub fn exec(command: &mut Command) -> Error {
    let error = command.exec();
    error!("cannot start {}: {error}", program_of(command))
}

/// The command as a user could paste it, for logs.
pub fn display(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let quoted = words.map(|word| quote(&word.to_string_lossy()));
    quoted.collect::<Vec<String>>().join(" ")
}

/// One word for a POSIX shell.
pub fn quote(word: &str) -> String {
    if is_plain(word) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// Whether a word means itself to a shell, make, Ninja and CMake alike.
pub fn is_plain(word: &str) -> bool {
    !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./=:,+".contains(c))
}
