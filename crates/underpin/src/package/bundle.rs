//! Chooses a package's files: those of the platform's bundles, or the whole prefix and the binaries.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use glob::Pattern;
use toml::Spanned;
use underpin_base::elf::is_shared_library;
use underpin_base::report::count;
use underpin_base::{Name, Result, error, files, name};
use underpin_engine::install::refuse_private_files;
use underpin_engine::manifest::package::{Bundle, Files};
use underpin_engine::sdk::is_stubs;
use underpin_engine::store::{METADATA, signing};
use underpin_source::ignored::ignored;

use super::part;
use super::tree::{Candidate, Made, Owner, Tree};
use crate::project::Project;

/// Their names mean the prefix even when it has no such folder.
const PREFIX_FOLDERS: [&str; 4] = ["bin", "include", "lib", "share"];

pub(super) fn collect(
    tree: &mut Tree,
    project: &Project<'_>,
    built: &Made<'_>,
    dist: &Path,
) -> Result<()> {
    let manifest = &project.workspace.manifest;
    let mut chosen: BTreeSet<&Name> = BTreeSet::new();
    let mut everything = false;
    for platform in project.selection.platforms(manifest) {
        everything |= platform.bundles.is_empty();
        for bundle in &platform.bundles {
            chosen.insert(manifest.bundle(bundle.get_ref())?);
        }
    }
    if manifest.raw.platform.is_empty() {
        chosen.extend(manifest.raw.bundle.keys());
        everything = chosen.is_empty();
    }

    let mut outputs = project.workspace.outputs();
    outputs.push(dist.to_owned());
    let collector =
        Collector { project, built: sources(&project.workspace.prefix, built), outputs };
    if everything {
        for source in &collector.built {
            tree.add(&source.name, source, Path::new(""))?;
        }
    }
    for name in chosen {
        collector.bundle(tree, name)?;
    }
    if tree.entries.is_empty() {
        let platform = project.selection.platform_name();
        return Err(error!("platform {platform} has nothing to package")
            .hint("give it `deps`, `crates` or `bundles`"));
    }
    finish(tree, project, built)
}

/// Checks the chosen files, and makes their links.
pub(super) fn finish(tree: &mut Tree, project: &Project<'_>, built: &Made<'_>) -> Result<()> {
    for (index, (unit, output)) in built.plan.units.iter().zip(&built.outputs).enumerate() {
        if unit.hashes.folder.is_some() {
            let own = tree.entries.values().filter(|item| item.source.owner == Owner::Dep(index));
            let shipped = BTreeSet::from_iter(own.map(|item| &item.source.name));
            refuse_private_files(
                unit,
                output,
                |path| shipped.contains(path),
                project.workspace.host,
            )
            .map_err(|error| error.about(unit.dep.title()))?;
        }
    }
    relink(tree)?;
    part::classify(tree);
    Ok(())
}

/// The prefix's files, and the crates' binaries as if they were installed there.
pub(super) fn sources(prefix: &Path, built: &Made<'_>) -> Vec<Candidate> {
    let installed = built.outputs.iter().enumerate().flat_map(|(index, output)| {
        // The link to an SDK that is used in place leads to this machine's files.
        let shipped = output.files.keys().filter(move |name| {
            built.plan.units[index].dep.ship
                && !name.starts_with(METADATA)
                && !is_stubs(files::folder_of(name))
        });
        shipped.map(move |name| Candidate {
            owner: Owner::Dep(index),
            name: name.clone(),
            path: prefix.join(name),
        })
    });
    let binaries = built.binaries.iter().map(|path| Candidate {
        owner: Owner::Crate,
        name: Path::new(if is_shared_library(path) { "lib" } else { "bin" })
            .join(files::name_of(path)),
        path: path.clone(),
    });
    installed.chain(binaries).collect()
}

struct Collector<'a> {
    project: &'a Project<'a>,
    built: Vec<Candidate>,
    /// What no wildcard finds in the repository.
    outputs: Vec<PathBuf>,
}

/// A pattern of `exclude` or `modes`.
struct Rule<'a> {
    written: &'a Spanned<String>,
    pattern: Pattern,
    used: bool,
}

impl Rule<'_> {
    /// Without a slash the pattern is for a name, and with one for a whole path.
    fn matches(&mut self, path: &Path) -> bool {
        let found = if self.written.get_ref().contains('/') {
            self.pattern.matches_path_with(path, files::MATCHING)
        } else {
            self.pattern.matches_with(&files::name_of(path), files::MATCHING)
        };
        self.used |= found;
        found
    }
}

impl Collector<'_> {
    fn bundle(&self, tree: &mut Tree, name: &Name) -> Result<()> {
        let project = self.project;
        let manifest = &project.workspace.manifest;
        let bundle: Bundle = project.table(&["bundle", name.as_str()])?;
        let dir = match &bundle.dir {
            Some(dir) => project.folder(dir)?,
            None => name.as_str().into(),
        };
        let rule = |written| {
            let path = files::normalise(Path::new(Spanned::<String>::get_ref(written)));
            Ok(Rule {
                pattern: project.pattern(&path.to_string_lossy(), written)?,
                written,
                used: false,
            })
        };
        let mut excluded: Vec<Rule<'_>> = bundle.exclude.iter().map(rule).collect::<Result<_>>()?;
        let modes = bundle.modes.iter().map(|entry| Ok((rule(&entry.pattern)?, entry.mode.0)));
        let mut modes: Vec<(Rule<'_>, u16)> = modes.collect::<Result<_>>()?;
        let mut mode_of = |path: &Path| {
            let rules = modes.iter_mut();
            rules.fold(None, |last, (rule, mode)| rule.matches(path).then_some(*mode).or(last))
        };

        for files in &bundle.files {
            for (place, source) in self.matches(files)? {
                let paths = || place.ancestors().chain([source.name.as_path()]);
                // Every rule is asked, so that each learns whether it is in use.
                let verdicts =
                    excluded.iter_mut().map(|rule| paths().any(|path| rule.matches(path)));
                if verdicts.max() == Some(true) {
                    continue;
                }
                let entry = manifest.at(&files.from, tree.add(&dir.join(&place), &source, &dir))?;
                if let (Some(mode), None) = (mode_of(&place), &entry.link) {
                    entry.mode = mode;
                }
                for folder in place.ancestors().skip(1) {
                    // Whoever may read a folder may enter it, and its owner can always empty it.
                    let mode = mode_of(folder).map(|mode| mode | (mode & 0o444) >> 2 | 0o700);
                    let folder = files::normalise(&dir.join(folder));
                    tree.folder_modes.extend(mode.map(|mode| (folder, mode)));
                }
            }
        }
        // Not an error, because the files that such a rule is for may come with an option.
        let rules = excluded.iter().chain(modes.iter().map(|(rule, _)| rule));
        for rule in rules.filter(|rule| !rule.used) {
            let text = format!("bundle {name}: the rule for `{}` applies to no file", rule.written);
            project.workspace.reporter.warn(text);
        }
        Ok(())
    }

    /// Each file that `from` names, with its place in the bundle.
    fn matches(&self, Files { from, to, optional }: &Files) -> Result<Vec<(PathBuf, Candidate)>> {
        let project = self.project;
        let manifest = &project.workspace.manifest;
        let path = files::normalise(Path::new(from.get_ref()));
        if path.is_absolute() || path.file_name().is_none() {
            let message =
                format!("`{from}` must be a relative path, in the prefix or the repository");
            return manifest.refuse(from, message);
        }
        let pattern = project.pattern(&path.to_string_lossy(), from)?;
        let steps = path.iter().map(|step| project.pattern(&step.to_string_lossy(), from));
        let steps: Vec<Pattern> = steps.collect::<Result<_>>()?;
        let base: PathBuf = files::folder_of(&path)
            .iter()
            .take_while(|step| !step.to_string_lossy().contains(['*', '?', '[']))
            .collect();
        let to = match to {
            Some(to) => project.folder(to)?,
            None => base.iter().filter(|step| *step != "..").collect(),
        };

        let tops = self.built.iter().filter_map(|source| source.name.iter().next()?.to_str());
        let in_prefix = !from.get_ref().starts_with("./")
            && tops.chain(PREFIX_FOLDERS).any(|top| steps[0].matches(top));
        let candidates =
            if in_prefix { self.built.clone() } else { self.repository(&base, &steps)? };
        let found = candidates.iter().filter_map(|source| {
            let inner = source.name.strip_prefix(&base).ok()?;
            let mut paths = source.name.ancestors().take(inner.iter().count());
            let is_named = paths.any(|path| pattern.matches_path_with(path, files::MATCHING));
            is_named.then(|| (to.join(inner), source.clone()))
        });
        let mut found: Vec<(PathBuf, Candidate)> = found.collect();
        if !in_prefix {
            // The longest part without a wildcard is what the manifest has named.
            let named = if from.get_ref().contains(['*', '?', '[']) { &base } else { &path };
            self.leave_out_private(&mut found, &files::normalise(&manifest.folder().join(named)))?;
        }
        if !found.is_empty() || *optional {
            return Ok(found);
        }
        let error = if in_prefix {
            let near = candidates.iter().filter(|source| source.name.starts_with(&base));
            let names = near.map(|source| source.name.to_string_lossy());
            name::unknown("file", from.get_ref(), names)
                .retitled(format!(
                    "`{from}` matches nothing in the prefix or among the crates' binaries"
                ))
                .hint(format!("for a file of the repository, write `./{from}`"))
        } else {
            error!("`{from}` matches nothing in the repository")
                .detail(format!(
                    "looked in {}",
                    files::normalise(&manifest.folder().join(base)).display()
                ))
                .hint("a path in the prefix starts with `lib`, `bin`, `include` or `share`")
        };
        manifest.at(from, Err(error))
    }

    /// Takes out what git ignores below `named`, and refuses a signing key.
    fn leave_out_private(&self, found: &mut Vec<(PathBuf, Candidate)>, named: &Path) -> Result<()> {
        let workspace = self.project.workspace;
        let paths =
            found.iter().map(|(_, source)| source.path.as_path()).filter(|path| *path != named);
        let private = BTreeSet::from_iter(
            ignored(named, paths, workspace.host)?.into_iter().map(Path::to_owned),
        );
        if let Some(first) = private.first() {
            workspace.reporter.note(format!(
                "left out {} that git ignores, such as {}; a `from` with a file's own name takes it",
                count(private.len(), "file", "files"),
                workspace.show(first)
            ));
        }
        found.retain(|(_, source)| !private.contains(&source.path));
        found.iter().try_for_each(|(_, source)| signing::refuse_key(&source.path, &source.name))
    }

    /// The repository's files below `base`, in the folders that a pattern of these steps can reach.
    fn repository(&self, base: &Path, steps: &[Pattern]) -> Result<Vec<Candidate>> {
        let root = files::normalise(&self.project.workspace.manifest.folder().join(base));
        if !root.is_dir() {
            return Ok(Vec::new());
        }
        let skip = |folder: &Path| {
            let name = base.join(files::relative(&root, folder));
            let mut pairs = steps.iter().take_while(|step| step.as_str() != "**").zip(&name);
            folder.ends_with(".git")
                || self.outputs.iter().any(|output| output == folder)
                || pairs.any(|(step, part)| !step.matches_path(part.as_ref()))
        };
        let mut listing = files::list(&root, skip)?;
        listing.retain(|path| !path.ends_with(".git"));
        let sources = listing.into_iter().map(|path| Candidate {
            owner: Owner::Repository,
            name: base.join(&path),
            path: root.join(path),
        });
        Ok(sources.collect())
    }
}

/// Points each link at the place that its target has in the same bundle.
fn relink(tree: &mut Tree) -> Result<()> {
    let mut moved = BTreeMap::new();
    for (place, entry) in &tree.entries {
        let Some(target) = &entry.link else { continue };
        let beside = |path: &Path| files::normalise(&files::folder_of(path).join(target));
        let (wanted, unmoved) = (beside(&entry.source.path), beside(place));
        let mut there = tree.below(&unmoved);
        if unmoved.starts_with(&entry.bundle)
            && target.is_relative()
            && there.any(|(_, other)| other.source.path.starts_with(&wanted))
        {
            continue;
        }
        let copies = tree.below(&entry.bundle).filter(|(_, other)| other.source.path == wanted);
        let ways = copies.map(|(copy, _)| files::relative(files::folder_of(place), copy));
        let way = ways.min_by_key(|way| way.iter().count()).ok_or_else(|| {
            error!(
                "{} is a link to {}, which its bundle does not hold",
                place.display(),
                target.display()
            )
            .hint("links stay links: take the whole chain, as `lib/libNAME.so*` does")
        })?;
        moved.insert(place.clone(), way);
    }
    for (place, entry) in &mut tree.entries {
        entry.link = moved.remove(place).or(entry.link.take());
        if let Some(target) = &entry.link {
            files::link(target, &tree.root.join(place))?;
        }
    }
    match tree.entries.keys().find(|place| !tree.root.join(place).exists()) {
        Some(place) => Err(error!("the link {} leads nowhere", place.display())),
        None => Ok(()),
    }
}
