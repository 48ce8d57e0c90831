//! `audit`: the prefix, or any files and folders.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::json;
use underpin_base::listing::Content;
use underpin_base::report::count;
use underpin_base::{Host, Reporter, Result, Sha256, Target, bail, error, files};
use underpin_engine::audit::{self, Audit, FileReport, table};
use underpin_engine::install::Prefix;
use underpin_engine::install::prefix::Installed;
use underpin_engine::manifest::Policy;
use underpin_engine::store::METADATA;

use crate::workspace::{Settings, Workspace};

/// What applies to every file. Named paths can be audited where there is no manifest.
struct Context {
    policy: Option<Policy>,
    target: Target,
    private_paths: Vec<PathBuf>,
}

pub(crate) fn run(
    host: &Host,
    reporter: &Reporter,
    settings: &Settings,
    paths: &[PathBuf],
    json: bool,
) -> Result<()> {
    let mut context =
        Context { policy: None, target: settings.target()?, private_paths: Vec::new() };
    let mut reports = Vec::new();
    if paths.is_empty() || settings.find_manifest(host).is_some() {
        let workspace = Workspace::open(host, reporter, settings)?;
        context.policy = Some(workspace.manifest.raw.audit.policy());
        context.private_paths = workspace.private_paths();
        if paths.is_empty() {
            if !Prefix::is_at(&workspace.prefix) {
                return Err(error!("there is no prefix in {}", workspace.show(&workspace.prefix))
                    .hint(format!(
                        "run `{} deps` first, or name the files to audit",
                        host.command
                    )));
            }
            reports = context.folder(&workspace.prefix, Path::new(""))?;
        }
    }
    for path in paths {
        let found = if fs_err::metadata(path)?.is_dir() {
            context.folder(&files::resolve(path)?, path)?
        } else {
            vec![context.file(path)?]
        };
        if !found.iter().any(|report| report.binary) {
            bail!("{} is not an ELF file, and holds none", path.display());
        }
        reports.extend(found);
    }

    let failed = reports.iter().filter(|report| report.failures().next().is_some()).count();
    if json {
        reporter.json(&json!({"passed": failed == 0, "files": reports}))?;
    } else {
        reporter.data(table::render(&reports, reporter.width()))?;
    }
    let total = count(reports.len(), "file", "files");
    if failed > 0 {
        bail!("{failed} of {total} failed the audit");
    }
    reporter.note(format!("{total} passed the audit"));
    Ok(())
}

impl Context {
    fn audit<'a>(&'a self, policy: &'a Policy, provided: &'a BTreeSet<String>) -> Audit<'a> {
        Audit { policy, target: self.target, provided, private_paths: &self.private_paths }
    }

    /// A file in a prefix is checked with what the receipt knows of it.
    fn file(&self, path: &Path) -> Result<FileReport> {
        let real = files::resolve(path)?;
        if !real.is_file() {
            bail!("{} is not a file or a folder", path.display());
        }
        let mut report = match real.ancestors().find(|folder| Prefix::is_at(folder)) {
            Some(root) => self.members(root, vec![files::relative(root, &real)])?.swap_remove(0),
            None => {
                let policy = self.policy.clone().unwrap_or_default();
                self.audit(&policy, &BTreeSet::new()).file(&real, path, None)?
            }
        };
        report.path = path.display().to_string();
        Ok(report)
    }

    fn folder(&self, root: &Path, shown: &Path) -> Result<Vec<FileReport>> {
        let base = root.ancestors().find(|folder| Prefix::is_at(folder)).unwrap_or(root);
        let inner = files::relative(base, root);
        let mut listing = files::list(root, |folder| folder.ends_with(METADATA))?;
        listing.retain(|path| root.join(path).is_file() || root.join(path).is_symlink());
        if base == root && Prefix::is_at(root) {
            let deps = Prefix::open(root)?
                .receipt
                .into_iter()
                .flat_map(|receipt| receipt.deps.into_values());
            listing.extend(deps.filter_map(|dep| dep.output.sdk).flat_map(|sdk| sdk.files));
        }
        let mut reports =
            self.members(base, listing.iter().map(|path| inner.join(path)).collect())?;
        for (report, path) in reports.iter_mut().zip(&listing) {
            report.path = shown.join(path).display().to_string();
        }
        Ok(reports)
    }

    fn members(&self, root: &Path, listing: Vec<PathBuf>) -> Result<Vec<FileReport>> {
        let receipt = if Prefix::is_at(root) { Prefix::open(root)?.receipt } else { None };
        let deps: Vec<_> = receipt.iter().flat_map(|receipt| receipt.deps.values()).collect();
        let target =
            receipt.as_ref().map_or(Ok(self.target), |receipt| Target::parse(&receipt.target))?;
        let mut provided = audit::provided_by(deps.iter().map(|dep| &dep.output));
        let on_disk: BTreeSet<String> = files::list(root, |_| false)?
            .iter()
            .filter(|path| root.join(path).exists())
            .map(|path| files::name_of(path))
            .collect();
        let sdks = || deps.iter().filter_map(|dep| dep.output.sdk.as_ref());
        provided
            .retain(|name| on_disk.contains(name) || sdks().any(|sdk| sdk.names.contains(name)));

        let mut reports = Vec::new();
        for path in &listing {
            let in_place = |dep: &Installed| {
                dep.output.sdk.as_ref().is_some_and(|sdk| sdk.files.contains(path))
            };
            let owner =
                deps.iter().find(|dep| dep.output.files.contains_key(path) || in_place(dep));
            let mut policy = owner.map(|dep| dep.policy.clone()).unwrap_or_default();
            if let Some(current) = &self.policy {
                policy.max_glibc.clone_from(&current.max_glibc);
                policy.system_libs.extend(current.system_libs.clone());
                policy.waivers.extend(current.waivers.clone());
            }
            // The recorded commands say nothing about a file that has been replaced since.
            let content = Content::read(&root.join(path), Sha256::of_file)?;
            let recorded = owner.filter(|dep| dep.output.files.get(path) == content.as_ref());
            let audit = Audit { target, ..self.audit(&policy, &provided) };
            reports.push(if owner.is_some_and(|dep| in_place(dep)) {
                audit.file(&files::resolve(&root.join(path))?, path, None)?
            } else {
                audit.member(root, path, recorded.and_then(|dep| dep.output.compiled.get(path)))?
            });
        }
        Ok(reports)
    }
}
