//! Gets a file whose hash is not known yet, so that the manifest can pin it.

use std::path::Path;

use underpin_base::{Error, Result, Sha256, Task, files};
use underpin_source::{Place, archive};

use super::Fetcher;
use super::file::{Attempts, Miss};

impl Fetcher<'_> {
    /// Leaves the first of `places` that can be had among the cache's downloads, and returns its hash.
    ///
    /// Mirrors are not asked: without a hash, a file's name does not say that it is the one meant.
    pub fn pin(
        &self,
        places: &[Place],
        token_env: Option<&str>,
        task: &Task<'_>,
    ) -> Result<Sha256> {
        let scratch = self.cache.scratch()?;
        let file = scratch.path().join("download");
        let token = token_env.and_then(|name| self.host.secret(name));
        let mut attempts = Attempts::default();
        for place in places {
            files::remove(&file)?;
            let got = match place {
                Place::Local(path) => copy(path, &file).map_err(Miss::absent),
                // No archive has the hash of nothing, so a transfer that was resumed is done again whole.
                Place::Remote(url) => {
                    self.download(url, Sha256::of([]), token.as_ref(), &file, task)
                }
            };
            if let Some(hash) = attempts.note(place, got) {
                let cached = self.cache.downloads().join(hash.to_string());
                files::create_parent(&cached)?;
                fs_err::rename(&file, cached)?;
                return Ok(hash);
            }
        }
        Err(attempts
            .explain(Error::new("cannot get the archive"))
            .hint("with --sha256, the cache and the mirrors are searched too"))
    }
}

fn copy(from: &Path, to: &Path) -> Result<Sha256> {
    files::check_size(from, archive::MAX_BYTES)?;
    files::copy(from, to, false)?;
    Ok(Sha256::of_file(to)?)
}
