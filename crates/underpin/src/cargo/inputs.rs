//! Lists the checkout's files that a prefix was made from, so that a build script can tell when it is stale.

use std::collections::BTreeSet;
use std::path::Path;

use underpin_base::{Result, Sha256, files};
use underpin_engine::fetch::PatchFile;
use underpin_engine::install::{Member, prefix};
use underpin_engine::pins;
use underpin_engine::plan::Plan;

use crate::workspace::Workspace;

/// Only a build script reads the list, so a checkout without crates gets none.
pub(crate) fn write(workspace: &Workspace<'_>, plan: &Plan, members: &[Member<'_>]) -> Result<()> {
    let (root, file) = (&workspace.cargo.root, prefix::inputs_file(&workspace.prefix));
    let has_crates = |folder: &Path| folder.join("Cargo.toml").exists();
    if !has_crates(root)
        && !fs_err::read_dir(root)?.flatten().any(|entry| has_crates(&entry.path()))
    {
        return Ok(files::remove(&file)?);
    }
    let text = list(workspace, plan, members)? + &folders(workspace, plan, members);
    if !files::holds(&file, text.as_bytes()) {
        files::replace(&file, text.as_bytes())?;
    }
    Ok(())
}

/// The names in each folder of the `path` sources, in lines that `sha256sum` takes for comments.
fn folders(workspace: &Workspace<'_>, plan: &Plan, members: &[Member<'_>]) -> String {
    let (mut folders, mut busy) = (BTreeSet::new(), workspace.outputs());
    let units = members.iter().map(|member| member.unit).chain(&plan.tool_units);
    for source in units.filter_map(|unit| unit.hashes.folder.as_ref()) {
        for (file, _) in source.files() {
            if is_rust(&file) {
                busy.push(file);
                continue;
            }
            folders.extend(
                file.ancestors()
                    .skip(1)
                    .take_while(|above| above.starts_with(source.root()))
                    .map(Path::to_owned),
            );
        }
    }
    let busy = BTreeSet::from_iter(busy.iter().flat_map(|path| path.ancestors()));
    let mut text = String::new();
    for folder in folders {
        let names = fs_err::read_dir(&folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| files::name_of(&entry.path()));
        let names = BTreeSet::from_iter(
            names.filter(|name| !name.starts_with('.') && !is_rust(name.as_ref())),
        );
        let path = files::normalise(&folder);
        let path = path.strip_prefix(&workspace.cargo.root).unwrap_or(&path).display().to_string();
        let word = if busy.contains(folder.as_path()) { "#folder" } else { "#watched" };
        let fields = Vec::from_iter([word.to_owned(), path].into_iter().chain(names));
        if !fields.concat().contains(char::is_control) {
            text += &(fields.join("\t") + "\n");
        }
    }
    text
}

/// A source folder may hold the crates too, whose every edit would be reported.
fn is_rust(path: &Path) -> bool {
    path.extension() == Some("rs".as_ref()) || files::name_of(path).starts_with("Cargo.")
}

/// As `sha256sum` prints it, with the manifest first. Paths are relative to Cargo's root where they lie below it.
fn list(workspace: &Workspace<'_>, plan: &Plan, members: &[Member<'_>]) -> Result<String> {
    let Workspace { manifest, local, cargo, digests, .. } = workspace;
    let mut others = manifest.also_read();
    others.extend(local.file.clone());
    let lock = plan.selection.pinned.then(|| manifest.folder().join(pins::FILE_NAME));
    let toolchain_file = plan.toolchain.setup.toolchain_file.as_ref().map(|file| file.path.clone());
    for path in lock.into_iter().chain(toolchain_file.filter(|path| path.starts_with(&cargo.root)))
    {
        others.insert(path.clone(), digests.of(&path)?);
    }
    for unit in members.iter().map(|member| member.unit).chain(&plan.tool_units) {
        for (patch, hash) in unit
            .dep
            .source()
            .into_iter()
            .flat_map(|source| &source.patches)
            .zip(&unit.hashes.patches)
        {
            if let PatchFile::Local(path) = &patch.file {
                others.insert(path.clone(), *hash);
            }
        }
        others.extend(
            unit.hashes
                .folder
                .iter()
                .flat_map(|folder| folder.files())
                .filter(|(path, _)| !is_rust(path)),
        );
    }
    let line = |(path, hash): (&Path, Sha256)| {
        let path = files::normalise(path);
        let name = path.strip_prefix(&cargo.root).unwrap_or(&path).to_str()?;
        (!name.contains(|c: char| c.is_control() || c == '\\')).then(|| format!("{hash}  {name}\n"))
    };
    let first = manifest.document.sha256.map(|hash| (&*manifest.document.path, hash));
    Ok(first
        .into_iter()
        .chain(others.iter().map(|(path, hash)| (&**path, *hash)))
        .filter_map(line)
        .collect())
}
