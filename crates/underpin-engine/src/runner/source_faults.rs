//! Explains a failed step by a source that is not what it seems: git or a forge has changed it, or left a part out.
//!
//! Sources often have such faults in parts that no build uses, so one counts only if the step's output points at it.

use std::io::Read;
use std::path::{Path, PathBuf};

use underpin_base::{Error, files};
use underpin_source::lfs;

use super::excerpt::{Excerpt, not_found};
use crate::builder::{Context, absent_wraps, detect, plain_name};
use crate::fetch::Source;

/// What a shell, or `env`, says of a script with CRLF.
const SHELL_SIGNS: [&str; 5] =
    [": not found", "yntax error", "bad interpreter", "\\r", "Illegal option"];

fn names(text: &str) -> Vec<&str> {
    text.split(|c: char| c.is_whitespace() || "/:,()'\"`‘’".contains(c)).collect()
}

/// The cause as a headline, with its cure.
pub(super) fn cause(excerpt: &Excerpt, source: &Source, context: &Context<'_>) -> Option<Error> {
    let (tree, error) = (context.work.source(), excerpt.error_text());
    let listing = files::list(&tree, |_| false).ok()?;

    let lacked = Vec::from_iter(not_found(&error).into_iter().map(plain_name));
    for path in absent_submodules(&tree, &listing) {
        let (whole, name) = (path.to_string_lossy(), files::name_of(&path));
        let is_named = error.contains(&*whole) && (whole != name || error.contains("CMakeLists"));
        if is_named || lacked.contains(&plain_name(&name)) || error.contains("submodule") {
            let cure = match source {
                Source::Folder(_) => {
                    "run `git submodule update --init --recursive` in its checkout"
                }
                _ => {
                    "a forge's archive has no submodules: use a `git` source, or a release tarball"
                }
            };
            return Some(Error::new(format!("the source lacks its submodule {whole}")).hint(cure));
        }
    }
    // The command that has failed stands just before its error.
    let recent = excerpt.recent_text() + " " + &error;
    let (in_error, in_recent) = (names(&error), names(&recent));
    let is_from_shell = SHELL_SIGNS.iter().any(|sign| error.contains(sign));
    for path in &listing {
        let (file, name) = (tree.join(path), files::name_of(path));
        if in_error.contains(&name.as_str()) && lfs::is_pointer(&file) {
            return Some(lfs::refusal(path));
        }
        if is_from_shell && in_recent.contains(&name.as_str()) && is_script_with_crlf(&file) {
            return Some(Error::new(format!("the script {} has CRLF line endings", path.display())).hint(
                "git may have converted it: check it out again with `* -text` in .gitattributes, or with core.autocrlf off",
            ));
        }
    }
    if !error.contains("wrap-based subproject downloading") {
        return None;
    }
    let mut wraps = absent_wraps(&context.project);
    if let Some(asked) = wraps.iter().find(|name| in_recent.contains(&name.as_str())) {
        wraps = vec![asked.clone()];
    }
    let wraps =
        Vec::from_iter(wraps.iter().map(|name| format!("subprojects/{name}.wrap"))).join(" or ");
    Some(Error::new(format!("Meson would download the source of a wrap: {wraps}"))
        .hint("a dependency in `needs` serves a `dependency()` call that accepts its version, and never a `subproject()` call")
        .hint("else patch that call, or use a release tarball, which has the wrap's source"))
}

/// The folders that a `.gitmodules` file lists, and that have no file.
fn absent_submodules(tree: &Path, listing: &[PathBuf]) -> Vec<PathBuf> {
    let mut absent = Vec::new();
    for list in listing.iter().filter(|path| path.ends_with(".gitmodules")) {
        for line in detect::text_of(&tree.join(list)).lines() {
            if let Some((key, value)) = line.split_once('=')
                && key.trim() == "path"
            {
                absent.push(files::folder_of(list).join(value.trim().trim_matches('"')));
            }
        }
    }
    absent.retain(|folder| !listing.iter().any(|path| path.starts_with(folder)));
    absent
}

fn is_script_with_crlf(file: &Path) -> bool {
    let mut head = Vec::new();
    _ = fs_err::File::open(file).and_then(|file| file.take(256).read_to_end(&mut head));
    let is_for_shell = file.extension().is_none_or(|ending| ending == "sh" || ending == "ac")
        && !files::name_of(file).ends_with("akefile");
    (is_for_shell || head.starts_with(b"#!"))
        && head.split(|byte| *byte == b'\n').next().is_some_and(|line| line.ends_with(b"\r"))
}
