//! Makes sure that each binary finds its libraries where it now lies, and audits it as shipped.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use underpin_base::elf::below_origin;
use underpin_base::elf::is_shared_library;
use underpin_base::{Elf, Result, error, files, runpath};
use underpin_engine::audit::{self, Audit};
use underpin_engine::loading::{Layout, Member};
use underpin_engine::manifest::{Policy, Rule};
use underpin_engine::sdk::is_stubs;

use super::tree::{Candidate, Item, Made, Owner, Requirements, Tree};
use crate::cargo::INSTALLED;
use crate::workspace::Workspace;

/// `siblings` are folders beside the package, each with the library that it has if that is known.
pub(super) fn fix_runpaths(
    tree: &mut Tree,
    workspace: &Workspace<'_>,
    built: &Made<'_>,
    siblings: &[(Option<String>, PathBuf)],
) -> Result<()> {
    let raw = &workspace.manifest.raw;
    let own_policy = built.plan.policy_for_crates(&workspace.manifest);
    // The user's machine must have what is not shipped.
    let in_place = built.left_to_system(|_| true);
    let dropped = &raw.package.requires.drop;
    let dropped =
        built.left_to_system(|dep| dropped.iter().any(|name| name.get_ref() == dep.name.as_str()));
    let vendored = &audit::provided_by(built.outputs.iter().copied()) - &in_place;
    let shipped = tree.entries.keys().map(|place| files::name_of(place));
    let (shipped, private_paths) = (shipped.collect(), workspace.private_paths());
    let (mut reports, mut requirements) = (Vec::new(), BTreeMap::new());
    let (root, mut layout) = (files::resolve(&tree.root)?, Layout::default());
    for (place, entry) in &tree.entries {
        let Some(elf) = &entry.elf else { continue };
        let (policy, wants_runpath, compiled) = match entry.source.owner {
            Owner::Dep(index) => {
                let (dep, output) = (&built.plan.units[index].dep, built.outputs[index]);
                (&dep.policy, dep.runpath, output.compiled.get(&entry.source.name))
            }
            _ => (&own_policy, raw.project.runpath != Some(false), None),
        };
        let owner = match entry.source.owner {
            Owner::Dep(index) => Some(&built.plan.units[index].dep.name),
            _ => None,
        };
        let member =
            Member { shown: place.clone(), file: root.join(place), owner, policy, compiled };
        layout.members.insert(root.join(place), member);
        let mut policy = policy.clone();
        policy.system_libs.extend(in_place.clone());
        let policy = &policy;
        let binary = Binary { tree, place, entry, elf };
        let (mut reached, mut required) = binary.libraries(policy, &vendored)?;
        let is_left = |name: &String| in_place.contains(name);
        let elsewhere = siblings.iter().filter(|(name, _)| match name {
            Some(name) => required.contains_key(name),
            None => required.keys().any(is_left),
        });
        reached.extend(elsewhere.map(|(_, folder)| folder.clone()));
        required.retain(|soname, _| !dropped.contains(soname));
        requirements.insert(place.clone(), required);
        if wants_runpath || elf.runpath.is_some() {
            binary.set_runpath(reached, &workspace.prefix, policy.report_only)?;
        } else if !reached.is_empty() {
            workspace
                .reporter
                .warn(format!("{} has no RUNPATH, so it needs LD_LIBRARY_PATH", place.display()));
        }
        let audit = Audit {
            policy,
            target: workspace.target,
            provided: &shipped,
            private_paths: &private_paths,
        };
        reports.push(audit.file(&tree.root.join(place), place, compiled)?);
    }
    for (place, entry) in &mut tree.entries {
        entry.requires = requirements.remove(place).unwrap_or_default();
    }
    audit::enforce(&reports, "audit")?;
    layout.check(&built.system(&workspace.prefix), |_| true)
}

/// Whether a needed library that is not shipped may come from the system.
fn may_come_from_system(soname: &str, policy: &Policy, vendored: &BTreeSet<String>) -> bool {
    !vendored.contains(soname) && (policy.allows_system(soname) || policy.waives(Rule::Needed))
}

struct Binary<'a> {
    tree: &'a Tree,
    place: &'a Path,
    entry: &'a Item,
    elf: &'a Elf,
}

impl Binary<'_> {
    /// The folder of each RUNPATH entry, for a file at `path`. `None` is not relative to the file.
    fn searched(&self, path: &Path) -> Vec<Option<PathBuf>> {
        let folder = |rest| files::normalise(&files::folder_of(path).join(rest));
        self.elf.runpath_entries().map(|entry| below_origin(entry).map(folder)).collect()
    }

    fn is_in_bundle(&self, folder: &Path) -> bool {
        files::stays_inside(folder) && folder.starts_with(&self.entry.bundle)
    }

    /// The folders of the bundle that hold what it needs, and what it needs of the system.
    fn libraries(
        &self,
        policy: &Policy,
        vendored: &BTreeSet<String>,
    ) -> Result<(BTreeSet<PathBuf>, Requirements)> {
        let (mut folders, mut required) = (BTreeSet::new(), Requirements::new());
        let searched = self.searched(self.place);
        for soname in &self.elf.needed {
            let nearest = (self.tree.below(&self.entry.bundle))
                .filter(|(place, _)| place.file_name() == Some(soname.as_ref()))
                .filter(|(place, _)| {
                    self.tree.resolve(place).is_some_and(|(_, file)| file.elf.is_some())
                })
                .map(|(place, _)| files::folder_of(place).to_owned())
                .min_by_key(|folder| {
                    let way = files::relative(files::folder_of(self.place), folder);
                    (!searched.contains(&Some(folder.clone())), way.iter().count())
                });
            if let Some(folder) = nearest {
                folders.insert(folder);
            } else if may_come_from_system(soname, policy, vendored) {
                let versions = self.elf.needed_versions.iter();
                let versions = versions.filter(|(library, _)| library == soname);
                required.insert(soname.clone(), versions.map(|(_, name)| name.clone()).collect());
            } else {
                let error = error!(
                    "{} needs {soname}, which its bundle does not hold",
                    self.place.display()
                );
                return Err(error.hint(if vendored.contains(soname) {
                    format!("add `lib/{soname}*` to the bundle's `files`, and check its `exclude`")
                } else {
                    "add it to the bundle, or list it in `system-libs`".to_owned()
                }));
            }
        }
        Ok((folders, required))
    }

    /// Where most libraries of the prefix's `folder` have gone. `dlopen` looks there by name.
    fn new_home(&self, folder: &Path) -> Option<PathBuf> {
        let mut counts: BTreeMap<&Path, usize> = BTreeMap::new();
        for (place, entry) in self.tree.below(&self.entry.bundle) {
            if is_shared_library(place) && files::folder_of(&entry.source.name) == folder {
                *counts.entry(files::folder_of(place)).or_default() += 1;
            }
        }
        let most = counts.into_iter().rev().max_by_key(|(_, count)| *count);
        most.map(|(folder, _)| folder.to_owned())
    }

    /// Keeps what the project has asked for, follows the libraries that have moved, and drops what only the prefix has.
    fn set_runpath(
        &self,
        mut wanted: BTreeSet<PathBuf>,
        prefix: &Path,
        is_vendors: bool,
    ) -> Result<()> {
        let has_libraries = |folder: &Path| {
            let mut places = self.tree.below(folder).map(|(place, _)| place);
            self.is_in_bundle(folder)
                && places.any(|place| files::folder_of(place) == folder && is_shared_library(place))
        };
        let Candidate { owner, name, path } = &self.entry.source;
        let origin = files::resolve(files::folder_of(path))?;
        let (mut kept, mut has_dropped) = (Vec::new(), false);
        for entry in self.elf.runpath_entries() {
            let Some(rest) = below_origin(entry) else {
                // An absolute entry of ours has passed the audit only with a waiver.
                if is_vendors || entry.is_empty() {
                    has_dropped = true;
                } else {
                    kept.push(entry);
                }
                continue;
            };
            let from = |folder: &Path| files::normalise(&folder.join(rest));
            let (now, real) = (from(files::folder_of(self.place)), from(&origin));
            let is_prefixs = real.starts_with(prefix) && (real.exists() || *owner == Owner::Crate);
            let moved = match real.strip_prefix(prefix) {
                Ok(inner) => self.new_home(inner),
                Err(_) => self.new_home(&from(files::folder_of(name))),
            };
            if has_libraries(&now) {
                wanted.insert(now);
            } else if moved.is_some()
                || is_prefixs
                || is_stubs(&now)
                || entry == INSTALLED
                || entry.contains(runpath::PADDING)
            {
                wanted.extend(moved);
                has_dropped = true;
            } else {
                kept.push(entry);
            }
        }
        let searched = self.searched(self.place);
        if !has_dropped && wanted.iter().all(|folder| searched.contains(&Some(folder.clone()))) {
            return Ok(());
        }
        let ours = runpath::entries(self.place, wanted.iter().map(PathBuf::as_path));
        let entries = [ours.as_str()].into_iter().filter(|text| !text.is_empty()).chain(kept);
        let text = Vec::from_iter(entries).join(":");
        runpath::set(&self.tree.root.join(self.place), &mut self.elf.clone(), &text)
    }
}
