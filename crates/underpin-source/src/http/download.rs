//! Downloads one URL into a file: retries transient faults, and starts over when
//! resuming gave the wrong bytes.

use std::path::Path;

use underpin_base::{Result, Sha256, bail};

use super::pace::Pace;
use super::transfer::{Progress, Step, Transfer};
use super::{Client, backoff, encoding};
use crate::archive::MAX_BYTES;

/// Below this a download would never end, and another place may do better.
const LEAST_BYTES_PER_SECOND: u64 = 1024;

impl Client {
    /// Leaves the whole file in `partial`, resuming from what that holds, and returns its hash.
    ///
    /// A hash other than `expected` is not an error here. It is that of a copy fetched
    /// from its first byte. After an error, `partial` keeps what has arrived.
    pub fn download(
        &self,
        url: &str,
        expected: Sha256,
        token: Option<&underpin_base::Secret>,
        partial: &Path,
        progress: &dyn Fn(Progress),
    ) -> Result<Sha256> {
        let transfer =
            Transfer { client: self, url, token, partial, progress, max_bytes: MAX_BYTES };
        run(&transfer, expected)
    }
}

pub(super) fn run(transfer: &Transfer, expected: Sha256) -> Result<Sha256> {
    let partial = transfer.partial;
    if transfer.held()? > 0 && Sha256::of_file(partial)? == expected {
        return Ok(expected);
    }
    let mut retries = 0;
    let new_pace = || Pace::new(LEAST_BYTES_PER_SECOND, transfer.client.config.stall);
    let mut pace = new_pace();
    let mut started_over = false;
    loop {
        let reason = match transfer.step(&mut pace) {
            Ok(Step::More) => continue,
            Ok(Step::Complete { resumed, gzip }) => {
                let mut hash = Sha256::of_file(partial)?;
                if gzip && hash != expected {
                    hash = encoding::unwrap(partial, expected, transfer.max_bytes)?.unwrap_or(hash);
                }
                if hash == expected || !resumed || started_over {
                    return Ok(hash);
                }
                "the resumed file has the wrong hash"
            }
            Ok(Step::CannotResume) if started_over => {
                fs_err::write(partial, [])?;
                bail!("the server keeps sending the wrong part of the file");
            }
            Ok(Step::CannotResume) => "the server cannot resume the file",
            Err(fault) => {
                let left = retries < transfer.client.config.retries;
                let Some(asked) = fault.retry_after.filter(|_| left) else {
                    return Err(fault.error);
                };
                (transfer.progress)(Progress::Retrying(fault.error.headline().to_owned()));
                std::thread::sleep(backoff(retries, asked));
                retries += 1;
                pace = new_pace();
                continue;
            }
        };
        (transfer.progress)(Progress::Retrying(reason.to_owned()));
        fs_err::write(partial, [])?;
        started_over = true;
    }
}
