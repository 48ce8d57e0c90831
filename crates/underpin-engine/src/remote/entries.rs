//! Downloads and pushes store entries.

use std::io::Cursor;

use underpin_base::{Error, Result, Sha256, Task, bail, error};

use super::address::Object;
use super::pointer::{self, Pointer};
use super::server::Server;
use super::{Remote, blob};
use crate::cache::Cache;
use crate::store::{Entry, EntryFolder, Origin, Store};

/// An entry in a temporary folder, checked in every way but by the audit.
pub struct Download {
    pub folder: EntryFolder,
    pub entry: Entry,
    _scratch: tempfile::TempDir,
}

impl Remote<'_> {
    /// An error is the reason to pass over the server's copy, and never one to stop.
    pub fn download(
        &self,
        key: Sha256,
        cache: &Cache,
        task: &Task<'_>,
    ) -> Result<Option<Download>> {
        let Some(server) = self.reader() else {
            return Ok(None);
        };
        let Some(Pointer { blob, size, signer }) = self.pointer(server, key, task)? else {
            return Ok(None);
        };
        task.step("download from the remote cache");
        let scratch = cache.scratch()?;
        let file = scratch.path().join("blob");
        match server.content(blob, size, &file, task)? {
            Some(true) => {}
            Some(false) => bail!("the server has lost its files"),
            None => return Ok(None),
        }
        let folder = EntryFolder(scratch.path().join("entry"));
        let entry = blob::unpack(&file, key, &folder)?.with_origin(Origin::Remote { signer });
        fs_err::remove_file(file)?;
        folder.write(&entry)?;
        Ok(Some(Download { entry, folder, _scratch: scratch }))
    }

    fn pointer(
        &self,
        server: &Server<'_>,
        key: Sha256,
        task: &Task<'_>,
    ) -> Result<Option<Pointer>> {
        let mut bytes = Vec::new();
        if server.get(Object::Pointer(key), pointer::MAX_BYTES, &mut bytes, task)? != Some(true) {
            return Ok(None);
        }
        let pointer = pointer::decode(key, &bytes)?;
        match &pointer.signer {
            signer if self.trusts_signer(signer.as_ref()) => Ok(Some(pointer)),
            Some(signer) => Err(error!("it is signed by {signer}, which is not a trusted key")),
            None => Err(Error::new("it is not signed")),
        }
    }

    /// Whether the server has an entry for the key that this run would download.
    pub fn holds(&self, key: Sha256, task: &Task<'_>) -> bool {
        self.reader().is_some_and(|server| {
            let Ok(Some(Pointer { blob, size, .. })) = self.pointer(server, key, task) else {
                return false;
            };
            matches!(server.has(Object::Content(blob), size), Ok(Some(true)))
        })
    }

    /// Replaces whatever the server has for the entry's key. The blob goes first, so no pointer dangles.
    pub fn push(&self, entry: &Entry, cache: &Cache, task: &Task<'_>) -> Result<()> {
        let Some(server) = self.writer().filter(|_| entry.clean && self.trusts(entry)) else {
            return Ok(());
        };
        task.step("push");
        let scratch = cache.scratch()?;
        let file = scratch.path().join("blob");
        blob::pack(&Store(cache).folder(entry.key), entry, &file)?;
        let (hash, size) = (Sha256::of_file(&file)?, fs_err::metadata(&file)?.len());
        let pointer = pointer::encode(entry.key, (hash, size), self.signer.as_ref())?;
        let length = pointer.len() as u64;
        let blob = fs_err::File::open(&file)?;
        if server.put(Object::Content(hash), blob, size)?.is_some()
            && server.put(Object::Pointer(entry.key), Cursor::new(pointer), length)?.is_some()
        {
            task.note(format!("pushed to {}", server.address));
        }
        Ok(())
    }
}
