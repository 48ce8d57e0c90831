//! Chooses the files of the prefix that a wheel's binaries load.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use memchr::memmem;
use underpin_base::elf::{is_shared_library, library_name};
use underpin_base::{Elf, Result, files};
use underpin_engine::store::Linkage;

use crate::package::bundle;
use crate::package::tree::{Candidate, Made, Owner};

/// A shared object of the prefix, with each name that leads to it.
struct Library {
    elf: Elf,
    names: Vec<Candidate>,
}

impl Library {
    fn has_name(&self, name: &str) -> bool {
        self.names.iter().any(|source| source.name.ends_with(name))
    }

    /// Whether it is there to be opened, and not to be linked.
    fn is_plugin(&self, built: &Made<'_>) -> bool {
        let Some(soname) = &self.elf.soname else { return true };
        self.names.iter().any(|Candidate { owner, name, .. }| {
            let Owner::Dep(index) = *owner else { return false };
            // That is a runtime of the compiler.
            if built.outputs[index].compiled.get(name).is_some_and(|compiled| compiled.prebuilt) {
                return false;
            }
            let (file, folder) = (files::name_of(name), files::folder_of(name));
            let is_with_libraries = folder == Path::new("lib")
                || folder.ends_with(built.plan.selection.target.gnu_triple());
            let recipe = built.plan.units[index].dep.compile();
            let is_declared = recipe.is_some_and(|recipe| recipe.install.plugins.contains(&file));
            let is_alias = !file.starts_with(soname.split(".so").next().unwrap_or(soname))
                && library_name(&file)
                    .is_none_or(|name| !soname.starts_with(&format!("lib{name}")));
            let is_linked_to = built.outputs[index]
                .libraries
                .iter()
                .any(|library| Some(&*library.name) == library_name(soname));
            !is_with_libraries || is_declared || is_alias || !is_linked_to
        })
    }
}

/// The libraries that `binaries` need or open by name, the plugins of those dependencies, and their data.
pub(super) fn files(
    prefix: &Path,
    built: &Made<'_>,
    binaries: &[PathBuf],
) -> Result<Vec<Candidate>> {
    let mut sources = bundle::sources(prefix, built);
    sources.retain(|source| source.owner != Owner::Crate && source.path.is_file());
    let (mut left, mut data) = (BTreeMap::<PathBuf, Library>::new(), Vec::new());
    for source in sources {
        let file = files::resolve(&source.path)?;
        if let Some(library) = left.get_mut(&file) {
            library.names.push(source);
        } else if is_data(&source.name) {
            data.push(source);
        } else if is_shared_library(&source.name)
            && let Some(elf) = Elf::open(&file)?
        {
            left.insert(file, Library { elf, names: vec![source] });
        }
    }
    // A dependency without a shared library to link is either inside the crate, or nothing but plugins.
    let mut used = BTreeSet::new();
    for (index, output) in built.outputs.iter().enumerate() {
        if output.libraries.iter().all(|library| library.linkage == Linkage::Static) {
            used.insert(index);
        }
    }
    let is_used = |source: &Candidate, used: &BTreeSet<usize>| matches!(source.owner, Owner::Dep(index) if used.contains(&index));
    let (mut chosen, mut pending) = (Vec::new(), binaries.to_vec());
    while let Some(file) = pending.pop() {
        let bytes = fs_err::read(&file)?;
        let Some(user) = Elf::of(&file, &bytes)? else { continue };
        let opens = user.imports.iter().any(|(name, _)| name == "dlopen");
        let is_opened = |source: &Candidate| {
            opens && memmem::find(&bytes, files::name_of(&source.name).as_bytes()).is_some()
        };
        let mut taken = Vec::new();
        for (file, library) in &left {
            if user.needed.iter().any(|name| library.has_name(name))
                || library.names.iter().any(is_opened)
            {
                if let Owner::Dep(index) = library.names[0].owner {
                    used.insert(index);
                }
                taken.push(file.clone());
            }
        }
        let plugins = left
            .iter()
            .filter(|(_, library)| is_used(&library.names[0], &used) && library.is_plugin(built));
        taken.extend(plugins.map(|(file, _)| file.clone()));
        for file in taken {
            if let Some(library) = left.remove(&file) {
                chosen.extend(library.names);
                pending.push(file);
            }
        }
    }
    chosen.extend(
        data.into_iter().filter(|source| is_used(source, &used) && !source.path.is_symlink()),
    );
    Ok(chosen)
}

/// Whether a library may read this file, which is no library itself, when it runs.
fn is_data(name: &Path) -> bool {
    const FOR_OTHERS: [&str; 9] = [
        "aclocal",
        "bash-completion",
        "cmake",
        "doc",
        "examples",
        "info",
        "licenses",
        "man",
        "pkgconfig",
    ];
    ["etc", "lib", "libexec", "share"].iter().any(|top| name.starts_with(top))
        && !is_shared_library(name)
        && !name.iter().any(|part| FOR_OTHERS.iter().any(|folder| part == *folder))
        && !["a", "la", "cmake"].iter().any(|end| name.extension() == Some(end.as_ref()))
}
