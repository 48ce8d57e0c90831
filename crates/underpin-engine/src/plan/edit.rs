//! Working trees in which patches are written. While one is open, builds use it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use underpin_base::{Error, Name, Result, files};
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
        Err(Error::new(format!("{}: the edit in {} {problem}", dep.title(), self.tree.display()))
            .hint(format!("select the product that it was opened with, or drop it with `{command} patch discard {}`", dep.name)))
    }

    /// The tree, as what builds take instead of the source, if an edit is open.
    pub(super) fn as_override(
        &self,
        dep: &Declared,
        command: &str,
    ) -> Result<Option<LocalOverride>> {
        Ok(self.state(dep, command)?.map(|state| LocalOverride {
            path: self.tree.clone(),
            patches_held: state.rewrites.map_or(usize::MAX, |position| position + 1),
            origin: "an open `patch edit`".to_owned(),
        }))
    }

    /// Starts an edit whose tree `fill` makes. It returns the position of a patch to rewrite.
    pub fn open(
        &self,
        dep: &Declared,
        fill: impl FnOnce(&std::path::Path) -> Result<Option<usize>>,
    ) -> Result<()> {
        files::remove(&self.own)?;
        fs_err::create_dir_all(&self.own)?;
        fs_err::write(self.own.with_file_name(".gitignore"), "*\n")?;
        let state = EditState {
            format: FORMAT,
            version: dep.version().to_owned(),
            source: identity(dep),
            rewrites: fill(&self.base())?,
        };
        fs_err::write(
            self.own.join("state.json"),
            serde_json::to_vec(&state).map_err(Error::new)?,
        )?;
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
