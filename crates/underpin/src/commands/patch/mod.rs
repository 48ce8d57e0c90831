//! `patch edit`, `save`, `discard` and `refresh`.

mod account;

use std::path::{Path, PathBuf};

use underpin_base::report::count;
use underpin_base::{Error, Name, Result, Sha256, Task, bail, error, files};
use underpin_engine::fetch::{Fetched, LoadedPatch, Patch, PatchFile, edit_hint};
use underpin_engine::manifest::Manifest;
use underpin_engine::plan::edit::{Edit, patch_hashes};
use underpin_engine::plan::{Declared, Plan, Request, Selection, declare};
use underpin_source::Folder;
use underpin_source::patch::{self, PatchOptions};

use crate::workspace::Workspace;

/// The dependency as the manifest has it, for the selected product and platform.
fn select(workspace: &Workspace<'_>, name: &str) -> Result<Declared> {
    select_in(&workspace.manifest, workspace, name)
}

fn select_in(manifest: &Manifest, workspace: &Workspace<'_>, name: &str) -> Result<Declared> {
    let request = Request { deps: vec![name.to_owned()], ..workspace.settings.request.clone() };
    let deps = declare(manifest, &Selection::new(manifest, &request, workspace.target)?)?;
    deps.into_iter().next_back().ok_or_else(|| error!("unknown dependency `{name}`"))
}

/// Its source, or its local override.
fn fetch(workspace: &Workspace<'_>, dep: &Declared, task: &Task<'_>) -> Result<Fetched> {
    let source = dep
        .source
        .clone()
        .ok_or_else(|| Error::new("a prebuilt SDK has no source").about(dep.title()))?;
    let source = source.overridden(workspace.local.overrides.get(&dep.name));
    let folder = source.folder(&workspace.outputs(), &workspace.digests)?;
    workspace
        .fetcher()
        .source(&source, folder.as_ref(), task)
        .map_err(|error| error.about(dep.title()))
}

/// What `patch save` writes applies like this.
const EXACTLY: PatchOptions = PatchOptions { strip: 1, fuzz: 0 };

/// Makes `tree` of the source and the patches before the one at `end`, or all of them.
fn patched(
    workspace: &Workspace<'_>,
    dep: &Declared,
    end: Option<usize>,
    tree: &Path,
) -> Result<()> {
    let task = workspace.reporter.task(dep.title());
    let fetched = fetch(workspace, dep, &task)?;
    fetched.pristine.unpack(tree, &task)?;
    fetched
        .patches
        .iter()
        .take(end.unwrap_or(usize::MAX))
        .try_for_each(|patch| patch.apply(tree, &task))
}

/// Gives each open edit that has no record of its patches one, if it was opened on those of today.
pub(super) fn confirm_edits(workspace: &Workspace<'_>, plan: &Plan) -> Result<()> {
    for dep in plan.all_deps().filter(|dep| dep.local_override().is_some()) {
        let (edit, command) = (Edit::of(&workspace.manifest, &dep.name), workspace.host.command);
        let dep = select(workspace, dep.name.as_str())?;
        let Some(mut state) = edit.state(&dep, command)?.filter(|state| state.holds.is_none())
        else {
            continue;
        };
        let (scratch, hashes) =
            (workspace.cache.scratch()?, patch_hashes(&dep, &workspace.digests)?);
        let tree = scratch.path().join("tree");
        patched(workspace, &dep, state.rewrites, &tree)?;
        if !hashes.is_empty() && !patch::diff(&edit.base(), &tree)?.is_empty() {
            return Err(edit.lacks(&dep, "a later change to the source or its patches", command));
        }
        let held = state.rewrites.map_or(usize::MAX, |position| position + 1);
        state.holds = Some(hashes.into_iter().take(held).collect());
        edit.write_state(&state)?;
    }
    Ok(())
}

pub(crate) fn edit(workspace: &Workspace<'_>, name: &str) -> Result<()> {
    let (dep, command) = (select(workspace, name)?, workspace.host.command);
    let edit = Edit::of(&workspace.manifest, &dep.name);
    if edit.state(&dep, command)?.is_none() {
        let task = workspace.reporter.task(dep.title());
        let fetched = fetch(workspace, &dep, &task)?;
        edit.open(&dep, &workspace.digests, |tree| {
            fetched.pristine.unpack(tree, &task)?;
            for (position, patch) in fetched.patches.iter().enumerate() {
                if let Err(error) = patch.apply(tree, &task) {
                    task.warn(error);
                    return Ok(Some(position));
                }
            }
            Ok(None)
        })?;
    }
    let rewritten = edit
        .state(&dep, command)?
        .and_then(|state| dep.source.as_ref()?.patches.get(state.rewrites?));
    workspace.reporter.note(match rewritten {
        Some(patch) => format!(
            "the tree has the patches before {0}: make that patch's change by hand, then run `{command} patch save {name} {1}`",
            patch.name,
            files::name_of(patch.name.as_ref())
        ),
        None => format!("builds now use this tree; `{command} patch save {name} NAME` turns your changes into a patch"),
    });
    workspace.reporter.data(edit.tree.display())
}

pub(crate) fn save(
    workspace: &Workspace<'_>,
    name: &str,
    typed: &str,
    wanted: &[PathBuf],
) -> Result<()> {
    let (dep, command) = (select(workspace, name)?, workspace.host.command);
    let edit = Edit::of(&workspace.manifest, &dep.name);
    let mut state = edit.state(&dep, command)?.ok_or_else(|| {
        error!("no edit of {name} is open").hint(format!("`{command} patch edit {name}` opens one"))
    })?;
    let typed =
        Name::try_from(typed.to_owned()).map_err(|why| Error::new(why).usage())?.to_string();
    let has_extension = typed.ends_with(".patch") || typed.ends_with(".diff");
    let file_name = if has_extension { typed.clone() } else { format!("{typed}.patch") };

    let scratch = workspace.cache.scratch()?;
    let (base, edited) = (scratch.path().join("base"), scratch.path().join("tree"));
    Folder::closed(&edit.base())?.copy_to(&base)?;
    let left_out = account::copy_source(&edit.tree, &base, wanted, &edited)?;
    let diff = patch::diff(&base, &edited)?;
    if diff.is_empty() {
        return Err(error!("nothing has changed in {}", workspace.show(&edit.tree))
            .hint(format!("`{command} patch discard {name}` closes the edit")));
    }

    let kept =
        |error: Error| error.hint("nothing is saved, and your changes are still in the tree");
    patch::apply(&base, &file_name, &diff, EXACTLY).map_err(kept)?;
    if !patch::diff(&base, &edited)?.is_empty() {
        return Err(kept(error!(
            "the patch would not give the same tree as {}",
            workspace.show(&edit.tree)
        )));
    }
    // If this run is killed before it closes the edit, builds must not apply the new patch to the tree again.
    let rewrites = state.rewrites;
    let mut hold = |patch: &[u8]| {
        state.holds.iter_mut().for_each(|holds| _ = holds.insert(Sha256::of(patch)));
        edit.write_state(&state)
    };
    let mut rewrite = |path: &Path, old: Vec<u8>, diff: &[u8]| {
        let new = [&patch::description(&old), diff].concat();
        hold(&new)?;
        workspace.change(|changes| {
            changes.replace(path, Some(old.clone()), new.clone(), patch::MAX_BYTES)
        })
    };

    let patches = dep.source.as_ref().map_or(&[][..], |source| &source.patches);
    let is_named =
        |patch: &Patch| [&typed, &file_name].contains(&&files::name_of(patch.name.as_ref()));
    let (verb, written) = match rewrites.and_then(|position| patches.get(position)) {
        Some(failed) => {
            let path = writable(failed)?;
            if !is_named(failed) {
                return Err(error!("this edit rewrites {}, which did not apply", failed.name)
                    .hint(format!("save it as `{}`", files::name_of(path))));
            }
            rewrite(path, files::read_limited(path, patch::MAX_BYTES)?, &diff)?;
            ("saved", path.to_owned())
        }
        None => match patches.iter().rfind(|patch| is_named(patch)) {
            Some(existing) => {
                ("amended", amend(workspace, &dep, existing, &edited, &diff, rewrite)?)
            }
            None => {
                // The source or its patches may have changed since the edit was opened.
                let today = scratch.path().join("today");
                patched(workspace, &dep, None, &today)
                    .and_then(|()| patch::apply(&today, &file_name, &diff, EXACTLY))
                    .map_err(kept)?;
                hold(&diff)?;
                ("saved", add(workspace, &dep, &format!("patches/{name}/{file_name}"), &diff)?)
            }
        },
    };
    if let [first, ..] = &left_out[..] {
        workspace.reporter.note(format!(
            "left out {} that tools have made, such as {}; they are kept in {}",
            count(left_out.len(), "file", "files"),
            first.display(),
            workspace.show(&edit.set_aside(&left_out)?)
        ));
    }
    edit.close()?;
    let text = String::from_utf8_lossy(&diff);
    let changed =
        text.lines().filter_map(|line| line.strip_prefix("diff --git ")?.rsplit_once("b/"));
    let changed: Vec<&str> = changed.map(|(_, path)| path).collect();
    workspace.reporter.note(format!(
        "{verb} {}, which changes {}",
        workspace.show(&written),
        changed.join(", ")
    ));
    Ok(())
}

fn writable(patch: &Patch) -> Result<&Path> {
    match (&patch.file, patch.options.strip) {
        (PatchFile::Local(path), 1) => Ok(path),
        _ => Err(error!("{} is remote or has its own `strip`, so it cannot be rewritten", patch.name)
            .hint("in the manifest, put the path of an empty file in its place, and save again under that name")),
    }
}

/// Adds the changes in `diff` to one of the patches, provided that all of them together then give the tree `edited`.
fn amend(
    workspace: &Workspace<'_>,
    dep: &Declared,
    amended: &Patch,
    edited: &Path,
    diff: &[u8],
    mut rewrite: impl FnMut(&Path, Vec<u8>, &[u8]) -> Result<Vec<String>>,
) -> Result<PathBuf> {
    let refuse = |why: String| {
        Error::new(why).hint("save your changes under a new name; they are still in the tree")
    };
    let path = writable(amended).map_err(|error| refuse(error.headline().to_owned()))?;
    let task = workspace.reporter.task(dep.title());
    let fetched = fetch(workspace, dep, &task)?;
    let position = fetched.patches.iter().rposition(|loaded| loaded.patch.name == amended.name);
    let Some((earlier, [own, later @ ..])) =
        position.map(|position| fetched.patches.split_at(position))
    else {
        return Err(refuse(format!("the local override already holds {}", amended.name)));
    };
    let scratch = workspace.cache.scratch()?;
    let apply = |tree: &Path, patches: &[LoadedPatch]| {
        patches.iter().try_for_each(|loaded| {
            patch::apply(tree, &loaded.patch.name, &loaded.bytes, loaded.patch.options).map(drop)
        })
    };
    let copy = |tree: &Path, name: &str| {
        let copy = scratch.path().join(name);
        Folder::closed(tree)?.copy_to(&copy).map(|()| copy)
    };
    let is_edited = |tree: &Path| -> Result<bool> {
        let whole = copy(tree, "whole")?;
        let is_same = apply(&whole, later).is_ok() && patch::diff(&whole, edited)?.is_empty();
        Ok(files::remove(&whole).map(|()| is_same)?)
    };

    let unpacked = scratch.path().join("unpacked");
    fetched.pristine.unpack(&unpacked, &task)?;
    apply(&unpacked, earlier)?;
    let (before, after) = (copy(&unpacked, "before")?, copy(&unpacked, "after")?);
    apply(&after, std::slice::from_ref(own))?;
    // A save that was interrupted may have done all but close the edit.
    if is_edited(&after)? {
        return Ok(path.to_owned());
    }
    if patch::apply(&after, "your changes", diff, EXACTLY).is_err() || !is_edited(&after)? {
        let cause = if later.is_empty() {
            "the patches have changed since the edit was opened"
        } else {
            "a later patch changes the same lines"
        };
        return Err(refuse(format!("cannot amend {}: {cause}", amended.name)));
    }
    match patch::diff(&before, &after)? {
        new if new.is_empty() => Err(error!("your changes undo all of {}", amended.name)
            .hint("take it out of the patches, and discard the edit")),
        new => rewrite(path, own.bytes.clone(), &new).map(|_| path.to_owned()),
    }
}

fn add(workspace: &Workspace<'_>, dep: &Declared, relative: &str, diff: &[u8]) -> Result<PathBuf> {
    let manifest = &workspace.manifest;
    let path = manifest.folder().join(relative);
    workspace.change(|changes| {
        // A save that was interrupted may have done all but close the edit.
        let old =
            path.exists().then(|| files::read_limited(&path, patch::MAX_BYTES)).transpose()?;
        if old.as_ref().is_some_and(|old| old != diff) {
            return Err(error!("{relative} exists already")
                .hint("choose another name; your changes are still in the tree"));
        }
        changes.replace(&path, old, diff.to_vec(), patch::MAX_BYTES)?;
        manifest.edit(changes, |now| {
            let dep = select_in(now, workspace, dep.name.as_str())?;
            let last = dep.source.as_ref().and_then(|source| source.patches.last());
            if last.is_some_and(|last| last.name == relative) {
                return Ok(now.document.text.to_owned());
            }
            now.with_patch(&dep.name, dep.patches_span, relative)
        })
    })?;
    if let Some(file) =
        dep.patches_span.as_ref().and_then(|list| manifest.document.included_at(list.start))
    {
        workspace.reporter.warn(format!(
            "the manifest now has its own list of {}'s patches, so it will not get those that {file} adds later",
            dep.name
        ));
    }
    Ok(path)
}

pub(crate) fn discard(workspace: &Workspace<'_>, name: &str) -> Result<()> {
    let edit = Edit::of(&workspace.manifest, workspace.manifest.dep(name).map_err(Error::usage)?);
    if !edit.tree.exists() {
        bail!("no edit of {name} is open");
    }
    edit.close()?;
    workspace.reporter.note(format!("removed {}", workspace.show(&edit.tree)));
    Ok(())
}

/// Writes nothing unless every patch applies.
pub(crate) fn refresh(workspace: &Workspace<'_>, name: &str) -> Result<()> {
    let dep = select(workspace, name)?;
    let task = workspace.reporter.task(dep.title());
    let fetched = fetch(workspace, &dep, &task)?;
    let scratch = workspace.cache.scratch()?;
    let tree = scratch.path().join("tree");
    fetched.pristine.unpack(&tree, &task)?;
    let mut changed: Vec<(&Path, &[u8], Vec<u8>)> = Vec::new();
    for loaded in &fetched.patches {
        let refreshed =
            patch::refresh(&tree, &loaded.patch.name, &loaded.bytes, loaded.patch.options)
                .map_err(|error| {
                    error.about(dep.title()).hint(edit_hint(workspace.host, &dep.name))
                })?;
        if let (PatchFile::Local(path), true) = (&loaded.patch.file, refreshed != loaded.bytes) {
            changed.push((path, &loaded.bytes, refreshed));
        }
    }
    workspace.change(|changes| {
        changed.iter().try_for_each(|(path, old, new)| {
            changes.replace(path, Some(old.to_vec()), new.clone(), patch::MAX_BYTES)
        })
    })?;
    for (path, ..) in &changed {
        task.note(format!("refreshed {}", workspace.show(path)));
    }
    task.note(format!(
        "{} of {} needed new line numbers",
        changed.len(),
        count(fetched.patches.len(), "patch", "patches")
    ));
    Ok(())
}
