//! Looks for an SDK's headers and libraries below its root, and nowhere else.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use underpin_base::elf::library_name;
use underpin_base::target::Arch;
use underpin_base::{Elf, Result, error, files};

use super::root::Root;
use super::{Sdk, SdkLibrary, SearchSettings, is_stubs};
use crate::manifest::numbers;
use crate::manifest::prebuilt::Prebuilt;
use crate::pins::target_folders;
use crate::store::Linkage;
use crate::toolchain::Language;

fn entries(folder: &Path) -> Vec<PathBuf> {
    let found = fs_err::read_dir(folder).into_iter().flatten().flatten();
    let mut paths = Vec::from_iter(found.map(|entry| entry.path()));
    paths.sort();
    paths
}

/// Whether a folder of an archive is named as one for headers. A wheel may have them in `NAME.data/headers`.
pub fn is_for_headers(folder: &Path) -> bool {
    folder.ends_with("include")
        || folder.ends_with("headers")
            && files::folder_of(folder).extension() == Some("data".as_ref())
}

/// The folders of an archive that have libraries, and those for headers. The nearest come first.
fn own_folders(root: &Path) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
    let (mut libs, mut includes) = (Vec::new(), Vec::new());
    for path in files::list(root, |_| false)? {
        if library_name(&files::name_of(&path)).is_some() {
            libs.push(root.join(files::folder_of(&path)));
        }
        let outermost = path.ancestors().skip(1).filter(|folder| is_for_headers(folder)).last();
        includes.extend(outermost.map(|folder| root.join(folder)));
    }
    for folders in [&mut libs, &mut includes] {
        folders.sort_by_key(|folder| (is_stubs(folder), folder.iter().count(), folder.clone()));
        folders.dedup();
    }
    Ok((libs, includes))
}

/// The languages for which an SDK has a compiler. Among the system's files, a compiler may be another SDK's.
fn languages(
    root: &Path,
    is_system: bool,
    spec: &Prebuilt,
    libraries: &[SdkLibrary],
) -> Vec<Language> {
    let mut found = Vec::new();
    for language in Language::ALL {
        let Some(toolkit) = &language.row().toolkit else { continue };
        let is_named = libraries.iter().any(|library| library.name == toolkit.library)
            || spec.headers.iter().any(|header| header.starts_with(toolkit.headers));
        if (is_named || !is_system) && language.driver_in(root).is_some() {
            found.push(language);
        }
    }
    found
}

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
    let base = settings.sysroot.unwrap_or(Path::new("/"));
    let standard = ["", "usr", "usr/include", "lib", "lib64", "usr/lib", "usr/lib64"]
        .map(str::to_owned)
        .into_iter();
    let standard = standard
        .chain(["lib", "usr/lib", "usr/include"].map(|folder| format!("{folder}/{triple}")));
    let standard: Vec<PathBuf> =
        standard.filter_map(|folder| base.join(folder).canonicalize().ok()).collect();
    let is_system = standard.contains(&root.path);
    let for_target = |name: &str| -> Vec<PathBuf> {
        let folders = target_folders(settings.target.arch.name).into_iter();
        folders
            .map(|folder| root.path.join(folder).join(name))
            .filter(|folder| folder.is_dir())
            .collect()
    };
    let plain = [
        for_target("lib"),
        below(&[format!("lib/{triple}"), "lib64".to_owned(), "lib".to_owned()]),
    ]
    .concat();
    let plugins = plain.iter().map(|folder| folder.join("plugins")).collect();
    let mut lib_dirs =
        [below(&spec.lib_dirs), root.lib_dirs.clone(), plain.clone(), plugins].concat();
    let mut include_dirs = [
        below(&spec.include_dirs),
        root.include_dirs.clone(),
        for_target("include"),
        below(&["include".to_owned(), format!("include/{triple}")]),
    ]
    .concat();
    if let Some(folder) = spec
        .lib_dirs
        .iter()
        .chain(&spec.include_dirs)
        .find(|folder| root.claimed && !root.path.join(folder).is_dir())
    {
        return Err(error!("the SDK (from {}) has no folder {folder}", root.origin));
    }
    let stub_dirs = Vec::from_iter(
        lib_dirs.iter().map(|folder| folder.join("stubs")).filter(|folder| folder.is_dir()),
    );
    if root.is_archive {
        let (mut libs, includes) = own_folders(&root.path)?;
        libs.retain(|folder| !lib_dirs.contains(folder));
        lib_dirs.extend(libs);
        if !include_dirs.iter().any(|folder| folder.is_dir()) {
            include_dirs.extend(includes);
        }
    } else {
        lib_dirs.extend(stub_dirs.clone());
    }
    let mut search = Search { root: &root.path, is_system, settings, outside: Vec::new() };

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
    let languages = languages(&root.path, is_system, spec, &libraries);
    let is_offered = !is_system && (!languages.is_empty() || !spec.conda.is_empty());
    let offered = plain.iter().filter(|_| is_offered).find_map(|folder| search.inside(folder));
    let mut stubs = BTreeMap::new();
    // Among the system's files, they may be another SDK's.
    let stub_dirs = if is_system && languages.is_empty() { Vec::new() } else { stub_dirs };
    for file in stub_dirs
        .iter()
        .filter_map(|folder| search.inside(folder))
        .flat_map(|folder| entries(&folder))
    {
        let name = files::name_of(&file);
        let is_real = plain.iter().any(|folder| folder.join(&name).exists());
        if name.ends_with(".so") && file.is_file() && !is_real {
            let soname = Elf::open(&file)?.and_then(|elf| elf.soname);
            stubs
                .entry(soname.filter(|soname| !soname.contains('/')).unwrap_or(name))
                .or_insert(file);
        }
    }
    Ok(Some(Sdk {
        standard,
        languages,
        offered,
        stubs,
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
    is_system: bool,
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
        let shared = format!("lib{name}.so");
        // A wheel holds no links. Among the system's files, such a library lacks its development files.
        let has_link =
            folders.iter().any(|folder| !is_stubs(folder) && folder.join(&shared).is_file());
        let all = folders
            .iter()
            .filter(|_| !self.is_system && !has_link)
            .flat_map(|folder| entries(folder));
        let mut versioned = Vec::from_iter(all.map(|path| files::name_of(&path)));
        versioned.retain(|file| {
            file.strip_prefix(&shared).is_some_and(|rest| {
                rest.starts_with('.') && rest.chars().all(|c| c == '.' || c.is_ascii_digit())
            })
        });
        versioned.sort_by_key(|file| {
            let numbers = numbers(&file[shared.len() + 1..]).unwrap_or_default();
            (std::cmp::Reverse(numbers.first().copied()), numbers.len())
        });
        let archive = format!("lib{name}.a");
        let names = Vec::from_iter(
            [&shared].into_iter().chain(&versioned).chain([&archive]).map(String::as_str),
        );
        let mut found = self.existing(folders, &names);
        found.sort_by_key(|path| is_stubs(files::folder_of(path)));
        for path in found {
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
