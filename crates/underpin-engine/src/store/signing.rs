//! Ed25519 keys and their text forms, whose labels are the format version.

use std::fmt;
use std::io::{self, Read, Write};
use std::path::Path;
use std::str::FromStr;

use fs_err::os::unix::fs::OpenOptionsExt;
use ring::rand::{SecureRandom, SystemRandom};
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use serde::{Deserialize, Serialize};
use underpin_base::secret::KEY_LABEL as SECRET;
use underpin_base::{Error, Result, Secret, error, files};

const PUBLIC: &str = "underpin-public-v1:";

fn decode(text: &str, label: &str) -> Option<Vec<u8>> {
    let bytes = hex::decode(text.trim().strip_prefix(label)?).ok()?;
    (bytes.len() == 32).then_some(bytes)
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PublicKey(Vec<u8>);

impl PublicKey {
    pub fn verifies(&self, statement: &str, signature: &str) -> bool {
        let key = UnparsedPublicKey::new(&ED25519, &self.0);
        hex::decode(signature).is_ok_and(|bytes| key.verify(statement.as_bytes(), &bytes).is_ok())
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PUBLIC}{}", hex::encode(&self.0))
    }
}

/// The error does not quote the text, which may be the secret key by mistake.
impl FromStr for PublicKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        decode(text, PUBLIC).map(Self).ok_or_else(|| {
            Error::new("a trusted key is not a public key")
                .hint(format!(
                    "give the line that `cache keygen` printed: `{PUBLIC}` and 64 hexadecimal digits"
                ))
                .usage()
        })
    }
}

impl TryFrom<String> for PublicKey {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<PublicKey> for String {
    fn from(key: PublicKey) -> Self {
        key.to_string()
    }
}

/// Fails if `file`, which is about to be shared as `name`, is a secret key.
pub fn refuse_key(file: &Path, name: &Path) -> Result<()> {
    if files::read_text(file, 1024).is_ok_and(|text| decode(&text, SECRET).is_some()) {
        return Err(error!(
            "{} is a secret signing key, which must not be shipped",
            name.display()
        )
        .hint("move it out of the sources, and out of the folders that bundles take"));
    }
    Ok(())
}

pub struct SigningKey(Ed25519KeyPair);

impl SigningKey {
    /// Writes a new key to `file`, which must not exist, for its owner alone.
    pub fn generate(file: &Path) -> Result<Self> {
        let mut seed = [0; 32];
        SystemRandom::new()
            .fill(&mut seed)
            .map_err(|_| Error::new("the system gives no random numbers"))?;
        files::create_parent(file)?;
        let mut options = fs_err::OpenOptions::new();
        let mut out = options.write(true).create_new(true).mode(0o600).open(file)?;
        writeln!(out, "{SECRET}{}", hex::encode(seed))?;
        let pair = Ed25519KeyPair::from_seed_unchecked(&seed);
        pair.map(Self).map_err(Error::new)
    }

    /// `setting` is a path relative to `folder`, or the key itself, as CI systems hand out secrets.
    pub fn load(folder: &Path, setting: &Secret) -> Result<Self> {
        let setting = setting.expose();
        let text = if setting.contains(SECRET) {
            setting.to_owned()
        } else {
            // The path is left out, because a mangled key would be taken for one.
            let file = std::fs::File::open(folder.join(setting));
            let text = file.and_then(|file| io::read_to_string(file.take(1024)));
            text.map_err(|error| error!("cannot read the signing key's file: {error}"))?
        };
        let pair = decode(&text, SECRET).map(|seed| Ed25519KeyPair::from_seed_unchecked(&seed));
        pair.and_then(Result::ok).map(Self).ok_or_else(|| {
            Error::new("the signing key is not a secret key of underpin")
                .hint("`cache keygen FILE` makes one")
        })
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.public_key().as_ref().to_vec())
    }

    pub fn sign(&self, statement: &str) -> String {
        hex::encode(self.0.sign(statement.as_bytes()))
    }
}
