//! The value at `ac/<key>`: which blob holds the entry, and who vouches for it.
//!
//! bazel-remote stores only an `ActionResult` of the Remote Execution API there,
//! so this is one, in its JSON form. The signature lies in the field for the
//! worker's name, which that server keeps as it is given. The variant lies in the field for the
//! standard output, since hexadecimal digits are valid Base64.

use serde::{Deserialize, Serialize};
use underpin_base::{Error, Result, Sha256, bail};
use underpin_source::archive;

use crate::store::signing::{PublicKey, SigningKey};

pub(super) const MAX_BYTES: u64 = 64 * 1024;
/// The output's name is the format version, of both the pointer and the blob.
pub(super) const ENTRY: &str = "underpin-entry-v1.tar.gz";
pub(super) const GIT_PACK: &str = "underpin-git-v1.pack";
/// Its variant is the hash of the version under which a source archive was pushed.
pub(super) const SOURCE: &str = "underpin-source-v1";
const READS: &str = "underpin-reads-v1.json";
const WORKER: &str = "underpin";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ActionResult {
    /// The blob, and for an entry also the record of what its build has read.
    output_files: Vec<OutputFile>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    stdout_raw: Option<Sha256>,
    execution_metadata: Metadata,
}

#[derive(Serialize, Deserialize)]
struct OutputFile {
    path: String,
    digest: Digest,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Digest {
    hash: Sha256,
    /// The JSON form of protocol buffers writes a 64-bit number as a string.
    size_bytes: String,
}

#[derive(Serialize, Deserialize)]
struct Metadata {
    worker: String,
}

pub(super) struct Pointer {
    pub(super) blob: Sha256,
    pub(super) size: u64,
    /// It only keeps a push from displacing another variant. The entry itself says whether it fits.
    pub(super) variant: Option<Sha256>,
    /// The hash and size of a copy of the entry's reads, which saves the download of an entry that does not fit.
    pub(super) reads: Option<(Sha256, u64)>,
    /// The key whose signature has been checked.
    pub(super) signer: Option<PublicKey>,
}

/// With the key in it, a signed entry cannot be passed off as another dependency's.
fn statement(key: Sha256, blob: Sha256) -> String {
    format!("{ENTRY}\n{key}\n{blob}\n")
}

pub(super) fn encode(
    format: &str,
    key: Sha256,
    (blob, size): (Sha256, u64),
    variant: Option<Sha256>,
    reads: Option<(Sha256, u64)>,
    signer: Option<&SigningKey>,
) -> Result<Vec<u8>> {
    let worker = signer.map_or(WORKER.to_owned(), |signer| {
        let signature = signer.sign(&statement(key, blob));
        format!("{WORKER} {} {signature}", signer.public())
    });
    let files = [(format, (blob, size))].into_iter().chain(reads.map(|reads| (READS, reads)));
    let file = |(path, (hash, size)): (&str, (Sha256, u64))| OutputFile {
        path: path.to_owned(),
        digest: Digest { hash, size_bytes: size.to_string() },
    };
    let result = ActionResult {
        output_files: files.map(file).collect(),
        stdout_raw: variant,
        execution_metadata: Metadata { worker },
    };
    serde_json::to_vec(&result).map_err(Error::new)
}

/// No error quotes the server's text, which could echo a request's credentials.
pub(super) fn decode(format: &str, key: Sha256, bytes: &[u8]) -> Result<Pointer> {
    let foreign = || Error::new("the server's answer is not an entry of underpin");
    let result: ActionResult = serde_json::from_slice(bytes).map_err(|_| foreign())?;
    let mut files = result.output_files.into_iter();
    let OutputFile { path, digest } = files.next().ok_or_else(foreign)?;
    let reads = files.find(|file| file.path == READS);
    let reads =
        reads.and_then(|file| Some((file.digest.hash, file.digest.size_bytes.parse().ok()?)));
    if path != format {
        bail!("it has a format that this underpin does not read");
    }
    let size = digest.size_bytes.parse().map_err(|_| foreign())?;
    if size > archive::MAX_BYTES {
        let limit = archive::MAX_BYTES >> 30;
        bail!("it is larger than {limit} GiB");
    }
    let words: Vec<&str> = result.execution_metadata.worker.split(' ').collect();
    let signer = match words[..] {
        [WORKER] => None,
        [WORKER, public, signature] => {
            let public: PublicKey = public.parse().map_err(|_| foreign())?;
            if !public.verifies(&statement(key, digest.hash), signature) {
                bail!("its signature does not match");
            }
            Some(public)
        }
        _ => return Err(foreign()),
    };
    Ok(Pointer { blob: digest.hash, size, variant: result.stdout_raw, reads, signer })
}
