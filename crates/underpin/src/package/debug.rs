//! Adds the debug information that stripping has put aside.

use std::collections::BTreeMap;
use std::path::Path;

use underpin_base::{Error, Result};
use underpin_engine::manifest::package::Component;
use underpin_engine::plan::Plan;
use underpin_engine::stage::debug_path;
use underpin_engine::store::{Lookup, Store};

use super::part::DEBUG_FOLDER;
use super::tree::{Owner, Tree};
use crate::workspace::Workspace;

pub(super) fn add(tree: &mut Tree, workspace: &Workspace<'_>, plan: &Plan) -> Result<()> {
    let store = Store(&workspace.cache);
    let (mut stored, mut found) = (BTreeMap::new(), BTreeMap::new());
    for (place, entry) in &tree.entries {
        let stripped = entry.elf.as_ref().filter(|elf| elf.is_linked() && !elf.symbol_table);
        let Some(elf) = stripped else { continue };
        let folder = match entry.source.owner {
            Owner::Dep(index) => {
                let unit = &plan.units[index];
                // The prefix outlives the cache, and a package must not depend on which is left.
                let is_stored = || matches!(store.look_up(unit.key), Lookup::Found(_));
                if !*stored.entry(index).or_insert_with(is_stored) {
                    let (command, name) = (workspace.host.command, &unit.dep.name);
                    return Err(Error::new("its debug information is no longer in the cache")
                        .about(unit.dep.title())
                        .hint(format!("after `{command} clean {name}` it is built again")));
                }
                store.folder(unit.key).debug()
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
