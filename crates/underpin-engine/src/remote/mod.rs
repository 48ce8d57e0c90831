//! The cache that machines share. It can only save time: whatever goes wrong
//! with it costs a warning, and the work is done locally.
//!
//! | object | holds |
//! |---|---|
//! | `ac/<key>` | a pointer to the blob of that key's entry, and its signature |
//! | `ac/<hash of the key and a number>` | the same for each further variant |
//! | `ac/<hash of a git pack's name>` | a pointer to that pack |
//! | `ac/<hash of "source-" and an archive's hash>` | a pointer to that archive, with its version |
//! | `cas/<sha256>` | a blob, or a source archive, patch or git pack as it is |

mod address;
mod blob;
mod entries;
mod pointer;
mod s3;
mod server;
mod sources;
mod transport;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use underpin_base::{Error, Host, Reporter, Result, Secret, Sha256, error};

use self::address::Address;
pub use self::entries::Download;
use self::server::Server;
use crate::manifest::local::Local;
use crate::store::signing::{PublicKey, SigningKey};
use crate::store::{Entry, Origin};

/// In the place of a URL, this turns off a remote cache that is set elsewhere.
const NONE: &str = "none";

/// What the flags and variables have said.
#[derive(Debug, Clone, Default)]
pub struct RemoteSettings {
    pub url: Option<String>,
    pub push: bool,
    /// A file's path, or the key itself.
    pub signing_key: Option<Secret>,
    pub trusted_keys: Vec<String>,
}

/// CI systems give an empty value for a secret that a fork lacks, or whose name is mistyped.
fn refuse_empty(variable: &str, host: &Host) -> Result<()> {
    let value = host.variables.get(std::ffi::OsStr::new(variable));
    if value
        .is_some_and(|value| value.to_string_lossy().chars().all(|c| c == ',' || c.is_whitespace()))
    {
        return Err(error!("{variable} is set and empty, which would turn signatures off")
            .hint("give it a key, or unset it"));
    }
    Ok(())
}

pub struct Remote<'a> {
    /// None when there is no remote cache, and under `--offline` unless it is a folder.
    server: Option<Server<'a>>,
    push: bool,
    /// Whether anybody on the way to the server could change what it sends.
    is_exposed: bool,
    signer: Option<SigningKey>,
    /// When there are any, a downloaded entry needs the signature of one of them.
    trusted: Vec<PublicKey>,
    /// The keys and hashes whose copies on the server were skipped in this run.
    bad: Mutex<BTreeSet<Sha256>>,
}

impl<'a> Remote<'a> {
    /// Opens no socket.
    pub fn open(
        host: &Host,
        reporter: &'a Reporter,
        typed: &RemoteSettings,
        offline: bool,
        local: &Local,
        netrc: Option<PathBuf>,
    ) -> Result<Self> {
        let written = local.remote_cache.as_ref().map(|(folder, url)| (folder, url));
        let url = typed.url.as_ref().map(|url| (&host.cwd, url)).or(written);
        let url = url.filter(|(_, url)| !url.trim().is_empty() && *url != NONE);
        if typed.push && url.is_none() {
            return Err(Error::new("--push needs a remote cache")
                .hint("name one with --remote-cache URL")
                .usage());
        }
        let address = url.map(|(base, url)| Address::parse(base, url));
        let address =
            address.filter(|address| !offline || address.as_ref().is_ok_and(Address::is_folder));
        let push = typed.push && address.is_some();
        if typed.push && !push {
            reporter.warn("nothing is pushed, because of --offline");
        }
        let server = address
            .map(|address| Server::new(address?, host, reporter, netrc, push))
            .transpose()?;
        let is_exposed = server.as_ref().is_some_and(|server| server.address.is_exposed(host));
        refuse_empty("UNDERPIN_TRUSTED_KEYS", host)?;
        let signer = match (&typed.signing_key, &local.signing_key) {
            (Some(setting), _) => Some(SigningKey::load(&host.cwd, setting)?),
            (None, Some((folder, setting))) => Some(SigningKey::load(folder, setting)?),
            (None, None) => None,
        };
        let written = typed.trusted_keys.iter().chain(&local.trusted_keys);
        let mut trusted: Vec<PublicKey> = written.map(|key| key.parse()).collect::<Result<_>>()?;
        // A signer that took unsigned entries would put its name to anybody's work.
        trusted.extend(signer.as_ref().map(SigningKey::public));
        if server.is_some() && signer.is_none() && (push || trusted.is_empty()) {
            refuse_empty("UNDERPIN_SIGNING_KEY", host)?;
        }
        Ok(Self { server, push, is_exposed, signer, trusted, bad: Mutex::default() })
    }

    /// Tries a read, and a write if this run pushes, and says what worked. `None` when there is no server to ask.
    pub fn prove(&self) -> Option<Result<String>> {
        let server = self.server.as_ref()?;
        let proven = if self.push { "stores a file and gives it back" } else { "can be read" };
        Some(match server.prove(self.push) {
            Ok(()) => Ok(format!("{} {proven}", server.address)),
            Err(error) => Err(error.about(&server.address)),
        })
    }

    pub fn is_read(&self) -> bool {
        self.reader().is_some()
    }

    pub fn pushes(&self) -> bool {
        self.push
    }

    /// An earlier run may have downloaded the entry with other keys, or with none.
    pub fn trusts(&self, entry: &Entry) -> bool {
        match &entry.origin {
            Origin::Built => true,
            Origin::Remote { signer } => self.trusts_signer(signer.as_ref()),
        }
    }

    pub fn checks_signatures(&self) -> bool {
        !self.trusted.is_empty()
    }

    /// Whether neither the connection nor a trusted signature vouches for an entry that this run has downloaded.
    pub fn could_be_forged(&self, entry: &Entry) -> bool {
        self.is_exposed && !(self.checks_signatures() && self.trusts(entry))
    }

    fn trusts_signer(&self, signer: Option<&PublicKey>) -> bool {
        self.trusted.is_empty() || signer.is_some_and(|key| self.trusted.contains(key))
    }

    /// Makes a push replace the server's copy, although it has one.
    pub fn note_bad(&self, name: Sha256) {
        self.bad.lock().unwrap_or_else(PoisonError::into_inner).insert(name);
    }

    fn take_bad(&self, name: Sha256) -> bool {
        self.bad.lock().unwrap_or_else(PoisonError::into_inner).remove(&name)
    }

    fn reader(&self) -> Option<&Server<'a>> {
        self.server.as_ref().filter(|server| server.can_read())
    }

    fn writer(&self) -> Option<&Server<'a>> {
        self.reader().filter(|server| self.push && server.can_write())
    }
}
