//! Downloads and pushes files by their hash and git packs by their name, which makes a remote cache a source mirror.

use std::path::Path;

use underpin_base::{Result, Sha256, Task, bail, files};
use underpin_source::{Pinned, archive};

use super::Remote;
use super::address::Object;
use super::pointer::{self, GIT_PACK, Pointer, SOURCE};
use super::server::Server;
use super::transport::Payload;
use crate::cache::Cache;

fn source_key(pinned: &Pinned) -> Sha256 {
    Sha256::of(format!("source-{}", pinned.sha256))
}

impl Server<'_> {
    /// Leaves the content at `to`, with its hash checked.
    pub(super) fn content(
        &self,
        hash: Sha256,
        limit: u64,
        to: &Path,
        task: &Task<'_>,
    ) -> Result<Option<bool>> {
        let mut file = fs_err::File::create(to)?;
        let answer = self.get(Object::Content(hash), limit, &mut file, task)?;
        if answer == Some(true) {
            let found = Sha256::of_file(to)?;
            if found != hash {
                bail!("its SHA-256 is {found}, not {hash}");
            }
        }
        Ok(answer)
    }

    /// It needs no signature, because git checks a pack against the commit id, and a source has its hash.
    fn unsigned_pointer(
        &self,
        format: &str,
        key: Sha256,
        task: &Task<'_>,
    ) -> Result<Option<Pointer>> {
        let mut bytes = Vec::new();
        let found = self.get(Object::Pointer(key), pointer::MAX_BYTES, &mut bytes, task)?;
        (found == Some(true)).then(|| pointer::decode(format, key, &bytes)).transpose()
    }
}

impl Remote<'_> {
    /// The server's name, unless there is none to ask. A folder needs no network.
    pub fn name(&self, offline: bool) -> Option<String> {
        let server = self.reader().filter(|server| !offline || server.address.is_folder())?;
        Some(format!("the remote cache {}", server.address))
    }

    /// Puts the file at `to` if the server has it. An error means that its copy is bad.
    pub fn download_source(
        &self,
        hash: Sha256,
        to: &Path,
        cache: &Cache,
        task: &Task<'_>,
    ) -> Result<bool> {
        let Some(server) = self.reader() else {
            return Ok(false);
        };
        let scratch = cache.scratch()?;
        let file = scratch.path().join("source");
        let found = server.content(hash, archive::MAX_BYTES, &file, task);
        if found.is_err() {
            self.note_bad(hash);
        }
        if found? != Some(true) {
            return Ok(false);
        }
        files::create_parent(to)?;
        fs_err::rename(file, to)?;
        Ok(true)
    }

    /// Whether the file was pushed under another version than `pinned` has.
    pub fn has_other_version(&self, pinned: &Pinned, task: &Task<'_>) -> bool {
        let (Some(server), Some(version)) = (self.reader(), &pinned.version) else { return false };
        let pointer = server.unsigned_pointer(SOURCE, source_key(pinned), task);
        pointer.ok().flatten().is_some_and(|pointer| pointer.variant != Some(Sha256::of(version)))
    }

    /// Pushes a file whose hash has matched, unless the server has it.
    pub fn push_source(&self, file: &Path, pinned: &Pinned, task: &Task<'_>) {
        let Some(server) = self.writer() else { return };
        let (hash, name) = (pinned.sha256, pinned.file_name());
        let push = || -> Result<()> {
            let (object, size) = (Object::Content(hash), fs_err::metadata(file)?.len());
            if (self.take_bad(hash) || server.has(object, size)? == Some(false))
                && server.put(object, Payload::File(file))?.is_some()
            {
                if let Some(version) = &pinned.version {
                    let (key, variant) = (source_key(pinned), Some(Sha256::of(version)));
                    let pointer = pointer::encode(SOURCE, key, (hash, size), variant, None, None)?;
                    server.put(Object::Pointer(key), Payload::Bytes(&pointer))?;
                }
                task.note(format!("pushed {name} to {}", server.address));
            }
            Ok(())
        };
        push().unwrap_or_else(|error| task.warn(error.about(format!("cannot push {name}"))));
    }

    /// Puts the git pack `name` at `to` if the server has it. An error, that of `check` too, means that its copy is bad.
    pub fn download_pack(
        &self,
        name: &str,
        to: &Path,
        check: impl FnOnce() -> Result<()>,
        cache: &Cache,
        task: &Task<'_>,
    ) -> Result<bool> {
        let (Some(server), key) = (self.reader(), Sha256::of(name)) else { return Ok(false) };
        let download = || match server.unsigned_pointer(GIT_PACK, key, task)? {
            Some(Pointer { blob, .. }) if self.download_source(blob, to, cache, task)? => {
                check().map(|()| true)
            }
            _ => Ok(false),
        };
        download().inspect_err(|_| self.note_bad(key))
    }

    /// Pushes a pack that git has checked, unless the server has one for that commit. Packs of one commit can differ.
    pub fn push_pack(&self, file: &Path, name: &str, task: &Task<'_>) {
        let (Some(server), key) = (self.writer(), Sha256::of(name)) else { return };
        let push = || -> Result<()> {
            if !self.take_bad(key)
                && let Ok(Some(Pointer { blob, size, .. })) =
                    server.unsigned_pointer(GIT_PACK, key, task)
                && server.has(Object::Content(blob), size)? == Some(true)
            {
                return Ok(());
            }
            let (hash, size) = (Sha256::of_file(file)?, fs_err::metadata(file)?.len());
            let pointer = pointer::encode(GIT_PACK, key, (hash, size), None, None, None)?;
            if server.put(Object::Content(hash), Payload::File(file))?.is_some()
                && server.put(Object::Pointer(key), Payload::Bytes(&pointer))?.is_some()
            {
                task.note(format!("pushed {name} to {}", server.address));
            }
            Ok(())
        };
        push().unwrap_or_else(|error| task.warn(error.about(format!("cannot push {name}"))));
    }
}
