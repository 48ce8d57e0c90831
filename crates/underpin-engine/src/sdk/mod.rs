//! Prebuilt SDKs and system libraries: finding them, and saying so when an optional one is absent.

mod copy;
mod install;
mod root;
mod search;
mod version;

use std::path::{Path, PathBuf};

use underpin_base::{Error, Host, Name, Result, Target, error, files};

use self::root::Root;
pub use self::search::is_for_headers;
use crate::manifest::prebuilt::Prebuilt;
use crate::store::{Linkage, METADATA};
use crate::toolchain::{Language, cuda_version};

/// Whether the folder has a driver's stubs, which serve a link and must never be loaded.
pub fn is_stubs(folder: &Path) -> bool {
    folder.ends_with("stubs")
}

/// What discovery goes by, besides the manifest.
pub struct SearchSettings<'a> {
    pub host: &'a Host,
    pub target: Target,
    pub sysroot: Option<&'a Path>,
    /// The manifest's folder.
    pub folder: &'a Path,
}

#[derive(Debug, Clone)]
pub enum Presence {
    Found(Box<Sdk>),
    /// With the ways that were tried.
    Absent(String),
}

#[derive(Debug, Clone)]
pub struct Sdk {
    pub root: PathBuf,
    pub origin: String,
    pub version: Option<String>,
    /// The defines and other compiler flags that pkg-config gives for it.
    pub flags: Vec<String>,
    /// Those for which it has a compiler.
    pub languages: Vec<Language>,
    /// The folder of a toolkit or of conda packages, all of whose libraries a build may link.
    offered: Option<PathBuf>,
    /// The stubs for the libraries that it does not have itself, by their SONAME.
    stubs: std::collections::BTreeMap<String, PathBuf>,
    include_dirs: Vec<PathBuf>,
    /// Each required header's name and file.
    headers: Vec<(String, PathBuf)>,
    libraries: Vec<SdkLibrary>,
    /// The folders that compilers and the loader search anyway. Naming one
    /// would put all of the host's libraries ahead of the vendored ones.
    standard: Vec<PathBuf>,
}

#[derive(Debug, Clone)]
struct SdkLibrary {
    name: String,
    path: PathBuf,
    linkage: Linkage,
    soname: Option<String>,
}

impl SdkLibrary {
    /// A stub has only the names of a library that the target system gets with its driver.
    fn is_stub(&self) -> bool {
        is_stubs(files::folder_of(&self.path))
    }

    /// The name under which `-l` looks for it, if the file has another.
    fn missing_link(&self) -> Option<String> {
        let name = format!("lib{}.so", self.name);
        (self.linkage == Linkage::Dylib && !self.path.ends_with(&name)).then_some(name)
    }
}

/// Where a prefix has its link to an SDK's root.
pub fn link_path(name: &Name) -> PathBuf {
    Path::new(METADATA).join("sdk").join(name.as_str())
}

impl Sdk {
    pub fn is_standard(&self, folder: &Path) -> bool {
        self.standard.iter().any(|standard| standard == folder)
    }

    /// What a toolkit's headers say, for a manifest that names no way to learn the version.
    pub fn toolkit_version(&self) -> Option<String> {
        if self.languages.contains(&Language::Cuda) {
            return cuda_version(&self.root);
        }
        let macros = ["MAJOR", "MINOR", "PATCH"].map(|part| format!("HIP_VERSION_{part}"));
        version::in_header(self, "hip/hip_version.h", &macros)
            .filter(|_| self.languages.contains(&Language::Hip))
    }

    fn pkg_config_dirs(&self) -> Vec<PathBuf> {
        let folders =
            self.libraries.iter().map(|library| files::folder_of(&library.path).to_owned());
        folders
            .chain(["lib", "lib64", "share"].map(|folder| self.root.join(folder)))
            .map(|folder| folder.join("pkgconfig"))
            .collect()
    }

    /// The SDK in an unpacked binary archive, or in conda packages.
    pub fn unpacked(folder: &Path, spec: &Prebuilt, settings: &SearchSettings<'_>) -> Result<Self> {
        let origin = if spec.conda.is_empty() { "the archive" } else { "conda-forge" };
        let mut root = Root::claimed(folder, origin.to_owned())?;
        root.is_archive = spec.conda.is_empty();
        let found = Self::at(root, spec, settings)?;
        found.ok_or_else(|| Error::new("the archive holds no SDK"))
    }

    fn at(root: Root, spec: &Prebuilt, settings: &SearchSettings<'_>) -> Result<Option<Self>> {
        let Some(mut sdk) = search::search(root, spec, settings)? else {
            return Ok(None);
        };
        sdk.version = version::of(&sdk, spec, settings.host)?.or(sdk.version);
        match (&spec.require_version, &sdk.version) {
            (Some(wanted), Some(version)) if !wanted.allows(version) => Err(error!(
                "the SDK in {} (from {}) has version {version}, and the manifest requires {wanted}",
                sdk.root.display(),
                sdk.origin
            )),
            (Some(_), None) => Err(Error::new(
                "`require-version` needs `version-command`, `version-header` or `version-pc`",
            )),
            _ => Ok(Some(sdk)),
        }
    }
}

pub fn discover(
    spec: &Prebuilt,
    optional: bool,
    settings: &SearchSettings<'_>,
) -> Result<Presence> {
    let tried = match root::find(spec, settings)? {
        Ok(root) => {
            let empty = format!("{} holds none of its files", root.path.display());
            match Sdk::at(root, spec, settings)? {
                Some(sdk) => return Ok(Presence::Found(Box::new(sdk))),
                // A folder that is left over must not hide what pkg-config knows.
                None if spec.pkg_config.is_some() => {
                    return discover(&Prebuilt { root: None, ..spec.clone() }, optional, settings);
                }
                None => spec
                    .root_env
                    .iter()
                    .map(|variable| format!("{variable} is not set"))
                    .chain([empty])
                    .collect(),
            }
        }
        Err(tried) => tried,
    };
    if optional {
        return Ok(Presence::Absent(tried.join("; ")));
    }
    let wanted =
        spec.headers.iter().cloned().chain(spec.libs.iter().map(|name| format!("lib{name}.so")));
    let wanted: Vec<String> = wanted.collect();
    let error = Error::new("the SDK was not found")
        .details(tried)
        .details((!wanted.is_empty()).then(|| format!("missing: {}", wanted.join(", "))));
    Err(error.hint(match &spec.root_env {
        Some(variable) => format!("install it, or set {variable} to its root"),
        None => "install it, with its development files".to_owned(),
    }))
}
