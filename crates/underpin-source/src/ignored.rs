//! Asks git which files it ignores. Developers keep their secrets in such files.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use underpin_base::files::resolve;
use underpin_base::{Host, Result, process};

/// The root of the git checkout that holds `path`, if one does.
pub fn checkout_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}

/// Those of `files`, which lie below `root`, that git ignores.
/// If it ignores `root` itself, then whoever has named that folder means all of it.
pub fn ignored<'a>(
    root: &Path,
    files: impl Iterator<Item = &'a Path>,
    host: &Host,
) -> Result<BTreeSet<&'a Path>> {
    let (mut asked, mut listed, mut found) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    let root = resolve(root)?;
    for file in files {
        let real = resolve(file)?;
        let Some(checkout) = checkout_of(&real) else { continue };
        // Each submodule has rules of its own, and a link may lead out of `root`.
        let is_inside = real.starts_with(&root);
        let folder = match (is_inside, checkout.starts_with(&root)) {
            (false, _) => &real,
            (true, true) => checkout,
            (true, false) => &root,
        };
        if asked.insert(folder.to_owned()) {
            listed.extend(ask(checkout, folder, host)?);
        }
        let is_ignored = |path: &Path| path.ancestors().any(|part| listed.contains(part));
        if is_ignored(&real) && !(is_inside && is_ignored(&root)) {
            found.insert(file);
        }
    }
    Ok(found)
}

/// The ignored files and folders that lie in `folder` or hold it.
fn ask(checkout: &Path, folder: &Path, host: &Host) -> Result<Vec<PathBuf>> {
    let why = format!("cannot tell which files in {} git ignores", folder.display());
    let mut git = Command::new(host.require("git", "git").map_err(|error| error.about(&why))?);
    git.current_dir(checkout).args(["--no-optional-locks", "--literal-pathspecs", "status"]);
    git.args(["--porcelain", "-z", "--ignored=matching", "--untracked-files=normal"]);
    git.args(["--no-renames", "--ignore-submodules", "--"]).arg(folder);
    // A hook's variables would point git at another repository.
    git.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    let said = process::output(&mut git, Stdio::null()).map_err(|error| {
        error.about(&why).hint(format!(
            "make git work in {}, or build from a copy without `.git`",
            checkout.display()
        ))
    })?;
    let names = said.split(|byte| *byte == 0).filter_map(|entry| entry.strip_prefix(b"!! "));
    Ok(names.map(|name| checkout.join(OsStr::from_bytes(name))).collect())
}
