//! What building a dependency gave, as the store and the prefix's receipt both record it.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use underpin_base::listing::Listing;
use underpin_base::{Name, Result, error};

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

/// How a prebuilt SDK is used. The paths are below the prefix, and leave out the system's standard folders.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SdkUse {
    pub root: Option<PathBuf>,
    pub include_dirs: Vec<PathBuf>,
    pub lib_dirs: Vec<PathBuf>,
    /// For an SDK in place: its libraries, and the names that the loader knows them by.
    pub files: Vec<PathBuf>,
    pub names: std::collections::BTreeSet<String>,
}

#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    pub files: Listing,
    pub libraries: Vec<Library>,
    /// The system's libraries that its static ones need, named as for `-l`.
    pub runtime: Vec<String>,
    pub sdk: Option<SdkUse>,
    /// For each binary, what its compile commands showed.
    pub compiled: BTreeMap<PathBuf, Compiled>,
}

/// An output whose files lie below `root` and have been checked: in the store, or in the prefix.
#[derive(Debug, Clone)]
pub struct Artifact {
    pub root: PathBuf,
    pub output: Output,
}

impl Artifact {
    pub fn copy_to(&self, root: &Path) -> io::Result<()> {
        let mut files = self.output.files.iter();
        files.try_for_each(|(path, content)| content.copy(&self.root.join(path), &root.join(path)))
    }
}

/// Lays several artifacts into one tree. No two may have one path.
pub fn merge(root: &Path, artifacts: &[(&Name, &Artifact)]) -> Result<()> {
    let mut owners: BTreeMap<&Path, &Name> = BTreeMap::new();
    let clash = |path: &Path, first: &Name, second: &Name| {
        error!("{first} and {second} both install {}", path.display())
            .hint("leave it out of one of them, by naming its files in `[deps.NAME.install]`")
    };
    for (name, artifact) in artifacts {
        for path in artifact.output.files.keys() {
            if let Some(first) = owners.insert(path, name) {
                return Err(clash(path, first, name));
            }
        }
    }
    for (path, name) in &owners {
        if let Some((folder, other)) =
            path.ancestors().skip(1).find_map(|folder| owners.get_key_value(folder))
        {
            return Err(clash(folder, other, name));
        }
    }
    fs_err::create_dir_all(root)?;
    artifacts.iter().try_for_each(|(_, artifact)| artifact.copy_to(root))?;
    Ok(())
}
