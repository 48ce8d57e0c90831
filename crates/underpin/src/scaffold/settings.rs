//! Adds settings to `Cargo.toml` and `.cargo/config.toml`. A setting that is there stays as it is.

use std::path::{Path, PathBuf};

use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, TableLike, Value, value};
use underpin_base::{Result, error, files};
use underpin_engine::manifest::rewrite::push;

/// An xtask runs in the dev profile, where these would hash and unpack many times slower.
const HOT_CRATES: [(&str, i64); 5] =
    [("sha2", 3), ("zlib-rs", 2), ("crc32fast", 2), ("libbz2-rs-sys", 2), ("ruzstd", 2)];

/// Cargo reads only the name without an extension where that exists.
pub(crate) fn config_file(root: &Path) -> PathBuf {
    Some(root.join(".cargo/config"))
        .filter(|path| path.is_file())
        .unwrap_or_else(|| root.join(".cargo/config.toml"))
}

/// The table at `keys`, which is made if need be.
fn table<'a>(document: &'a mut DocumentMut, keys: &[&str]) -> Result<&'a mut dyn TableLike> {
    let mut current: &mut dyn TableLike = document.as_table_mut();
    for key in keys {
        if !current.contains_key(key) {
            let mut new = Table::new();
            new.set_implicit(true);
            current.insert(key, Item::Table(new));
        }
        let next = current.get_mut(key).and_then(Item::as_table_like_mut);
        current = next.ok_or_else(|| error!("`{key}` is not a table"))?;
    }
    Ok(current)
}

fn list<'a>(table: &'a mut dyn TableLike, key: &str) -> Result<&'a mut Array> {
    let entry = table.entry(key).or_insert(value(Array::new()));
    let list = entry.as_array_mut();
    list.ok_or_else(|| error!("`{key}` is not a list"))
}

pub(super) fn members(document: &DocumentMut) -> impl Iterator<Item = &str> {
    let list = document.get("workspace").and_then(|workspace| workspace.get("members")?.as_array());
    list.into_iter().flatten().filter_map(Value::as_str)
}

pub(super) fn add_member(document: &mut DocumentMut, member: &str) -> Result<()> {
    let covered = members(document).any(|written| {
        glob::Pattern::new(&files::normalise(written.as_ref()).to_string_lossy())
            .is_ok_and(|pattern| pattern.matches_with(member, files::MATCHING))
    });
    let is_new = document.is_empty();
    let workspace = table(document, &["workspace"])?;
    if is_new {
        workspace.insert("resolver", value("3"));
    }
    if !covered {
        push(list(workspace, "members")?, member);
    }
    Ok(())
}

pub(super) fn optimise_hot_crates(document: &mut DocumentMut) -> Result<()> {
    let packages = table(document, &["profile", "dev", "package"])?;
    for (name, level) in HOT_CRATES {
        let setting = InlineTable::from_iter([("opt-level", level)]);
        packages.entry(name).or_insert(value(setting));
    }
    Ok(())
}

pub(crate) fn add_alias(config: &mut DocumentMut) -> Result<()> {
    let alias = table(config, &["alias"])?.entry(super::XTASK);
    alias.or_insert(value("run --quiet --package xtask --"));
    Ok(())
}

/// Has Cargo also read the settings in `path`, whenever that file exists.
pub(crate) fn include(config: &mut DocumentMut, path: &str) -> Result<()> {
    let names_it = |entry: &dyn TableLike| entry.get("path").and_then(Item::as_str) == Some(path);
    let entry = InlineTable::from_iter([("path", Value::from(path)), ("optional", true.into())]);
    if let Some(Item::ArrayOfTables(tables)) = config.get_mut("include") {
        if !tables.iter().any(|table| names_it(table)) {
            tables.push(entry.into_table());
        }
        return Ok(());
    }
    let list = list(config.as_table_mut(), "include")?;
    if !list.iter().filter_map(Value::as_inline_table).any(|table| names_it(table)) {
        list.push(entry);
    }
    Ok(())
}
