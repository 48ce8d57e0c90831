//! What the manifest says of a dependency's source and patches.

use std::path::PathBuf;

use underpin_base::{Digests, Result, Sha256, files};
use underpin_source::patch::PatchOptions;
use underpin_source::{Folder, Pinned};

use super::git::Commit;
use crate::manifest::Advisory;
use crate::manifest::local::LocalOverride;
use underpin_source::patch;

#[derive(Debug, Clone)]
pub struct PatchedSource {
    pub source: Source,
    pub patches: Vec<Patch>,
    /// Set when a local tree has replaced the manifest's source.
    pub local_override: Option<LocalOverride>,
    /// The manifest's own `path`, if a local tree has taken its place.
    pub replaced_folder: Option<PathBuf>,
}

impl PatchedSource {
    /// The same with a local tree in the place of the source, if there is one.
    pub fn overridden(mut self, by: Option<&LocalOverride>) -> Self {
        if let Some(tree) = by {
            if let Source::Folder(own) =
                std::mem::replace(&mut self.source, Source::Folder(tree.path.clone()))
            {
                self.replaced_folder = Some(own);
            }
            self.patches.drain(..tree.patches_held.min(self.patches.len()));
            self.local_override = Some(tree.clone());
        }
        self
    }

    /// The archive and the patches that are fetched by their hash.
    pub fn pinned_files(&self) -> impl Iterator<Item = &Pinned> {
        let archive = if let Source::Archive(pinned) = &self.source { Some(pinned) } else { None };
        archive.into_iter().chain(self.patches.iter().filter_map(|patch| match &patch.file {
            PatchFile::Remote(pinned) => Some(pinned),
            PatchFile::Local(_) => None,
        }))
    }

    /// Lists and hashes a folder source, without the `outputs` that lie in it.
    pub fn folder(&self, outputs: &[PathBuf], digests: &Digests) -> Result<Option<Folder>> {
        match &self.source {
            Source::Folder(path) => Folder::read(path, outputs, digests).map(Some),
            _ => Ok(None),
        }
    }
}

#[derive(Debug, Clone)]
pub enum Source {
    Archive(Pinned),
    Git(Commit),
    Folder(PathBuf),
}

impl Source {
    /// Tells sources apart without reading them.
    pub fn identity(&self) -> String {
        match self {
            Self::Archive(pinned) => pinned.sha256.to_string(),
            Self::Git(commit) => format!("commit {}", commit.id),
            Self::Folder(path) => path.display().to_string(),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Patch {
    /// The path as written, or a remote patch's file name.
    pub name: String,
    pub file: PatchFile,
    pub options: PatchOptions,
    pub fixes: Vec<Advisory>,
}

#[derive(Debug, Clone)]
pub enum PatchFile {
    Local(PathBuf),
    Remote(Pinned),
}

impl Patch {
    pub fn sha256(&self, digests: &Digests) -> Result<Sha256> {
        match &self.file {
            PatchFile::Local(path) => {
                files::check_size(path, patch::MAX_BYTES)?;
                Ok(digests.of(path)?)
            }
            PatchFile::Remote(pinned) => Ok(pinned.sha256),
        }
    }
}
