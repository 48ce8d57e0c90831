//! Explains a failed step by a source that is not what it seems: git or a forge has changed it, or left a part out.

use std::io::Read;
use std::path::{Path, PathBuf};

use underpin_base::{Error, files};
use underpin_source::lfs;

use crate::builder::{Context, absent_wraps, detect};
use crate::fetch::Source;

/// The cause as a headline, with its cure. Sources often have such faults in parts that no build uses,
/// so one counts only if `error`, the step's own message, mentions it.
pub(super) fn cause(error: &str, source: &Source, context: &Context<'_>) -> Option<Error> {
    let tree = context.work.source();
    let listing = files::list(&tree, |_| false).ok()?;
    let names =
        Vec::from_iter(error.split(|c: char| c.is_whitespace() || "/:,()'\"`‘’".contains(c)));
    let is_mentioned = |path: &Path| names.contains(&files::name_of(path).as_str());

    if let Some(path) = absent_submodules(&tree, &listing)
        .into_iter()
        .find(|path| is_mentioned(path) || error.contains("submodule"))
    {
        let cure = match source {
            Source::Folder(_) => "run `git submodule update --init --recursive` in its checkout",
            _ => "a forge's archive has no submodules: use a `git` source, or a release tarball",
        };
        return Some(
            Error::new(format!("the source lacks its submodule {}", path.display())).hint(cure),
        );
    }
    // `env` shows the carriage return after an interpreter's name, and not the script.
    let shows_return = error.contains("\\r");
    for path in &listing {
        let file = tree.join(path);
        if is_mentioned(path) && lfs::is_pointer(&file) {
            return Some(lfs::refusal(path));
        }
        if (shows_return || is_mentioned(path)) && is_script_with_crlf(&file) {
            return Some(Error::new(format!("the script {} has CRLF line endings", path.display())).hint(
                "git may have converted it: check it out again with `* -text` in .gitattributes, or with core.autocrlf off",
            ));
        }
    }
    if !error.contains("wrap-based subproject downloading") {
        return None;
    }
    let wraps = Vec::from_iter(
        absent_wraps(&context.project).into_iter().map(|name| format!("subprojects/{name}.wrap")),
    );
    Some(Error::new(format!("Meson would download the source of a wrap: {}", wraps.join(", ")))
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
    let is_for_shell = file.ends_with("configure")
        || file.extension().is_some_and(|ending| ["sh", "ac"].iter().any(|known| ending == *known));
    (is_for_shell || head.starts_with(b"#!"))
        && head.split(|byte| *byte == b'\n').next().is_some_and(|line| line.ends_with(b"\r"))
}
