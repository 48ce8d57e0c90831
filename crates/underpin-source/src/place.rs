//! Where a file can be had, and a file pinned by its hash.

use std::fmt;
use std::path::{Path, PathBuf};

use underpin_base::{Result, Sha256, bail, error, files};

use crate::http;

/// A file or a mirror, on this machine or on a server.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Place {
    Local(PathBuf),
    Remote(reqwest::Url),
}

impl Place {
    /// Reads an http(s) URL, a `file://` URL, or a path relative to `base`.
    pub fn parse(base: &Path, written: &str) -> Result<Self> {
        let written = written.trim();
        if !written.contains("://") {
            return Ok(Self::Local(files::resolve(&base.join(written))?));
        }
        let refuse = |why: &dyn fmt::Display| {
            error!("`{}` is not a usable URL: {why}", http::redact(written))
        };
        let url = reqwest::Url::parse(written).map_err(|error| refuse(&error))?;
        match url.scheme() {
            "http" | "https" => Ok(Self::Remote(url)),
            "file" => url
                .to_file_path()
                .map(Self::Local)
                .map_err(|()| refuse(&"write file:///absolute/path")),
            _ => Err(refuse(&"only http, https and file are supported")),
        }
    }

    /// Reads a URL, or a path that is relative to this file's folder.
    pub fn beside(&self, written: &str) -> Result<Self> {
        match self {
            Self::Local(file) => Self::parse(files::folder_of(file), written),
            Self::Remote(url) => Self::parse(
                Path::new(""),
                url.join(written.trim()).as_ref().map_or(written, reqwest::Url::as_str),
            ),
        }
    }

    /// The place of a file in this mirror.
    pub fn join(&self, name: &str) -> Self {
        match self {
            Self::Local(folder) => Self::Local(folder.join(name)),
            Self::Remote(url) => {
                let mut url = url.clone();
                if let Ok(mut segments) = url.path_segments_mut() {
                    segments.pop_if_empty().extend(name.split('/'));
                }
                Self::Remote(url)
            }
        }
    }

    fn file_name(&self) -> String {
        match self {
            Self::Local(path) => files::name_of(path),
            Self::Remote(url) => {
                let decoded = percent_encoding::percent_decode_str(url.path()).decode_utf8_lossy();
                files::name_of(Path::new(&*decoded))
            }
        }
    }
}

/// Never shows credentials.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(path) => path.display().fmt(f),
            Self::Remote(url) => f.write_str(&http::redact(url.as_str())),
        }
    }
}

/// An archive or a patch, known by its hash, with the upstream places that have it.
#[derive(Debug, Clone)]
pub struct Pinned {
    pub places: Vec<Place>,
    pub sha256: Sha256,
    /// The variable that holds a bearer token for the upstream places.
    pub token_env: Option<String>,
    /// For a dependency's archive, the version that the manifest gives it.
    pub version: Option<String>,
    /// False for a vendor's file that must not go to a remote cache.
    pub may_push: bool,
}

impl Pinned {
    pub fn new(places: Vec<Place>, sha256: Sha256, token_env: Option<String>) -> Result<Self> {
        if places.is_empty() {
            bail!("the list of URLs is empty");
        }
        Ok(Self { places, sha256, token_env, version: None, may_push: true })
    }

    /// The names that a mirror may know it by, best first.
    pub fn file_names(&self) -> Vec<String> {
        let mut names: Vec<String> = Vec::new();
        for name in self.places.iter().map(Place::file_name).chain([self.sha256.to_string()]) {
            if !name.is_empty() && !name.contains(char::is_control) && !names.contains(&name) {
                names.push(name);
            }
        }
        names
    }

    pub fn file_name(&self) -> String {
        self.file_names().swap_remove(0)
    }
}
