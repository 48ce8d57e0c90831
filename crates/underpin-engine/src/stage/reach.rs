//! Decides the RUNPATH of a staged binary.

use std::path::{Path, PathBuf};

use underpin_base::elf::{below_origin, is_shared_library};
use underpin_base::{Elf, files, runpath};

use crate::builder::{INSTALL_PREFIX, relocate};
use crate::manifest::Rule;
use crate::plan::Dep;
use crate::runner::Built;
use crate::sdk::is_stubs;

pub(super) struct Reach<'a> {
    pub(super) dep: &'a Dep,
    pub(super) built: &'a Built,
    pub(super) tree: &'a Path,
    /// The files of the dependency and of its needs, by their place in the prefix.
    pub(super) offered: &'a [PathBuf],
}

impl Reach<'_> {
    /// `lib/`, a library's own folder, the folder of anything needed that lies elsewhere, and what the project has asked for.
    pub(super) fn runpath(&self, path: &Path, elf: &Elf) -> String {
        if !self.dep.runpath {
            return String::new();
        }
        let own = Some(files::folder_of(path)).filter(|folder| folder.starts_with("lib"));
        let needed =
            self.offered.iter().filter(|file| elf.needed.iter().any(|name| file.ends_with(name)));
        let folders =
            needed.map(|file| files::folder_of(file)).chain(own).chain([Path::new("lib")]);
        let mut text = runpath::entries(path, folders.filter(|folder| !is_stubs(folder)));
        let mut seen = Vec::from_iter(text.split(':').filter_map(|entry| leads_to(path, entry)));
        // Where the project has linked by itself, the audit judges the absolute entries that it chose.
        let keeps_absolute = self.dep.policy.waives(Rule::Runpath)
            || !elf.runpath_entries().any(|entry| entry == runpath::placeholder());
        for entry in elf.runpath_entries().filter(|entry| !is_stubs(entry.as_ref())) {
            let is_kept = match leads_to(path, entry) {
                Some(folder) => {
                    let is_new = !seen.contains(&folder) && !self.serves_build(path, elf, entry);
                    seen.push(folder);
                    is_new
                }
                None => keeps_absolute && !self.is_ours(entry),
            };
            if is_kept {
                text = format!("{text}:{entry}");
            }
        }
        text
    }

    fn is_ours(&self, entry: &str) -> bool {
        let folders = [Path::new(INSTALL_PREFIX), &self.built.work.root];
        entry.is_empty()
            || relocate::is_in_needs(entry.as_ref())
            || entry == runpath::placeholder()
            || folders.iter().any(|folder| Path::new(entry).starts_with(folder))
    }

    /// Whether an `$ORIGIN` entry only lets the file run where it was linked.
    fn serves_build(&self, path: &Path, elf: &Elf, entry: &str) -> bool {
        let Built { work, seen, .. } = self.built;
        if Path::new(entry).iter().any(|part| Some(part) == work.needs().file_name()) {
            return true;
        }
        let installed = leads_to(path, entry).filter(|folder| files::stays_inside(folder));
        if installed.is_some_and(|folder| self.tree.join(folder).is_dir()) {
            return false;
        }
        let links = seen.links.iter().filter(|link| link.has_made(&self.tree.join(path), elf));
        links.filter_map(|link| leads_to(&link.output, entry)).any(|folder| {
            let mut files = fs_err::read_dir(&folder).into_iter().flatten().flatten();
            folder.starts_with(&work.root) && files.any(|file| is_shared_library(&file.path()))
        })
    }
}

/// The folder that an `$ORIGIN` entry names for a file at `path`.
fn leads_to(path: &Path, entry: &str) -> Option<PathBuf> {
    Some(files::normalise(&files::folder_of(path).join(below_origin(entry)?)))
}
