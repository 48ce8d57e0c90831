//! `third_party.local.toml`: what one machine does differently. It is not committed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::Deserialize;
use toml::Spanned;
use underpin_base::{Host, Name, Result, Secret, Sha256, error, files};

use super::forms::OneOrMany;
use super::raw::BuildType;
use super::{Document, Manifest, expand};

pub const FILE_NAME: &str = "third_party.local.toml";
const SCHEMA: i64 = 1;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Raw {
    #[serde(rename = "schema")]
    _schema: Option<i64>,
    mirrors: OneOrMany<String>,
    cache_dir: Option<String>,
    launcher: Option<String>,
    conda_channel: Option<String>,
    remote_cache: Option<String>,
    signing_key: Option<String>,
    trusted_keys: OneOrMany<String>,
    deps: BTreeMap<String, Spanned<RawTree>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct RawTree {
    path: Option<String>,
    build_type: Option<BuildType>,
    #[serde(default)]
    patched: bool,
}

#[derive(Debug, Default)]
pub struct Local {
    pub mirrors: Vec<String>,
    pub cache_dir: Option<PathBuf>,
    pub launcher: Option<String>,
    pub conda_channel: Option<String>,
    /// A URL or a path, after the folder that a path is relative to.
    pub remote_cache: Option<(PathBuf, String)>,
    /// A path or the key itself, after the folder that a path is relative to.
    pub signing_key: Option<(PathBuf, Secret)>,
    pub trusted_keys: Vec<String>,
    pub overrides: BTreeMap<Name, LocalOverride>,
    /// The dependencies that are debug builds on this machine.
    pub debug: BTreeSet<Name>,
    /// The file with its hash, if it changes what is built.
    pub file: Option<(PathBuf, Sha256)>,
}

/// An unpacked tree that takes the place of a dependency's pinned source.
#[derive(Debug, Clone)]
pub struct LocalOverride {
    pub path: PathBuf,
    /// How many of the manifest's patches, from the first, the tree already holds.
    pub patches_held: usize,
    /// What put it in force, for messages.
    pub origin: String,
}

impl Local {
    pub fn read(manifest: &Manifest, host: &Host) -> Result<Self> {
        let folder = manifest.folder();
        let path = folder.join(FILE_NAME);
        if !path.exists() {
            return Ok(Self::default());
        }
        let (document, mut root) = Document::read(&path, SCHEMA)?;
        expand::strings(&document, &mut root, &|placeholder| {
            let Some(variable) = placeholder.strip_prefix("env.") else {
                return Err(error!("unknown placeholder `{{{placeholder}}}`")
                    .hint("this file expands only `{env.NAME}`"));
            };
            let value = host.text(variable).map(str::to_owned);
            value.ok_or_else(|| error!("the variable {variable} is not set"))
        })?;
        let raw: Raw = document.typed(root)?;

        let (mut overrides, mut debug) = (BTreeMap::new(), BTreeSet::new());
        let file = document.sha256.filter(|_| !raw.deps.is_empty()).map(|hash| (path, hash));
        // Before its includes are read, a manifest does not know all its dependencies.
        for (typed, entry) in raw.deps.into_iter().filter(|_| manifest.is_whole()) {
            let name = manifest.dep(&typed);
            let name = name.map_err(|error| document.locate(entry.span(), error))?;
            let (span, RawTree { path, build_type, patched }) = (entry.span(), entry.into_inner());
            debug.extend((build_type == Some(BuildType::Debug)).then(|| name.clone()));
            let path = match path {
                Some(path) => path,
                None if build_type.is_some() && !patched => continue,
                None => {
                    return Err(
                        document.locate(span, error!("give a `path`, or `build-type = \"debug\"`"))
                    );
                }
            };
            let local_override = LocalOverride {
                path: files::resolve(&folder.join(path))?,
                patches_held: if patched { usize::MAX } else { 0 },
                origin: format!("{FILE_NAME}{}", if patched { ", already patched" } else { "" }),
            };
            overrides.insert(name.clone(), local_override);
        }
        Ok(Self {
            mirrors: raw.mirrors.0,
            cache_dir: raw.cache_dir.map(|path| folder.join(path)),
            launcher: raw.launcher,
            conda_channel: raw.conda_channel,
            remote_cache: raw.remote_cache.map(|place| (folder.to_owned(), place)),
            signing_key: raw.signing_key.map(|key| (folder.to_owned(), Secret::new(key))),
            trusted_keys: raw.trusted_keys.0,
            overrides,
            debug,
            file,
        })
    }
}
