//! Writes the Cargo side of a user's workspace: the xtask, -sys crates and settings.

pub(crate) mod bindgen;
mod origin;
pub(crate) mod settings;
pub(crate) mod toml_file;

use std::path::{Path, PathBuf};

use toml_edit::{DocumentMut, InlineTable, Item, value};
use underpin_base::{Changes, Name, Result, error, files};

pub(crate) use self::origin::Origin;

pub(crate) const XTASK: &str = "xtask";

const XTASK_MAIN: &str = "\
//! `cargo xtask`: builds the native libraries that third_party.toml lists.

fn main() -> std::process::ExitCode {
    underpin::main()
}
";

/// A Cargo workspace, which may have no `Cargo.toml` yet.
pub(crate) struct Scaffold {
    root: PathBuf,
    cargo_toml: DocumentMut,
}

impl Scaffold {
    pub(crate) fn open(root: &Path) -> Result<Self> {
        Ok(Self { root: root.to_owned(), cargo_toml: toml_file::read(&root.join("Cargo.toml"))? })
    }

    /// The folder and `Cargo.toml` of the package with this name.
    pub(crate) fn package(&self, name: &str) -> Result<Option<(PathBuf, DocumentMut)>> {
        let base = glob::Pattern::escape(&self.root.to_string_lossy());
        let listed = settings::members(&self.cargo_toml)
            .filter_map(|member| glob::glob(&format!("{base}/{member}")).ok())
            .flat_map(Iterator::flatten);
        for folder in listed.chain([self.root.clone(), self.root.join(name)]) {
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
        let Some((folder, xtask)) = self.package(XTASK)? else {
            return Ok(None);
        };
        fn underpin_in(table: &Item) -> Option<&Item> {
            table.get("dependencies")?.get("underpin")
        }
        let origin = match underpin_in(xtask.as_item()) {
            Some(entry) if entry.get("workspace").is_some() => (self.cargo_toml.get("workspace"))
                .and_then(underpin_in)
                .and_then(|entry| Origin::of_dependency(entry, &self.root)),
            entry => entry.and_then(|entry| Origin::of_dependency(entry, &folder)),
        };
        Ok(origin)
    }

    pub(crate) fn add_xtask(&self, changes: &mut Changes, origin: &Origin) -> Result<()> {
        let folder = self.free_folder(XTASK)?;
        let mut package = package_named(XTASK);
        package["dependencies"] = toml_edit::table();
        package["dependencies"]["underpin"] = self.dependency(origin, "underpin", &folder)?;
        changes.create(&folder.join("Cargo.toml"), &package.to_string())?;
        changes.create(&folder.join("src/main.rs"), XTASK_MAIN)?;
        toml_file::edit(changes, &self.root.join("Cargo.toml"), |document| {
            settings::add_member(document, XTASK)?;
            settings::optimise_hot_crates(document)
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
