//! The rule `install-path`: paths below the prefix that builds are configured for, which exists nowhere.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use underpin_base::files;

use super::Verdict;
use crate::builder::{INSTALL_PREFIX, relocate};

/// Whether the system reads paths from this text file, as opposed to a person.
pub(super) fn is_acted_on(path: &Path, bytes: &[u8]) -> bool {
    const ENDINGS: [&str; 9] =
        ["service", "socket", "timer", "path", "mount", "target", "rules", "desktop", "conf"];
    bytes.starts_with(b"#!") || ENDINGS.iter().any(|end| path.extension() == Some(end.as_ref()))
}

/// Fails for paths that name something of the tree at `root`, and warns of the others.
pub(super) fn check(bytes: &[u8], root: Option<&Path>, is_binary: bool) -> Option<Verdict> {
    let (mut installed, mut others) = (BTreeSet::new(), BTreeSet::new());
    for start in memchr::memmem::find_iter(bytes, INSTALL_PREFIX) {
        let text = bytes[start..]
            .iter()
            .take_while(|byte| byte.is_ascii_graphic() && !b"\"':;,`)".contains(byte));
        let path = String::from_utf8_lossy(&Vec::from_iter(text.take(200).copied())).into_owned();
        let Ok(below) = Path::new(&path).strip_prefix(INSTALL_PREFIX) else { continue };
        let before = &bytes[start.saturating_sub(200)..start];
        let is_remark = if is_binary { is_option(before) } else { is_comment(before) };
        if is_remark || is_mapped_source(below) {
            continue;
        }
        if root.is_some_and(|root| is_installed(root, below)) {
            installed.insert(path);
        } else {
            others.insert(path);
        }
    }
    let list =
        |paths: &BTreeSet<String>| Vec::from_iter(paths.iter().map(String::as_str)).join(", ");
    if !installed.is_empty() {
        let also = match others.is_empty() {
            true => String::new(),
            false => format!(" (it also has {})", list(&others)),
        };
        return Some(Verdict::Fail(format!(
            "it looks for installed files at {}, where they never are{also}: set that folder with an option of the project, or patch it to look beside itself",
            list(&installed)
        )));
    }
    let paths = if others.len() == 1 { "path" } else { "paths" };
    let exist = if others.len() == 1 { "exists" } else { "exist" };
    (!others.is_empty()).then(|| Verdict::Warned(format!(
        "it has the {paths} {} compiled in, which {exist} nowhere: if it loads files from there, give the project a real folder",
        list(&others)
    )))
}

/// Whether the path is an option's value in a command line that the project has recorded.
fn is_option(before: &[u8]) -> bool {
    let mut words = before.rsplit(|byte| !byte.is_ascii_graphic());
    let word = Vec::from_iter(
        words.next().unwrap_or_default().iter().filter(|byte| !b"'\"\\".contains(byte)).copied(),
    );
    word.starts_with(b"-") && (word.ends_with(b"=") || word == b"-I" || word == b"-L")
}

fn is_comment(before: &[u8]) -> bool {
    let line = before.rsplit(|byte| *byte == b'\n').next().unwrap_or_default().trim_ascii_start();
    line.starts_with(b"#") && !line.starts_with(b"#!")
}

/// The prefix maps put source files below the prefix too.
fn is_mapped_source(below: &Path) -> bool {
    const FOLDERS: [&str; 6] = ["include", "lib", "lib64", "libexec", "share", "var"];
    let mut parts = below.iter().filter_map(|part| part.to_str());
    match (parts.next(), parts.next()) {
        (Some("_toolchain" | "workspace" | "target" | "cargo"), _) | (Some("_needs"), None) => true,
        (Some(name), Some("src" | "build" | "generated" | "fortify" | "tools")) => {
            !FOLDERS.contains(&name)
        }
        _ => false,
    }
}

/// A path with a pattern in it, such as `lib/demo/%s.so`, names the folder before that.
fn is_installed(root: &Path, below: &Path) -> bool {
    let plain =
        below.iter().take_while(|part| !part.to_string_lossy().contains(['%', '?', '*', '$']));
    let plain = files::normalise(&PathBuf::from_iter(plain));
    let place = relocate::place_of(&plain);
    place.file_name().is_some() && files::stays_inside(&place) && root.join(place).exists()
}
