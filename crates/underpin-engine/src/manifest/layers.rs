//! Lays one entry of a dependency over another, as untyped tables whose values keep their lines.

use toml::de::{DeTable, DeValue};

use super::Value;

/// The keys that make up each kind of source. Naming one kind drops the others.
pub const SOURCES: [&[&str]; 3] = [&["url", "sha256"], &["git", "rev"], &["path"]];

pub fn lay_entry(base: &mut Value, entry: &Value) {
    if let (DeValue::Table(table), DeValue::Table(entry)) = (base.get_mut(), entry.get_ref()) {
        drop_alternatives(table, entry);
        lay(table, entry);
        table.remove("when");
        table.remove("overrides");
    }
}

/// Takes out of an override all that `later` would replace, so that it can apply after `later`.
pub(super) fn yield_to(earlier: &mut Value, later: &Value) {
    fn remove(table: &mut DeTable<'static>, later: &DeTable<'static>) {
        for (key, value) in later {
            match (table.get_mut(key).map(Value::get_mut), value.get_ref()) {
                (Some(DeValue::Table(table)), DeValue::Table(later)) => remove(table, later),
                _ => _ = table.remove(key),
            }
        }
    }
    if let (DeValue::Table(table), DeValue::Table(later)) = (earlier.get_mut(), later.get_ref()) {
        drop_alternatives(table, later);
        remove(table, later);
    }
}

/// The scheme, host and port of each address in the table's `url`, as written.
fn servers<'a>(table: &'a DeTable<'static>) -> Vec<Vec<&'a str>> {
    let Some(url) = table.get("url") else { return Vec::new() };
    let urls = url.get_ref().as_array().map_or(std::slice::from_ref(url), |list| list);
    let urls = urls.iter().filter_map(|url| url.get_ref().as_str());
    urls.map(|url| url.split(['/', '?']).take(3).collect()).collect()
}

/// Removes the keys that say in another way what `entry` says, and a token that is for other servers than its.
fn drop_alternatives(table: &mut DeTable<'static>, entry: &DeTable<'static>) {
    let old = servers(table);
    if !old.is_empty() && servers(entry).iter().any(|server| !old.contains(server)) {
        table.remove("token-env");
    }
    if let Some(kind) = SOURCES.iter().find(|keys| entry.contains_key(keys[0])) {
        for key in SOURCES.iter().filter(|other| *other != kind).copied().flatten() {
            table.remove(*key);
        }
    }
    for (one, other) in [("version", "version-file"), ("version-file", "version")] {
        if entry.contains_key(one) {
            table.remove(other);
        }
    }
}

/// Tables merge key by key. Any other value, a list too, replaces the base's.
pub(super) fn lay(base: &mut DeTable<'static>, over: &DeTable<'static>) {
    for (key, value) in over {
        match (base.get_mut(key).map(Value::get_mut), value.get_ref()) {
            (Some(DeValue::Table(base)), DeValue::Table(over)) => lay(base, over),
            _ => _ = base.insert(key.clone(), value.clone()),
        }
    }
}

pub fn same(a: &Value, b: &Value) -> bool {
    let plain = |value: &Value| {
        let deserializer = serde::de::IntoDeserializer::into_deserializer(value.clone());
        <toml::Value as serde::Deserialize>::deserialize(deserializer).ok()
    };
    plain(a) == plain(b)
}
