//! Adds the debug information that stripping has put aside.

use std::collections::BTreeMap;
use std::path::Path;

use underpin_base::{Error, Result};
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
