//! The folder that packages go to, its `SHA256SUMS`, and the record by which `clean` knows them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use underpin_base::{Error, Flock, Result, Sha256, error, files};

use crate::workspace::Workspace;

const SUMS: &str = "SHA256SUMS";

type Hashes = BTreeMap<PathBuf, Sha256>;

pub(super) fn folder(workspace: &Workspace<'_>, named: Option<&Path>) -> Result<PathBuf> {
    let default = workspace.cargo.target_dir.join("dist");
    let folder = files::resolve(named.unwrap_or(&default))?;
    if folder.exists() && !folder.is_dir() {
        return Err(error!("{} is not a folder", workspace.show(&folder)).usage());
    }
    Ok(folder)
}

/// Every package that this checkout has written. `SHA256SUMS` cannot serve, as it may list a user's files.
struct Record {
    path: PathBuf,
    /// As a list of bytes, because JSON takes only UTF-8 paths.
    packages: Vec<(std::ffi::OsString, Sha256)>,
    _lock: Flock,
}

impl Record {
    fn path(workspace: &Workspace<'_>) -> PathBuf {
        workspace.cargo.target_dir.join("third_party/packages.json")
    }

    fn open(workspace: &Workspace<'_>) -> Result<Self> {
        let path = Self::path(workspace);
        let lock =
            Flock::acquire(&path.with_extension("lock"), "the packages", workspace.reporter)?;
        Ok(Self { packages: files::read_json(&path).unwrap_or_default(), path, _lock: lock })
    }

    fn add(mut self, written: &Hashes) -> Result<Self> {
        self.packages
            .retain(|(path, _)| Path::new(path).exists() && !written.contains_key(Path::new(path)));
        self.packages.extend(written.iter().map(|(path, hash)| (path.into(), *hash)));
        files::replace(&self.path, &serde_json::to_vec(&self.packages).map_err(Error::new)?[..])?;
        Ok(self)
    }
}

/// Copies the files of `made` into `dist`, each whole or not at all.
pub(super) fn publish(workspace: &Workspace<'_>, made: &Path, dist: &Path) -> Result<Hashes> {
    let names = files::list(made, |_| false)?;
    let mut written = Hashes::new();
    for name in &names {
        written.insert(dist.join(name), Sha256::of_file(&made.join(name))?);
    }
    // A checkout may be read-only, with the prefix and the packages elsewhere.
    let _record =
        Record::open(workspace).and_then(|record| record.add(&written)).inspect_err(|error| {
            workspace.reporter.warn(
                error
                    .clone()
                    .about("`clean` will not know these packages")
                    .hint("set CARGO_TARGET_DIR to a folder that you can write"),
            );
        });

    // Other checkouts may write to the same folder.
    let subject = format!("the folder {}", dist.display());
    let _lock = Flock::acquire(&dist.join(".underpin-lock"), &subject, workspace.reporter)?;
    let old = files::read_text_if_any(&dist.join(SUMS))?;
    for name in &names {
        files::replace(&dist.join(name), fs_err::File::open(made.join(name))?)?;
        // As in the prefix, the umask decides nothing.
        files::set_mode(&dist.join(name), false)?;
    }
    write_sums(dist, &old, &written)?;
    Ok(written)
}

/// Removes each recorded package that is still as it was written, and returns how many.
pub(crate) fn clean(workspace: &Workspace<'_>) -> Result<usize> {
    if !Record::path(workspace).exists() {
        return Ok(0);
    }
    let record = Record::open(workspace)?;
    let (mut removed, mut folders) = (0, BTreeSet::new());
    for (path, hash) in &record.packages {
        let path = Path::new(path);
        if !path.is_file() {
            continue;
        }
        if Sha256::of_file(path)? == *hash {
            fs_err::remove_file(path)?;
            folders.insert(files::folder_of(path));
            removed += 1;
        } else {
            let shown = workspace.show(path);
            workspace.reporter.warn(format!("{shown} stays: it has changed since it was written"));
        }
    }
    for dist in folders {
        write_sums(dist, &files::read_text_if_any(&dist.join(SUMS))?, &Hashes::new())?;
    }
    // A folder that the user named is the user's.
    _ = fs_err::remove_dir(folder(workspace, None)?);
    files::remove(&record.path)?;
    Ok(removed)
}

/// Keeps the old lines, but for those of files that are gone or have been written again.
fn write_sums(dist: &Path, old: &str, written: &Hashes) -> Result<()> {
    let mut lines: BTreeMap<PathBuf, String> = BTreeMap::new();
    let mut text = String::new();
    for line in old.lines() {
        let listed = line.split_at_checked(64).filter(|(hash, _)| hash.parse::<Sha256>().is_ok());
        match listed.and_then(|(_, rest)| rest.get(2..)).map(|name| dist.join(name)) {
            Some(path) if path.exists() => _ = lines.insert(path, line.to_owned()),
            Some(_) => {}
            None => text += &format!("{line}\n"),
        }
    }
    for (path, hash) in written {
        lines.insert(path.clone(), format!("{hash}  {}", files::name_of(path)));
    }
    text.extend(lines.into_values().map(|line| line + "\n"));
    if text.is_empty() {
        return Ok(files::remove(&dist.join(SUMS))?);
    }
    Ok(files::replace(&dist.join(SUMS), text.as_bytes())?)
}
