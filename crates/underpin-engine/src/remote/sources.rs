//! Downloads and pushes files by their hash, which makes a remote cache a source mirror.

use std::path::Path;

use underpin_base::{Result, Sha256, Task, bail, files};
use underpin_source::archive;

use super::Remote;
use super::address::Object;
use super::server::Server;
use crate::cache::Cache;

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
}

impl Remote<'_> {
    /// The server's name, unless there is none to ask.
    pub fn name(&self) -> Option<String> {
        Some(format!("the remote cache {}", self.reader()?.address))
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

    /// Pushes a file whose hash has matched, unless the server has it.
    pub fn push_source(&self, file: &Path, hash: Sha256, name: &str, task: &Task<'_>) {
        let Some(server) = self.writer() else { return };
        let push = || -> Result<()> {
            let file = fs_err::File::open(file)?;
            let (object, size) = (Object::Content(hash), file.metadata()?.len());
            if (self.take_bad(hash) || server.has(object, size)? == Some(false))
                && server.put(object, file, size)?.is_some()
            {
                task.note(format!("pushed {name} to {}", server.address));
            }
            Ok(())
        };
        if let Err(error) = push() {
            task.warn(error.about(format!("cannot push {name}")));
        }
    }
}
