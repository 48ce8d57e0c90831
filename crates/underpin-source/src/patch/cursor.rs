//! A position in the text of a patch. It moves by lines, and a copy looks ahead.

use std::fmt::Display;

use super::refusal::Refusal;

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    rest: &'a [u8],
    pub(super) offset: usize,
    pub(super) number: usize,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(text: &'a [u8]) -> Self {
        Self { rest: text, offset: 0, number: 1 }
    }

    pub(super) fn at_end(self) -> bool {
        self.rest.is_empty()
    }

    pub(super) fn starts_with(self, prefix: &str) -> bool {
        self.rest.starts_with(prefix.as_bytes())
    }

    pub(super) fn starts_with_any(self, prefixes: &[&str]) -> bool {
        prefixes.iter().any(|prefix| self.starts_with(prefix))
    }

    /// The line with its ending.
    pub(super) fn raw(self) -> &'a [u8] {
        memchr::memchr(b'\n', self.rest).map_or(self.rest, |end| &self.rest[..=end])
    }

    /// The line without its LF or CRLF.
    pub(super) fn line(self) -> &'a [u8] {
        let raw = self.raw();
        without_cr(raw.strip_suffix(b"\n").unwrap_or(raw))
    }

    pub(super) fn after(self, prefix: &str) -> Option<&'a [u8]> {
        self.starts_with(prefix).then(|| self.line().get(prefix.len()..))?
    }

    pub(super) fn is_blank(self) -> bool {
        self.line().trim_ascii().is_empty()
    }

    pub(super) fn advance(&mut self) {
        self.skip(self.raw().len());
        self.number += 1;
    }

    pub(super) fn next_line(mut self) -> Self {
        self.advance();
        self
    }

    pub(super) fn past_blanks(mut self) -> Self {
        while !self.at_end() && self.is_blank() {
            self.advance();
        }
        self
    }

    pub(super) fn skip_byte_order_mark(&mut self) {
        const MARK: &str = "\u{feff}";
        if self.starts_with(MARK) {
            self.skip(MARK.len());
        }
    }

    /// Whether this line and the next name the old and the new file.
    pub(super) fn at_labels(self) -> bool {
        self.starts_with("--- ") && self.next_line().starts_with("+++ ")
    }

    pub(super) fn refuse(self, reason: impl Display) -> Refusal {
        Refusal::at_line(self.number, reason)
    }

    fn skip(&mut self, bytes: usize) {
        self.rest = &self.rest[bytes..];
        self.offset += bytes;
    }
}

pub(super) fn without_cr(text: &[u8]) -> &[u8] {
    text.strip_suffix(b"\r").unwrap_or(text)
}
