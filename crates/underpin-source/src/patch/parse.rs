//! Splits a patch into sections, one for each change to a file.

use super::MAX_BYTES;
use super::binary::Binary;
use super::cursor::Cursor;
use super::header::{Action, Header};
use super::hunk::{self, Hunk};
use super::name::Label;
use super::prose;
use super::refusal::{Checked, Refusal};

pub(super) struct Patch<'a> {
    /// Runs of sections with no text between them, such as the diff of one mail.
    pub(super) commits: Vec<Vec<Section<'a>>>,
    /// The lines at which commit messages quote a diff.
    pub(super) quoted_diffs: Vec<usize>,
}

pub(super) struct Section<'a> {
    pub(super) header: Header<'a>,
    pub(super) body: Body<'a>,
}

pub(super) enum Body<'a> {
    Text {
        hunks: Vec<Hunk<'a>>,
        /// The patch itself was saved with CRLF.
        crlf: bool,
    },
    Binary(Binary<'a>),
}

impl Section<'_> {
    pub(super) fn hunks(&self) -> &[Hunk<'_>] {
        match &self.body {
            Body::Text { hunks, .. } => hunks,
            Body::Binary(_) => &[],
        }
    }
}

/// `strip` only shapes the file names in messages.
pub(super) fn parse(text: &[u8], strip: usize) -> Checked<Patch<'_>> {
    if text.len() as u64 > MAX_BYTES {
        let limit = MAX_BYTES >> 20;
        return Err(Refusal::new(format!("it is larger than the limit of {limit} MiB")));
    }
    let mut commits: Vec<Vec<Section>> = Vec::new();
    let mut quoted_diffs = Vec::new();
    let mut after_text = true;
    let mut cursor = Cursor::new(text);
    while !cursor.at_end() {
        cursor.skip_byte_order_mark();
        if opens_section(cursor, !commits.is_empty()) {
            let section = read_section(&mut cursor, strip)?;
            match commits.last_mut() {
                Some(commit) if !after_text => commit.push(section),
                _ => commits.push(vec![section]),
            }
            after_text = false;
        } else {
            after_text |= !cursor.is_blank();
            prose::skip(&mut cursor, &mut quoted_diffs)?;
        }
    }
    if commits.is_empty() {
        return Err(prose::no_changes(text));
    }
    Ok(Patch { commits, quoted_diffs })
}

/// The text before and between the changes, such as the message of each mail. It ends where the patch cannot be read.
pub fn description(text: &[u8]) -> Vec<u8> {
    const HEADINGS: [&str; 6] = ["diff ", "Index: ", "==========", "Only in ", "*** ", "--- "];
    let (mut kept, mut start, mut cursor) = (Vec::new(), 0, Cursor::new(text));
    let mut keep = |prose: &[u8]| {
        let mut lines = Vec::from_iter(prose.split_inclusive(|byte| *byte == b'\n'));
        while lines
            .pop_if(|line| HEADINGS.iter().any(|start| line.starts_with(start.as_bytes())))
            .is_some()
        {}
        kept.extend(lines.concat());
    };
    while !cursor.at_end() {
        cursor.skip_byte_order_mark();
        let end = cursor.offset;
        if opens_section(cursor, start > 0) {
            keep(&text[start..end]);
            if read_section(&mut cursor, 0).is_err() {
                return kept;
            }
            start = cursor.offset;
        } else if prose::skip(&mut cursor, &mut Vec::new()).is_err() {
            keep(&text[start..end]);
            return kept;
        }
    }
    if start == 0 && !text.is_empty() {
        keep(&[text.strip_suffix(b"\n").unwrap_or(text), b"\n"].concat());
    }
    kept
}

/// A description may hold lines that look like a header, so the next line decides.
fn opens_section(cursor: Cursor, past_description: bool) -> bool {
    if cursor.starts_with("diff --git ") {
        let next = cursor.next_line();
        return next.at_end()
            || next.starts_with_any(&[
                "index ",
                "--- ",
                "old mode ",
                "new mode ",
                "new file mode ",
                "deleted file mode ",
                "similarity index ",
                "dissimilarity index ",
                "rename from ",
                "copy from ",
            ]);
    }
    cursor.at_labels() && {
        let next = cursor.next_line().next_line().past_blanks();
        next.at_end()
            || next.starts_with("@@")
            || past_description && next.starts_with_any(&["+", "-", " "])
    }
}

fn read_section<'a>(cursor: &mut Cursor<'a>, strip: usize) -> Checked<Section<'a>> {
    let start = *cursor;
    let mut header = Header::default();
    if cursor.starts_with("diff --git ") {
        header = Header::read(cursor)?;
    }
    let body = match read_labels(*cursor).filter(|(old, new)| header.owns(old, new)) {
        Some((old, new)) => read_text(cursor, &mut header, old, new, strip)?,
        None if cursor.line() == b"GIT binary patch" => {
            Body::Binary(Binary::read(cursor, header.ids)?)
        }
        None => {
            prose::check(*cursor)?;
            Body::Text { hunks: Vec::new(), crlf: false }
        }
    };
    let Some(name) = header.new.as_ref().or(header.old.as_ref()) else {
        return Err(start.refuse("the header does not say which file it changes"));
    };
    if matches!(&body, Body::Text { hunks, .. } if hunks.is_empty()) && !header.stands_alone() {
        let file = name.shown(strip);
        return Err(start.refuse(format!("no hunk follows the header of {file}")));
    }
    Ok(Section { header, body })
}

fn read_labels(cursor: Cursor) -> Option<(Label, Label)> {
    let old = cursor.after("--- ")?;
    let new = cursor.next_line().after("+++ ")?;
    Some((Label::parse(old), Label::parse(new)))
}

/// Reads from the `---` line on, and completes the header from the labels.
fn read_text<'a>(
    cursor: &mut Cursor<'a>,
    header: &mut Header,
    old: Label,
    new: Label,
    strip: usize,
) -> Checked<Body<'a>> {
    cursor.advance();
    let crlf = cursor.raw().ends_with(b"\r\n");
    cursor.advance();
    if cursor.starts_with("@@@") {
        prose::check(*cursor)?;
    }
    let name = new.name.as_ref().or(old.name.as_ref());
    let file = name.map_or("/dev/null".to_owned(), |name| name.shown(strip));
    let hunks = hunk::read_all(cursor, &file, crlf)?;

    if header.action == Action::Modify {
        // Real files are dated at the epoch too, so the hunk has to agree.
        let only = hunks.first().filter(|_| hunks.len() == 1);
        if old.name.is_none() || old.at_epoch && only.is_some_and(|hunk| hunk.old.is_empty_file()) {
            header.action = Action::Create;
        } else if new.name.is_none()
            || new.at_epoch && only.is_some_and(|hunk| hunk.new.is_empty_file())
        {
            header.action = Action::Delete;
        }
        if hunks.is_empty() && header.new_mode.is_none() {
            return Err(cursor.refuse(format!("no hunk follows the header of {file}")));
        }
    }
    if !matches!(header.action, Action::Rename | Action::Copy) {
        (header.old, header.new) = (old.name, new.name);
    }
    Ok(Body::Text { hunks, crlf })
}
