//! Working trees in which patches are written. While one is open, builds use it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use underpin_base::{Digests, Error, Name, Result, Sha256, error, files};
use underpin_source::Folder;

use super::declared::Declared;
use crate::fetch::Source;
use crate::manifest::Manifest;
use crate::manifest::local::LocalOverride;

/// Beside the manifest, not in `target/`: `cargo clean` must not take unsaved work.
pub const FOLDER: &str = "third_party.edit";
const FORMAT: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct EditState {
    format: u32,
    version: String,
    source: String,
    /// The position of the patch that did not apply, which the edit rewrites.
    pub rewrites: Option<usize>,
    /// The hashes of the patches whose changes the tree has. `None` if the edit was opened without this record.
    pub holds: Option<BTreeSet<Sha256>>,
}

/// The hashes of a dependency's patches, in order.
pub fn patch_hashes(dep: &Declared, digests: &Digests) -> Result<Vec<Sha256>> {
    dep.source
        .iter()
        .flat_map(|source| &source.patches)
        .map(|patch| patch.sha256(digests))
        .collect()
}

pub struct Edit {
    /// Where the user works.
    pub tree: PathBuf,
    /// Holds the state, and the tree as it was opened.
    own: PathBuf,
}

impl Edit {
    pub fn of(manifest: &Manifest, name: &Name) -> Self {
        let folder = manifest.folder().join(FOLDER);
        Self { tree: folder.join(name.as_str()), own: folder.join(format!(".{name}")) }
    }

    pub fn base(&self) -> PathBuf {
        self.own.join("base")
    }

    /// `None` when no edit is open. One that was opened on another source is an error.
    pub fn state(&self, dep: &Declared, command: &str) -> Result<Option<EditState>> {
        if !self.tree.exists() {
            return Ok(None);
        }
        let state = files::read_json::<EditState>(&self.own.join("state.json"))
            .filter(|state| state.format == FORMAT);
        let problem = match state {
            Some(state) if state.source == identity(dep) => return Ok(Some(state)),
            Some(state) => format!("was opened on another source, version {}", state.version),
            None => "has lost its record".to_owned(),
        };
        Err(error!("{}: the edit in {} {problem}", dep.title(), self.tree.display())
            .hint(format!("select the product that it was opened with, or drop it with `{command} patch discard {}`", dep.name)))
    }

    /// The tree, as what builds take instead of the source, if an edit is open. Patches that it lacks apply on top.
    pub(super) fn as_override(
        &self,
        dep: &Declared,
        command: &str,
        digests: &Digests,
    ) -> Result<Option<LocalOverride>> {
        let Some(state) = self.state(dep, command)? else { return Ok(None) };
        let mut patches_held = state.rewrites.map_or(usize::MAX, |position| position + 1);
        if let (Some(holds), Some(source)) = (&state.holds, &dep.source) {
            let hashes = patch_hashes(dep, digests)?;
            patches_held = hashes.iter().take_while(|hash| holds.contains(hash)).count();
            if hashes[patches_held..].iter().any(|hash| holds.contains(hash)) {
                return Err(self.lacks(dep, &source.patches[patches_held].name, command));
            }
        }
        let origin = "an open `patch edit`".to_owned();
        Ok(Some(LocalOverride { path: self.tree.clone(), patches_held, origin }))
    }

    pub fn lacks(&self, dep: &Declared, patch: &str, command: &str) -> Error {
        error!("{}: the edit in {} lacks {patch}", dep.title(), self.tree.display()).hint(format!(
            "`{command} patch save {} NAME` keeps your changes and closes the edit",
            dep.name
        ))
    }

    pub fn write_state(&self, state: &EditState) -> Result<()> {
        let text = serde_json::to_vec(state).map_err(Error::new)?;
        Ok(files::replace(&self.own.join("state.json"), &text[..])?)
    }

    /// Starts an edit whose tree `fill` makes. It returns the position of a patch to rewrite.
    pub fn open(
        &self,
        dep: &Declared,
        digests: &Digests,
        fill: impl FnOnce(&std::path::Path) -> Result<Option<usize>>,
    ) -> Result<()> {
        files::remove(&self.own)?;
        fs_err::create_dir_all(&self.own)?;
        fs_err::write(self.own.with_file_name(".gitignore"), "*\n")?;
        let (rewrites, hashes) = (fill(&self.base())?, patch_hashes(dep, digests)?);
        let held = rewrites.map_or(usize::MAX, |position| position + 1);
        self.write_state(&EditState {
            format: FORMAT,
            version: dep.version().to_owned(),
            source: identity(dep),
            rewrites,
            holds: Some(hashes.into_iter().take(held).collect()),
        })?;
        let copy = self.own.join("copy");
        Folder::closed(&self.base())?.copy_to(&copy)?;
        Ok(fs_err::rename(copy, &self.tree)?)
    }

    /// Removes what a run has left that was killed while it closed an edit.
    pub fn sweep(manifest: &Manifest) {
        for entry in
            std::fs::read_dir(manifest.folder().join(FOLDER)).into_iter().flatten().flatten()
        {
            let name = files::name_of(&entry.path());
            if let Some(Ok(name)) =
                name.strip_prefix('.').map(|name| Name::try_from(name.to_owned()))
            {
                let edit = Self::of(manifest, &name);
                if edit.own.join("closed").exists() && !edit.tree.exists() {
                    _ = edit.close();
                }
            }
        }
    }

    /// Keeps these files of the tree in a folder beside it, which closing the edit leaves alone. Returns that folder.
    pub fn set_aside(&self, paths: &[PathBuf]) -> Result<PathBuf> {
        let folder =
            files::unused_name(&self.tree.with_file_name(files::name_of(&self.tree) + "@left-out"));
        for path in paths {
            files::create_parent(&folder.join(path))?;
            fs_err::hard_link(self.tree.join(path), folder.join(path))?;
        }
        Ok(folder)
    }

    pub fn close(&self) -> Result<()> {
        // In one step, because half a tree would still count as an open edit.
        if self.tree.exists() {
            fs_err::create_dir_all(&self.own)?;
            files::remove(&self.own.join("closed"))?;
            fs_err::rename(&self.tree, self.own.join("closed"))?;
        }
        files::remove(&self.own)?;
        let folder = files::folder_of(&self.tree);
        if folder.is_dir()
            && fs_err::read_dir(folder)?.flatten().all(|entry| entry.file_name() == ".gitignore")
        {
            files::remove(folder)?;
        }
        Ok(())
    }
}

/// A folder source is left out, so that the checkout can move.
fn identity(dep: &Declared) -> String {
    let source = dep.source.as_ref().map(|patched| &patched.source);
    source
        .filter(|source| !matches!(source, Source::Folder(_)))
        .map(Source::identity)
        .unwrap_or_default()
}
