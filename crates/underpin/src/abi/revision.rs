//! The dependencies as the manifest had them at a git revision.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use underpin_base::{Result, error, files, process};
use underpin_engine::fetch::{PatchFile, Source};
use underpin_engine::install::BuildOptions;
use underpin_engine::manifest::Manifest;
use underpin_engine::plan::{Selection, declare_with_tools};
use underpin_engine::store::Artifact;
use underpin_source::Place;

use crate::workspace::Workspace;

pub(crate) struct Revision {
    git: PathBuf,
    /// The top of the checkout.
    top: PathBuf,
    commit: String,
}

/// The artifacts stay in the cache while this lives.
pub(crate) struct Past<'a> {
    pub(crate) artifacts: Vec<Artifact>,
    _workspace: Workspace<'a>,
}

impl Revision {
    /// In the repository that holds the manifest.
    pub(crate) fn find(workspace: &Workspace<'_>, typed: &str) -> Result<Self> {
        let git = workspace.host.require("git", "git")?;
        let mut this =
            Self { git, top: workspace.manifest.folder().to_owned(), commit: String::new() };
        let top = process::text(this.git(&this.top).args(["rev-parse", "--show-toplevel"]))?;
        this.top = files::resolve(top.as_ref())?;
        let named = format!("{typed}^{{commit}}");
        this.commit = process::text(this.git(&this.top).args([
            "rev-parse",
            "--verify",
            "--end-of-options",
            &named,
        ]))?;
        Ok(this)
    }

    /// Takes each dependency from a cache, or else builds it. The checkout and the prefix are not touched.
    pub(crate) fn install<'a>(
        &self,
        now: &Workspace<'a>,
        options: &BuildOptions,
    ) -> Result<Past<'a>> {
        let scratch = now.cache.scratch()?;
        let copy_of =
            |path: &Path| scratch.path().join("root").join(path.strip_prefix("/").unwrap_or(path));
        self.export(&self.top, &self.commit, &copy_of(&self.top), &scratch.path().join("index"))?;
        let manifest = copy_of(&now.manifest.document.path);
        if !manifest.is_file() {
            let shown = now.show(&now.manifest.document.path);
            return Err(error!("it has no {shown}")
                .hint("name a later revision, or a folder that holds the old libraries"));
        }
        let mut links = Vec::new();
        for path in self.outside_git(&now.outputs())? {
            let link = copy_of(&path);
            if fs_err::symlink_metadata(&link).is_err()
                && !link.ancestors().any(Path::is_symlink)
                && files::link(&path, &link).is_ok()
            {
                links.push(link);
            }
        }

        // This machine's settings hold for both sides, but for its overrides of sources.
        let mut past = Workspace::open(now.host, now.reporter, now.settings)?;
        past.manifest = Manifest::read(&manifest)?;
        past.local.overrides.clear();
        for mirror in &past.manifest.raw.project.mirrors.0 {
            let place = Place::parse(past.manifest.folder(), mirror)?;
            past.mirrors.extend((!now.mirrors.contains(&place)).then_some(place));
        }
        if !past.manifest.is_whole() {
            past.manifest = past.with_includes(&past.manifest)?;
        }
        let selection = select(&past)?;
        let (mut read, inside) = (
            BTreeSet::from_iter(past.manifest.also_read().into_keys()),
            files::resolve(scratch.path())?,
        );
        for dep in declare_with_tools(&past.manifest, &selection)? {
            for patch in dep.source.iter().flat_map(|source| &source.patches) {
                if let PatchFile::Local(file) = &patch.file {
                    read.insert(file.clone());
                }
            }
            match dep.source.as_ref().map(|patched| &patched.source) {
                Some(Source::Folder(folder)) if folder.starts_with(scratch.path()) => links
                    .iter()
                    .filter(|link| link.starts_with(folder))
                    .try_for_each(|link| files::remove(link))?,
                Some(Source::Folder(folder)) => now.reporter.warn(format!(
                    "{}: the revision does not have {}, so both sides use it as it is now",
                    dep.name,
                    now.show(folder)
                )),
                _ => {}
            }
        }
        for file in read {
            if let Ok(real) = files::resolve(&file)
                && !real.starts_with(&inside)
            {
                now.reporter.warn(format!(
                    "the revision does not have {}, so both sides use it as it is now",
                    now.show(&real)
                ));
            }
        }
        let plan = past.plan(selection)?;
        let outcomes = past.installer(&plan, options).run(None)?;
        Ok(Past {
            artifacts: outcomes.into_iter().map(|outcome| outcome.artifact).collect(),
            _workspace: past,
        })
    }

    fn git(&self, folder: &Path) -> Command {
        let mut command = Command::new(&self.git);
        // A hook that runs us passes down the repository that it belongs to.
        for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
            command.env_remove(name);
        }
        command.current_dir(folder);
        command
    }

    /// Writes the files as a checkout would, so that they have the keys that a checkout's had.
    fn export(&self, repository: &Path, commit: &str, to: &Path, index: &Path) -> Result<()> {
        fs_err::create_dir_all(to)?;
        files::remove(index)?;
        let git = || {
            let mut git = self.git(repository);
            git.env("GIT_INDEX_FILE", index).args([
                "-c",
                "core.splitIndex=false",
                "-c",
                "core.sparseCheckout=false",
            ]);
            git
        };
        process::text(git().args(["read-tree", "--no-recurse-submodules", commit]))?;
        let mut prefix = OsStr::new("--prefix=").to_owned();
        prefix.push(to.join(""));
        process::text(git().args(["checkout-index", "--all"]).arg(prefix))?;
        let entries = process::text(git().args(["ls-tree", "-r", "-z", commit]))?;
        let submodules = entries
            .split('\0')
            .filter_map(|entry| entry.strip_prefix("160000 commit ")?.split_once('\t'));
        for (commit, path) in
            submodules.filter(|(_, path)| repository.join(path).join(".git").exists())
        {
            let exported = self.export(&repository.join(path), commit, &to.join(path), index);
            exported.map_err(|error| error.about(format!("the submodule {path}")))?;
        }
        Ok(())
    }

    /// What a manifest can name although git does not have it: untracked files, and all that lies around the checkout.
    fn outside_git(&self, outputs: &[PathBuf]) -> Result<BTreeSet<PathBuf>> {
        let mut git = self.git(&self.top);
        let listed = process::output(
            git.args(["ls-files", "--others", "--directory", "-z"]),
            Stdio::null(),
        )?;
        let untracked = listed.split(|byte| *byte == 0).filter(|name| !name.is_empty());
        let untracked =
            untracked.map(|name| files::normalise(&self.top.join(OsStr::from_bytes(name))));
        let around = self.top.ancestors().skip(1).flat_map(std::fs::read_dir).flatten().flatten();
        Ok(untracked
            .chain(around.map(|entry| entry.path()))
            .filter(|path| !outputs.contains(path))
            .collect())
    }
}

/// The same request, without the dependencies and options that came later.
fn select(past: &Workspace<'_>) -> Result<Selection> {
    let mut request = past.settings.request.clone();
    request.options.retain(|typed| past.manifest.option(typed).is_ok());
    request.deps.retain(|typed| past.manifest.dep(typed).is_ok());
    let mut selection = past.select(&request)?;
    if request.deps.is_empty() && !past.settings.request.deps.is_empty() {
        selection.roots.clear();
    }
    Ok(selection)
}
