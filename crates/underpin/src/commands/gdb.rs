//! `env --gdb`: the commands with which gdb shows the source lines of the dependencies.

use std::path::{Path, PathBuf};

use underpin_base::{Result, Sha256, bail, files};
use underpin_engine::builder::INSTALL_PREFIX;
use underpin_engine::cache::work_lock;
use underpin_engine::fetch::{PatchedSource, Source, edit_hint};
use underpin_engine::install::Prefix;
use underpin_engine::plan::Dep;

use crate::workspace::Workspace;

/// Where distributions put debug information, such as that of libc.
const SYSTEM: &str = "/usr/lib/debug";

pub(crate) fn run(workspace: &Workspace<'_>) -> Result<()> {
    let Workspace { cache, reporter, .. } = workspace;
    let prefix = Prefix::open(&workspace.prefix)?;
    let deps = workspace.planner()?.deps(&workspace.select(&workspace.settings.request)?)?;
    // gdb takes the first rule that fits.
    let mut rules = Vec::new();
    for (dep, recipe) in deps.iter().filter_map(|dep| Some((dep, dep.compile()?))) {
        if prefix.receipt.is_some() && prefix.installed(&dep.name).is_none() {
            continue;
        }
        match tree(workspace, dep, &recipe.source) {
            Ok(tree) => rules.push((format!("{}/src", dep.name), tree)),
            Err(error) => {
                reporter.warn(error.about(format!("gdb will have no source of {}", dep.title())))
            }
        }
        rules.push((format!("{}/build/_needs", dep.name), workspace.prefix.clone()));
        // Generated files are only in the build folder, for as long as the cache keeps that.
        rules.push((
            dep.name.to_string(),
            recipe.work(&dep.name, workspace.target, false, cache).root,
        ));
    }
    rules.push(("workspace".to_owned(), workspace.cargo.root.clone()));
    let quoted = |path: &Path| path.display().to_string().replace('\\', r"\\").replace('"', "\\\"");
    let rules = rules.iter().map(|(from, to)| {
        format!("set substitute-path {INSTALL_PREFIX}/{from} \"{}\"", quoted(to))
    });
    let lines = Vec::from_iter(
        [format!("set debug-file-directory {}:{SYSTEM}", cache.debug().display())]
            .into_iter()
            .chain(rules),
    );
    if let Some(line) = lines.iter().find(|line| line.contains(char::is_control)) {
        bail!("gdb cannot be given a path with a control character: {line:?}");
    }
    reporter.data(lines.join("\n"))
}

/// The patched source: a folder source itself where that is the same, and else a copy in the cache.
fn tree(workspace: &Workspace<'_>, dep: &Dep, source: &PatchedSource) -> Result<PathBuf> {
    if let (Source::Folder(folder), []) = (&source.source, &source.patches[..]) {
        return Ok(folder.clone());
    }
    let Workspace { cache, reporter, .. } = workspace;
    let hashes = workspace.planner()?.hashes(dep)?;
    let content = (
        source.source.identity(),
        hashes.folder.as_ref().map(|folder| folder.sha256()),
        &hashes.patches,
    );
    let name = format!("_source-{}-{}", dep.name, Sha256::of(format!("{content:?}")).short());
    let (folder, _lock) =
        (cache.work.join(&name), cache.lock(&work_lock(&name), &dep.title(), reporter)?);
    let (tree, new) = (folder.join("src"), folder.join("new"));
    if !tree.exists() {
        let task = reporter.task(dep.title());
        cache.create_work()?;
        files::remove(&new)?;
        files::create_parent(&new)?;
        let fetched = workspace.fetcher().source(source, hashes.folder.as_ref(), &task)?;
        fetched.prepare(&new, &edit_hint(workspace.host, &dep.name), &task)?;
        fs_err::rename(new, &tree)?;
    }
    Ok(tree)
}
