//! The one error type: what failed, the facts behind it, and what to do next.

use std::fmt::{self, Display};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An [`Error`] whose headline is formatted.
#[macro_export]
macro_rules! error {
    ($($headline:tt)*) => { $crate::Error::new(format_args!($($headline)*)) };
}

/// Returns such an error.
#[macro_export]
macro_rules! bail {
    ($($headline:tt)*) => { return Err($crate::error!($($headline)*)) };
}

/// Shown as a headline, indented detail lines and `hint:` lines.
#[derive(Debug, Clone)]
pub struct Error {
    message: String,
    details: Vec<String>,
    hints: Vec<String>,
    usage: bool,
}

impl Error {
    pub fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), details: Vec::new(), hints: Vec::new(), usage: false }
    }

    /// Adds indented lines below the headline.
    pub fn detail(mut self, text: impl Display) -> Self {
        self.details.extend(text.to_string().lines().map(str::to_owned));
        self
    }

    pub fn details(self, lines: impl IntoIterator<Item = impl Display>) -> Self {
        lines.into_iter().fold(self, Self::detail)
    }

    /// Puts a line of the user's file above the other details.
    pub fn quote(mut self, line: String) -> Self {
        self.details.insert(0, line);
        self
    }

    /// Replaces the headline.
    pub fn retitled(mut self, message: impl Display) -> Self {
        self.message = message.to_string();
        self
    }

    pub fn hint(mut self, text: impl Display) -> Self {
        self.hints.push(text.to_string());
        self
    }

    /// Puts the subject, such as a dependency or a file, before the headline.
    pub fn about(mut self, subject: impl Display) -> Self {
        self.message = format!("{subject}: {}", self.message);
        self
    }

    /// Both errors, one below the other.
    pub fn and(self, other: Self) -> Self {
        Self { message: format!("{self}\nerror: {}", other.message), ..other }
    }

    /// Blames the command line, which makes the exit status 2.
    pub fn usage(mut self) -> Self {
        self.usage = true;
        self
    }

    /// For an error whose hints do not fit where it is shown.
    pub fn without_hints(mut self) -> Self {
        self.hints.clear();
        self
    }

    pub fn exit_status(&self) -> u8 {
        if self.usage { 2 } else { 1 }
    }

    pub fn headline(&self) -> &str {
        &self.message
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        for line in &self.details {
            write!(f, "\n  {line}")?;
        }
        for hint in &self.hints {
            write!(f, "\nhint: {hint}")?;
        }
        Ok(())
    }
}

/// File operations go through `fs_err`, whose errors already name the path.
impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        match error.kind() {
            std::io::ErrorKind::StorageFull | std::io::ErrorKind::QuotaExceeded => {
                Self::new(error).hint("free some space and run the command again")
            }
            _ => Self::new(error),
        }
    }
}
