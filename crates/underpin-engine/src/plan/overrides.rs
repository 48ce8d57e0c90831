//! Lays a dependency's overrides over its base entry, as untyped tables, so
//! that every key can vary and each value keeps its line.

use std::collections::BTreeSet;

use toml::de::DeValue;
use underpin_base::{Name, Result, error};

use super::Selection;
use crate::manifest::layers::{SOURCES, lay_entry, same};
use crate::manifest::{ALL, Manifest, Value};

pub(super) struct Overrides<'a> {
    manifest: &'a Manifest,
    selection: &'a Selection,
    /// Under `all`, each platform with the dependencies that it uses.
    platforms: Vec<(&'a Name, BTreeSet<String>)>,
}

impl<'a> Overrides<'a> {
    pub(super) fn new(manifest: &'a Manifest, selection: &'a Selection) -> Self {
        let mut this = Self { manifest, selection, platforms: Vec::new() };
        if selection.platform.is_none() {
            let names = manifest.raw.platform.keys();
            this.platforms = names.map(|name| (name, this.used_by(name))).collect();
        }
        this
    }

    fn used_by(&self, platform: &Name) -> BTreeSet<String> {
        let raw = &self.manifest.raw;
        let listed = raw.platform.get(platform).into_iter();
        let mut pending: Vec<_> = listed.flat_map(|entry| &entry.get_ref().deps).collect();
        let mut used = BTreeSet::new();
        while let Some(name) = pending.pop() {
            if let Some(dep) = raw.deps.get(name.get_ref().as_str())
                && used.insert(name.get_ref().clone())
            {
                let overrides = self.matching(name.get_ref(), platform.as_str());
                let entries = overrides.filter_map(|index| dep.overrides.get(index));
                let entries = entries.map(toml::Spanned::get_ref).chain([dep]);
                pending.extend(entries.flat_map(|entry| entry.needs.iter().chain(&entry.tools)));
            }
        }
        used
    }

    fn matching(&self, dep: &str, platform: &str) -> impl Iterator<Item = usize> {
        let dep = self.manifest.raw.deps.get(dep).into_iter();
        let entries = dep.flat_map(|dep| dep.overrides.iter().enumerate());
        entries.filter_map(move |(index, entry)| {
            let when = entry.get_ref().when.as_ref()?.get_ref();
            self.selection.meets(self.manifest, when, platform).then_some(index)
        })
    }

    /// The dependency's entry with the overrides that hold laid over it.
    pub(super) fn apply(&self, name: &Name, written: &Value) -> Result<Value> {
        let entries = written.get_ref().get("overrides").map(Value::get_ref);
        let Some(DeValue::Array(entries)) = entries else {
            return Ok(written.clone());
        };
        let layered = |indices: &mut dyn Iterator<Item = usize>, mut base: Value| {
            for entry in indices.filter_map(|index| entries.get(index)) {
                lay_entry(&mut base, entry);
            }
            base
        };
        let matching = |platform| self.matching(name.as_str(), platform);
        let mut users = self.platforms.iter().filter(|(_, used)| used.contains(name.as_str()));
        let Some((first, _)) = users.next() else {
            let platform = self.selection.platform_name();
            return Ok(layered(&mut matching(platform), written.clone()));
        };

        // `all` is the union of what each platform would build. An override
        // for `all` itself comes last, so it can decide a disagreement.
        let common = layered(&mut matching(""), written.clone());
        let only_all: Vec<usize> =
            matching(ALL).filter(|i| !matching("").any(|j| j == *i)).collect();
        let for_platform = |platform: &'a Name| {
            let mut indices = matching(platform.as_str()).chain(only_all.iter().copied());
            layered(&mut indices, written.clone())
        };
        let mut union = for_platform(first);
        for (platform, _) in users {
            unite_entries(&mut union, for_platform(platform), &common).map_err(|value| {
                let error = error!(
                    "{name}: platform `{platform}` and another set this differently, so `all` cannot have both"
                );
                let error = error.hint("decide it in an override with `when = { platform = \"all\" }`");
                self.manifest.document.locate(value.span(), error)
            })?;
        }
        Ok(union)
    }
}

/// Two platforms cannot share a build of different sources, and one that names no files wants them all.
fn unite_entries(union: &mut Value, mut other: Value, common: &Value) -> Result<(), Value> {
    for key in SOURCES.concat().into_iter().chain(["version", "version-file", "subdir", "builder"])
    {
        match (union.get_ref().get(key), other.get_ref().get(key)) {
            (Some(ours), Some(theirs)) if same(ours, theirs) => {}
            (None, None) => {}
            (ours, theirs) => {
                let is_set = |value: &&Value| {
                    !common.get_ref().get(key).is_some_and(|base| same(base, value))
                };
                return Err(theirs.filter(is_set).or(ours).unwrap_or(&other).clone());
            }
        }
    }
    if let (DeValue::Table(ours), DeValue::Table(theirs)) = (union.get_mut(), other.get_mut())
        && ours.contains_key("install") != theirs.contains_key("install")
    {
        ours.remove("install");
        theirs.remove("install");
    }
    unite("", union, &other, Some(common))
}

/// Lists of names join, and ordered lists get what each platform has added to their end. Of two other values the one that differs from `common` wins;
/// when both do, `other` comes back as the error.
fn unite(key: &str, union: &mut Value, other: &Value, common: Option<&Value>) -> Result<(), Value> {
    let is_common = |value: &Value| common.is_some_and(|common| same(common, value));
    if same(union, other) {
        return Ok(());
    }
    const ORDERED: [&str; 7] =
        ["cflags", "cxxflags", "ldflags", "args", "configure", "steps", "patches"];
    let base: &[Value] =
        common.and_then(|common| common.get_ref().as_array()).map_or(&[], |list| list);
    let extends =
        |list: &[Value]| list.len() >= base.len() && list.iter().zip(base).all(|(a, b)| same(a, b));
    let union_is_common = is_common(union);
    match (union.get_mut(), other.get_ref()) {
        (DeValue::Table(table), DeValue::Table(others)) => {
            let varying = others.iter().filter(|(key, _)| key.get_ref() != "overrides");
            for (key, value) in varying {
                let common = common.and_then(|common| common.get_ref().get(key.get_ref().as_ref()));
                match table.get_mut(key) {
                    Some(existing) => unite(key.get_ref(), existing, value, common)?,
                    None => _ = table.insert(key.clone(), value.clone()),
                }
            }
        }
        (DeValue::Array(items), DeValue::Array(others))
            if ORDERED.contains(&key) && extends(items) && extends(others) =>
        {
            others[base.len()..].iter().for_each(|item| items.push(item.clone()));
        }
        (DeValue::Array(items), DeValue::Array(others)) if !ORDERED.contains(&key) => {
            let known = items.len();
            for item in others {
                if !items[..known].iter().any(|existing| same(existing, item)) {
                    items.push(item.clone());
                }
            }
        }
        _ if is_common(other) => {}
        _ if union_is_common => *union = other.clone(),
        _ => return Err(other.clone()),
    }
    Ok(())
}
