//! `include`: takes dependencies and options from other files, and lays the includer's own tables over them.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::Path;

use toml::Spanned;
use toml::de::{DeTable, DeValue};
use underpin_base::{Error, Result, Sha256, error, files};
use underpin_source::{Pinned, Place};

use super::layers::{lay, lay_entry, same, yield_to};
use super::{Document, Value, raw, rebase};

const MAX_DEPTH: usize = 16;
const TABLES: [&str; 2] = ["deps", "options"];

/// Gets the bytes of a pinned file, with their hash checked.
pub(super) type Load<'a> = dyn Fn(&Pinned) -> Result<Vec<u8>> + 'a;

/// What a manifest has taken from other files.
#[derive(Debug, Default)]
pub(super) struct Included {
    /// The files that are pinned by their hash, with their bytes.
    pub(super) pinned: Vec<(Pinned, Vec<u8>)>,
    pub(super) local: Vec<(std::path::PathBuf, Sha256)>,
    /// For each dependency, the file that first defines it.
    pub(super) origins: BTreeMap<String, String>,
}

/// A file's entries by table and name, each with the file that first defines it.
type Entries = BTreeMap<(&'static str, String), (String, Value)>;

pub(super) struct Resolver<'a> {
    pub(super) document: &'a mut Document,
    pub(super) load: &'a Load<'a>,
    pub(super) schema: i64,
    pub(super) included: Included,
    /// The files that are being read, the manifest first.
    pub(super) open: Vec<String>,
    /// A file that is included twice is read once.
    pub(super) done: BTreeMap<String, Entries>,
}

impl Resolver<'_> {
    /// Puts all that `root` includes into it.
    pub(super) fn resolve(mut self, root: &mut Value) -> Result<Included> {
        let (own, place) =
            (files::name_of(&self.document.path), Place::Local(self.document.path.clone()));
        let entries = self.entries(root, &own, &place)?;
        if let DeValue::Table(root) = root.get_mut() {
            for ((table, name), (origin, value)) in entries {
                let key = |text: String| Spanned::new(value.span(), text.into());
                if !root.contains_key(table) {
                    root.insert(
                        key(table.to_owned()),
                        Spanned::new(0..0, DeValue::Table(DeTable::new())),
                    );
                }
                if table == "deps" && origin != own {
                    self.included.origins.insert(name.clone(), origin);
                }
                if let Some(DeValue::Table(table)) = root.get_mut(table).map(Value::get_mut) {
                    table.insert(key(name), value.clone());
                }
            }
        }
        Ok(self.included)
    }

    /// `root` is the content of the file at `place`, which messages call `name`.
    fn entries(&mut self, root: &Value, name: &str, place: &Place) -> Result<Entries> {
        let mut entries = Entries::new();
        self.open.push(name.to_owned());
        let written: raw::Root = self.document.typed(root.clone())?;
        for include in &written.include {
            for (key, (origin, value)) in self.file(include, place)? {
                match entries.get(&key) {
                    Some((first, old)) if *first != origin || !same(old, &value) => {
                        let error = match *first == origin {
                            true => error!(
                                "two included files change {} of {origin} differently",
                                key.1
                            ),
                            false => error!("{first} and {origin} both define {}", key.1),
                        };
                        let error = error.hint("include only one of them, and put what differs in this file's own table");
                        return Err(self.document.locate(include.span(), error));
                    }
                    _ => _ = entries.insert(key, (origin, value)),
                }
            }
        }
        self.open.pop();
        for table in TABLES {
            for (key, own) in root
                .get_ref()
                .get(table)
                .and_then(|table| table.get_ref().as_table())
                .into_iter()
                .flatten()
            {
                match entries.entry((table, key.get_ref().to_string())) {
                    Entry::Vacant(entry) => _ = entry.insert((name.to_owned(), own.clone())),
                    Entry::Occupied(entry) => {
                        let (origin, base) = entry.into_mut();
                        if let Some(version) = unpinned_version(base, own) {
                            let error = error!("this version would keep the `sha256` of {origin}, and so its source")
                                .hint("give `sha256` here too; `update` writes both");
                            return Err(self.document.locate(version.span(), error));
                        }
                        lay_own(base, own, table == "deps");
                    }
                }
            }
        }
        Ok(entries)
    }

    fn file(&mut self, include: &Spanned<raw::Include>, from: &Place) -> Result<Entries> {
        let at = |document: &Document, error: Error| document.locate(include.span(), error);
        let (place, pinned) =
            locate(include.get_ref(), from).map_err(|error| at(self.document, error))?;
        let name = match &place {
            Place::Local(path) => {
                files::relative(self.document.folder(), path).display().to_string()
            }
            Place::Remote(_) => place.to_string(),
        };
        if let Some(start) = self.open.iter().position(|open| *open == name) {
            return Err(at(
                self.document,
                error!("the includes form a cycle: {} -> {name}", self.open[start..].join(" -> ")),
            ));
        }
        if self.open.len() > MAX_DEPTH {
            return Err(at(
                self.document,
                error!("includes are nested more than {MAX_DEPTH} deep"),
            ));
        }
        let identity = format!("{name} {:?}", pinned.as_ref().map(|pinned| pinned.sha256));
        if let Some(entries) = self.done.get(&identity) {
            return Ok(entries.clone());
        }
        let text = self
            .read(&name, &place, pinned)
            .map_err(|error| at(self.document, error.about(format!("cannot include {name}"))))?;
        let mut root = self.document.add(&name, &text, self.schema)?;
        for (key, _) in root.get_ref().as_table().into_iter().flatten() {
            if !["schema", "include"].iter().chain(&TABLES).any(|known| key.get_ref() == known) {
                let error = error!(
                    "an included file has only `deps`, `options` and `include`, and this has `{key}`"
                );
                return Err(self.document.locate(key.span(), error));
            }
        }
        rebase::paths(self.document, &mut root, &place)?;
        let entries = self.entries(&root, &name, &place)?;
        self.done.insert(identity, entries.clone());
        Ok(entries)
    }

    fn read(&mut self, name: &str, place: &Place, pinned: Option<Pinned>) -> Result<String> {
        let bytes = match (pinned, place) {
            (Some(pinned), _) => (self.load)(&pinned)
                .inspect(|bytes| self.included.pinned.push((pinned, bytes.clone())))?,
            (None, Place::Local(path)) => files::read_limited(path, files::MAX_TEXT_BYTES)
                .inspect(|bytes| self.included.local.push((path.clone(), Sha256::of(bytes))))?,
            (None, Place::Remote(_)) => {
                return Err(error!("a file on a server needs its hash")
                    .hint("write `{ url = \"…\", sha256 = \"…\" }`"));
            }
        };
        files::decode(Path::new(name), bytes)
    }
}

fn locate(include: &raw::Include, from: &Place) -> Result<(Place, Option<Pinned>)> {
    match include {
        raw::Include::Path(path) => Ok((from.beside(path)?, None)),
        raw::Include::Pinned { url, sha256, token_env } => {
            let places = url.0.iter().map(|url| from.beside(url)).collect::<Result<_>>()?;
            let pinned = Pinned::new(places, *sha256, token_env.clone())?;
            Ok((pinned.places[0].clone(), Some(pinned)))
        }
    }
}

/// The includer's version, if it changes an archive's address and not its hash. A cache would answer with the old archive.
fn unpinned_version<'a>(base: &Value, own: &'a Value) -> Option<&'a Value> {
    let (base, own) = (base.get_ref(), own.get_ref());
    let url = base.get("url")?;
    let mut urls = url.get_ref().as_array().map_or(std::slice::from_ref(url), |list| list).iter();
    let follows =
        urls.any(|url| url.get_ref().as_str().is_some_and(|url| url.contains("{version")));
    let is_pinned = ["sha256", "git", "path"].iter().any(|key| own.get(*key).is_some());
    let version = own.get("version").filter(|_| follows && !is_pinned)?;
    (!base.get("version").is_some_and(|old| same(old, version))).then_some(version)
}

/// The includer's table comes after the included overrides, and its overrides come last.
fn lay_own(base: &mut Value, own: &Value, is_dep: bool) {
    let list = |entry: &Value| {
        entry.get_ref().get("overrides").and_then(|list| list.get_ref().as_array()).cloned()
    };
    let mut overrides = Vec::from_iter(list(base).into_iter().flatten());
    overrides.iter_mut().for_each(|included| yield_to(included, own));
    overrides.extend(list(own).into_iter().flatten());
    if is_dep {
        lay_entry(base, own);
    }
    if let (DeValue::Table(table), DeValue::Table(over)) = (base.get_mut(), own.get_ref()) {
        match overrides.first().map(Spanned::span) {
            _ if !is_dep => lay(table, over),
            Some(span) => {
                _ = table.insert(
                    Spanned::new(span.clone(), "overrides".into()),
                    Spanned::new(span, DeValue::Array(overrides.into_iter().collect())),
                )
            }
            None => {}
        }
        // It belongs in no entry of `deps`, which the check of the whole says.
        if let Some((key, when)) = over.get_key_value("when") {
            table.insert(key.clone(), when.clone());
        }
    }
}
