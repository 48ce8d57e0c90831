//! Adds the debug information that stripping has put aside.

use std::collections::BTreeMap;
use std::path::Path;

use underpin_base::{Error, Result, Sha256, files};
use underpin_engine::manifest::package::Component;

use underpin_engine::stage::debug_path;
use underpin_engine::store::Store;

use super::part::DEBUG_FOLDER;
use super::tree::{Made, Owner, Tree};
use crate::workspace::Workspace;

pub(super) fn add(tree: &mut Tree, workspace: &Workspace<'_>, built: &Made<'_>) -> Result<()> {
    let store = Store(&workspace.cache);
    let (mut stored, mut found) = (BTreeMap::new(), BTreeMap::new());
    for (place, entry) in &tree.entries {
        let stripped = entry.elf.as_ref().filter(|elf| elf.is_linked() && !elf.symbol_table);
        let Some(elf) = stripped else { continue };
        let folder = match entry.source.owner {
            Owner::Dep(index) => {
                let unit = &built.plan.units[index];
                let find =
                    || Some(store.folder(&store.holding(unit.key, built.outputs[index])?).debug());
                stored.entry(index).or_insert_with(find).clone().ok_or_else(|| {
                    Error::new("its debug information is no longer in the cache")
                        .about(unit.dep.title())
                        .hint(format!("`--rebuild {}` builds it again", unit.dep.name))
                })?
            }
            Owner::Crate => workspace.cache.debug(),
            Owner::Repository | Owner::Generated => continue,
        };
        let path = elf.build_id.as_deref().and_then(debug_path);
        match path.filter(|path| folder.join(path).is_file()) {
            Some(path) => _ = found.insert(Path::new(DEBUG_FOLDER).join(&path), folder.join(path)),
            None => workspace.reporter.warn(format!(
                "{} has no debug information: its own build strips it, or gives it no build id",
                place.display()
            )),
        }
    }
    for (place, file) in found {
        tree.write(&place, fs_err::read(file)?, Some(Component::Debug))?;
    }
    Ok(())
}

/// Gives each binary that has debug information, and that information, a build id that no other package has.
///
/// gdb finds the information by that id alone, and dpkg lets no two packages own one path, even with equal files.
pub(super) fn make_ids_unique(tree: &mut Tree, package: &str) -> Result<()> {
    let place_of = |id: &str| Some(Path::new(DEBUG_FOLDER).join(debug_path(id)?));
    let mut renamed = BTreeMap::new();
    for (place, entry) in &tree.entries {
        let Some(old) = entry.elf.as_ref().and_then(|elf| elf.build_id.as_deref()) else {
            continue;
        };
        let new = String::from_iter(
            Sha256::of_parts([package, old]).to_string().chars().cycle().take(old.len()),
        );
        let Some((from, to)) = place_of(old).zip(place_of(&new)) else { continue };
        if tree.entries.get(&from).is_some_and(|debug| debug.component == Some(Component::Debug)) {
            replace_id(&tree.root.join(place), old, &new)?;
            replace_id(&tree.root.join(&from), old, &new)?;
            renamed.insert(from, to);
        }
    }
    for (from, to) in renamed {
        files::create_parent(&tree.root.join(&to))?;
        fs_err::rename(tree.root.join(&from), tree.root.join(&to))?;
        let entry = tree.entries.remove(&from);
        tree.entries.extend(entry.map(|entry| (to, entry)));
    }
    Ok(())
}

fn replace_id(file: &Path, old: &str, new: &str) -> Result<()> {
    let note =
        |id: &str| hex::decode(id).map(|id| [b"GNU\0", &id[..]].concat()).map_err(Error::new);
    Ok(fs_err::write(file, files::replace_bytes(&fs_err::read(file)?, &note(old)?, &note(new)?))?)
}
