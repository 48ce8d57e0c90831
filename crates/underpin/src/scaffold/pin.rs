//! `xtask/underpin.toml`: which underpin the xtask runs. `template/underpin.rs` reads it too.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml_edit::{DocumentMut, Item, Value};
use underpin_base::{Changes, Error, Result, Sha256, Target, error, files};
use underpin_engine::cache::Cache;
use underpin_source::Place;

use super::origin::Origin;
use super::toml_file;

pub(crate) const FILE_NAME: &str = "underpin.toml";
const SCHEMA: i64 = 1;
const HEADING: &str = "\
# The underpin that `cargo xtask` runs. `cargo xtask init --repin --release URL` moves this pin.
schema = 1
";

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Pin {
    schema: i64,
    /// Beside `git` or `path`, it only names the released binaries.
    pub(super) version: Option<String>,
    pub(super) registry: Option<String>,
    pub(super) git: Option<String>,
    pub(super) rev: Option<String>,
    /// Absolute, as are the folders among the mirrors.
    pub(super) path: Option<PathBuf>,
    pub(super) mirrors: Vec<String>,
    /// The binary for each architecture.
    pub(super) sha256: BTreeMap<String, Sha256>,
}

impl Pin {
    /// The pin of the xtask in `folder`, if it has one.
    pub(crate) fn read(folder: &Path) -> Result<Option<Self>> {
        let file = folder.join(FILE_NAME);
        if !file.exists() {
            return Ok(None);
        }
        let pin = Self::parse(&files::read_text_if_any(&file)?, folder);
        let hint = "correct that file, or delete it and run `underpin init --repin`";
        pin.map(Some).map_err(|error| error.about(file.display()).hint(hint))
    }

    pub(super) fn parse(text: &str, folder: &Path) -> Result<Self> {
        let unreadable = |error: toml::de::Error| Error::new(error.message());
        let table: toml::Table = text.parse().map_err(unreadable)?;
        if table.get("schema").and_then(toml::Value::as_integer) != Some(SCHEMA) {
            return Err(error!("this underpin reads only `schema = {SCHEMA}`"));
        }
        let mut pin: Self = table.try_into().map_err(unreadable)?;
        pin.path = pin.path.map(|path| files::normalise(&folder.join(path)));
        for mirror in pin.mirrors.iter_mut().filter(|mirror| !mirror.contains("://")) {
            *mirror = files::normalise(&folder.join(&mirror)).display().to_string();
        }
        match (&pin.path, &pin.git, &pin.rev, &pin.version) {
            (Some(_), ..) | (_, Some(_), Some(_), _) | (_, None, _, Some(_)) => Ok(pin),
            _ => Err(Error::new("it needs `version`, or `git` and `rev`, or `path`")),
        }
    }

    /// A pin of the source alone. `origin` must name one version or one commit.
    pub(super) fn of(origin: &Origin) -> Self {
        let path = if let Origin::Folder(path) = origin { Some(path.clone()) } else { None };
        let [version, registry, git, rev] =
            ["version", "registry", "git", "rev"].map(|key| origin.key(key).map(str::to_owned));
        // Cargo reads `=0.1` as a range.
        let version = version.map(|version| {
            let missing = 2_usize.saturating_sub(version.matches('.').count());
            version.trim_start_matches(['=', '^', '~']).to_owned() + &".0".repeat(missing)
        });
        Self { schema: SCHEMA, version, registry, git, rev, path, ..Self::default() }
    }

    /// Where the crates that go with this underpin are.
    pub(crate) fn origin(&self) -> Origin {
        match (&self.path, &self.git) {
            (Some(path), _) => Origin::Folder(path.clone()),
            (_, Some(git)) => Origin::git(git.clone(), self.rev.clone()),
            _ => {
                let version = self.version.iter().map(|version| ("version", format!("={version}")));
                Origin::Keys(
                    version.chain(self.registry.clone().map(|name| ("registry", name))).collect(),
                )
            }
        }
    }

    /// Whether both name the same code. A commit is the same in every repository.
    pub(super) fn has_source_of(&self, other: &Self) -> bool {
        self.origin() == other.origin() || self.rev.is_some() && self.rev == other.rev
    }

    /// This source, with the binaries of `other`.
    pub(super) fn with_binaries_of(self, other: Self) -> Self {
        let Self { version, mirrors, sha256, .. } = other;
        Self { version: self.version.or(version), mirrors, sha256, ..self }
    }

    pub(crate) fn is_prebuilt(&self) -> bool {
        !self.sha256.is_empty()
    }

    /// Each pinned binary: its target, its hash, and where its release has it.
    pub(crate) fn binaries(&self) -> Result<Vec<(Target, Sha256, Vec<Place>)>> {
        let mirrors = self.mirrors.iter().map(|mirror| Place::parse("/".as_ref(), mirror));
        let mirrors = mirrors.collect::<Result<Vec<Place>>>()?;
        let binaries = Target::all().filter_map(|target| {
            let hash = *self.sha256.get(target.arch.name)?;
            let released =
                self.version.iter().map(|version| format!("underpin-{target}-v{version}"));
            let names = Vec::from_iter(released.chain([mirror_name(hash)]));
            let places =
                mirrors.iter().flat_map(|mirror| names.iter().map(|name| mirror.join(name)));
            Some((target, hash, places.collect()))
        });
        Ok(binaries.collect())
    }

    /// Keeps the file's comments. Paths inside `root` become relative, so that the checkout can move.
    pub(super) fn write(&self, changes: &mut Changes, folder: &Path, root: &Path) -> Result<()> {
        let written = |path: &Path| match path.starts_with(root) {
            true => files::relative(folder, path).display().to_string(),
            false => path.display().to_string(),
        };
        let path = self.path.as_deref().map(written);
        let mirrors = self.mirrors.iter().map(|mirror| string(&written(mirror.as_ref())));
        let mirrors = mirrors.collect::<Result<toml_edit::Array>>()?;
        let mut hashes = toml_edit::Table::new();
        hashes.set_dotted(true);
        hashes.extend(self.sha256.iter().map(|(arch, hash)| (arch, hash.to_string())));

        let file = folder.join(FILE_NAME);
        changes.create(&file, HEADING)?;
        toml_file::edit(changes, &file, |document| {
            let keys = ["version", "registry", "git", "rev", "path"];
            for (key, text) in
                keys.into_iter().zip([&self.version, &self.registry, &self.git, &self.rev, &path])
            {
                set(document, key, text.as_deref().map(string).transpose()?.map(Item::Value));
            }
            set(document, "mirrors", (!mirrors.is_empty()).then(|| toml_edit::value(mirrors)));
            set(document, "sha256", (!hashes.is_empty()).then_some(Item::Table(hashes)));
            Ok(())
        })
    }
}

/// The name under which `fetch --to` puts a binary in a mirror, where no other build can have it.
pub(crate) fn mirror_name(hash: Sha256) -> String {
    format!("underpin-{hash}")
}

/// Where the xtask looks for the binary with this hash.
pub(crate) fn cached(cache: &Cache, hash: Sha256) -> PathBuf {
    cache.folder("engines").join(hash.to_string()).join(super::XTASK)
}

fn set(document: &mut DocumentMut, key: &str, item: Option<Item>) {
    match item {
        Some(item) => document[key] = item,
        None => _ = document.remove(key),
    }
}

/// In the one form of string that the xtask is sure to read.
fn string(text: &str) -> Result<Value> {
    let quoted = format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
    quoted.parse().map_err(|_| error!("{text:?} has a control character, so it cannot be pinned"))
}
