//! `clean`: removes what underpin has made in this checkout. The cache is shared, and stays.

use underpin_base::report::count;
use underpin_base::{Error, Name, Result, error, files};
use underpin_engine::install::{Prefix, prefix};

use crate::package::dist;
use crate::workspace::{ENV_FILE, Workspace};

pub(crate) fn packages(workspace: &Workspace<'_>) -> Result<()> {
    let removed = count(dist::clean(workspace)?, "package", "packages");
    workspace.reporter.note(format!("removed {removed}"));
    Ok(())
}

pub(crate) fn deps(workspace: &Workspace<'_>, typed: &[String]) -> Result<()> {
    let names = typed.iter().map(|typed| workspace.manifest.dep(typed).cloned());
    let names: Vec<Name> = names.collect::<Result<_>>().map_err(Error::usage)?;
    let place = workspace.show(&workspace.prefix);
    let mut removed = Vec::new();
    if Prefix::is_at(&workspace.prefix) {
        let _lock = Prefix::lock(&workspace.prefix, workspace.reporter)?;
        if Prefix::is_at(&workspace.prefix) {
            removed = open(workspace)?.remove(&names)?;
        }
    }
    for name in names {
        workspace.reporter.note(if removed.contains(&name) {
            format!("removed {name} from {place}")
        } else {
            format!("{name} is not in {place}")
        });
    }
    Ok(())
}

pub(crate) fn everything(workspace: &Workspace<'_>) -> Result<()> {
    let own = workspace.cargo.target_dir.join("third_party");
    // Taking a lock would create its folder.
    let lock = files::folder_of(&workspace.prefix)
        .is_dir()
        .then(|| Prefix::lock(&workspace.prefix, workspace.reporter));
    let locks = (lock.transpose()?, own.is_dir().then(|| workspace.lock_binaries()).transpose()?);
    if Prefix::is_at(&workspace.prefix) {
        whole_prefix(workspace)?;
    } else {
        // This refuses a folder that is somebody else's.
        Prefix::open(&workspace.prefix)?;
    }
    packages(workspace)?;
    for made in [
        prefix::inputs_file(&workspace.prefix),
        prefix::reads_file(&workspace.prefix),
        own.join("timings.json"),
        own.join("coverage"),
        workspace.cargo.target_dir.join(crate::cargo::SCRIPTS),
        workspace.cargo.target_dir.join(crate::cargo::maturin::FOLDER),
        workspace.cargo.root.join(ENV_FILE),
    ] {
        files::remove(&made)?;
    }
    drop(locks);
    // Another target's prefix may be in it.
    _ = fs_err::remove_dir(own);
    Ok(())
}

fn open(workspace: &Workspace<'_>) -> Result<Prefix> {
    let prefix = Prefix::open(&workspace.prefix)?;
    if prefix.receipt.is_some() {
        return Ok(prefix);
    }
    Err(error!(
        "the receipt in {} is damaged, so underpin cannot tell which files are its own",
        workspace.show(&workspace.prefix)
    )
    .hint("remove that folder yourself"))
}

fn whole_prefix(workspace: &Workspace<'_>) -> Result<()> {
    let (reporter, place) = (workspace.reporter, workspace.show(&workspace.prefix));
    let mut prefix = open(workspace)?;
    if prefix.strays()?.is_empty() {
        prefix.delete()?;
        reporter.note(format!("removed {place}"));
        return Ok(());
    }
    let installed = prefix.receipt.iter().flat_map(|receipt| receipt.deps.keys());
    prefix.remove(&installed.cloned().collect::<Vec<Name>>())?;
    if let strays @ [first, ..] = &prefix.strays()?[..] {
        reporter.warn(format!(
            "{place} stays, for {} that underpin did not make, such as {}",
            count(strays.len(), "file", "files"),
            first.display()
        ));
    }
    Ok(())
}
