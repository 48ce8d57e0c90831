//! Cuts the RUNPATH that `underpin-link` gives a binary down to what that one file needs.

use std::path::{Path, PathBuf};

use underpin_base::{Elf, Result, files, runpath};
use underpin_engine::store::{METADATA, Output};

use crate::workspace::Workspace;

/// Where an installed program finds its libraries.
const INSTALLED: &str = "$ORIGIN/../lib";

/// Changes `copy`, which is to take the place of `binary`. Entries from the user's own flags stay.
pub(super) fn trim(
    workspace: &Workspace<'_>,
    outputs: &[&Output],
    binary: &Path,
    copy: &Path,
    elf: &Elf,
) -> Result<()> {
    let Some(old) = &elf.runpath else { return Ok(()) };
    if workspace.manifest.raw.project.runpath == Some(false) {
        return runpath::wipe(copy, old, "")
            .and_then(|()| runpath::set(copy, &mut elf.clone(), None));
    }
    if !elf.runpath_entries().any(|entry| entry == INSTALLED) {
        return Ok(());
    }
    let sdks = outputs
        .iter()
        .filter_map(|output| output.sdk.as_ref())
        .flat_map(|sdk| sdk.lib_dirs.clone());
    let way = files::relative(&files::resolve(files::folder_of(binary))?, &workspace.prefix);
    let ours = [PathBuf::from("lib")]
        .into_iter()
        .chain(sdks)
        .map(|folder| format!("$ORIGIN/{}", way.join(folder).display()));
    let mut entries: Vec<String> = Vec::new();
    let mut ours = Some(ours.chain([INSTALLED.to_owned()]));
    for entry in old.text.split(':') {
        if is_ours(workspace, entry) {
            entries.extend(ours.take().into_iter().flatten())
        } else {
            entries.push(entry.to_owned())
        }
    }
    runpath::wipe(copy, old, &entries.join(":"))
}

fn is_ours(workspace: &Workspace<'_>, entry: &str) -> bool {
    let name = files::name_of(&workspace.prefix);
    let ends = ["lib", "lib/plugins"].map(|folder| format!("/{name}/{folder}"));
    entry == INSTALLED
        || entry.contains(runpath::PADDING)
        || entry.contains(&format!("/{name}/{METADATA}/"))
        || ends.iter().any(|end| entry.ends_with(end))
}
