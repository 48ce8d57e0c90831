//! Ties an archive's hash to its version. Caches and mirrors find a file by its hash alone, so a new
//! `version` with the old `sha256` would otherwise give the old code a new name.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use underpin_base::{Result, Sha256, Task, error, files};
use underpin_source::{Pinned, Place};

use super::file::{Attempts, Fetcher};

/// What this machine has accepted for one hash.
#[derive(Default, Serialize, Deserialize)]
struct Accepted {
    versions: BTreeSet<String>,
    /// Hashed, since an address may hold a password.
    addresses: BTreeSet<Sha256>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Proof {
    Required,
    IfAvailable,
}

fn address(place: &Place) -> Sha256 {
    Sha256::of(place.to_string())
}

impl Fetcher<'_> {
    /// Fails if the hash is known under another version, here or as `elsewhere`, and its new address does not have it.
    pub fn check_version(
        &self,
        pinned: &Pinned,
        elsewhere: Option<&str>,
        task: &Task<'_>,
    ) -> Result<()> {
        self.accept(pinned, elsewhere, Proof::Required, task)
    }

    /// The same for a hash that the user has just typed with its version, which needs no proof where none can be had.
    pub fn check_typed_version(&self, pinned: &Pinned, task: &Task<'_>) -> Result<()> {
        self.accept(pinned, None, Proof::IfAvailable, task)
    }

    fn accept(
        &self,
        pinned: &Pinned,
        elsewhere: Option<&str>,
        proof: Proof,
        task: &Task<'_>,
    ) -> Result<()> {
        let Some(version) = &pinned.version else { return Ok(()) };
        let file = self.cache.memo("versions", pinned.sha256);
        let mut accepted: Accepted = files::read_json(&file).unwrap_or_default();
        if accepted.versions.contains(version) {
            return Ok(());
        }
        let Some(known) = elsewhere.or(accepted.versions.first().map(String::as_str)) else {
            return Ok(());
        };
        if known != version
            && !pinned.places.iter().all(|place| accepted.addresses.contains(&address(place)))
        {
            self.prove(pinned, known, proof, task)?;
        }
        accepted.versions.insert(version.clone());
        accepted.addresses.extend(pinned.places.iter().map(address));
        files::try_write_json(&file, &accepted);
        Ok(())
    }

    /// Asks only the places whose answer says something of the version.
    fn prove(&self, pinned: &Pinned, known: &str, proof: Proof, task: &Task<'_>) -> Result<()> {
        let (scratch, mut attempts) = (self.cache.scratch()?, Attempts::default());
        let copy = scratch.path().join("archive");
        let name = pinned.file_name();
        let is_telling = pinned.version.as_ref().is_some_and(|version| name.contains(version));
        let mirrors = if is_telling { self.mirrors } else { &[] };
        let mirrored = mirrors.iter().map(|mirror| (mirror.join(&name), None));
        let upstream = pinned.places.iter().map(|place| (place.clone(), self.token(pinned)));
        for (place, token) in mirrored.chain(upstream) {
            if attempts.note(&place, self.at(&place, pinned, token.as_ref(), &copy, task)).is_some()
            {
                return Ok(());
            }
        }
        if proof == Proof::IfAvailable && !attempts.found_other_bytes() {
            return Ok(());
        }
        let error = error!(
            "its `sha256` is that of version {known}, and no copy of {name} is known to have it"
        );
        Err(attempts.explain(error).hint(format!(
            "give the hash of the new archive; `{} update NAME VERSION` writes both",
            self.host.command
        )))
    }
}
