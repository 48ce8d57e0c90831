//! Copies an SDK into a tree, so that its libraries lie in `lib` and still find what they load.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use underpin_base::elf::is_shared_library;
use underpin_base::{Elf, Name, Result, Task, bail, files, listing, runpath};

use super::{Sdk, is_stubs};
use crate::manifest::Policy;
use crate::store::{METADATA, Output, SdkUse};

/// One library file of the SDK.
struct Member {
    elf: Option<Elf>,
    /// The folder of its copy.
    home: PathBuf,
    /// Where the `$ORIGIN` entries of the others lead the loader to it.
    places: BTreeSet<PathBuf>,
}

impl Member {
    fn new(elf: Option<Elf>, home: PathBuf) -> Self {
        Self { elf, home, places: BTreeSet::new() }
    }
}

/// A folder that a vendor has made for one package has plugins too, which no file names.
fn is_private(folder: &Path) -> bool {
    folder.extension() == Some("libs".as_ref())
}

impl Sdk {
    /// The first library that a plugin needs, itself or through others, and that nothing provides.
    fn lacks(
        &self,
        plugin: &Path,
        is_provided: impl Fn(&String) -> bool,
    ) -> Result<Option<String>> {
        let (mut pending, mut seen) = (vec![plugin.to_owned()], BTreeSet::new());
        let mut needed = Vec::new();
        while let Some(path) = pending.pop() {
            if seen.insert(files::name_of(&path))
                && let Some(elf) = Elf::open(&path)?
            {
                pending.extend(self.neighbours(&path, &elf).into_iter().map(|(_, file)| file));
                needed.extend(elf.needed);
            }
        }
        Ok(needed.into_iter().find(|name| !seen.contains(name) && !is_provided(name)))
    }

    /// Also returns whether each way through `$ORIGIN` stays in the tree.
    fn members(
        &self,
        policy: &Policy,
        task: &Task<'_>,
    ) -> Result<(BTreeMap<PathBuf, Member>, bool)> {
        let lib = Path::new("lib");
        let own = self.library_folders();
        let (mut members, mut pending) = (BTreeMap::new(), Vec::new());
        for (path, elf) in self.library_files()? {
            let folder = files::folder_of(&path);
            if is_stubs(folder) {
                continue;
            }
            let home =
                if folder.ends_with("plugins") { lib.join("plugins") } else { lib.to_owned() };
            if own.contains(folder) {
                pending.push((path.clone(), home.join(files::name_of(&path))));
            }
            members.insert(path, Member::new(elf, home));
        }
        // What the named libraries need is loaded before any plugin.
        let elves = members.values().flat_map(|member| &member.elf);
        let loaded = BTreeSet::from_iter(
            elves.flat_map(|elf| elf.needed.iter().chain(&elf.soname)).cloned(),
        );
        let is_provided = |name: &String| loaded.contains(name) || policy.allows_system(name);
        let (mut fits, mut opened, mut left_out) = (true, BTreeSet::new(), BTreeSet::new());
        while let Some((path, mut place)) = pending.pop() {
            let member = match members.entry(path.clone()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(Member::new(Elf::open(&path)?, lib.to_owned())),
            };
            // Libraries that load each other could lead ever deeper.
            if !files::stays_inside(&place)
                || place.starts_with(METADATA)
                || place.iter().count() > 8
            {
                (fits, place) = (false, member.home.join(files::name_of(&path)));
            }
            if !member.places.insert(place.clone()) {
                continue;
            }
            let (folder, at) = (files::folder_of(&path), files::folder_of(&place));
            for (way, file) in member.elf.iter().flat_map(|elf| self.neighbours(&path, elf)) {
                pending.push((file, files::normalise(&at.join(way))));
            }
            if is_private(folder) && opened.insert((folder.to_owned(), at.to_owned())) {
                for inner in files::list(folder, is_stubs)? {
                    let file = folder.join(&inner);
                    // Beside the named libraries lie those that the manifest has not asked for.
                    let is_unasked = own.contains(files::folder_of(&file));
                    if is_shared_library(&inner)
                        && !is_unasked
                        && file.is_file()
                        && self.holds(&file)
                    {
                        if !members.contains_key(&file) {
                            if let Some(name) = self.lacks(&file, is_provided)? {
                                left_out.insert(format!("{} ({name})", inner.display()));
                                continue;
                            }
                            let home = files::normalise(&lib.join(files::folder_of(&inner)));
                            members.insert(file.clone(), Member::new(Elf::open(&file)?, home));
                        }
                        pending.push((file, at.join(inner)));
                    }
                }
            }
        }
        if !left_out.is_empty() {
            let list = Vec::from_iter(left_out).join(", ");
            task.note(format!(
                "left out the plugins that need a library which is not in `system-libs`: {list}"
            ));
        }
        Ok((members, fits))
    }

    /// Copies the headers, the libraries, and what those load. The bytes stay the vendor's,
    /// unless a RUNPATH would lead out of the tree.
    pub fn copy_to(
        &self,
        tree: &Path,
        name: &Name,
        policy: &Policy,
        task: &Task<'_>,
    ) -> Result<Output> {
        fs_err::create_dir_all(tree)?;
        for (path, file) in self.all_headers()? {
            files::copy(&file, &tree.join("include").join(path), false)?;
        }
        let (members, fits) = self.members(policy, task)?;
        if let (Some(path), true) =
            (members.keys().next(), members.values().all(|member| member.elf.is_none()))
        {
            bail!("{} is not a library, and names none beside it", path.display());
        }
        let mut used = SdkUse::default();
        let link = |target: &Path, place: &Path| -> Result<()> {
            if !tree.join(place).exists() {
                files::link(files::relative(files::folder_of(place), target), &tree.join(place))?;
            }
            Ok(())
        };
        for (path, Member { elf, home, places }) in &members {
            let library = self.libraries.iter().find(|library| library.path == *path);
            if library.is_some() && home != Path::new("lib") && !used.lib_dirs.contains(home) {
                used.lib_dirs.push(home.clone());
            }
            let real = files::resolve(path)?;
            let mut target = home.join(files::name_of(&real));
            let copy = tree.join(&target);
            if !copy.exists() {
                files::copy(&real, &copy, elf.as_ref().is_some_and(Elf::is_linked))?;
                let is_member = |name: &String| members.keys().any(|other| other.ends_with(name));
                if let Some(elf) =
                    elf.as_ref().filter(|elf| !fits && elf.needed.iter().any(is_member))
                {
                    runpath::set(
                        &copy,
                        &mut elf.clone(),
                        &runpath::entries(&target, [Path::new("lib")]),
                    )?;
                }
            }
            let soname = elf.as_ref().and_then(|elf| elf.soname.clone());
            let names = soname.into_iter().chain([files::name_of(path)]);
            for name in names.chain(library.and_then(|library| library.missing_link())) {
                if !name.contains('/') {
                    link(&target, &home.join(&name))?;
                    target = home.join(name);
                }
            }
            for place in places.iter().filter(|_| fits) {
                link(&home.join(files::name_of(path)), place)?;
            }
        }
        // They lie among underpin's own files, which no package takes.
        let folder = Path::new(METADATA).join("sdk-links").join(name.as_str());
        for (soname, stub) in &self.stubs {
            let place = folder.join(files::name_of(stub));
            files::copy(stub, &tree.join(&place), false)?;
            used.names.insert(soname.clone());
            used.stubs.insert(soname.clone(), place);
            used.link_dirs = vec![folder.clone()];
        }
        for archive in self.static_runtimes() {
            files::copy(&archive, &tree.join(&folder).join(files::name_of(&archive)), false)?;
            used.link_dirs = vec![folder.clone()];
        }
        Ok(self.output(listing::scan(tree)?, used))
    }
}
