//! `fetch`: downloads the sources of every variant, and can write them as a mirror.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use underpin_base::report::count;
use underpin_base::{Error, Result, Sha256, Target, files};
use underpin_engine::cache::Cache;
use underpin_engine::fetch::Source;
use underpin_engine::manifest::ALL;
use underpin_engine::pins::ToolchainLock;
use underpin_engine::plan::{self, Declared, Request, declare_with_tools};
use underpin_source::{Pinned, Place};

use crate::scaffold::{Scaffold, Xtask, pin};
use crate::workspace::Workspace;

pub(crate) fn run(workspace: &Workspace<'_>, to: Option<&Path>) -> Result<()> {
    let mut fetch = Fetch { workspace, seen: BTreeSet::new(), files: BTreeMap::new() };
    let (mut errors, mut pinned) = (Vec::new(), false);
    for (request, target) in variants(workspace) {
        let selection = plan::Selection::new(&workspace.manifest, &request, target)?;
        pinned |= selection.pinned;
        for dep in declare_with_tools(&workspace.manifest, &selection)? {
            // One source out of reach is no reason to leave the others.
            errors.extend(fetch.dep(&dep).err().map(|error| error.about(dep.title())));
        }
    }
    for file in workspace.manifest.pinned_includes() {
        let found =
            workspace.fetcher().file(file, &workspace.reporter.task("include".to_owned()))?;
        fetch.files.insert(found.path().to_owned(), file.file_name());
    }
    for target in Target::all().filter(|_| pinned) {
        errors.extend(fetch.toolchain(target).err());
    }
    if to.is_some() && workspace.settings.request.deps.is_empty() {
        errors.extend(fetch.underpin().err().map(|error| error.about("underpin itself")));
    }
    let total = count(fetch.files.len(), "file", "files");
    match to {
        Some(folder) => {
            fetch.write_mirror(folder)?;
            workspace.reporter.note(format!("{total} in the mirror {}", folder.display()));
        }
        None => workspace.reporter.note(format!("{total} on this machine")),
    }
    workspace.reporter.conclude(errors)
}

/// Every choice that the command line leaves open: each product, platform and
/// architecture, with the default options and with each set that an override asks for.
pub(super) fn variants(workspace: &Workspace<'_>) -> Vec<(Request, Target)> {
    let (raw, asked) = (&workspace.manifest.raw, &workspace.settings.request);
    let open = |chosen: &Option<String>, all: Vec<String>| -> Vec<Option<String>> {
        std::iter::once(chosen.clone())
            .chain(all.into_iter().filter(|_| chosen.is_none()).map(Some))
            .collect()
    };
    let products = open(
        &asked.product,
        raw.project.products.iter().skip(1).map(ToString::to_string).collect(),
    );
    let platforms = open(
        &asked.platform,
        raw.platform.keys().map(ToString::to_string).chain([ALL.to_owned()]).collect(),
    );
    let overrides = raw.deps.values().flat_map(|dep| &dep.overrides);
    let conditions = overrides
        .map(|entry| &entry.get_ref().when)
        .chain(workspace.manifest.toolchain().map(|table| &table.when));
    let conditions: Vec<_> = conditions.flatten().map(toml::Spanned::get_ref).collect();
    let mut options: BTreeSet<Vec<String>> =
        conditions.iter().map(|when| when.option.0.clone()).collect();
    options.insert(Vec::new());
    let mut targets = vec![workspace.target];
    if workspace.settings.target.is_none() {
        targets.extend(Target::all().filter(|target| {
            conditions.iter().any(|when| when.arch.0.iter().any(|arch| arch == target.arch.name))
        }));
    }
    let mut variants = Vec::new();
    for product in &products {
        for platform in &platforms {
            for set in &options {
                let request = Request {
                    deps: asked.deps.clone(),
                    platform: platform.clone(),
                    product: product.clone(),
                    options: [&set[..], &asked.options].concat(),
                    host_toolchain: asked.host_toolchain,
                    ..Request::default()
                };
                variants.extend(targets.iter().map(|target| (request.clone(), *target)));
            }
        }
    }
    variants
}

struct Fetch<'a> {
    workspace: &'a Workspace<'a>,
    seen: BTreeSet<String>,
    /// Each file on this machine, with the name for it in a mirror.
    files: BTreeMap<PathBuf, String>,
}

impl Fetch<'_> {
    fn dep(&mut self, dep: &Declared) -> Result<()> {
        let (fetcher, task) = (self.workspace.fetcher(), self.workspace.reporter.task(dep.title()));
        if let Some(spec) = dep.conda().filter(|spec| self.seen.insert(spec.conda.join(" "))) {
            for (pinned, file) in self.workspace.planner()?.pinned_sdk(spec)?.files(&fetcher)? {
                self.files.insert(file.path().to_owned(), pinned.file_name());
            }
        }
        let Some(source) = &dep.source else { return Ok(()) };
        if let Source::Git(commit) = &source.source
            && self.seen.insert(commit.id.clone())
        {
            let packs = fetcher.checkout(commit, &task)?.packs;
            self.files.extend(packs.iter().map(|pack| (pack.clone(), files::name_of(pack))));
        }
        for file in source.pinned_files() {
            if self.seen.insert(file.sha256.to_string()) {
                self.files.insert(fetcher.file(file, &task)?.path().to_owned(), file.file_name());
            }
        }
        Ok(())
    }

    /// Without `--target`, it takes each toolchain that is pinned. Tools are built with that of the host.
    fn toolchain(&mut self, target: Target) -> Result<()> {
        let Workspace { manifest, settings, .. } = self.workspace;
        let is_pinned = ToolchainLock::read(manifest)?
            .is_some_and(|lock| matches!(lock.record(target), Ok(Some(_))));
        let has_tools =
            !target.is_cross() && manifest.raw.deps.values().any(|dep| !dep.tools.is_empty());
        if target == self.workspace.target || has_tools || is_pinned && settings.target.is_none() {
            let files = self.workspace.planner()?.pins(target)?.files(&self.workspace.fetcher())?;
            self.files.extend(
                files
                    .into_iter()
                    .map(|(pinned, file)| (file.path().to_owned(), pinned.file_name())),
            );
        }
        Ok(())
    }

    /// The binaries that the xtask pins, which a machine without a network cannot compile.
    fn underpin(&mut self) -> Result<()> {
        let Workspace { cargo, host, reporter, .. } = self.workspace;
        let Xtask::Pinned(_, pin) = Scaffold::open(&cargo.root)?.xtask()? else { return Ok(()) };
        let left_out = |why: &str| {
            reporter.warn(Error::new(format!("underpin itself is not in the mirror: {why}")).hint(
                "`init --repin --release URL` pins a release, and `underpin init --repin` that program",
            ));
        };
        if !pin.is_prebuilt() {
            left_out("the xtask pins no binary");
        }
        for (target, hash, places) in pin.binaries()? {
            let cached = Place::Local(pin::cached(&Cache::find(host, None)?, hash));
            let is_published = !places.is_empty();
            let pinned = Pinned::new([vec![cached], places].concat(), hash, None)?;
            match self
                .workspace
                .fetcher()
                .file(&pinned, &reporter.task(format!("underpin for {target}")))
            {
                Ok(file) => _ = self.files.insert(file.path().to_owned(), pin::mirror_name(hash)),
                Err(error) if is_published => return Err(error),
                // Somebody has pinned a program that only their own machine has.
                Err(_) => left_out(&format!("this machine lacks the pinned binary for {target}")),
            }
        }
        Ok(())
    }

    /// Never overwrites another source: where its name is taken, a file goes in under its hash.
    fn write_mirror(&self, folder: &Path) -> Result<()> {
        fs_err::create_dir_all(folder).map_err(Error::from)?;
        let digests = &self.workspace.digests;
        for (file, name) in &self.files {
            let hash: Sha256 = digests.of(file)?;
            let holds = |place: &Path| digests.of(place).is_ok_and(|found| found == hash);
            let mut place = folder.join(name);
            // A pack's name is its commit id, so a different file of that name is an older or a damaged copy.
            if place.exists() && !holds(&place) && !name.ends_with(".pack") {
                place = folder.join(hash.to_string());
            }
            if !holds(&place) {
                files::replace(&place, fs_err::File::open(file)?)?;
            }
        }
        Ok(())
    }
}
