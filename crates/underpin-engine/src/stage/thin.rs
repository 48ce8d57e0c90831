//! Makes real archives of thin ones, which only name objects in the build folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use underpin_base::{Result, Sha256, elf, error, files, process};

use crate::builder::Work;
use crate::toolchain::Toolchain;

/// Few enough for one command line.
const MEMBERS_AT_ONCE: usize = 500;

pub(super) fn make_whole(tree: &Path, work: &Work, toolchain: &Toolchain) -> Result<()> {
    for path in files::list(tree, |_| false)? {
        let file = tree.join(&path);
        if file.is_symlink() || !elf::is_thin(&file)? {
            continue;
        }
        let objects = objects(&file, work)?.ok_or_else(|| {
            error!(
                "{} is a thin archive, and underpin cannot tell which objects it means",
                path.display()
            )
            .hint("patch the project to run `ar` without `T` or `--thin`")
        })?;
        fs_err::write(&file, elf::ARCHIVE_MAGIC)?;
        let ar = |operation: &str| {
            let mut command = toolchain.programs.command(toolchain.archiver());
            command.arg(operation).arg(&file);
            command
        };
        for some in objects.chunks(MEMBERS_AT_ONCE) {
            process::text(ar("qSD").args(some))?;
        }
        process::text(&mut ar("sD"))?;
    }
    Ok(())
}

/// The members' names are relative to the folder in which the archive was made, and an install step may have moved it.
fn objects(archive: &Path, work: &Work) -> Result<Option<Vec<PathBuf>>> {
    let Some(members) = elf::thin_members(archive) else { return Ok(None) };
    let mut found = BTreeMap::new();
    for path in files::list(&work.root, |folder| folder == work.needs())? {
        let original = work.root.join(path);
        let objects =
            Vec::from_iter(members.iter().map(|(name, _)| files::folder_of(&original).join(name)));
        if original.extension() == Some("a".as_ref())
            && objects.iter().all(|object| object.is_file())
            && elf::thin_members(&original).as_ref() == Some(&members)
        {
            let hashes = objects.iter().map(|object| Sha256::of_file(object));
            found.insert(hashes.collect::<Result<Vec<_>, _>>()?, objects);
        }
    }
    Ok(if found.len() == 1 { found.into_values().next() } else { None })
}
