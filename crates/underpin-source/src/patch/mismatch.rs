//! Explains why a hunk has no place in a file, by naming the line that differs.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::cursor::without_cr;
use super::hunk::{Hunk, Line};
use super::refusal::{Refusal, printable};
use super::source::Source;

/// A line that occurs more often than this says little about where a hunk belongs.
const MAX_OCCURRENCES: usize = 32;

/// The search for the hunk started at `guess`, and earlier hunks have `consumed` that many lines.
pub(super) fn explain(source: &Source, hunk: &Hunk, guess: usize, consumed: usize) -> Refusal {
    let expected: Vec<&Line> = hunk.old_lines().collect();
    let start = likeliest_start(source, &expected, guess);
    let difference = (start..)
        .zip(&expected[..expected.len() - hunk.padded])
        .find_map(|(index, line)| compare(source, index, line));
    if let Some(refusal) = difference {
        return refusal;
    }
    if hunk.padded > 0 {
        return Refusal::new(format!(
            "the header counts {} old and {} new lines, but the body is shorter: the patch ends",
            hunk.old.count, hunk.new.count
        ));
    }

    let (leading, trailing) = hunk.context();
    let line = start + 1;
    Refusal::new(if start + leading < consumed {
        format!("it belongs at line {line}, before the end of the previous hunk")
    } else if start > source.len() {
        format!("it adds lines after line {start}, but the file has {}", source.len())
    } else if expected.is_empty() && start == source.len() {
        "it adds lines after the last one, which has no newline".to_owned()
    } else if start > 0 && leading < trailing && hunk.old.start <= 1 {
        format!("it must match at the start of the file, but matches at line {line}")
    } else {
        let end = start + expected.len();
        let next = printable(bare(source.line(end).unwrap_or_default()));
        format!("line {} is `{next}`, the patch expects the end of the file", end + 1)
    })
}

/// The header's line number may be stale, and comparing there would blame the
/// wrong line. Each expected line votes for the starts that would match it.
fn likeliest_start(source: &Source, expected: &[&Line], guess: usize) -> usize {
    let mut found: HashMap<&[u8], Vec<usize>> = HashMap::new();
    found.extend(expected.iter().map(|line| (without_cr(line.text), Vec::new())));
    for index in 0..source.len() {
        if let Some(indexes) = source.line(index).and_then(|line| found.get_mut(bare(line))) {
            indexes.push(index);
        }
    }
    let mut votes: HashMap<usize, usize> = HashMap::new();
    for (above, line) in expected.iter().enumerate() {
        let indexes = found.get(without_cr(line.text));
        for index in indexes.filter(|all| all.len() <= MAX_OCCURRENCES).into_iter().flatten() {
            if let Some(start) = index.checked_sub(above) {
                *votes.entry(start).or_default() += 1;
            }
        }
    }
    votes
        .into_iter()
        .max_by_key(|&(start, count)| (count, Reverse(start.abs_diff(guess)), start))
        .map_or(guess, |(start, _)| start)
}

fn compare(source: &Source, index: usize, expected: &Line) -> Option<Refusal> {
    let number = index + 1;
    let wanted = printable(without_cr(expected.text));
    let Some(actual) = source.line(index) else {
        return Some(Refusal::new(format!(
            "the file ends after line {}, the patch expects `{wanted}` at line {number}",
            source.len()
        )));
    };
    let text = actual.strip_suffix(b"\n").unwrap_or(actual);
    if (text, actual.ends_with(b"\n")) == (expected.text, expected.newline) {
        return None;
    }
    if bare(actual) != without_cr(expected.text) {
        let found = printable(bare(actual));
        return Some(Refusal::new(format!(
            "line {number} is `{found}`, the patch expects `{wanted}`"
        )));
    }
    let refusal = Refusal::new(format!(
        "line {number}, `{wanted}`, ends with {}, the patch expects {}",
        ending(text, actual.ends_with(b"\n")),
        ending(expected.text, expected.newline)
    ));
    Some(if actual.ends_with(b"\n") && expected.newline {
        refusal.hint("give the patch the source's line endings, and keep them with `*.patch -text` in .gitattributes")
    } else {
        refusal
    })
}

fn ending(text: &[u8], newline: bool) -> &'static str {
    match (text.ends_with(b"\r"), newline) {
        (true, true) => "CRLF",
        (false, true) => "LF",
        (true, false) => "CR",
        (false, false) => "no newline",
    }
}

fn bare(line: &[u8]) -> &[u8] {
    without_cr(line.strip_suffix(b"\n").unwrap_or(line))
}
