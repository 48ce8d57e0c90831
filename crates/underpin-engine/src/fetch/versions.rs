//! Ties an archive's hash to its version. Caches and mirrors find a file by its hash alone, so a new
//! `version` with the old `sha256` would otherwise give the old code a new name.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use underpin_base::{Result, Sha256, Task, error, files};
use underpin_source::{Pinned, Place};

use super::Fetcher;
use super::file::Attempts;

/// What this machine has accepted for one hash.
#[derive(Default, Serialize, Deserialize)]
struct Accepted {
    versions: BTreeSet<String>,
    /// Hashed, since an address may hold a password.
    addresses: BTreeSet<Sha256>,
}

fn address(place: &Place) -> Sha256 {
    Sha256::of(place.to_string())
}

/// The version in `name`, if that is the pinned file's name with another version.
pub(super) fn other_version_in(name: &str, pinned: &Pinned) -> Option<String> {
    let (own, version) = (pinned.file_name(), pinned.version.as_ref()?);
    let (start, end) = own.rsplit_once(version)?;
    let other = name.strip_prefix(start)?.strip_suffix(end)?;
    (other != version && other.starts_with(|c: char| c.is_ascii_digit())).then(|| other.to_owned())
}

impl Fetcher<'_> {
    fn accepted_file(&self, pinned: &Pinned) -> PathBuf {
        self.cache.memo("versions", pinned.sha256)
    }

    /// Fails if the hash is known under another version, here or as `elsewhere`, and its new address does not have it.
    pub fn check_version(
        &self,
        pinned: &Pinned,
        elsewhere: Option<&str>,
        task: &Task<'_>,
    ) -> Result<()> {
        let Some(version) = &pinned.version else { return Ok(()) };
        let file = self.accepted_file(pinned);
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
            self.prove(pinned, known, task)?;
        }
        accepted.versions.insert(version.clone());
        accepted.addresses.extend(pinned.places.iter().map(address));
        files::try_write_json(&file, &accepted);
        Ok(())
    }

    /// Asks only the places that know a file by its name.
    fn prove(&self, pinned: &Pinned, known: &str, task: &Task<'_>) -> Result<()> {
        let (scratch, mut attempts) = (self.cache.scratch()?, Attempts::default());
        let copy = scratch.path().join("archive");
        let mirrored = self.mirrors.iter().map(|mirror| (mirror.join(&pinned.file_name()), None));
        let upstream = pinned.places.iter().map(|place| (place.clone(), self.token(pinned)));
        for (place, token) in mirrored.chain(upstream) {
            if attempts.note(&place, self.at(&place, pinned, token.as_ref(), &copy, task)).is_some()
            {
                return Ok(());
            }
        }
        let error = error!(
            "its `sha256` is that of version {known}, and no copy of {} is known to have it",
            pinned.file_name()
        );
        Err(attempts.explain(error).hint(format!(
            "give the hash of the new archive; `{} update NAME VERSION` writes both",
            self.host.command
        )))
    }
}
