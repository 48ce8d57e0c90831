//! Reads the hunks of a unified diff, and holds each body to its header's counts.

use std::ops::Range;

use super::cursor::{Cursor, without_cr};
use super::refusal::{Checked, Refusal, printable};

/// Editors drop blank lines from the end of a file. GNU patch restores this many.
const MAX_TRIMMED_LINES: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Context,
    Removed,
    Added,
}

#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    pub(super) role: Role,
    /// Without the LF, but with any CR.
    pub(super) text: &'a [u8],
    pub(super) newline: bool,
}

/// The `-start,count` or `+start,count` of a hunk header.
#[derive(Clone)]
pub(super) struct Side {
    pub(super) start: usize,
    pub(super) count: usize,
    /// Where `start` is written in the patch.
    pub(super) digits: Range<usize>,
}

#[derive(Clone)]
pub(super) struct Hunk<'a> {
    pub(super) old: Side,
    pub(super) new: Side,
    pub(super) lines: Vec<Line<'a>>,
    /// How many blank context lines were assumed because the patch ended early.
    pub(super) padded: usize,
}

impl Side {
    /// The number of lines above the hunk. An empty side names the line before it.
    pub(super) fn index(&self) -> usize {
        self.start.saturating_sub(usize::from(self.count > 0))
    }

    pub(super) fn start_at(&self, index: usize) -> usize {
        index + usize::from(self.count > 0)
    }

    pub(super) fn is_empty_file(&self) -> bool {
        self.start == 0 && self.count == 0
    }
}

impl<'a> Hunk<'a> {
    pub(super) fn old_lines(&self) -> impl Iterator<Item = &Line<'a>> {
        self.lines.iter().filter(|line| line.role != Role::Added)
    }

    /// The number of context lines before the first change and after the last.
    pub(super) fn context(&self) -> (usize, usize) {
        let unchanged = |line: &&Line| line.role == Role::Context;
        (
            self.lines.iter().take_while(unchanged).count(),
            self.lines.iter().rev().take_while(unchanged).count(),
        )
    }

    pub(super) fn reversed(&self) -> Self {
        let mut hunk = self.clone();
        std::mem::swap(&mut hunk.old, &mut hunk.new);
        for line in &mut hunk.lines {
            line.role = match line.role {
                Role::Context => Role::Context,
                Role::Removed => Role::Added,
                Role::Added => Role::Removed,
            };
        }
        hunk
    }

    pub(super) fn without_cr(&self) -> Self {
        let mut hunk = self.clone();
        for line in hunk.lines.iter_mut().filter(|line| line.newline) {
            line.text = without_cr(line.text);
        }
        hunk
    }
}

/// Reads one file's hunks. `file` is only for messages.
pub(super) fn read_all<'a>(
    cursor: &mut Cursor<'a>,
    file: &str,
    crlf: bool,
) -> Checked<Vec<Hunk<'a>>> {
    let mut hunks = Vec::new();
    while cursor.past_blanks().starts_with("@@") {
        *cursor = cursor.past_blanks();
        let hunk = read(cursor, crlf)
            .map_err(|refusal| refusal.about(format!("hunk {} of {file}", hunks.len() + 1)))?;
        hunks.push(hunk);
    }
    Ok(hunks)
}

fn read<'a>(cursor: &mut Cursor<'a>, crlf: bool) -> Checked<Hunk<'a>> {
    let header = *cursor;
    let (old, new) = read_header(header).ok_or_else(|| {
        let line = printable(header.line());
        header.refuse(format!("`{line}` is not a valid hunk header"))
    })?;
    cursor.advance();
    let miscounted = |at: Cursor, how: &str| {
        let found = if at.at_end() {
            "the patch ends".to_owned()
        } else {
            format!("line {} of the patch is `{}`", at.number, printable(at.line()))
        };
        Refusal::new(format!(
            "the header counts {} old and {} new lines, but the body is {how}: {found}",
            old.count, new.count
        ))
    };

    let mut lines = Vec::new();
    let mut padded = 0;
    let (mut old_left, mut new_left) = (old.count, new.count);
    while old_left > 0 || new_left > 0 {
        if cursor.at_end() && old_left == new_left && old_left <= MAX_TRIMMED_LINES {
            let blank =
                Line { role: Role::Context, text: if crlf { b"\r" } else { b"" }, newline: true };
            lines.extend(std::iter::repeat_n(blank, old_left));
            padded = old_left;
            break;
        }
        let at = *cursor;
        let line = read_line(cursor, crlf)?.ok_or_else(|| miscounted(at, "shorter"))?;
        let take = |left: usize, skipped: Role| {
            left.checked_sub(usize::from(line.role != skipped))
                .ok_or_else(|| miscounted(at, "different"))
        };
        old_left = take(old_left, Role::Added)?;
        new_left = take(new_left, Role::Removed)?;
        if !line.newline
            && (line.role != Role::Added && old_left > 0
                || line.role != Role::Removed && new_left > 0)
        {
            return Err(at.refuse("only the last line of a file can lack its newline"));
        }
        lines.push(line);
    }

    if let Some(at) = surplus(*cursor) {
        return Err(miscounted(at, "longer"));
    }
    if lines.iter().all(|line| line.role == Role::Context) {
        return Err(header.refuse("the hunk changes nothing"));
    }
    Ok(Hunk { old, new, lines, padded })
}

fn read_header(cursor: Cursor) -> Option<(Side, Side)> {
    let line = cursor.line();
    let side = |at: usize, lead: &[u8]| {
        let from = at + lead.len();
        line[at..].starts_with(lead).then_some(())?;
        let (start, digits_end) = read_number(line, from)?;
        let (count, end) = match line.get(digits_end) {
            Some(b',') => read_number(line, digits_end + 1)?,
            _ => (1, digits_end),
        };
        let digits = cursor.offset + from..cursor.offset + digits_end;
        Some((Side { start, count, digits }, end))
    };
    let (old, end) = side(0, b"@@ -")?;
    let (new, end) = side(end, b" +")?;
    line[end..].starts_with(b" @@").then_some((old, new))
}

/// Returns the number and where it ends. The bound keeps later sums from overflowing.
fn read_number(line: &[u8], from: usize) -> Option<(usize, usize)> {
    let end = from + line[from..].iter().take_while(|b| b.is_ascii_digit()).count();
    let number: usize = str::from_utf8(&line[from..end]).ok()?.parse().ok()?;
    (number <= 1_000_000_000).then_some((number, end))
}

fn read_line<'a>(cursor: &mut Cursor<'a>, crlf: bool) -> Checked<Option<Line<'a>>> {
    let raw = cursor.raw();
    let (role, text) = match raw {
        [b' ', text @ ..] => (Role::Context, text),
        [b'-', text @ ..] => (Role::Removed, text),
        [b'+', text @ ..] => (Role::Added, text),
        // Editors drop a space that stands alone or before a tab.
        b"\n" | b"\r\n" | [b'\t', ..] => (Role::Context, raw),
        _ => return Ok(None),
    };
    // Other lines are compared with the source, which shows whether they are whole.
    if role == Role::Added && !raw.ends_with(b"\n") {
        return Err(cursor
            .refuse("the patch ends in the middle of an added line")
            .hint("if the patch is complete, end it with a newline"));
    }
    let mut text = text.strip_suffix(b"\n").unwrap_or(text);
    cursor.advance();
    // The words after the backslash are translated.
    let newline = !cursor.starts_with("\\");
    if !newline {
        cursor.advance();
        if crlf {
            text = without_cr(text);
        }
    }
    Ok(Some(Line { role, text, newline }))
}

/// Finds a line after a complete hunk that still reads as part of it.
fn surplus(end: Cursor) -> Option<Cursor> {
    let mut cursor = end;
    while !cursor.at_end() && !cursor.at_labels() && !at_separator(cursor) {
        let context = cursor.starts_with_any(&[" ", "\t"]) && !cursor.is_blank();
        if cursor.starts_with_any(&["+", "-"]) || context && cursor.offset == end.offset {
            return Some(cursor);
        }
        if !context && !cursor.is_blank() {
            break;
        }
        cursor.advance();
    }
    None
}

/// A mail's signature line also reads as a removed `- `; the next line tells them apart.
fn at_separator(cursor: Cursor) -> bool {
    let next = cursor.next_line();
    matches!(cursor.line(), b"-- " | b"--" | b"---")
        && (next.at_labels() || !next.starts_with_any(&["+", "-", " ", "@@", "\\"]))
}
