//! `include`: takes dependencies and options from other files, and lays the includer's own tables over them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use toml::Spanned;
use toml::de::{DeTable, DeValue};
use underpin_base::{Error, Result, Sha256, error, files};
use underpin_source::{Pinned, Place};

use super::layers::{lay, lay_entry, same, yield_to};
use super::{Document, SCHEMA, Value, raw, rebase};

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

/// An entry's table and name.
type Key = (&'static str, String);
/// Numbers the files in the order in which they were read to their end.
type FileId = usize;

/// An entry as one file has it, with the name of the file that first defines it.
type Definition = (String, Value);

/// Each entry is kept once, with the file that writes it, however many files include that one.
pub(super) struct Resolver<'a> {
    document: &'a mut Document,
    load: &'a Load<'a>,
    included: Included,
    /// The files that are being read, the manifest first.
    open: Vec<String>,
    /// A file that is included twice is read once.
    done: BTreeMap<String, FileId>,
    /// For each file, those that it includes, and where it does so.
    includes: Vec<Vec<(FileId, Range<usize>)>>,
    entries: BTreeMap<Key, BTreeMap<FileId, Definition>>,
}

impl<'a> Resolver<'a> {
    pub(super) fn new(document: &'a mut Document, load: &'a Load<'a>) -> Self {
        let (included, open, done, includes, entries) = Default::default();
        Self { document, load, included, open, done, includes, entries }
    }

    /// Puts all that `root` includes into it.
    pub(super) fn resolve(mut self, root: &mut Value) -> Result<Included> {
        let (own, place) =
            (files::name_of(&self.document.path), Place::Local(self.document.path.clone()));
        let manifest = self.add(root, &own, &place)?;
        if let DeValue::Table(root) = root.get_mut() {
            for (entry, definitions) in &self.entries {
                let found = match definitions.len() {
                    1 => definitions.values().next(),
                    _ => self.seen_from(manifest, entry, &mut BTreeMap::new())?,
                };
                let Some((origin, value)) = found.cloned() else { continue };
                let (table, name) = entry.clone();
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

    /// The entry as `file` has it: its own, or the one on which its includes agree.
    fn seen_from<'s>(
        &'s self,
        file: FileId,
        key: &Key,
        known: &mut BTreeMap<FileId, Option<&'s Definition>>,
    ) -> Result<Option<&'s Definition>> {
        let Some(definitions) = self.entries.get(key) else { return Ok(None) };
        if let Some(found) = definitions.get(&file).map(Some).or(known.get(&file).copied()) {
            return Ok(found);
        }
        let mut found: Option<&Definition> = None;
        for (inner, span) in &self.includes[file] {
            let Some(new @ (origin, value)) = self.seen_from(*inner, key, known)? else { continue };
            let old @ (first, earlier) = *found.get_or_insert(new);
            let error = if first != origin {
                error!("{first} and {origin} both define {}", key.1)
            } else if !std::ptr::eq(old, new) && !same(earlier, value) {
                error!("two included files change {} of {origin} differently", key.1)
            } else {
                continue;
            };
            let hint = "include only one of them, and put what differs in this file's own table";
            return Err(self.document.locate(span.clone(), error.hint(hint)));
        }
        known.insert(file, found);
        Ok(found)
    }

    /// `root` is the content of the file at `place`, which messages call `name`.
    fn add(&mut self, root: &Value, name: &str, place: &Place) -> Result<FileId> {
        self.open.push(name.to_owned());
        let written: raw::Root = self.document.typed(root.clone())?;
        let mut includes = Vec::new();
        for include in &written.include {
            includes.push((self.file(include, place)?, include.span()));
        }
        self.open.pop();
        let file = self.includes.len();
        self.includes.push(includes);
        for table in TABLES {
            let entries = root.get_ref().get(table).and_then(|table| table.get_ref().as_table());
            for (key, own) in entries.into_iter().flatten() {
                let key = (table, key.get_ref().to_string());
                let definition = match self.seen_from(file, &key, &mut BTreeMap::new())?.cloned() {
                    None => (name.to_owned(), own.clone()),
                    Some((origin, mut base)) => {
                        if let Some(version) = unpinned_version(&base, own) {
                            let error = error!("this version would keep the `sha256` of {origin}, and so its source")
                                .hint("give `sha256` here too; `update` writes both");
                            return Err(self.document.locate(version.span(), error));
                        }
                        lay_own(&mut base, own, table == "deps");
                        (origin, base)
                    }
                };
                self.entries.entry(key).or_default().insert(file, definition);
            }
        }
        Ok(file)
    }

    fn file(&mut self, include: &Spanned<raw::Include>, from: &Place) -> Result<FileId> {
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
        if let Some(file) = self.done.get(&identity) {
            return Ok(*file);
        }
        let text = self
            .read(&name, &place, pinned)
            .map_err(|error| at(self.document, error.about(format!("cannot include {name}"))))?;
        let mut root = self.document.add(&name, &text, SCHEMA)?;
        for (key, _) in root.get_ref().as_table().into_iter().flatten() {
            if !["schema", "include"].iter().chain(&TABLES).any(|known| key.get_ref() == known) {
                let error = error!(
                    "an included file has only `deps`, `options` and `include`, and this has `{key}`"
                );
                return Err(self.document.locate(key.span(), error));
            }
        }
        rebase::paths(self.document, &mut root, &place)?;
        let file = self.add(&root, &name, &place)?;
        self.done.insert(identity, file);
        Ok(file)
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
