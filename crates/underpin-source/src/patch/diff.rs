//! Writes the difference between two trees as a git-style patch.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use diffy::Line;
use underpin_base::{Error, Result, error};

use super::name::{is_git, quote, shown};
use super::overlay::{Entry, Mode};
use super::{MAX_BYTES, binary, blob_id};

const CONTEXT: usize = 3;
/// The search for the smallest diff takes time in the square of the lines changed.
const MAX_EDITS: usize = 4000;

/// The patch that turns `old` into `new`; empty when they are equal. It leaves
/// out `.git`, and empty folders, which a patch cannot express.
pub fn diff(old: &Path, new: &Path) -> Result<Vec<u8>> {
    let (old_paths, new_paths) = (list(old)?, list(new)?);
    let mut out = Vec::new();
    for path in old_paths.union(&new_paths) {
        let read = |root: &Path, paths: &BTreeSet<PathBuf>| {
            paths.contains(path).then(|| Entry::read(&root.join(path))).transpose()
        };
        let (before, after) = (read(old, &old_paths)?, read(new, &new_paths)?);
        if before == after {
            continue;
        }
        let oversized =
            after.as_ref().is_some_and(|entry| entry.content.len() > binary::MAX_FILE_BYTES);
        match (&before, &after) {
            _ if oversized => return Err(too_large(path)),
            (Some(a), Some(b)) if (a.mode == Mode::Link) != (b.mode == Mode::Link) => {
                write_section(path, Some(a), None, &mut out)?;
                write_section(path, None, Some(b), &mut out)?;
            }
            _ => write_section(path, before.as_ref(), after.as_ref(), &mut out)?,
        }
        if out.len() as u64 > MAX_BYTES {
            return Err(too_large(path));
        }
    }
    Ok(out)
}

fn too_large(path: &Path) -> Error {
    error!("the change to {} makes the patch too large", shown(path))
        .hint("remove build output from the tree")
}

fn list(root: &Path) -> Result<BTreeSet<PathBuf>> {
    let mut paths = BTreeSet::new();
    let walk = walkdir::WalkDir::new(root).min_depth(1).into_iter();
    for entry in walk.filter_entry(|entry| !is_git(entry.file_name().as_bytes())) {
        let entry = entry.map_err(Error::new)?;
        if !entry.file_type().is_dir() {
            paths.insert(entry.relative_path().to_owned());
        }
    }
    Ok(paths)
}

fn write_section(
    path: &Path,
    old: Option<&Entry>,
    new: Option<&Entry>,
    out: &mut Vec<u8>,
) -> io::Result<()> {
    let (a, b) = (quote("a/", path), quote("b/", path));
    writeln!(out, "diff --git {a} {b}")?;
    let mut same_mode = String::new();
    match (old.map(|entry| entry.mode.bits()), new.map(|entry| entry.mode.bits())) {
        (None, Some(mode)) => writeln!(out, "new file mode {mode:o}")?,
        (Some(mode), None) => writeln!(out, "deleted file mode {mode:o}")?,
        (Some(from), Some(to)) if from != to => {
            writeln!(out, "old mode {from:o}\nnew mode {to:o}")?
        }
        (mode, _) => same_mode.extend(mode.map(|mode| format!(" {mode:o}"))),
    }
    let [before, after] = [old, new].map(|entry| entry.map_or(&[][..], |entry| &entry.content[..]));
    if before == after && old.is_some() && new.is_some() {
        return Ok(());
    }

    let is_binary = [before, after].iter().any(|content| memchr::memchr(0, content).is_some());
    let digits = if is_binary { 40 } else { 7 };
    let [old_id, new_id] = [old, new]
        .map(|entry| entry.map_or(blob_id::ABSENT.to_owned(), |entry| blob_id::of(&entry.content)));
    // Different content must not get the same abbreviation, which reads as no change.
    let digits = if old_id[..digits] == new_id[..digits] { 40 } else { digits };
    writeln!(out, "index {old_id:.digits$}..{new_id:.digits$}{same_mode}")?;
    if is_binary {
        binary::write(before, after, out)?;
    } else if before != after {
        writeln!(out, "--- {}", old.map_or("/dev/null", |_| &a))?;
        writeln!(out, "+++ {}", new.map_or("/dev/null", |_| &b))?;
        write_hunks(before, after, out)?;
    }
    Ok(())
}

fn write_hunks(old: &[u8], new: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    let [old_lines, new_lines] =
        [old, new].map(|text| text.split_inclusive(|&b| b == b'\n').collect::<Vec<_>>());
    if !within_edits(&old_lines, &new_lines) {
        return write_one_hunk(&old_lines, &new_lines, out);
    }
    let patch = diffy::DiffOptions::new().set_context_len(CONTEXT).create_patch_bytes(old, new);
    for hunk in patch.hunks() {
        writeln!(out, "@@ -{} +{} @@", hunk.old_range(), hunk.new_range())?;
        for line in hunk.lines() {
            match line {
                Line::Context(text) => write_line(b' ', text, out),
                Line::Delete(text) => write_line(b'-', text, out),
                Line::Insert(text) => write_line(b'+', text, out),
            }
        }
    }
    Ok(())
}

/// Runs the forward half of Myers' search up to the bound, as diffy's has none.
fn within_edits(old: &[&[u8]], new: &[&[u8]]) -> bool {
    if old.len().abs_diff(new.len()) > MAX_EDITS {
        return false;
    }
    // For each number of lines removed, how far into `old` that many edits reach.
    let mut reach: Vec<usize> = Vec::new();
    for edits in 0..=MAX_EDITS {
        reach.push(0);
        for removed in (0..=edits).rev() {
            let by_removing = removed.checked_sub(1).map_or(0, |fewer| reach[fewer] + 1);
            let mut x = reach[removed].max(by_removing);
            let mut y = x - removed + (edits - removed);
            while x < old.len() && y < new.len() && old[x] == new[y] {
                (x, y) = (x + 1, y + 1);
            }
            if x >= old.len() && y >= new.len() {
                return true;
            }
            reach[removed] = x;
        }
    }
    false
}

/// Replaces everything from the first difference to the last.
fn write_one_hunk(old: &[&[u8]], new: &[&[u8]], out: &mut Vec<u8>) -> io::Result<()> {
    let head = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let tails = old[head..].iter().rev().zip(new[head..].iter().rev());
    let tail = tails.take_while(|(a, b)| a == b).count();
    let start = head.saturating_sub(CONTEXT);
    let end = |lines: &[&[u8]]| lines.len() - tail.saturating_sub(CONTEXT);
    let range =
        |lines| format!("{},{}", start + usize::from(end(lines) > start), end(lines) - start);
    writeln!(out, "@@ -{} +{} @@", range(old), range(new))?;
    for (sign, lines) in [
        (b' ', &old[start..head]),
        (b'-', &old[head..old.len() - tail]),
        (b'+', &new[head..new.len() - tail]),
        (b' ', &old[old.len() - tail..end(old)]),
    ] {
        lines.iter().for_each(|text| write_line(sign, text, out));
    }
    Ok(())
}

fn write_line(sign: u8, text: &[u8], out: &mut Vec<u8>) {
    out.push(sign);
    out.extend_from_slice(text);
    if !text.ends_with(b"\n") {
        out.extend_from_slice(b"\n\\ No newline at end of file\n");
    }
}
