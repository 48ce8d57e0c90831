//! Gives a build the .pc files of the system that it is built for: the host's, or a sysroot's.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use underpin_base::{Host, Result, files, process};

use crate::toolchain::Toolchain;

/// Copies into `folder` those that link only `allowed` libraries, or all. Returns whether the system has any.
pub(super) fn of_system(
    host: &Host,
    toolchain: &Toolchain,
    allowed: Option<&BTreeSet<String>>,
    folder: &Path,
) -> Result<bool> {
    let mut pending = BTreeMap::new();
    for place in places(host, toolchain)?.iter().rev().filter(|place| place.is_dir()) {
        for name in files::list(place, |_| true)? {
            let text = fs_err::read_to_string(place.join(&name)).ok();
            pending.extend(
                text.map(|text| (name, rebased(&text, place, toolchain.setup.sysroot.as_deref()))),
            );
        }
    }
    if pending.is_empty() {
        return Ok(false);
    }
    fs_err::create_dir_all(folder)?;
    let Some(allowed) = allowed else {
        pending.into_iter().try_for_each(|(name, text)| fs_err::write(folder.join(name), text))?;
        return Ok(true);
    };
    let is_allowed = |text: &str| {
        let words = |field: &'static str| {
            text.lines()
                .filter_map(move |line| line.strip_prefix(field))
                .flat_map(|line| line.split([' ', ',']))
        };
        let linked = words("Libs:")
            .filter_map(|word| word.strip_prefix("-l"))
            .map(|name| allowed.contains(name));
        let required = words("Requires:").filter(|word| word.starts_with(char::is_alphabetic));
        linked.chain(required.map(|name| folder.join(format!("{name}.pc")).exists())).min()
            == Some(true)
    };
    while let Some(name) =
        pending.iter().find(|(_, text)| is_allowed(text)).map(|(name, _)| name.clone())
    {
        let text = pending.remove(&name).unwrap_or_default();
        // What a shared library needs privately stays hidden.
        let public =
            text.split_inclusive('\n').filter(|line| !line.starts_with("Requires.private"));
        fs_err::write(folder.join(name), public.collect::<String>())?;
    }
    Ok(true)
}

/// The folders of .pc files, in the order of the search.
fn places(host: &Host, toolchain: &Toolchain) -> Result<Vec<PathBuf>> {
    let setup = &toolchain.setup;
    let Some(program) = host.find("pkg-config").filter(|_| toolchain.is_for_host()) else {
        let shared = setup.sysroot.iter().map(|sysroot| sysroot.join("usr/share"));
        let folders = setup.library_folders(toolchain.target).into_iter().chain(shared);
        return Ok(folders.map(|folder| folder.join("pkgconfig")).collect());
    };
    let mut command = toolchain.programs.command(&program);
    let search = process::text(command.args(["--variable=pc_path", "pkg-config"]))?;
    Ok(search.split(':').map(PathBuf::from).collect())
}

/// Makes a file from `place` right in another folder. `PKG_CONFIG_SYSROOT_DIR` would also move the paths of `needs`.
fn rebased(text: &str, place: &Path, sysroot: Option<&Path>) -> String {
    let escaped = |path: &Path| path.to_string_lossy().replace(' ', "\\ ");
    let root = sysroot.map(escaped).unwrap_or_default();
    let lines = text.lines().map(|line| match line.split_once("=/") {
        Some((name, rest)) if !name.contains(':') => format!("{name}={root}/{rest}\n"),
        _ => {
            line.replace("-I/", &format!("-I{root}/")).replace("-L/", &format!("-L{root}/")) + "\n"
        }
    });
    lines.collect::<String>().replace("${pcfiledir}", &escaped(place))
}
