//! `update`: pins another version of a dependency, and says what becomes of its patches.

use clap::Args;
use toml::Spanned;
use underpin_base::digests::changed_during_run;
use underpin_base::{Error, Result, Sha256, Task, bail, error};
use underpin_engine::fetch::{PatchedSource, Source, edit_hint};
use underpin_engine::install::lock_file;
use underpin_engine::manifest::{Manifest, raw};
use underpin_engine::plan::{Declared, Request, Selection, declare};
use underpin_source::Pinned;
use underpin_source::patch::{self, Applicability};

use super::add::Address;
use crate::workspace::Workspace;

#[derive(Debug, Args)]
pub(crate) struct UpdateFlags {
    /// The dependency
    dep: String,
    /// The version to pin
    #[arg(value_parser = super::add::version)]
    version: String,
    /// The URL or path of the new archive [default: the manifest's, with this version]
    #[arg(long)]
    url: Option<String>,
    /// The hash that the archive must have [default: that of what arrives]
    #[arg(long, value_name = "HASH")]
    sha256: Option<Sha256>,
    /// The full commit id, for a git source
    #[arg(long, value_name = "COMMIT")]
    rev: Option<String>,
}

type Keys = Vec<(&'static str, String)>;

struct Update<'a> {
    workspace: &'a Workspace<'a>,
    options: &'a UpdateFlags,
    selection: Selection,
    old: Declared,
    entry: Option<usize>,
}

pub(crate) fn run(workspace: &Workspace<'_>, options: &UpdateFlags) -> Result<()> {
    let manifest = &workspace.manifest;
    let selection = workspace.select(&Request {
        deps: vec![options.dep.clone()],
        ..workspace.settings.request.clone()
    })?;
    let old = evaluate(manifest, &selection)?;
    let entry = pinning_override(manifest, &selection, &old);
    let update = Update { workspace, options, selection, old, entry };
    let title = format!("{} {}", options.dep, options.version);
    let task = workspace.reporter.task(title.clone());
    let (keys, verdicts) = update.prepare(&task).map_err(|error| error.about(title))?;
    workspace.change(|changes| manifest.edit(changes, |now| update.applied_to(now, &keys)))?;
    drop(task);
    update.report(verdicts)
}

fn evaluate(manifest: &Manifest, selection: &Selection) -> Result<Declared> {
    let last = declare(manifest, selection)?.pop();
    last.ok_or_else(|| Error::new("no dependency is selected"))
}

fn overrides<'a>(manifest: &'a Manifest, dep: &Declared) -> &'a [Spanned<raw::Dep>] {
    manifest.raw.deps.get(&dep.name).map_or(&[], |dep| &dep.overrides)
}

/// The position of the override that pins the source, if the base entry does not.
fn pinning_override(manifest: &Manifest, selection: &Selection, dep: &Declared) -> Option<usize> {
    overrides(manifest, dep).iter().map(Spanned::get_ref).rposition(|entry| {
        let mut when = entry.when.iter();
        when.any(|when| selection.meets(manifest, when.get_ref(), selection.platform_name()))
            && (entry.version.is_some() || pins_source(entry))
    })
}

fn pins_source(entry: &raw::Dep) -> bool {
    entry.sha256.is_some() || entry.rev.is_some()
}

impl Update<'_> {
    /// The keys to set, and each patch's fate. Nothing of the user's is written.
    fn prepare(&self, task: &Task<'_>) -> Result<(Keys, Vec<(String, Applicability)>)> {
        let UpdateFlags { url, rev, .. } = self.options;
        let version = Some(self.options.version.clone()).filter(|new| new != self.old.version());
        let mut keys = Keys::from_iter(version.map(|new| ("version", new)));
        let has_archive_flags = url.is_some() || self.options.sha256.is_some();
        match (self.old.source.as_ref().map(|old| &old.source), rev) {
            (Some(Source::Archive(old)), None) => self.pin_archive(old, &mut keys, task)?,
            (Some(Source::Git(_)), Some(rev)) if !has_archive_flags => {
                keys.push(("rev", rev.clone()))
            }
            (Some(Source::Archive(_)), _) => {
                return Err(Error::new("--rev is for a git source, and this is an archive").usage());
            }
            (Some(Source::Git(_)), _) => {
                return Err(Error::new("a git source is pinned by its commit")
                    .hint("give the full commit id with --rev")
                    .usage());
            }
            _ => bail!("only a `url` or a `git` source has a pin"),
        }
        let dep = self.with(&keys)?;
        let source = dep.source.ok_or_else(|| Error::new("the source is no longer pinned"))?;
        if let (Source::Archive(pinned), Some(_)) = (&source.source, self.options.sha256) {
            self.workspace.fetcher().check_typed_version(pinned, task)?;
        }
        let fetched = self.workspace.fetcher().source(&source, None, task)?;
        let scratch = self.workspace.cache.scratch()?;
        let tree = scratch.path().join("tree");
        fetched.pristine.unpack(&tree, task)?;
        let mut verdicts = Vec::new();
        for loaded in &fetched.patches {
            let name = &loaded.patch.name;
            let verdict = patch::try_on(&tree, name, &loaded.bytes, loaded.patch.options)?;
            verdicts.push((name.clone(), verdict));
        }
        Ok((keys, verdicts))
    }

    /// The manifest may have been edited during the download. That is kept, unless it has moved this pin.
    fn applied_to(&self, now: &Manifest, keys: &Keys) -> Result<String> {
        let pin = |dep: &Declared| {
            format!("{} {:?}", dep.version(), dep.source.as_ref().map(|patched| &patched.source))
        };
        now.dep(self.old.name.as_str())?;
        let dep = evaluate(now, &self.selection)?;
        if pin(&dep) != pin(&self.old) || pinning_override(now, &self.selection, &dep) != self.entry
        {
            return Err(changed_during_run(format!("the pin of {}", dep.name)));
        }
        now.with_keys(&dep.name, self.entry, keys)
    }

    fn pin_archive(&self, old: &Pinned, keys: &mut Keys, task: &Task<'_>) -> Result<()> {
        let UpdateFlags { version, url, .. } = self.options;
        if let Some(url) = url {
            let address = Address::read(self.workspace, url, Some(version))?;
            keys.push(("url", address.template(version)?));
            // The new address may spell its tag differently. A purl that names another package is the user's choice.
            let package = |purl: &str| purl.split('@').next().map(str::to_ascii_lowercase);
            let old = self.old.settings(&self.workspace.manifest)?.purl;
            let new = address
                .purl(version)
                .filter(|new| old.as_deref().is_some_and(|old| package(old) == package(new)));
            keys.extend(new.map(|purl| ("purl", purl)));
        }
        // The new address is needed to learn the new hash, so the old one stands in.
        let trial = [&keys[..], &[("sha256", old.sha256.to_string())]].concat();
        let Some(PatchedSource { source: Source::Archive(new), .. }) = self.with(&trial)?.source
        else {
            bail!("the source is no longer an archive");
        };
        let same_version = version == self.old.version();
        let (places, stale): (Vec<_>, Vec<_>) = (new.places.into_iter())
            .partition(|place| same_version || url.is_some() || !old.places.contains(place));
        let sha256 = match self.options.sha256 {
            Some(sha256) => sha256,
            None if places.is_empty() => {
                return Err(Error::new("its `url` has no `{version}` in it")
                    .hint("name the new archive with --url"));
            }
            None => (self.workspace.fetcher()).pin(&places, new.token_env.as_deref(), task)?,
        };
        if same_version && sha256 != old.sha256 && url.is_none() && self.options.sha256.is_none() {
            return Err(Error::new("the archive has changed since it was pinned")
                .detail(format!("pinned {}\nfound  {sha256}", old.sha256))
                .hint("if that is expected, give the new hash with --sha256"));
        }
        for place in stale {
            task.warn(format!("{place} has no `{{version}}`, and stays as it is"));
        }
        keys.push(("sha256", sha256.to_string()));
        Ok(())
    }

    /// The dependency as it is with these keys set.
    fn with(&self, keys: &Keys) -> Result<Declared> {
        let manifest = &self.workspace.manifest;
        let text = manifest.with_keys(&self.old.name, self.entry, keys)?;
        let changed = manifest.with_text(&text)?;
        let dep = evaluate(&changed, &self.selection)?;
        if dep.version() != self.options.version {
            return Err(Error::new("a platform's override has its own version")
                .hint("choose the platform to update with --platform"));
        }
        Ok(dep)
    }

    fn report(&self, verdicts: Vec<(String, Applicability)>) -> Result<()> {
        let Workspace { reporter, manifest, .. } = self.workspace;
        let (name, command) = (&self.old.name, self.workspace.host.command);
        let place = (self.entry).map_or(String::new(), |at| format!(", in override {}", at + 1));
        reporter.data(format!("{} -> {}{place}", self.old.title(), self.options.version))?;
        let mut problems = Vec::new();
        for (patch, verdict) in verdicts {
            let fate = match verdict {
                Applicability::Applies => "applies",
                Applicability::Moved => "applies, at other lines",
                Applicability::Upstream => {
                    let error = error!("{name} does not build while it has {patch}");
                    problems.push(error.hint("take it out of the patches"));
                    "is upstream now"
                }
                Applicability::Conflicts(error) => {
                    problems.push(error.hint(edit_hint(self.workspace.host, name)));
                    "conflicts"
                }
            };
            reporter.data(format!("  {patch} {fate}"))?;
        }
        for (at, entry) in overrides(manifest, &self.old).iter().map(Spanned::get_ref).enumerate() {
            if self.entry.is_none() && entry.version.is_none() && pins_source(entry) {
                let message =
                    format!("override {} inherits the version, and keeps its old pin", at + 1);
                problems.push(
                    Error::new(message).hint("select it, and update again with --sha256 or --rev"),
                );
            }
        }
        problems.iter().for_each(|problem| reporter.warn(problem));
        reporter.note(format!(
            "`{command} abi --against HEAD` says whether the new version breaks existing programs"
        ));
        if manifest.folder().join(lock_file::FILE_NAME).exists() {
            reporter.note(format!("`{command} lock` brings the lock file up to date"));
        }
        Ok(())
    }
}
