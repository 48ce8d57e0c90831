//! What building a dependency gave, as the store and the prefix's receipt both record it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use underpin_base::listing::Listing;
use underpin_base::{Name, Result, Sha256, error};

use super::reads::Reads;
use super::usage::Usage;
use crate::manifest::Rule;

/// The folder in a prefix that is underpin's own. No dependency installs into it.
pub const METADATA: &str = ".underpin";

/// What the compile commands showed about one binary.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Compiled {
    /// How many recorded commands went into the binary.
    pub units: usize,
    /// For each protection that was off, the first source file and the cause.
    pub weak: BTreeMap<Rule, String>,
    /// Whether it is one of the compiler's own files, whose faults are not ours to fix.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub prebuilt: bool,
    /// Some code in it that no recorded command has made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unseen: Option<String>,
    /// The host's static libraries whose code the linker has put in, by their path.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub archives: BTreeMap<String, Sha256>,
    /// The static libraries of its needs whose variables it has its own copy of, each with one of those.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub state: BTreeMap<String, String>,
    /// The languages whose toolkit's static runtime is inside it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub static_runtimes: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Linkage {
    Dylib,
    Static,
}

/// A library in `lib/` that programs link against, named as for `-l`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Library {
    pub name: String,
    pub linkage: Linkage,
}

impl Library {
    /// What a library's name has in common with its twin's, as `x` has with `x_static`.
    pub fn stem(name: &str) -> &str {
        name.trim_end_matches("static").trim_end_matches(['_', '-'])
    }

    /// Whether `all` has the same library as the other kind.
    pub fn has_twin(&self, all: &[Self]) -> bool {
        let is_same = |other: &Self| Self::stem(&other.name) == Self::stem(&self.name);
        all.iter().any(|other| other.linkage != self.linkage && is_same(other))
    }
}

/// How a prebuilt SDK is used. The paths are below the prefix, and leave out the system's standard folders.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SdkUse {
    pub root: Option<PathBuf>,
    pub include_dirs: Vec<PathBuf>,
    pub lib_dirs: Vec<PathBuf>,
    /// For an SDK in place: its libraries, and the names that the loader knows them by.
    pub files: Vec<PathBuf>,
    pub names: BTreeSet<String>,
    /// Folders that serve a link, and that no RUNPATH may name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub link_dirs: Vec<PathBuf>,
    /// The stubs for libraries that come with a driver, by their SONAME.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub stubs: BTreeMap<String, PathBuf>,
    /// The languages for which it has a compiler.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub languages: Vec<String>,
}

#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    pub files: Listing,
    pub libraries: Vec<Library>,
    /// The system's libraries that its static ones need, named as for `-l`.
    pub runtime: Vec<String>,
    #[serde(default, skip_serializing_if = "Usage::is_empty")]
    pub usage: Usage,
    /// The pinned compiler's runtimes among its files: the version of each, by its usual name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub compiler_runtimes: BTreeMap<String, String>,
    pub sdk: Option<SdkUse>,
    /// For each binary, what its compile commands showed.
    pub compiled: BTreeMap<PathBuf, Compiled>,
    /// `None` for what is prebuilt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub builder: Option<String>,
    /// The project's own options that underpin has set, as the build system was given them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
    /// The host's files that the build has looked for, and that were hidden from it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hidden: Vec<String>,
    /// The programs that the watcher could not enter, which count by their hash alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unwatched: Vec<String>,
    /// For each shared library, a hash of what a link takes from it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub interfaces: BTreeMap<PathBuf, Sha256>,
    /// `None` for what is prebuilt. A build without it is never handed out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reads: Option<Reads>,
}

impl Output {
    /// A hash of all that a build can see of this dependency and its needs.
    pub fn digest(&self) -> Sha256 {
        let needs = self.reads.iter().flat_map(|reads| &reads.needs).map(|(_, digest)| *digest);
        Sha256::of_parts(needs.chain([self.own_digest()]).map(|digest| digest.to_string()))
    }

    /// A hash of its own files.
    pub fn own_digest(&self) -> Sha256 {
        let files =
            self.files.iter().filter(|(path, _)| !is_index(path) && !path.starts_with(METADATA));
        Sha256::of_parts(files.map(|(path, content)| format!("{} {content}", path.display())))
    }
}

/// An output whose files lie below `root` and have been checked: in the store, or in the prefix.
#[derive(Debug, Clone)]
pub struct Artifact {
    pub root: PathBuf,
    pub output: Output,
}

/// Whether a file lists what all packages have installed, so that no one package's copy is right.
pub fn is_index(path: &Path) -> bool {
    const ENDINGS: [&str; 7] = [
        "info/dir",
        "perllocal.pod",
        "charset.alias",
        "locale.alias",
        "mime.cache",
        "mimeinfo.cache",
        "gschemas.compiled",
    ];
    ENDINGS.iter().any(|end| path.ends_with(end))
}

/// Leaves out each index that more than one of the outputs has.
pub fn drop_shared_indexes<'a>(outputs: impl Iterator<Item = &'a mut Output>) {
    let outputs: Vec<&mut Output> = outputs.collect();
    let mut seen = BTreeSet::new();
    let indexes =
        outputs.iter().flat_map(|output| output.files.keys()).filter(|path| is_index(path));
    let shared: Vec<PathBuf> = indexes.filter(|path| !seen.insert(*path)).cloned().collect();
    for output in outputs.into_iter().filter(|_| !shared.is_empty()) {
        output.files.retain(|path, _| !shared.contains(path));
    }
}

/// Lays several artifacts into one tree. Two may have one path only for the same file, or for an index.
pub fn merge(root: &Path, artifacts: &[(&Name, &Artifact)]) -> Result<()> {
    let mut owners: BTreeMap<&Path, (&Name, &Artifact)> = BTreeMap::new();
    let clash = |path: &Path, first: &Name, second: &Name| {
        error!("{first} and {second} both install {}, with different content", path.display())
            .hint("leave it out of one of them, by naming its files in `[deps.NAME.install]`")
    };
    for (name, artifact) in artifacts {
        for path in artifact.output.files.keys() {
            let (first, other) = *owners.entry(path).or_insert((name, artifact));
            if other.output.files[path] != artifact.output.files[path] && !is_index(path) {
                return Err(clash(path, first, name));
            }
        }
    }
    for (path, (name, _)) in &owners {
        if let Some((folder, (other, _))) =
            path.ancestors().skip(1).find_map(|folder| owners.get_key_value(folder))
        {
            return Err(clash(folder, other, name));
        }
    }
    fs_err::create_dir_all(root)?;
    for (path, (_, artifact)) in owners {
        artifact.output.files[path].copy(&artifact.root.join(path), &root.join(path))?;
    }
    Ok(())
}
