//! What a package asks of its users, as pkg-config or CMake has answered it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Usage {
    /// Defines and other flags for the compiler, each after the library that it is for, or [`Self::ANY`].
    pub flags: Vec<(String, String)>,
    /// Below the prefix, or absolute.
    pub include_dirs: Vec<PathBuf>,
    /// The folders of its libraries, likewise.
    pub search_dirs: Vec<PathBuf>,
    /// As for `-l`. The dependency's own are among them.
    pub libraries: Vec<String>,
    /// Those that are to be linked whole.
    pub whole: Vec<String>,
    /// Whether it names a symbol that must be linked although nothing calls it. Cargo can pass that on only as whole archives.
    pub has_anchor: bool,
    /// The .pc files that it requires.
    pub packages: Vec<String>,
    /// Its own libraries that a user gets only by naming them.
    pub optional: Vec<String>,
}

impl Usage {
    pub const ANY: &str = "*";

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
