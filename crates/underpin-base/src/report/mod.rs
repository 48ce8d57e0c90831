//! All that is printed: progress and errors on stderr, data on stdout.

mod terminal;
pub mod timings;

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use self::terminal::Terminal;
use self::timings::Span;
use crate::error::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verbosity {
    /// Warnings and errors only.
    Quiet,
    Normal,
    /// Also each command and its output.
    Verbose,
}

/// How progress is shown: as bars in a terminal, or as lines.
trait Screen: Send + Sync {
    fn line(&self, text: &str);
    fn activity(&self, title: &str) -> Box<dyn Activity>;
}

/// One task's place on the screen. Dropping it clears that place.
trait Activity: Send + Sync {
    fn step(&self, step: &str);
    fn progress(&self, _done: u64, _total: Option<u64>, _bytes: bool) {}
}

struct Plain;

impl Screen for Plain {
    fn line(&self, text: &str) {
        // With stderr closed there is nowhere left to complain.
        _ = io::stderr().write_all(format!("{text}\n").as_bytes());
    }

    fn activity(&self, title: &str) -> Box<dyn Activity> {
        Box::new(PlainActivity(title.to_owned()))
    }
}

struct PlainActivity(String);

impl Activity for PlainActivity {
    fn step(&self, step: &str) {
        Plain.line(&format!("{}: {step}", self.0));
    }
}

pub struct Reporter {
    screen: Box<dyn Screen>,
    pub verbosity: Verbosity,
    colour: bool,
    terminal: bool,
    started: Instant,
    spans: Mutex<Vec<Span>>,
}

impl Reporter {
    pub fn new(verbosity: Verbosity, terminal: bool, colour: bool) -> Self {
        let bars = terminal && verbosity == Verbosity::Normal;
        Self {
            screen: if bars { Box::new(Terminal::default()) } else { Box::new(Plain) },
            verbosity,
            colour,
            terminal,
            started: Instant::now(),
            spans: Mutex::default(),
        }
    }

    pub fn note(&self, text: impl Display) {
        if self.verbosity > Verbosity::Quiet {
            self.screen.line(&crate::secret::mask(&text.to_string()));
        }
    }

    pub fn warn(&self, text: impl Display) {
        self.labelled("warning", 33, &text);
    }

    pub fn error(&self, error: &Error) {
        self.labelled("error", 31, error);
    }

    /// Prints all errors but the last, which it returns.
    pub fn conclude(&self, mut errors: Vec<Error>) -> Result<()> {
        let last = errors.pop();
        errors.iter().for_each(|error| self.error(error));
        last.map_or(Ok(()), Err)
    }

    fn labelled(&self, label: &str, colour: u8, text: &dyn Display) {
        let mut text = crate::secret::mask(&format!("{label}: {text}"));
        // In a log, a message stays one line that can be searched for.
        if self.terminal {
            text = wrapped(&text);
        }
        if self.colour {
            text =
                text.replacen(&format!("{label}:"), &format!("\x1b[1;{colour}m{label}:\x1b[0m"), 1);
        }
        self.screen.line(&text);
    }

    /// Prints a result on stdout. A reader that has gone, like `head`, is not an error.
    pub fn data(&self, text: impl Display) -> Result<()> {
        match writeln!(io::stdout(), "{text}") {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// The number of columns, if stdout is a terminal.
    pub fn width(&self) -> Option<usize> {
        let size = rustix::termios::tcgetwinsize(io::stdout()).ok()?;
        Some(usize::from(size.ws_col)).filter(|columns| *columns > 0)
    }

    pub fn json(&self, value: &impl serde::Serialize) -> Result<()> {
        self.data(serde_json::to_string_pretty(value).map_err(Error::new)?)
    }

    /// The work on one dependency. It shows nothing before its first step.
    pub fn task(&self, title: String) -> Task<'_> {
        Task { reporter: self, title, state: Mutex::default() }
    }

    /// Every step that has ended.
    pub fn spans(&self) -> Vec<Span> {
        self.spans.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

#[derive(Default)]
struct TaskState {
    activity: Option<Box<dyn Activity>>,
    step: Option<(String, Instant)>,
}

pub struct Task<'a> {
    reporter: &'a Reporter,
    title: String,
    state: Mutex<TaskState>,
}

impl Task<'_> {
    fn state(&self) -> std::sync::MutexGuard<'_, TaskState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Ends the current step and begins the next.
    pub fn step(&self, step: &str) {
        self.end_step();
        let (mut state, step) = (self.state(), &crate::secret::mask(step));
        state.step = Some((step.to_owned(), Instant::now()));
        if self.reporter.verbosity > Verbosity::Quiet {
            state
                .activity
                .get_or_insert_with(|| self.reporter.screen.activity(&self.title))
                .step(step);
        }
    }

    fn end_step(&self) {
        if let Some((step, began)) = self.state().step.take() {
            let span = Span {
                task: self.title.clone(),
                step,
                start: began - self.reporter.started,
                length: began.elapsed(),
            };
            self.reporter.spans.lock().unwrap_or_else(PoisonError::into_inner).push(span);
        }
    }

    pub fn progress(&self, done: u64, total: u64) {
        self.state()
            .activity
            .iter()
            .for_each(|activity| activity.progress(done, Some(total), false));
    }

    pub fn bytes(&self, done: u64, total: Option<u64>) {
        self.state().activity.iter().for_each(|activity| activity.progress(done, total, true));
    }

    /// A line of a child process, shown under `-v`.
    pub fn output(&self, line: &str) {
        if self.reporter.verbosity == Verbosity::Verbose {
            self.reporter.note(format!("{} | {line}", self.title));
        }
    }

    pub fn note(&self, text: impl Display) {
        self.reporter.note(format!("{}: {text}", self.title));
    }

    pub fn warn(&self, text: impl Display) {
        self.reporter.warn(format!("{}: {text}", self.title));
    }
}

impl Drop for Task<'_> {
    fn drop(&mut self) {
        self.end_step();
    }
}

/// Breaks each line between words, so that it fits 80 columns.
fn wrapped(text: &str) -> String {
    let options = textwrap::Options::new(80)
        .subsequent_indent("    ")
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(text, options)
}

pub fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}
