//! Downloads and pushes store entries.

use underpin_base::{Error, Result, Sha256, Task, bail, error};

use super::address::Object;
use super::pointer::{self, Pointer};
use super::server::Server;
use super::transport::Payload;
use super::{Remote, blob};
use crate::cache::Cache;
use crate::store::{Entry, EntryFolder, MAX_VARIANTS, Origin, Reads, Store};

/// An entry in a temporary folder, checked in every way but by the audit.
pub struct Download {
    pub folder: EntryFolder,
    pub entry: Entry,
    _scratch: tempfile::TempDir,
}

/// Where the pointer to a key's variant lies. The slots are filled in order.
fn slot_of(key: Sha256, slot: usize) -> Object {
    Object::Pointer(if slot == 0 { key } else { Sha256::of(format!("{key}-{slot}")) })
}

impl Remote<'_> {
    /// The first variant that `fits`. An error is the reason to pass over the server's copy, and never one to stop.
    pub fn download(
        &self,
        key: Sha256,
        fits: impl Fn(Option<&Reads>) -> bool,
        cache: &Cache,
        task: &Task<'_>,
    ) -> Result<Option<Download>> {
        let Some(server) = self.reader() else {
            return Ok(None);
        };
        let mut fault = None;
        for slot in 0..MAX_VARIANTS {
            let Some(pointer) = self.pointer(server, key, slot, task).transpose() else { break };
            // A push fills no slot after one that it cannot use.
            let pointer = pointer?;
            if Self::reads(server, &pointer, task).is_some_and(|reads| !fits(Some(&reads))) {
                continue;
            }
            match Self::entry(server, key, pointer, cache, task) {
                Ok(Some(download)) if fits(download.entry.output.reads.as_ref()) => {
                    return Ok(Some(download));
                }
                Ok(_) => {}
                Err(error) => _ = fault.get_or_insert(error),
            }
        }
        fault.map_or(Ok(None), Err)
    }

    /// Without them, the entry itself has to tell.
    fn reads(server: &Server<'_>, pointer: &Pointer, task: &Task<'_>) -> Option<Reads> {
        let ((hash, size), mut json) = (pointer.reads?, Vec::new());
        server
            .get(Object::Content(hash), size.min(blob::MAX_RECORD_BYTES), &mut json, task)
            .ok()??;
        let reads = serde_json::from_slice(&json).ok().filter(|_| Sha256::of(&json) == hash);
        reads.filter(blob::has_plain_names)
    }

    fn entry(
        server: &Server<'_>,
        key: Sha256,
        Pointer { blob, size, signer, .. }: Pointer,
        cache: &Cache,
        task: &Task<'_>,
    ) -> Result<Option<Download>> {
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
        slot: usize,
        task: &Task<'_>,
    ) -> Result<Option<Pointer>> {
        let mut bytes = Vec::new();
        if server.get(slot_of(key, slot), pointer::MAX_BYTES, &mut bytes, task)? != Some(true) {
            return Ok(None);
        }
        let pointer = pointer::decode(pointer::ENTRY, key, &bytes)?;
        match &pointer.signer {
            signer if self.trusts_signer(signer.as_ref()) => Ok(Some(pointer)),
            Some(signer) => Err(error!("it is signed by {signer}, which is not a trusted key")),
            None => Err(Error::new("it is not signed")),
        }
    }

    /// The slot that the entry belongs in, or `None` if the server has it. A copy that this run would not download does not count.
    fn slot_for(&self, server: &Server<'_>, entry: &Entry, task: &Task<'_>) -> Option<usize> {
        let (ours, replace) =
            (entry.output.reads.as_ref().map(Reads::variant), self.take_bad(entry.key));
        for slot in 0..MAX_VARIANTS {
            match self.pointer(server, entry.key, slot, task) {
                Ok(Some(Pointer { variant, blob, size, .. })) if variant == ours => {
                    let is_held = !replace
                        && matches!(server.has(Object::Content(blob), size), Ok(Some(true)));
                    return (!is_held).then_some(slot);
                }
                Ok(Some(Pointer { variant: Some(_), .. })) => {}
                _ => return Some(slot),
            }
        }
        // Each variant always displaces the same one, so that two machines do not clear the others out.
        ours.map(|variant| variant.short().bytes().map(usize::from).sum::<usize>() % MAX_VARIANTS)
    }

    /// Pushes an entry that the server lacks. The blob goes first, so no pointer dangles.
    pub fn push(&self, entry: &Entry, cache: &Cache, task: &Task<'_>) -> Result<()> {
        let Some(server) = self.writer().filter(|_| entry.clean && self.trusts(entry)) else {
            return Ok(());
        };
        let Some(slot) = self.slot_for(server, entry, task).filter(|_| server.can_write()) else {
            return Ok(());
        };
        task.step("push");
        let scratch = cache.scratch()?;
        let file = scratch.path().join("blob");
        blob::pack(&Store(cache).folder(entry), entry, &file)?;
        let (hash, size) = (Sha256::of_file(&file)?, fs_err::metadata(&file)?.len());
        let variant = entry.output.reads.as_ref().map(Reads::variant);
        let reads = serde_json::to_vec(&entry.output.reads).map_err(Error::new)?;
        let pointer = pointer::encode(
            pointer::ENTRY,
            entry.key,
            (hash, size),
            variant,
            Some((Sha256::of(&reads), reads.len() as u64)),
            self.signer.as_ref(),
        )?;
        if server.put(Object::Content(hash), Payload::File(&file))?.is_some()
            && server.put(Object::Content(Sha256::of(&reads)), Payload::Bytes(&reads))?.is_some()
            && server.put(slot_of(entry.key, slot), Payload::Bytes(&pointer))?.is_some()
        {
            task.note(format!("pushed to {}", server.address));
        }
        Ok(())
    }
}
