//! Cuts the RUNPATH that `underpin-link` gives a binary down to what that one file needs.

use std::collections::BTreeSet;
use std::path::Path;

use underpin_base::{Elf, Result, files, runpath};
use underpin_engine::install::search_folders;
use underpin_engine::plan::Plan;
use underpin_engine::sdk::is_stubs;
use underpin_engine::store::METADATA;

use crate::workspace::Workspace;

/// Where an installed program finds its libraries.
pub(crate) const INSTALLED: &str = "$ORIGIN/../lib";

/// Changes `copy`, which is to take the place of `binary`. Entries from the user's own flags stay.
pub(super) fn trim(
    workspace: &Workspace<'_>,
    plan: &Plan,
    binary: &Path,
    copy: &Path,
    elf: &Elf,
) -> Result<()> {
    let Some(old) = &elf.runpath else { return Ok(()) };
    if workspace.manifest.raw.project.runpath == Some(false) || elf.is_static() {
        return runpath::set(copy, &mut elf.clone(), "");
    }
    if !elf.runpath_entries().any(|entry| entry == INSTALLED) {
        return Ok(());
    }
    let read = |name: &str| files::read_text_if_any(&workspace.prefix.join(METADATA).join(name));
    // Those of the selection only, whatever else the prefix has kept.
    let selected = plan
        .units
        .iter()
        .map(|unit| read(&format!("link/{}", unit.dep.name)))
        .collect::<Result<String>>()?;
    let (all, mut seen) = (read("runpath")?, BTreeSet::new());
    let way = files::relative(&files::resolve(files::folder_of(binary))?, &workspace.prefix);
    let ours = ["lib"]
        .into_iter()
        .chain(search_folders(&selected))
        .filter(|folder| seen.insert(*folder) && !is_stubs(folder.as_ref()))
        .map(|folder| format!("$ORIGIN/{}", way.join(folder).display()));
    let mut entries: Vec<String> = Vec::new();
    let mut ours = Some(ours.chain([INSTALLED.to_owned()]));
    for entry in old.text.split(':') {
        if is_ours(workspace, &all, entry) {
            entries.extend(ours.take().into_iter().flatten())
        } else {
            entries.push(entry.to_owned())
        }
    }
    runpath::set(copy, &mut elf.clone(), &entries.join(":"))
}

/// `folders` are those besides `lib` that `underpin-link` has made entries for.
fn is_ours(workspace: &Workspace<'_>, folders: &str, entry: &str) -> bool {
    let name = files::name_of(&workspace.prefix);
    let mut ends =
        ["lib"].into_iter().chain(folders.lines()).map(|folder| format!("/{name}/{folder}"));
    entry == INSTALLED || entry.contains(runpath::PADDING) || ends.any(|end| entry.ends_with(&end))
}
