//! What the watcher has seen of the builds in a prefix. It lies beside the prefix, which is the same on every machine.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::Path;

use serde::{Deserialize, Serialize};
use underpin_base::{Sha256, files};

use crate::store::{Output, Reads};

#[derive(Serialize, Deserialize)]
struct Seen {
    reads: Reads,
    hidden: Vec<String>,
    unwatched: Vec<String>,
}

/// For each result, by its key and its files.
#[derive(Default)]
pub(super) struct Observed(BTreeMap<String, Seen>);

fn result(key: Sha256, output: &Output) -> String {
    format!("{key} {}", output.digest())
}

impl Observed {
    /// The file has a line of JSON for each result, so that it is never in memory twice.
    pub(super) fn read(file: &Path) -> Self {
        let Ok(file) = fs_err::File::open(file) else { return Self::default() };
        let lines = BufReader::new(file).lines().map_while(Result::ok);
        Self(lines.flat_map(|line| serde_json::from_str::<(String, Seen)>(&line)).collect())
    }

    /// Failing to costs the next run some time and nothing else.
    pub(super) fn try_write(&self, file: &Path) {
        let lines = self.0.iter().flat_map(|result| serde_json::to_string(&result));
        _ = files::replace(file, String::from_iter(lines.map(|line| line + "\n")).as_bytes());
    }

    /// Moves out of `output` all that tells of a machine.
    pub(super) fn take_from(&mut self, key: Sha256, output: &mut Output) {
        let Some(reads) = output.reads.take() else { return };
        output.reads = Some(reads.without_files());
        let (hidden, unwatched) =
            (std::mem::take(&mut output.hidden), std::mem::take(&mut output.unwatched));
        self.0.insert(result(key, output), Seen { reads, hidden, unwatched });
    }

    /// Puts it back, if it is here.
    pub(super) fn give_to(&mut self, key: Sha256, output: &mut Output) {
        if let Some(Seen { reads, hidden, unwatched }) = self.0.remove(&result(key, output)) {
            (output.reads, output.hidden, output.unwatched) = (Some(reads), hidden, unwatched);
        }
    }
}
