//! The per-user store: one folder for each variant of a key, with the staged tree and its debug information.

pub mod input;
pub mod output;
mod reads;
pub mod signing;
mod usage;

use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use underpin_base::listing::{self, Listing};
use underpin_base::{Error, Result, Sha256, files};

pub use self::input::Input;
pub use self::output::{Artifact, Compiled, Library, Linkage, METADATA, Output, SdkUse};
pub use self::reads::{Answers, MAX_VARIANTS, Reads};
use self::signing::PublicKey;
pub use self::usage::Usage;
use crate::cache::{Cache, RECORD};

const FORMAT: u32 = 1;

/// An entry's record of itself.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    format: u32,
    pub key: Sha256,
    /// The version that the manifest gave the source. It is no part of the key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// False when it was built in a reused build tree.
    pub clean: bool,
    /// Which of its key's folders holds it.
    #[serde(skip)]
    slot: usize,
    pub origin: Origin,
    pub output: Output,
    pub debug: Listing,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    Built,
    /// With the key whose signature was checked on the way in.
    Remote {
        signer: Option<PublicKey>,
    },
}

impl Entry {
    /// Whether it is the same build as the one that gave `output`.
    fn has(&self, output: &Output) -> bool {
        let variant = |output: &Output| output.reads.as_ref().map(Reads::variant);
        self.output.own_digest() == output.own_digest() && variant(&self.output) == variant(output)
    }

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
    pub fn record(&self, key: Sha256, version: &str, output: Output, clean: bool) -> Result<Entry> {
        fs_err::create_dir_all(self.debug())?;
        let debug = listing::scan(&self.debug())?;
        let entry = Entry {
            format: FORMAT,
            key,
            version: Some(version.to_owned()),
            clean,
            slot: 0,
            origin: Origin::Built,
            output,
            debug,
        };
        self.write(&entry).map(|()| entry)
    }

    pub fn write(&self, entry: &Entry) -> Result<()> {
        Ok(files::replace(&self.0.join(RECORD), entry.text()?.as_bytes())?)
    }

    /// The record, if it is whole and is that of `key`.
    pub fn read(&self, key: Sha256) -> Option<Entry> {
        let text = files::read_text(&self.0.join(RECORD), files::MAX_RECORD_BYTES).ok()?;
        let json = text.split_once('\n').and_then(|(head, rest)| {
            rest.strip_suffix(']').filter(|json| head == format!("[\"{}\",", Sha256::of(json)))
        });
        let entry = json.and_then(|json| serde_json::from_str::<Entry>(json).ok());
        entry.filter(|entry| entry.format == FORMAT && entry.key == key)
    }

    /// The first file that is not as recorded.
    fn first_damaged(&self, entry: &Entry) -> Option<String> {
        let mut parts = self.parts(entry).into_iter();
        parts.find_map(|(root, listing)| {
            Some(listing::first_damaged(&root, listing, Sha256::of_file)?.display().to_string())
        })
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
    /// With the reason why no variant of the key will do.
    Unusable(String),
}

pub struct Store<'a>(pub &'a Cache);

impl Store<'_> {
    fn slot(&self, key: Sha256, slot: usize) -> EntryFolder {
        let name = if slot == 0 { key.to_string() } else { format!("{key}-{slot}") };
        EntryFolder(self.0.folder("store").join(name))
    }

    pub fn folder(&self, entry: &Entry) -> EntryFolder {
        self.slot(entry.key, entry.slot)
    }

    /// Each slot of the key that is taken, with its record unless that is damaged.
    fn records(&self, key: Sha256) -> impl Iterator<Item = (usize, Option<Entry>)> {
        let folders = (0..MAX_VARIANTS).map(move |slot| (slot, self.slot(key, slot)));
        let taken = folders.filter(|(_, folder)| folder.0.exists());
        taken.map(move |(slot, folder)| {
            (slot, folder.read(key).map(|entry| Entry { slot, ..entry }))
        })
    }

    /// Whether it has any variant of the key.
    pub fn knows(&self, key: Sha256) -> bool {
        (0..MAX_VARIANTS).any(|slot| self.slot(key, slot).0.exists())
    }

    /// The first undamaged variant against which `objection` has nothing.
    pub fn look_up(&self, key: Sha256, objection: impl Fn(&Entry) -> Option<String>) -> Lookup {
        self.0.lease(&key.to_string());
        let damaged = |file: &str| format!("{file} was damaged in the cache");
        let mut reason = None;
        for (_, record) in self.records(key) {
            let why = match record {
                Some(entry) => match objection(&entry)
                    .or_else(|| Some(damaged(&self.folder(&entry).first_damaged(&entry)?)))
                {
                    Some(why) => why,
                    None => return Lookup::Found(entry),
                },
                None => damaged(RECORD),
            };
            reason.get_or_insert(why);
        }
        reason.map_or(Lookup::Missing, Lookup::Unusable)
    }

    /// The record of the variant that has these files, whether or not they are still whole there.
    pub fn record_of(&self, key: Sha256, output: &Output) -> Option<Entry> {
        let mut entries = self.records(key).filter_map(|(_, entry)| entry);
        entries.find(|entry| entry.has(output))
    }

    /// The variant that has exactly these files.
    pub fn holding(&self, key: Sha256, output: &Output) -> Option<Entry> {
        match self.look_up(key, |entry| (!entry.has(output)).then(String::new)) {
            Lookup::Found(entry) => Some(entry),
            _ => None,
        }
    }

    /// Notes the entry as used, for `cache gc`, and shows gdb its debug information.
    pub fn take(&self, entry: Entry) -> Result<Artifact> {
        let folder = self.folder(&entry);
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

    /// Moves a recorded entry in. It takes the place of a damaged variant or of one that it `replaces`,
    /// else a free slot, else that of the variant used longest ago. The caller holds the key's lock.
    pub fn insert(
        &self,
        made: &EntryFolder,
        entry: Entry,
        replaces: impl Fn(&Entry) -> bool,
    ) -> Result<Artifact> {
        let key = entry.key;
        let replaced = self.records(key).find(|(_, old)| old.as_ref().is_none_or(&replaces));
        let used = |slot: &usize| {
            fs_err::metadata(self.slot(key, *slot).0.join(RECORD))
                .and_then(|file| file.modified())
                .ok()
        };
        let slot = replaced.map(|(slot, _)| slot).or_else(|| (0..MAX_VARIANTS).min_by_key(used));
        let entry = Entry { slot: slot.unwrap_or(0), ..entry };
        let place = self.folder(&entry).0;
        files::create_parent(&place)?;
        files::swap_in(&made.0, &place)?;
        self.take(entry)
    }
}
