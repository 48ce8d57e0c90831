//! The files that make up an SDK, and the links by which a prefix reaches one that stays where it is.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use underpin_base::elf::is_shared_library;
use underpin_base::listing::{Content, Listing};
use underpin_base::{Digests, Elf, Name, Result, Sha256, files};
use underpin_source::licence::is_licence_name;

use super::{Sdk, is_stubs, link_path};
use crate::manifest::Policy;
use crate::store::{Library, METADATA, Output, SdkUse};

impl Sdk {
    pub(super) fn output(&self, files: Listing, mut used: SdkUse) -> Output {
        used.languages =
            self.languages.iter().map(|language| language.row().title.to_owned()).collect();
        let libraries = (self.libraries.iter())
            .map(|library| Library { name: library.name.clone(), linkage: library.linkage });
        Output { files, libraries: libraries.collect(), sdk: Some(used), ..Output::default() }
    }

    /// The folders of headers that a compiler would not search anyway.
    fn own_include_dirs(&self) -> impl Iterator<Item = &PathBuf> {
        self.include_dirs.iter().filter(|folder| !self.is_standard(folder))
    }

    pub(super) fn library_folders(&self) -> BTreeSet<&Path> {
        self.libraries.iter().map(|library| files::folder_of(&library.path)).collect()
    }

    pub(super) fn holds(&self, file: &Path) -> bool {
        file.canonicalize().is_ok_and(|real| real.starts_with(&self.root))
    }

    /// The headers by their place below `include/`. Of the system's own folder, only the named ones.
    pub(super) fn all_headers(&self) -> Result<Vec<(PathBuf, PathBuf)>> {
        let mut all: Vec<(PathBuf, PathBuf)> =
            self.headers.iter().map(|(name, path)| (name.into(), path.clone())).collect();
        for folder in self.own_include_dirs() {
            let below = files::list(folder, |_| false)?.into_iter();
            let below = below.map(|path| (path.clone(), folder.join(path)));
            all.extend(
                below
                    .filter(|(_, file)| file.is_file() && (!file.is_symlink() || self.holds(file))),
            );
        }
        Ok(all)
    }

    /// A toolkit's archives that go into each program with code of its language.
    pub(super) fn static_runtimes(&self) -> Vec<PathBuf> {
        let names = self.languages.iter().flat_map(|language| language.row().libraries);
        let files =
            names.filter_map(|name| Some(self.offered.as_ref()?.join(format!("lib{name}.a"))));
        files.filter(|file| file.is_file()).collect()
    }

    /// The libraries, and what those need from beside them. A linker script needs the files that it names.
    pub(super) fn library_files(&self) -> Result<BTreeMap<PathBuf, Option<Elf>>> {
        let mut folders = self.library_folders();
        folders.retain(|folder| !self.is_standard(folder));
        let mut pending: Vec<PathBuf> =
            self.libraries.iter().map(|library| library.path.clone()).collect();
        let mut found = BTreeMap::new();
        while let Some(path) = pending.pop() {
            if found.contains_key(&path) {
                continue;
            }
            let elf = Elf::open(&path)?;
            let needed: Vec<String> = match &elf {
                Some(elf) => elf.needed.clone(),
                None => {
                    let script = files::read_text(&path, 1 << 20)
                        .map_err(|error| error.about("not a library"))?;
                    script
                        .split([' ', '\t', '\n', '(', ')', ','])
                        .map(|word| files::name_of(word.as_ref()))
                        .collect()
                }
            };
            let beside = needed
                .iter()
                .filter(|name| !name.contains('/'))
                .flat_map(|name| folders.iter().map(move |folder| folder.join(name)));
            pending.extend(beside.filter(|file| file.is_file() && self.holds(file)));
            if let Some(elf) = &elf {
                pending.extend(self.neighbours(&path, elf).into_iter().map(|(_, file)| file));
            }
            found.insert(path, elf);
        }
        Ok(found)
    }

    /// What a library finds through `$ORIGIN`, each with the way there from the library's folder.
    pub(super) fn neighbours(&self, path: &Path, elf: &Elf) -> Vec<(PathBuf, PathBuf)> {
        let mut folders = elf.searched(path);
        folders.retain(|folder| !self.is_standard(folder) && !is_stubs(folder));
        let mut found = Vec::new();
        for name in elf.needed.iter().filter(|name| !name.contains('/')) {
            let file = folders
                .iter()
                .map(|folder| folder.join(name))
                .find(|file| file.is_file() && self.holds(file));
            found.extend(file.map(|file| (files::relative(files::folder_of(path), &file), file)));
        }
        found
    }

    /// A warning for each library that the loader will find only if the program itself links it.
    pub fn out_of_reach(&self) -> Result<Vec<String>> {
        let all = self.library_files()?;
        let mut warnings = Vec::new();
        let is_linked = |name: &String| {
            self.libraries.iter().any(|library| library.soname.as_ref() == Some(name))
        };
        let folders = self.library_folders();
        for (path, elf) in all.iter().filter(|(path, _)| folders.contains(files::folder_of(path))) {
            let needed = elf.iter().filter(|elf| elf.runpath.is_none()).flat_map(|elf| &elf.needed);
            let unlinked = needed
                .filter(|name| !is_linked(name) && all.keys().any(|file| file.ends_with(name)));
            warnings.extend(unlinked.map(|name| {
                format!("{} has no RUNPATH, so programs find its {name} only if that is in `libs` too, or on LD_LIBRARY_PATH", files::name_of(path))
            }));
        }
        Ok(warnings)
    }

    /// The content that users of the SDK are built against. The root's own path is no part of it.
    pub fn sha256(&self, digests: &Digests) -> Result<Sha256> {
        let mut libraries: Vec<PathBuf> = self.library_files()?.into_keys().collect();
        libraries.extend(self.static_runtimes());
        if !self.is_standard(&self.root) {
            let top = files::list(&self.root, |_| true)?
                .into_iter()
                .filter(|name| is_licence_name(name.as_os_str()));
            libraries.extend(top.map(|name| self.root.join(name)).filter(|file| file.is_file()));
        }
        let mut parts = vec![self.version.clone().unwrap_or_default()];
        for file in
            libraries.into_iter().chain(self.all_headers()?.into_iter().map(|(_, file)| file))
        {
            parts.push(format!(
                "{} {}",
                files::relative(&self.root, &file).display(),
                digests.of(&file)?
            ));
        }
        Ok(Sha256::of_parts(parts))
    }

    /// Everything reaches the SDK through one link in the prefix, so no binary holds its path.
    pub fn in_place(&self, name: &Name) -> Result<Output> {
        let reach = |path: &Path| link_path(name).join(files::relative(&self.root, path));
        let mut used = SdkUse::default();
        let mut listing: Listing = [(link_path(name), Content::Link(self.root.clone()))].into();
        for (soname, stub) in &self.stubs {
            used.names.insert(soname.clone());
            used.stubs.insert(soname.clone(), reach(stub));
            used.link_dirs.push(reach(files::folder_of(stub)));
        }
        used.link_dirs.dedup();
        if let Some(folder) = &self.offered {
            used.lib_dirs.push(reach(folder));
            let names =
                files::list(folder, |_| true)?.into_iter().filter(|path| is_shared_library(path));
            let names = names.map(|path| files::name_of(&path));
            used.names.extend(names.filter(|name| !Policy::default().allows_system(name)));
        }
        for library in self.libraries.iter().filter(|library| !library.is_stub()) {
            used.names
                .insert(library.soname.clone().unwrap_or_else(|| files::name_of(&library.path)));
            used.files.push(reach(&library.path));
            if let Some(link) = library.missing_link() {
                let folder = Path::new(METADATA).join("sdk-links").join(name.as_str());
                listing.insert(
                    folder.join(link),
                    Content::Link(files::relative(&folder, &reach(&library.path))),
                );
                if !used.link_dirs.contains(&folder) {
                    used.link_dirs.push(folder);
                }
            }
            let real = files::resolve(&library.path)?;
            for folder in [files::folder_of(&library.path), files::folder_of(&real)] {
                if !self.is_standard(folder) && !used.lib_dirs.contains(&reach(folder)) {
                    used.lib_dirs.push(reach(folder));
                }
            }
        }
        used.include_dirs = self.own_include_dirs().map(|folder| reach(folder)).collect();
        used.root = Some(link_path(name)).filter(|_| !self.is_standard(&self.root));
        Ok(self.output(listing, used))
    }
}
