//! Gives a build the .pc files of the system that it is built for: the host's, or a sysroot's.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use underpin_base::{Host, Result, files, process};

use crate::toolchain::Toolchain;
use crate::watcher::{Event, Log};

/// What one file says of itself.
struct Package {
    text: String,
    libraries: Vec<String>,
    requires: Vec<PathBuf>,
}

impl Package {
    fn new(text: String) -> Self {
        let mut expanded = text.clone();
        for (name, value) in text.lines().rev().filter_map(|line| line.split_once('=')) {
            expanded = expanded.replace(&format!("${{{}}}", name.trim()), value.trim());
        }
        let words = |field: &'static str| {
            let lines = expanded.lines().filter_map(move |line| line.strip_prefix(field));
            lines.flat_map(|line| line.split([' ', ',']))
        };
        let names = words("Requires:").filter(|word| word.starts_with(char::is_alphabetic));
        Self {
            libraries: words("Libs:")
                .filter_map(|word| word.strip_prefix("-l"))
                .map(str::to_owned)
                .collect(),
            requires: names.map(|name| format!("{name}.pc").into()).collect(),
            text,
        }
    }
}

/// Copies into `folder` those that link some library and only `allowed` ones, with what they require; or all.
pub(super) fn copy(
    host: &Host,
    toolchain: &Toolchain,
    allowed: Option<&BTreeSet<String>>,
    folder: &Path,
) -> Result<()> {
    let mut packages = BTreeMap::new();
    for place in places(host, toolchain)?.iter().rev().filter(|place| place.is_dir()) {
        for name in files::list(place, |_| true)? {
            if let Ok(text) = fs_err::read_to_string(place.join(&name)) {
                packages.insert(
                    name,
                    Package::new(rebased(&text, place, toolchain.setup.sysroot.as_deref())),
                );
            }
        }
    }
    fs_err::create_dir_all(folder)?;
    for (name, package) in &packages {
        let Some(allowed) = allowed else {
            fs_err::write(folder.join(name), &package.text)?;
            continue;
        };
        let Some(all) = with_required(name, &packages) else { continue };
        let libraries = Vec::from_iter(all.values().flat_map(|package| &package.libraries));
        if libraries.is_empty() || !libraries.iter().all(|library| allowed.contains(*library)) {
            continue;
        }
        for (name, package) in all {
            // What a shared library needs privately stays hidden.
            let public = package
                .text
                .split_inclusive('\n')
                .filter(|line| !line.starts_with("Requires.private"));
            fs_err::write(folder.join(name), public.collect::<String>())?;
        }
    }
    Ok(())
}

/// `None` if one of them is missing.
fn with_required<'a>(
    name: &'a PathBuf,
    packages: &'a BTreeMap<PathBuf, Package>,
) -> Option<BTreeMap<&'a PathBuf, &'a Package>> {
    let (mut all, mut pending) = (BTreeMap::new(), vec![name]);
    while let Some(name) = pending.pop() {
        let package = packages.get(name)?;
        if all.insert(name, package).is_none() {
            pending.extend(&package.requires);
        }
    }
    Some(all)
}

/// Adds to the log, for each question about one of the copies, the same about the files that it could come from.
pub(super) fn log_originals(
    log: &mut Log,
    host: &Host,
    toolchain: &Toolchain,
    folder: &Path,
) -> Result<()> {
    let asked = log.0.iter().filter_map(|(_, path)| path.strip_prefix(folder).ok());
    let names =
        BTreeSet::from_iter(asked.filter(|name| name.extension().is_some()).map(Path::to_owned));
    if !names.is_empty() {
        for place in places(host, toolchain)? {
            let files = names.iter().map(|name| place.join(name));
            log.0.extend(
                files.map(|file| (if file.exists() { Event::Read } else { Event::Missed }, file)),
            );
        }
    }
    Ok(())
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
