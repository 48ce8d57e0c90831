//! What CMake and pkg-config are told about the libraries in a package.

use std::collections::BTreeSet;
use std::path::PathBuf;

use underpin_engine::store::Linkage;

/// What one config or .pc file describes: a dependency, or the whole project.
pub(super) struct Description<'a> {
    pub(super) name: &'a str,
    pub(super) version: &'a str,
    pub(super) libraries: Vec<Linkable>,
}

impl Description<'_> {
    /// What a consumer of the whole links.
    pub(super) fn linked(&self) -> impl Iterator<Item = &Linkable> {
        self.libraries.iter().filter(|library| !library.is_spare)
    }
}

/// Paths are places in the package.
#[derive(Debug, Clone)]
pub(super) struct Linkable {
    pub(super) name: String,
    pub(super) linkage: Linkage,
    pub(super) file: PathBuf,
    pub(super) soname: Option<String>,
    /// Whether `-lNAME` finds it in its folder. A bundle may leave out the linker's link.
    pub(super) has_plain_name: bool,
    /// Whether another library of the package has the same code, and is the one to link.
    pub(super) is_spare: bool,
    pub(super) includes: BTreeSet<PathBuf>,
    /// The defines and other flags that the library asks of its users.
    pub(super) flags: Vec<String>,
    /// What must follow a static library, which does not name what it calls.
    pub(super) then_files: Vec<PathBuf>,
    pub(super) then_system: Vec<&'static str>,
}
