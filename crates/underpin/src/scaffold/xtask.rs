//! Writes the xtask, moves its pin, and converts one that compiles underpin into itself.

use std::path::{Path, PathBuf};

use toml_edit::{Item, TableLike};
use underpin_base::{Changes, Result, error, files};

use super::origin::{self, Origin};
use super::pin::Pin;
use super::{Scaffold, XTASK, package_named, settings, toml_file};

const MAIN: &str = include_str!("template/main.rs");
const MODULE: &str = include_str!("template/underpin.rs");
/// rustfmt leaves the module alone, because each workspace has its own settings for it.
const DECLARATION: &str = "#[rustfmt::skip]\nmod underpin;\n";

/// What a workspace has for `cargo xtask`.
pub(crate) enum Xtask {
    Absent,
    Pinned(PathBuf, Pin),
    /// It has the code that reads a pin, and the pin is gone.
    Unpinned(PathBuf),
    /// It has underpin as a Cargo dependency.
    Linked(PathBuf, Origin),
    /// It knows nothing of underpin.
    Foreign(PathBuf),
}

impl Scaffold {
    pub(crate) fn xtask(&self) -> Result<Xtask> {
        let Some((folder, package)) = self.package(XTASK)? else {
            return Ok(Xtask::Absent);
        };
        fn underpin_in(table: &Item) -> Option<&Item> {
            table.get("dependencies")?.get("underpin")
        }
        let origin = match underpin_in(package.as_item()) {
            Some(entry) if entry.get("workspace").is_some() => (self.cargo_toml.get("workspace"))
                .and_then(underpin_in)
                .and_then(|entry| Origin::of_dependency(entry, &self.root)),
            entry => entry.and_then(|entry| Origin::of_dependency(entry, &folder)),
        };
        Ok(match (origin, Pin::read(&folder)?) {
            (Some(origin), _) => Xtask::Linked(folder, origin),
            (None, Some(pin)) => Xtask::Pinned(folder, pin),
            (None, None) if has_module(&folder) => Xtask::Unpinned(folder),
            (None, None) => Xtask::Foreign(folder),
        })
    }

    /// Makes `xtask` one that runs `pin`.
    pub(crate) fn pin_xtask(&self, changes: &mut Changes, xtask: &Xtask, pin: &Pin) -> Result<()> {
        let folder = match xtask {
            Xtask::Absent => self.add_xtask(changes)?,
            Xtask::Pinned(folder, _) | Xtask::Unpinned(folder) => folder.clone(),
            Xtask::Linked(folder, _) | Xtask::Foreign(folder) => {
                self.convert(changes, folder)?;
                folder.clone()
            }
        };
        changes.edit(&folder.join("src/underpin.rs"), |_| Ok(MODULE.to_owned()))?;
        pin.write(changes, &folder, &self.root)?;
        match xtask {
            Xtask::Absent => Ok(()),
            _ => self.move_link_crate(changes, &pin.origin()),
        }
    }

    fn add_xtask(&self, changes: &mut Changes) -> Result<PathBuf> {
        let folder = self.free_folder(XTASK)?;
        changes.create(&folder.join("Cargo.toml"), &package_named(XTASK).to_string())?;
        changes.create(&folder.join("src/main.rs"), MAIN)?;
        toml_file::edit(changes, &self.root.join("Cargo.toml"), |document| {
            settings::add_member(document, XTASK)
        })?;
        Ok(folder)
    }

    /// The module has the crate's name, so a call of `underpin::main()` in `main.rs` stays as it is.
    fn convert(&self, changes: &mut Changes, folder: &Path) -> Result<()> {
        let (main, module) = (folder.join("src/main.rs"), folder.join("src/underpin.rs"));
        if !main.is_file() {
            return Err(error!("cannot convert the xtask, because it has no {}", main.display()));
        }
        if module.exists() || module.with_extension("").exists() {
            return Err(error!("the xtask in {} has a module `underpin`", folder.display())
                .hint("give that module another name"));
        }
        changes.edit(&main, |old| Ok(format!("{}\n\n{DECLARATION}", old.trim_end())))?;
        toml_file::edit(changes, &folder.join("Cargo.toml"), |document| {
            let dependencies = document.get_mut("dependencies").and_then(Item::as_table_like_mut);
            dependencies.and_then(|table| table.remove("underpin"));
            Ok(())
        })
    }

    /// underpin-link reads what underpin writes, so the two move together.
    fn move_link_crate(&self, changes: &mut Changes, origin: &Origin) -> Result<()> {
        const LINK: &str = "underpin-link";
        for folder in self.folders().filter(|folder| folder.join("Cargo.toml").is_file()) {
            toml_file::edit(changes, &folder.join("Cargo.toml"), |document| {
                for entry in settings::dependencies_on(document, LINK) {
                    let old = Origin::of_dependency(entry, &folder);
                    if entry.get("workspace").is_some() || old.as_ref() == Some(origin) {
                        continue;
                    }
                    let new = self.dependency(origin, LINK, &folder)?;
                    match entry.as_table_like_mut().zip(new.as_table_like()) {
                        Some((old, new)) => replace_source(old, new),
                        None => *entry = new,
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}

fn has_module(folder: &Path) -> bool {
    let text = files::read_text_if_any(&folder.join("src/underpin.rs"));
    text.is_ok_and(|text| text.lines().next() == MODULE.lines().next())
}

fn replace_source(old: &mut dyn TableLike, new: &dyn TableLike) {
    for key in origin::KEYS.into_iter().chain(["path"]) {
        match new.get(key) {
            Some(item) => _ = old.insert(key, item.clone()),
            None => _ = old.remove(key),
        }
    }
    old.fmt();
}
