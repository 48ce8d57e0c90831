//! The per-user store: one folder for each key, with the staged tree and its debug information.

pub mod input;
pub mod output;
pub mod signing;

use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use underpin_base::listing::{self, Listing};
use underpin_base::{Error, Result, Sha256, files};

pub use self::input::Input;
pub use self::output::{Artifact, Compiled, Library, Linkage, METADATA, Output, SdkUse};
use self::signing::PublicKey;
use crate::cache::{Cache, RECORD};

const FORMAT: u32 = 1;

/// An entry's record of itself.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    format: u32,
    pub key: Sha256,
    /// False when it was built in a reused build tree.
    pub clean: bool,
    #[serde(default)]
    pub origin: Origin,
    pub output: Output,
    pub debug: Listing,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    #[default]
    Built,
    /// With the key whose signature was checked on the way in.
    Remote { signer: Option<PublicKey> },
}

impl Entry {
    pub fn with_origin(&self, origin: Origin) -> Self {
        Self { origin, ..self.clone() }
    }

    /// The record's own hash comes first, so that damage to it is noticed like any other.
    pub fn text(&self) -> Result<String> {
        let json = serde_json::to_string(self).map_err(Error::new)?;
        Ok(format!("[\"{}\",\n{json}]", Sha256::of(&json)))
    }
}

/// A folder laid out as an entry, in the store or on its way there.
#[derive(Debug, Clone)]
pub struct EntryFolder(pub PathBuf);

impl EntryFolder {
    pub fn tree(&self) -> PathBuf {
        self.0.join("tree")
    }

    pub fn debug(&self) -> PathBuf {
        self.0.join("debug")
    }

    /// `output` lists the tree, which is not hashed again.
    pub fn record(&self, key: Sha256, output: Output, clean: bool) -> Result<Entry> {
        fs_err::create_dir_all(self.debug())?;
        let debug = listing::scan(&self.debug())?;
        let entry = Entry { format: FORMAT, key, clean, origin: Origin::Built, output, debug };
        self.write(&entry).map(|()| entry)
    }

    pub fn write(&self, entry: &Entry) -> Result<()> {
        Ok(files::replace(&self.0.join(RECORD), entry.text()?.as_bytes())?)
    }

    /// The record, if it is whole and is that of `key`.
    pub fn read(&self, key: Sha256) -> Option<Entry> {
        let text = fs_err::read_to_string(self.0.join(RECORD)).unwrap_or_default();
        let json = text.split_once('\n').and_then(|(head, rest)| {
            rest.strip_suffix(']').filter(|json| head == format!("[\"{}\",", Sha256::of(json)))
        });
        let entry = json.and_then(|json| serde_json::from_str::<Entry>(json).ok());
        entry.filter(|entry| entry.format == FORMAT && entry.key == key)
    }

    /// Checks every file against the record. The error says what is damaged.
    pub fn verify(&self, key: Sha256) -> Result<Entry, String> {
        let entry = self.read(key).ok_or(RECORD)?;
        for (root, listing) in self.parts(&entry) {
            if let Some(path) = listing::first_damaged(&root, listing, Sha256::of_file) {
                return Err(path.display().to_string());
            }
        }
        Ok(entry)
    }

    /// Each folder of the entry, with the files that the record lists in it.
    pub fn parts<'a>(&self, entry: &'a Entry) -> [(PathBuf, &'a Listing); 2] {
        [(self.tree(), &entry.output.files), (self.debug(), &entry.debug)]
    }

    pub fn artifact(&self, output: Output) -> Artifact {
        Artifact { root: self.tree(), output }
    }
}

#[allow(clippy::large_enum_variant, reason = "one is made at a time, and matched at once")]
pub enum Lookup {
    Found(Entry),
    Missing,
    /// With the first file that is not as recorded.
    Damaged(String),
}

pub struct Store<'a>(pub &'a Cache);

impl Store<'_> {
    pub fn folder(&self, key: Sha256) -> EntryFolder {
        EntryFolder(self.0.folder("store").join(key.to_string()))
    }

    pub fn look_up(&self, key: Sha256) -> Lookup {
        self.0.lease(&key.to_string());
        let folder = self.folder(key);
        if !folder.0.exists() {
            return Lookup::Missing;
        }
        folder.verify(key).map_or_else(Lookup::Damaged, Lookup::Found)
    }

    /// Notes the entry as used, for `cache gc`, and shows gdb its debug information.
    pub fn take(&self, entry: Entry) -> Result<Artifact> {
        let folder = self.folder(entry.key);
        _ = std::fs::File::open(folder.0.join(RECORD))
            .and_then(|file| file.set_modified(SystemTime::now()));
        for path in entry.debug.keys() {
            let (link, file) = (self.0.debug().join(path), folder.debug().join(path));
            if !link.exists() {
                files::remove(&link)?;
                // Another run may be making the same link.
                _ = files::link(files::relative(files::folder_of(&link), &file), &link);
            }
        }
        Ok(folder.artifact(entry.output))
    }

    /// Moves a recorded entry in, in the place of any that is there. The caller holds the key's lock.
    pub fn insert(&self, made: &EntryFolder, entry: Entry) -> Result<Artifact> {
        let place = self.folder(entry.key).0;
        files::create_parent(&place)?;
        files::swap_in(&made.0, &place)?;
        self.take(entry)
    }
}
