//! Writes the Cargo side of a user's workspace: the xtask, -sys crates and settings.

pub(crate) mod bindgen;
mod origin;
pub(crate) mod pin;
mod pinning;
pub(crate) mod settings;
pub(crate) mod toml_file;
mod xtask;

use std::path::{Path, PathBuf};

use toml_edit::{DocumentMut, InlineTable, Item, value};
use underpin_base::{Changes, Host, Name, Result, error, files};

pub(crate) use self::origin::Origin;
pub(crate) use self::pinning::Pinning;
pub(crate) use self::xtask::Xtask;

pub(crate) const XTASK: &str = "xtask";

impl Origin {
    pub(crate) fn of_this_program(host: &Host) -> Result<Self> {
        Ok(pinning::own_source(host)?.origin())
    }
}

/// A Cargo workspace, which may have no `Cargo.toml` yet.
pub(crate) struct Scaffold {
    root: PathBuf,
    cargo_toml: DocumentMut,
}

impl Scaffold {
    pub(crate) fn open(root: &Path) -> Result<Self> {
        Ok(Self { root: root.to_owned(), cargo_toml: toml_file::read(&root.join("Cargo.toml"))? })
    }

    /// The folders of the members, and the root.
    fn folders(&self) -> impl Iterator<Item = PathBuf> {
        let base = glob::Pattern::escape(&self.root.to_string_lossy());
        settings::members(&self.cargo_toml)
            .filter_map(move |member| glob::glob(&format!("{base}/{member}")).ok())
            .flat_map(Iterator::flatten)
            .chain([self.root.clone()])
    }

    /// The folder and `Cargo.toml` of the package with this name.
    pub(crate) fn package(&self, name: &str) -> Result<Option<(PathBuf, DocumentMut)>> {
        for folder in self.folders().chain([self.root.join(name)]) {
            let document = toml_file::read(&folder.join("Cargo.toml"))?;
            let named = document.get("package").and_then(|table| table.get("name"));
            if named.and_then(Item::as_str) == Some(name) {
                return Ok(Some((folder, document)));
            }
        }
        Ok(None)
    }

    /// Where the xtask takes underpin from, if there is one that does.
    pub(crate) fn origin(&self) -> Result<Option<Origin>> {
        Ok(match self.xtask()? {
            Xtask::Pinned(_, pin) => Some(pin.origin()),
            Xtask::Linked(_, origin) => Some(origin),
            Xtask::Absent | Xtask::Unpinned(_) | Xtask::Foreign(_) => None,
        })
    }

    /// Returns the file in which to declare the library's functions.
    pub(crate) fn add_sys_crate(
        &self,
        changes: &mut Changes,
        origin: &Origin,
        dep: &Name,
    ) -> Result<PathBuf> {
        let name = sys_crate_name(dep);
        if let Some((folder, _)) = self.package(&name)? {
            return Err(error!("the crate {name} exists in {}", folder.display())
                .hint("leave out --sys, and call `underpin_link::link` in its build.rs"));
        }
        let grouped = settings::members(&self.cargo_toml).any(|member| member == "crates/*");
        let member = format!("{}{name}", if grouped { "crates/" } else { "" });
        let folder = self.free_folder(&member)?;
        let mut package = package_named(&name);
        package["package"]["links"] = value(dep.as_str());
        package["build-dependencies"] = toml_edit::table();
        package["build-dependencies"]["underpin-link"] =
            self.dependency(origin, "underpin-link", &folder)?;
        changes.create(&folder.join("Cargo.toml"), &package.to_string())?;
        changes.create(
            &folder.join("build.rs"),
            &format!("fn main() {{\n    underpin_link::link(\"{dep}\");\n}}\n"),
        )?;
        let library = folder.join("src/lib.rs");
        changes.create(
            &library,
            &format!("//! Declarations for the vendored {dep}, which build.rs links.\n"),
        )?;
        toml_file::edit(changes, &self.root.join("Cargo.toml"), |document| {
            settings::add_member(document, &member)
        })?;
        Ok(library)
    }

    fn free_folder(&self, member: &str) -> Result<PathBuf> {
        let folder = self.root.join(member);
        if folder.exists() && fs_err::read_dir(&folder)?.next().is_some() {
            return Err(error!("{} is not empty", folder.display())
                .hint("move it away: a new crate goes there"));
        }
        Ok(folder)
    }

    /// How the package in `user` depends on one of underpin's crates.
    fn dependency(&self, origin: &Origin, name: &str, user: &Path) -> Result<Item> {
        let mut table = InlineTable::new();
        match origin {
            Origin::Folder(underpin) => {
                let mut path = origin::crate_beside(underpin, name)?;
                if path.starts_with(&self.root) {
                    path = files::relative(user, &path);
                }
                table.insert("path", path.to_string_lossy().as_ref().into());
            }
            Origin::Keys(keys) => table.extend(keys.iter().map(|(key, text)| (*key, text))),
        }
        Ok(value(table))
    }
}

fn package_named(name: &str) -> DocumentMut {
    let mut document = DocumentMut::new();
    document["package"] = toml_edit::table();
    for (key, text) in [("name", name), ("version", "0.1.0"), ("edition", "2024")] {
        document["package"][key] = value(text);
    }
    document["package"]["publish"] = value(false);
    document
}

/// Cargo allows fewer names than the manifest does.
fn sys_crate_name(dep: &Name) -> String {
    let name = dep.as_str().to_lowercase().replace('.', "-");
    let numeric = name.starts_with(|c: char| c.is_ascii_digit());
    let start = if numeric { "lib" } else { "" };
    format!("{start}{}-sys", name.replace('+', "x"))
}
