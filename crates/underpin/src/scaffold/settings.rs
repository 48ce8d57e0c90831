//! Edits the settings in `Cargo.toml` and `.cargo/config.toml`. The user's own stay as they are.

use std::path::{Path, PathBuf};

use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, TableLike, Value, value};
use underpin_base::{Result, error, files};
use underpin_engine::manifest::rewrite::push;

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

/// Each entry for the crate `name`: the workspace's, the package's and those for a target.
pub(super) fn dependencies_on<'a>(document: &'a mut DocumentMut, name: &str) -> Vec<&'a mut Item> {
    let (mut found, mut tables) = (Vec::new(), vec![("".to_owned(), document.as_item_mut())]);
    while let Some((key, item)) = tables.pop() {
        for (inner, item) in item.as_table_like_mut().into_iter().flat_map(TableLike::iter_mut) {
            match key.ends_with("dependencies") {
                true => found.extend((inner.get() == name).then_some(item)),
                false => tables.push((inner.get().to_owned(), item)),
            }
        }
    }
    found
}

pub(crate) fn add_alias(config: &mut DocumentMut) -> Result<()> {
    // The xtask runs here, whatever the workspace is built for.
    let is_cross = config.get("build").is_some_and(|build| build.get("target").is_some());
    let target = if is_cross { " --target host-tuple" } else { "" };
    let alias = table(config, &["alias"])?.entry(super::XTASK);
    // These halve the xtask's compile time. Here they leave the workspace's own profile alone.
    let quick = ["debug", "incremental"]
        .map(|key| format!("--config=profile.dev.package.xtask.{key}=false"));
    alias.or_insert(value(format!("run --quiet --package xtask{target} {} --", quick.join(" "))));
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
