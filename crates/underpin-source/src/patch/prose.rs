//! The text around the diffs in a patch. It is skipped, unless it holds a
//! change that skipping would lose.

use super::cursor::Cursor;
use super::refusal::{Checked, Refusal, printable};

const REMAKE: &str = "make the patch again with `diff -u` or `git diff --binary`";

/// Moves past one line, or past a whole commit message.
pub(super) fn skip(cursor: &mut Cursor, quoted_diffs: &mut Vec<usize>) -> Checked<()> {
    let Some(end) = end_of_message(*cursor) else {
        check(*cursor)?;
        cursor.advance();
        return Ok(());
    };
    let mut quoted = None;
    while cursor.offset < end {
        if cursor.starts_with_any(&["@@ -", "diff --git "]) {
            quoted.get_or_insert(cursor.number);
        }
        cursor.advance();
    }
    quoted_diffs.extend(quoted);
    Ok(())
}

/// A message can quote a diff. It is known to be a message only when it runs
/// from a mail's subject to the `---` above that mail's diffstat.
fn end_of_message(subject: Cursor) -> Option<usize> {
    if !subject.starts_with("Subject: ") {
        return None;
    }
    let mut cursor = subject.next_line();
    while !cursor.at_end() && !cursor.starts_with("Subject: ") && cursor.line() != b"-- " {
        if cursor.line() == b"---" && at_diffstat(cursor.next_line()) {
            return Some(cursor.offset);
        }
        cursor.advance();
    }
    None
}

fn at_diffstat(mut cursor: Cursor) -> bool {
    while cursor.starts_with(" ") && cursor.line().contains(&b'|') {
        cursor.advance();
    }
    let words = trim_digits(cursor.line().trim_ascii_start());
    words.starts_with(b" file changed") || words.starts_with(b" files changed")
}

/// Refuses a line that belongs to a change which is not being applied.
pub(super) fn check(cursor: Cursor) -> Checked<()> {
    let (line, next) = (cursor.line(), cursor.next_line());
    let between =
        |start: &str, end: &str| cursor.starts_with(start) && line.ends_with(end.as_bytes());
    let what = if cursor.starts_with_any(&["diff --cc ", "diff --combined ", "@@@ -"]) {
        "belongs to a combined diff of a merge, which cannot be applied"
    } else if cursor.starts_with("***************")
        && next.after("*** ").is_some_and(starts_with_digit)
    {
        "belongs to a context diff (`diff -c`), and only unified diffs are applied"
    } else if is_normal_command(line) && next.starts_with_any(&["<", ">"]) {
        "belongs to a diff without `-u`, and only unified diffs are applied"
    } else if between("Binary files ", " differ")
        || cursor.starts_with("Cannot display: file marked as")
    {
        "stands for a change whose content is not in the patch"
    } else if cursor.after("@@ -").is_some_and(starts_with_digit) {
        "opens a hunk that has no `---` and `+++` lines above it"
    } else if line == b"GIT binary patch"
        || between("similarity index ", "%")
        || cursor.starts_with_any(&[
            "old mode 1",
            "new mode 1",
            "new file mode 1",
            "deleted file mode 1",
        ])
    {
        "is cut off from its `diff --git` line"
    } else {
        return Ok(());
    };
    Err(cursor.refuse(format!("`{}` {what}", printable(line))).hint(REMAKE))
}

/// Recognises the likes of `12,14c12`.
fn is_normal_command(line: &[u8]) -> bool {
    let mut letters = line.iter().filter(|b| !b.is_ascii_digit() && **b != b',');
    starts_with_digit(line)
        && letters.next().is_some_and(|b| b"acd".contains(b))
        && letters.next().is_none()
}

fn starts_with_digit(text: &[u8]) -> bool {
    text.first().is_some_and(u8::is_ascii_digit)
}

fn trim_digits(text: &[u8]) -> &[u8] {
    &text[text.iter().take_while(|b| b.is_ascii_digit()).count()..]
}

/// Says what a file with no diff in it is instead.
pub(super) fn no_changes(text: &[u8]) -> Refusal {
    let refusal = |what: &str| Refusal::new(format!("it holds no changes: {what}"));
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let opening = text[..text.len().min(1024)].to_ascii_lowercase();
    let mentions = |word: &str| memchr::memmem::find(&opening, word.as_bytes()).is_some();
    match text {
        _ if text.trim_ascii().is_empty() => refusal("the file is empty"),
        [0x1f, 0x8b, ..]
        | [0xfd, b'7', b'z', ..]
        | [b'B', b'Z', b'h', ..]
        | [0x28, 0xb5, 0x2f, 0xfd, ..] => refusal("the file is compressed").hint("decompress it"),
        [0xff, 0xfe, ..]
        | [0xfe, 0xff, ..]
        | [1..=255, 0, 1..=255, 0, ..]
        | [0, 1..=255, 0, 1..=255, ..] => refusal("the file is UTF-16 text")
            .hint("save it as UTF-8; `git diff --output=FILE` does"),
        _ if mentions("<!doctype html") || mentions("<html") => refusal("the file is an HTML page")
            .hint("download the raw patch, not the page that shows it"),
        _ if mentions("\x1b[") => refusal("the file has terminal colour codes")
            .hint("make the patch again with `--color=never`"),
        _ => refusal("no line starts a unified diff").hint(REMAKE),
    }
}
