//! The reason why a patch does not apply, before it is given the patch's name.

use std::fmt::Display;

use underpin_base::{Error, error};

pub(super) type Checked<T> = Result<T, Refusal>;

#[derive(Debug)]
pub(super) struct Refusal {
    reason: String,
    hint: Option<String>,
    /// Whether the tree already has all that the refused section would do.
    pub(super) redundant: bool,
}

impl Refusal {
    pub(super) fn new(reason: impl Display) -> Self {
        Self { reason: reason.to_string(), hint: None, redundant: false }
    }

    pub(super) fn at_line(number: usize, reason: impl Display) -> Self {
        Self::new(format!("line {number} of the patch: {reason}"))
    }

    pub(super) fn already_applied(evidence: impl Display) -> Self {
        Self::new(format!("{evidence}: the change is already applied"))
            .hint("if this version of the source includes the change, drop it from the patches")
            .redundant(true)
    }

    pub(super) fn redundant(mut self, redundant: bool) -> Self {
        self.redundant = redundant;
        self
    }

    pub(super) fn about(mut self, subject: impl Display) -> Self {
        self.reason = format!("{subject}: {}", self.reason);
        self
    }

    pub(super) fn hint(mut self, text: impl Display) -> Self {
        self.hint = Some(text.to_string());
        self
    }

    pub(super) fn into_error(self, patch: &str) -> Error {
        let error = error!("{patch} does not apply").detail(self.reason);
        self.hint.into_iter().fold(error, Error::hint)
    }
}

impl From<std::io::Error> for Refusal {
    fn from(error: std::io::Error) -> Self {
        Self::new(error)
    }
}

/// Makes bytes from a patch or a source file fit for one line of a terminal.
pub(super) fn printable(bytes: &[u8]) -> String {
    const LIMIT: usize = 200;
    let mut text = String::new();
    for chunk in bytes[..bytes.len().min(LIMIT)].utf8_chunks() {
        for letter in chunk.valid().chars() {
            if letter.is_control() || letter == '\u{feff}' {
                text.extend(letter.escape_default());
            } else {
                text.push(letter);
            }
        }
        text.push_str(&chunk.invalid().escape_ascii().to_string());
    }
    if bytes.len() > LIMIT {
        text.push('…');
    }
    text
}
