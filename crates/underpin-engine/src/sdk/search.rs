//! Looks for an SDK's headers and libraries below its root, and nowhere else.

use std::path::{Path, PathBuf};

use underpin_base::target::Arch;
use underpin_base::{Elf, Result, error, files};

use super::root::Root;
use super::{Sdk, SdkLibrary, SearchSettings};
use crate::manifest::prebuilt::Prebuilt;
use crate::store::Linkage;

/// `None` when a default root holds nothing of the SDK.
pub(super) fn search(
    root: Root,
    spec: &Prebuilt,
    settings: &SearchSettings<'_>,
) -> Result<Option<Sdk>> {
    let triple = settings.target.gnu_triple();
    let below = |folders: &[String]| -> Vec<PathBuf> {
        folders.iter().map(|folder| root.path.join(folder)).collect()
    };
    let plain = below(&[format!("lib/{triple}"), "lib64".to_owned(), "lib".to_owned()]);
    let plugins = plain.iter().map(|folder| folder.join("plugins")).collect();
    let lib_dirs = [root.lib_dirs.clone(), plain, plugins].concat();
    let include_dirs =
        [root.include_dirs.clone(), below(&["include".to_owned(), format!("include/{triple}")])]
            .concat();
    let mut search = Search { root: &root.path, settings, outside: Vec::new() };

    let (mut headers, mut missing) = (Vec::new(), Vec::new());
    for name in &spec.headers {
        match search.existing(&include_dirs, &[name]).into_iter().next() {
            Some(path) => headers.push((name.clone(), path)),
            None => missing.push(format!("missing: header {name}")),
        }
    }
    let required = if spec.libs.is_empty() { &root.libs } else { &spec.libs };
    let mut libraries = Vec::new();
    for name in required.iter().chain(&spec.optional_libs) {
        match search.library(name, &lib_dirs)? {
            Some(library) => libraries.push(library),
            None if required.contains(name) => {
                missing.push(format!("missing: library lib{name}.so"))
            }
            None => {}
        }
    }
    if !missing.is_empty() {
        if !root.claimed && headers.is_empty() && libraries.is_empty() && search.outside.is_empty()
        {
            return Ok(None);
        }
        let shown = |folders: &[PathBuf]| {
            let inner = folders.iter().map(|folder| files::relative(&root.path, folder));
            Vec::from_iter(inner.map(|folder| folder.display().to_string())).join(", ")
        };
        let outside = search.outside.iter().map(|path| path.display());
        let (path, origin) = (root.path.display(), &root.origin);
        return Err(error!("the SDK in {path} (from {origin}) is incomplete")
            .details(missing)
            .details(outside.map(|path| format!("not used: {path} leads outside the root")))
            .detail(format!("looked for headers in: {}", shown(&include_dirs)))
            .detail(format!("looked for libraries in: {}", shown(&lib_dirs))));
    }
    let mut present: Vec<PathBuf> = Vec::new();
    for folder in include_dirs.iter().filter_map(|folder| search.inside(folder)) {
        if !present.contains(&folder) {
            present.push(folder);
        }
    }
    let base = settings.sysroot.unwrap_or(Path::new("/"));
    let standard = ["", "usr", "usr/include", "lib", "lib64", "usr/lib", "usr/lib64"]
        .map(str::to_owned)
        .into_iter();
    let standard = standard
        .chain(["lib", "usr/lib", "usr/include"].map(|folder| format!("{folder}/{triple}")));
    Ok(Some(Sdk {
        standard: standard.filter_map(|folder| base.join(folder).canonicalize().ok()).collect(),
        include_dirs: present,
        headers,
        libraries,
        root: root.path,
        origin: root.origin,
        flags: root.flags,
        version: root.version,
    }))
}

struct Search<'a> {
    root: &'a Path,
    settings: &'a SearchSettings<'a>,
    outside: Vec<PathBuf>,
}

impl Search<'_> {
    fn inside(&self, path: &Path) -> Option<PathBuf> {
        path.canonicalize().ok().filter(|real| real.starts_with(self.root))
    }

    /// Each of `names` in each of `folders` that is a file inside the root.
    fn existing(&mut self, folders: &[PathBuf], names: &[&str]) -> Vec<PathBuf> {
        let mut found = Vec::new();
        for (folder, name) in
            names.iter().flat_map(|name| folders.iter().map(move |folder| (folder, name)))
        {
            let path = folder.join(name);
            match (path.is_file(), self.inside(folder), self.inside(&path)) {
                (true, Some(folder), Some(_)) => found.push(folder.join(name)),
                (true, ..) => self.outside.push(path),
                _ => {}
            }
        }
        found
    }

    /// An SDK may hold several architectures. One that holds only others is an error.
    fn library(&mut self, name: &str, folders: &[PathBuf]) -> Result<Option<SdkLibrary>> {
        let mut foreign = None;
        for path in self.existing(folders, &[&format!("lib{name}.so"), &format!("lib{name}.a")]) {
            // What is not ELF is a linker script, which names the real files.
            let elf = Elf::open(&path)?;
            if let Some(elf) =
                elf.as_ref().filter(|elf| elf.machine != self.settings.target.arch.machine)
            {
                foreign.get_or_insert((path, elf.machine));
                continue;
            }
            return Ok(Some(SdkLibrary {
                name: name.to_owned(),
                linkage: if path.extension() == Some("a".as_ref()) {
                    Linkage::Static
                } else {
                    Linkage::Dylib
                },
                soname: elf.and_then(|elf| elf.soname),
                path,
            }));
        }
        match foreign {
            Some((path, settings)) => Err(error!(
                "{} is built for {}, and the target is {}",
                path.display(),
                Arch::describe(settings),
                self.settings.target
            )),
            None => Ok(None),
        }
    }
}
