//! Copies into the staged tree what the manifest asks for: all that the install
//! step gave, or the named files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use glob::Pattern;
use underpin_base::files::{self, MATCHING};
use underpin_base::report::count;
use underpin_base::{Error, Result, Sha256, Task, elf, name};
use underpin_source::licence;

use crate::builder::relocate::place_of;
use crate::builder::{INSTALL_PREFIX, Work};
use crate::manifest::builders::LibraryKind;
use crate::manifest::raw::InstallFrom;
use crate::plan::{Dep, Install};
use crate::runner::Built;

/// Fills `tree`, and returns the real files of the plugins in it.
pub(super) fn into(
    tree: &Path,
    dep: &Dep,
    install: &Install,
    built: &Built,
    task: &Task<'_>,
) -> Result<Vec<PathBuf>> {
    let (work, source) = (&built.work, built.work.source());
    let project = source.join(&built.subdir);
    let (root, mut roots) = match install.from {
        InstallFrom::Install => (installed(work, task)?, Vec::new()),
        InstallFrom::Build => (built.folder.clone(), vec![project.clone(), source.clone()]),
    };
    roots.insert(0, root.clone());
    roots.dedup();
    let picker =
        Picker { tree, from: install.from, listing: list(&root, work)?, root, roots, work };
    let plugins = if install.picks() {
        picker.named(install, built.linkage)?
    } else {
        picker.everything()?;
        Vec::new()
    };
    licences(tree, dep, &source, &built.subdir, task)?;
    Ok(plugins)
}

fn list(root: &Path, work: &Work) -> Result<Vec<PathBuf>> {
    Ok(files::list(root, |folder| folder.ends_with("CMakeFiles") || folder == work.needs())?)
}

/// The install step's prefix below DESTDIR.
fn installed(work: &Work, task: &Task<'_>) -> Result<PathBuf> {
    let prefix = Path::new(INSTALL_PREFIX.trim_start_matches('/'));
    let root = work.installed();
    fs_err::create_dir_all(&root)?;
    files::open_folders(&root)?;
    let (inside, outside): (Vec<PathBuf>, Vec<PathBuf>) = files::list(&work.destdir(), |_| false)?
        .into_iter()
        .partition(|path| path.starts_with(prefix));
    let elsewhere = outside.first().map(|first| {
        let count = count(outside.len(), "file", "files");
        format!("left out {count} installed outside the prefix, such as /{}", first.display())
    });
    if inside.is_empty() {
        return Err(Error::new("the install step installed nothing")
            .details(elsewhere)
            .hint("take the files from the build tree with `install = { from = \"build\", libs = [\"NAME\"] }`; a script installs below `$DESTDIR$PREFIX`"));
    }
    elsewhere.into_iter().for_each(|text| task.warn(text));
    Ok(root)
}

/// Copies the file that `from` is or links to. The first copy for a place wins.
fn copy(from: &Path, to: &Path) -> Result<()> {
    if fs_err::symlink_metadata(to).is_err() {
        files::copy(from, to, files::is_executable(&fs_err::metadata(from)?))?;
    }
    Ok(())
}

struct Picker<'a> {
    tree: &'a Path,
    from: InstallFrom,
    /// The installed prefix or the build tree, and the files in it.
    root: PathBuf,
    listing: Vec<PathBuf>,
    /// Where patterns are tried, in order.
    roots: Vec<PathBuf>,
    work: &'a Work,
}

impl Picker<'_> {
    fn everything(&self) -> Result<()> {
        // libtool's .la files hold absolute paths, and nothing needs them to link.
        let is_wanted = |path: &&PathBuf| {
            *path != Path::new("lib64")
                && !(path.extension() == Some("la".as_ref()) && place_of(path).starts_with("lib"))
        };
        for path in self.listing.iter().filter(is_wanted) {
            let (from, place) = (self.root.join(path), place_of(path));
            let to = self.tree.join(&place);
            let Ok(target) = fs_err::read_link(&from) else {
                copy(&from, &to)?;
                continue;
            };
            let within = files::normalise(
                &Path::new(INSTALL_PREFIX).join(files::folder_of(path)).join(&target),
            );
            match (target.strip_prefix(&self.root), within.strip_prefix(INSTALL_PREFIX)) {
                (Ok(inner), _) | (_, Ok(inner)) => {
                    files::link(files::relative(files::folder_of(&place), &place_of(inner)), &to)?
                }
                _ if target.starts_with(&self.work.root) && from.is_file() => copy(&from, &to)?,
                // The audit reports it.
                _ => files::link(&target, &to)?,
            }
        }
        Ok(())
    }

    fn named(&self, install: &Install, linkage: Option<LibraryKind>) -> Result<Vec<PathBuf>> {
        for library in &install.libs {
            self.library(library, linkage)?;
        }
        let mut plugins = Vec::new();
        for plugin in &install.plugins {
            let found = self.find(|name| name == plugin)?.ok_or_else(|| {
                self.missing("plugin", plugin, |name| name.contains(".so").then_some(name))
            })?;
            let folder = match (self.from, place_of(&found)) {
                (InstallFrom::Install, place) if place.starts_with("lib") => {
                    files::folder_of(&place).to_owned()
                }
                _ => PathBuf::from("lib"),
            };
            plugins.push(self.binary(&found, &folder)?);
        }
        // What is both a plugin and a named library is linked against too.
        plugins.retain(|real| {
            !install
                .libs
                .iter()
                .any(|name| files::name_of(real).starts_with(&format!("lib{name}.so")))
        });
        for program in &install.bins {
            let found = self.find(|name| name == program)?.ok_or_else(|| {
                self.missing("program", program, |name| (!name.contains('.')).then_some(name))
            })?;
            copy(&self.root.join(found), &self.tree.join("bin").join(program))?;
        }
        let includes: Vec<PathBuf> =
            self.roots.iter().flat_map(|root| [root.join("include"), root.clone()]).collect();
        let header_roots =
            if self.from == InstallFrom::Install { &includes[..1] } else { &includes[..] };
        self.matching("header", &install.headers, header_roots, |path| {
            Path::new("include").join(path)
        })?;
        self.matching("file", &install.files, &self.roots, place_of)?;
        Ok(plugins)
    }

    fn library(&self, name: &str, linkage: Option<LibraryKind>) -> Result<()> {
        let (shared, archive) = (format!("lib{name}.so"), format!("lib{name}.a"));
        let mut found =
            self.find(|file| linkage == Some(LibraryKind::Static) && file == archive)?;
        if found.is_none() {
            found = self.find(|file| file == shared)?;
        }
        if found.is_none() {
            found = self.find(|file| {
                file.strip_prefix(&shared).is_some_and(|rest| rest.starts_with('.'))
            })?;
        }
        if found.is_none() {
            found = self.find(|file| file == archive)?;
        }
        let found = found.ok_or_else(|| {
            self.missing("library", name, |file| {
                file.strip_prefix("lib")?.strip_suffix(".so").or(file[3..].strip_suffix(".a"))
            })
        })?;
        self.binary(&found, Path::new("lib"))?;
        for description in [format!("lib{name}.pc"), format!("{name}.pc")] {
            if let Some(found) = self.listing.iter().find(|path| path.ends_with(&description)) {
                copy(&self.root.join(found), &self.tree.join("lib/pkgconfig").join(description))?;
            }
        }
        Ok(())
    }

    /// Copies the real file behind `found` into `folder`, with a link under the name that was asked for.
    fn binary(&self, found: &Path, folder: &Path) -> Result<PathBuf> {
        let real = files::resolve(&self.root.join(found))?;
        if !elf::is_code(&real)? {
            return Err(Error::new(format!("{} is not an ELF library", found.display())));
        }
        let (name, real_name) = (files::name_of(found), files::name_of(&real));
        copy(&real, &self.tree.join(folder).join(&real_name))?;
        let link = self.tree.join(folder).join(name);
        if !link.exists() {
            files::link(&real_name, &link)?;
        }
        Ok(folder.join(real_name))
    }

    /// The one file with such a name. Links to what was not built do not count.
    fn find(&self, wanted: impl Fn(&str) -> bool) -> Result<Option<PathBuf>> {
        let named = self.listing.iter().filter(|path| wanted(&files::name_of(path)));
        let found: Vec<&PathBuf> = named.filter(|path| self.root.join(path).is_file()).collect();
        let contents = found.iter().map(|path| Sha256::of_file(&self.root.join(path)));
        if contents.collect::<Result<BTreeSet<_>, _>>()?.len() > 1 {
            return Err(Error::new("several different files match one name in `install`")
                .details(found.iter().map(|path| path.display()))
                .hint("build only one of them with `cmake.targets`, or name its path in `install.files`"));
        }
        Ok(found.first().copied().cloned())
    }

    fn missing(&self, kind: &str, wanted: &str, candidate: impl Fn(&str) -> Option<&str>) -> Error {
        let present = self.listing.iter().filter(|path| self.root.join(path).is_file());
        let names: BTreeSet<String> = present
            .filter_map(|path| candidate(&files::name_of(path)).map(str::to_owned))
            .collect();
        let step = if self.from == InstallFrom::Build { "build" } else { "install step" };
        name::unknown(kind, wanted, names).retitled(format!("the {step} gave no {kind} `{wanted}`"))
    }

    fn matching(
        &self,
        kind: &str,
        patterns: &[Pattern],
        roots: &[PathBuf],
        place: impl Fn(&Path) -> PathBuf,
    ) -> Result<()> {
        let mut unmatched: BTreeSet<&Pattern> = patterns.iter().collect();
        for root in roots.iter().filter(|root| !patterns.is_empty() && root.is_dir()) {
            for path in list(root, self.work)? {
                for pattern in
                    patterns.iter().filter(|pattern| pattern.matches_path_with(&path, MATCHING))
                {
                    if root.join(&path).is_file() {
                        unmatched.remove(pattern);
                        copy(&root.join(&path), &self.tree.join(place(&path)))?;
                    }
                }
            }
        }
        match unmatched.first() {
            Some(pattern) => Err(Error::new(format!("no {kind} matches `{pattern}`"))
                .details(roots.iter().map(|root| format!("looked in {}", root.display())))),
            None => Ok(()),
        }
    }
}

/// Copies the licence texts of `source`, whose project lies in `subdir`.
pub fn licences(
    tree: &Path,
    dep: &Dep,
    source: &Path,
    subdir: &Path,
    task: &Task<'_>,
) -> Result<()> {
    let folder = tree.join("share/licenses").join(dep.name.as_str());
    let chosen = licence::find(source, subdir, dep.license_files.as_deref())?;
    if chosen.is_empty() && dep.license_files.is_none() && dep.license.is_some() {
        task.warn("the source has no file with a usual licence name; `license-files` can name one");
    }
    for path in
        chosen.iter().filter(|path| source.join(path).is_file() && !folder.join(path).exists())
    {
        files::copy(&source.join(path), &folder.join(path), false)?;
    }
    Ok(())
}
