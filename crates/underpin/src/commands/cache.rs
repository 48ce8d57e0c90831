//! `cache`: looks at the per-user cache, shrinks it, and makes signing keys. None of this needs a manifest.

use std::path::Path;

use indicatif::HumanBytes;
use serde_json::{Map, json};
use underpin_base::report::count;
use underpin_base::{Changes, Host, Reporter, Result, files};
use underpin_engine::cache::{self, Cache, Kind};
use underpin_engine::manifest::local::{self, Local};
use underpin_engine::manifest::{self, Manifest};
use underpin_engine::store::signing::SigningKey;
use underpin_source::ignored;

use crate::workspace::Settings;

/// The manifest is read only for the sake of a local file beside it, which may name the folder.
pub(crate) fn find(host: &Host, settings: &Settings) -> Result<Cache> {
    let manifest = settings.find_manifest(host);
    let local = match manifest.filter(|path| path.with_file_name(local::FILE_NAME).exists()) {
        Some(path) => Local::read(&Manifest::read(&path)?, host)?,
        None => Local::default(),
    };
    Cache::find(host, local.cache_dir.as_deref())
}

pub(crate) fn info(cache: &Cache, reporter: &Reporter, json: bool) -> Result<()> {
    let items = cache.inventory()?;
    let total: u64 = items.iter().map(|item| item.bytes).sum();
    let row = |name: &str, items: usize, bytes: u64| {
        let size = HumanBytes(bytes).to_string();
        format!("{name:<10}{items:>7}{size:>13}")
    };
    let mut lines = vec![format!("{:<10}{:>7}{:>13}  folder", "part", "items", "size")];
    let mut parts = Map::new();
    for kind in Kind::ALL {
        let own = || items.iter().filter(|item| item.kind == kind);
        let (number, bytes) = (own().count(), own().map(|item| item.bytes).sum());
        let folder = kind.folder(cache).display().to_string();
        lines.push(format!("{}  {folder}", row(kind.name(), number, bytes)));
        let part = json!({"folder": folder, "items": number, "bytes": bytes});
        parts.insert(kind.name().to_owned(), part);
    }
    let root = cache.root.display().to_string();
    if json {
        return reporter.json(
            &json!({"folder": root, "format": cache::LAYOUT, "bytes": total, "parts": parts}),
        );
    }
    lines.push(format!("{}  {root}", row("total", items.len(), total)));
    reporter.data(lines.join("\n"))
}

pub(crate) fn gc(cache: &Cache, reporter: &Reporter, max_bytes: u64, json: bool) -> Result<()> {
    let collected = cache.collect(max_bytes, reporter)?;
    reporter.note(format!(
        "removed {} ({}); the cache holds {}",
        count(collected.removed_items, "item", "items"),
        HumanBytes(collected.removed_bytes),
        HumanBytes(collected.kept_bytes)
    ));
    if collected.kept_bytes > max_bytes {
        reporter.warn(format!(
            "the cache is still over {}, because running commands use what is left",
            HumanBytes(max_bytes)
        ));
    }
    if json {
        reporter.json(&collected)?;
    }
    Ok(())
}

pub(crate) fn keygen(file: &Path, reporter: &Reporter) -> Result<()> {
    let folder = files::resolve(files::folder_of(file))?;
    let is_in_project = ignored::checkout_of(&folder).is_some()
        || folder.ancestors().any(|folder| folder.join(manifest::FILE_NAME).exists());
    // First, so that the key is never there without its line.
    if is_in_project && !file.exists() {
        let escaped = files::name_of(file).chars().fold(String::new(), |line, c| match c {
            '*' | '?' | '[' | '\\' | ' ' => format!("{line}\\{c}"),
            _ => format!("{line}{c}"),
        });
        let written = Changes::apply(&folder, &folder, reporter, |changes| {
            changes.edit(&folder.join(".gitignore"), |old| {
                let gap = if old.is_empty() || old.ends_with('\n') { "" } else { "\n" };
                Ok(format!("{old}{gap}/{escaped}\n"))
            })
        })?;
        reporter.note(format!("{}, so that git ignores the key", written.concat()));
    }
    let key = SigningKey::generate(file)?;
    reporter.note(format!(
        "wrote the secret key, for --signing-key, to {}; the public key, for --trusted-key, is:",
        file.display()
    ));
    reporter.data(key.public())
}
