//! Where a workspace takes underpin's own crates from.

use std::path::{Path, PathBuf};

use reqwest::Url;
use toml_edit::Item;
use underpin_base::{Host, Result, error, files};
use underpin_source::http;

use super::toml_file;

/// The keys of a Cargo dependency that name a source, other than `path`.
pub(super) const KEYS: [&str; 6] = ["version", "registry", "git", "branch", "tag", "rev"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Origin {
    /// The folder of the `underpin` crate.
    Folder(PathBuf),
    /// A registry or a git repository, in Cargo's words.
    Keys(Vec<(&'static str, String)>),
}

impl Origin {
    /// `path` is the crate, or the root of its repository.
    pub(crate) fn folder(path: &Path) -> Result<Self> {
        let path = files::resolve(path)?;
        for folder in [path.join("crates/underpin"), path.clone()] {
            let document = toml_file::read(&folder.join("Cargo.toml"))?;
            let name = document.get("package").and_then(|table| table.get("name"));
            if name.and_then(Item::as_str) == Some("underpin") {
                return Ok(Self::Folder(folder));
            }
        }
        Err(error!("underpin's source is not in {}", path.display()))
    }

    /// A repository as the user typed it, in the form that Cargo reads and that is safe to commit.
    pub(crate) fn git_url(typed: &str) -> std::result::Result<String, &'static str> {
        match Url::parse(typed) {
            Ok(url) if http::has_credentials(&url) => Ok(without_login(url)),
            Ok(url) if !url.cannot_be_a_base() => Ok(typed.to_owned()),
            _ => std::path::absolute(typed)
                .ok()
                .filter(|_| !typed.split('/').next().is_some_and(|start| start.contains(':')))
                .and_then(|folder| Url::from_file_path(files::normalise(&folder)).ok())
                .map(String::from)
                .ok_or("Cargo needs a whole URL, such as ssh://git@example.org/underpin.git"),
        }
    }

    pub(crate) fn git(url: String, rev: Option<String>) -> Self {
        let rev = rev.map(|rev| ("rev", rev));
        Self::Keys([("git", url)].into_iter().chain(rev).collect())
    }

    pub(crate) fn version(version: String) -> Self {
        Self::Keys(vec![("version", version)])
    }

    /// Reads an entry of `[dependencies]` in the `Cargo.toml` of `folder`.
    pub(super) fn of_dependency(entry: &Item, folder: &Path) -> Option<Self> {
        if let Some(version) = entry.as_str() {
            return Some(Self::version(version.to_owned()));
        }
        let text = |key: &str| Some(entry.get(key)?.as_str()?.to_owned());
        Some(match text("path") {
            Some(path) => Self::Folder(files::normalise(&folder.join(path))),
            None => Self::Keys(Vec::from_iter(
                KEYS.into_iter().filter_map(|key| Some((key, text(key)?))),
            )),
        })
    }

    pub(super) fn key(&self, name: &str) -> Option<&str> {
        let Self::Keys(keys) = self else { return None };
        keys.iter().find(|(key, _)| *key == name).map(|(_, text)| text.as_str())
    }

    /// What `cargo install` recorded of this program, else the folder that it was compiled in.
    pub(super) fn installed(host: &Host, compiled_in: &Path) -> Result<Self> {
        let install_root = files::folder_of(files::folder_of(&host.program));
        let record = toml_file::read(&install_root.join(".crates.toml"))?;
        let installed = record.get("v1").and_then(Item::as_table_like);
        let mut packages = installed.into_iter().flat_map(|table| table.iter());
        match packages.find_map(|(package, _)| Self::of_installed(package)) {
            Some(Self::Folder(path)) => Self::folder(&path),
            Some(origin) => Ok(origin),
            None => Self::folder(compiled_in),
        }
    }

    /// Reads `underpin VERSION (KIND+URL)`.
    fn of_installed(package: &str) -> Option<Self> {
        let (version, source) = package.strip_prefix("underpin ")?.split_once(" (")?;
        let (kind, url) = source.strip_suffix(')')?.split_once('+')?;
        let mut url = Url::parse(url).ok()?;
        match kind {
            "path" => url.to_file_path().ok().map(Self::Folder),
            "git" => {
                let commit = url.fragment().map(str::to_owned);
                url.set_fragment(None);
                url.set_query(None);
                Some(Self::git(without_login(url), commit))
            }
            "registry" => Some(Self::version(version.to_owned())),
            // A private registry, for which a bare version would name a stranger's crate.
            _ => None,
        }
    }
}

/// For a URL that goes into a file that is committed.
pub(super) fn without_login(mut url: Url) -> String {
    if url.scheme() != "ssh" {
        _ = url.set_username("");
    }
    _ = url.set_password(None);
    if http::has_credentials(&url) {
        url.set_query(None);
    }
    url.into()
}

/// The crates lie side by side, and unpacked packages have the version in their folder's name.
pub(super) fn crate_beside(underpin: &Path, name: &str) -> Result<PathBuf> {
    let folder = underpin.with_file_name(files::name_of(underpin).replacen("underpin", name, 1));
    if folder == underpin || !folder.join("Cargo.toml").is_file() {
        return Err(error!("the crate {name} is not beside {}", underpin.display())
            .hint("take underpin from a whole checkout, or from its git URL"));
    }
    Ok(folder)
}

#[cfg(test)]
mod tests {
    use super::Origin;

    #[test]
    fn cargos_install_record_gives_the_origin() {
        let git = |url: &str| Origin::git(url.into(), Some("abc".into()));
        for (source, expected) in [
            ("path+file:///a%20b/u", Origin::Folder("/a b/u".into())),
            ("git+https://me:secret@a.example/u?branch=b#abc", git("https://a.example/u")),
            ("git+ssh://git@a.example/u#abc", git("ssh://git@a.example/u")),
            ("registry+https://a.example/", Origin::version("0.1.0".into())),
        ] {
            let found = Origin::of_installed(&format!("underpin 0.1.0 ({source})"));
            assert_eq!(found, Some(expected));
        }
        for package in
            ["other 1.0.0 (path+file:///u)", "underpin 0.1.0 (sparse+https://a.example/)"]
        {
            assert_eq!(Origin::of_installed(package), None);
        }
    }
}
