//! The one place that starts child processes.
//!
//! Each child is reported to the [`guardian`]. So however a run dies, by Ctrl-C or by SIGKILL,
//! its children stop with it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use crate::{Error, Result, error, files, guardian, threads};

/// A longer line of output is handed over in pieces of this size.
const MAX_LINE_BYTES: u64 = 1 << 20;

static GUARDED: AtomicBool = AtomicBool::new(false);

/// From now on children stop with this process. A compiler wrapper, which is such a child, does not need that.
pub fn guard_children() {
    GUARDED.store(true, Ordering::Relaxed);
}

/// Starts the guardian on first use, and returns its id. `None` means that children are not guarded.
fn tell_guardian(message: &str) -> Result<Option<i32>> {
    static GUARDIAN: Mutex<Option<Child>> = Mutex::new(None);
    if !GUARDED.load(Ordering::Relaxed) {
        return Ok(None);
    }
    let mut slot = GUARDIAN.lock().unwrap_or_else(PoisonError::into_inner);
    let guardian = match &mut *slot {
        Some(guardian) => guardian,
        None => {
            let mut command = Command::new("/proc/self/exe");
            command.arg0("underpin").arg(guardian::ARGUMENT).process_group(0);
            command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
            slot.insert(start(&mut command)?)
        }
    };
    // A run whose guardian somebody has killed can still do its work.
    _ = guardian.stdin.as_mut().map(|input| input.write_all(message.as_bytes()));
    Ok(Some(guardian.id().cast_signed()))
}

fn program_of(command: &Command) -> String {
    files::name_of(Path::new(command.get_program()))
}

fn start(command: &mut Command) -> Result<Child> {
    let program = Path::new(command.get_program()).display().to_string();
    command.spawn().map_err(|error| error!("cannot start {program}: {error}"))
}

fn spawn(command: &mut Command) -> Result<Child> {
    tell_guardian("")?;
    let child = start(command)?;
    tell_guardian(&format!("+{}\n", child.id())).map(|_| child)
}

fn wait(mut child: Child) -> Result<ExitStatus> {
    let status = child.wait()?;
    tell_guardian(&format!("-{}\n", child.id())).map(|_| status)
}

/// Runs a short command and returns its standard output. A failure quotes its standard error.
pub fn output(command: &mut Command, input: Stdio) -> Result<Vec<u8>> {
    let mut child = spawn(command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped()))?;
    let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
    let (mut bytes, mut complaint) = (Vec::new(), Vec::new());
    let mut keep = |line: &str| {
        if !line.is_empty() && complaint.len() < 20 {
            complaint.push(line.chars().take(2000).collect::<String>());
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(|| stderr.map(|stderr| lines(stderr, &mut keep)));
        stdout.map(|mut stdout| stdout.read_to_end(&mut bytes)).transpose()
    })?;
    match wait(child)? {
        status if status.success() => Ok(bytes),
        status => Err(error!("{} failed ({status})", program_of(command)).details(complaint)),
    }
}

/// Hands over a program's output line by line, in bounded memory.
pub fn lines(output: impl Read, on_line: &mut dyn FnMut(&str)) -> io::Result<()> {
    let (mut output, mut line) = (BufReader::new(output), Vec::new());
    while output.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? > 0 {
        on_line(String::from_utf8_lossy(&line).trim_end());
        line.clear();
    }
    Ok(())
}

pub fn text(command: &mut Command) -> Result<String> {
    let bytes = output(command, Stdio::null())?;
    Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
}

/// Which of a command's streams [`stream`] reads.
#[derive(Clone, Copy)]
pub enum Streams<'a> {
    /// For a build tool, which joins the guardian's process group.
    Both,
    /// The same, started from a thread of its own that this function has confined.
    Confined(&'a (dyn Fn() + Sync)),
    /// For a program that shows its own progress and may ask for a passphrase.
    /// It stays in the terminal's process group, where Ctrl-C reaches it.
    Stdout,
}

/// Runs a long command and hands over its output line by line.
pub fn stream(
    mut command: Command,
    streams: Streams<'_>,
    on_line: &mut dyn FnMut(&str),
) -> Result<ExitStatus> {
    let (reader, writer) = io::pipe()?;
    if !matches!(streams, Streams::Stdout) {
        command.stderr(writer.try_clone()?);
        if let Some(group) = tell_guardian("")? {
            command.process_group(group);
        }
    }
    command.stdin(Stdio::null()).stdout(writer);
    let child = match streams {
        Streams::Confined(confine) => std::thread::scope(|scope| {
            threads::join(scope.spawn(|| {
                confine();
                spawn(&mut command)
            }))
        }),
        _ => spawn(&mut command),
    }?;
    // The command holds the writing end, which would keep the pipe open for ever.
    drop(command);
    lines(reader, on_line)?;
    wait(child)
}

/// Runs a command on this process's own streams.
pub fn run(command: &mut Command) -> Result<ExitStatus> {
    wait(spawn(command)?)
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

#[cfg(test)]
mod tests {
    use std::io::Read;

    #[test]
    fn a_line_of_any_length_comes_in_bounded_pieces() {
        let mut lengths = Vec::new();
        super::lines(std::io::repeat(b'x').take(5 << 19), &mut |line| lengths.push(line.len()))
            .unwrap();
        assert_eq!(lengths, [1 << 20, 1 << 20, 1 << 19]);
    }
}
