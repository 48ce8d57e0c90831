//! The compile and link flags of one build, whatever its build system.

use std::path::PathBuf;

use underpin_base::listing::Content;
use underpin_base::{Name, Result, Sha256, process};

use super::Work;
use crate::store::Artifact;

/// Where a build finds what it needs. Every folder lies below [`Work::needs`].
pub struct Search {
    pub(super) prefixes: Vec<PathBuf>,
    pub includes: Vec<PathBuf>,
    pub libs: Vec<PathBuf>,
    /// Folders that serve a link, and from which nothing is loaded.
    pub link_only: Vec<PathBuf>,
    /// Further folders of .pc files.
    pub more_pkg_config: Vec<PathBuf>,
    /// The real root of each SDK, and the link to it.
    pub sdk_roots: Vec<(PathBuf, PathBuf)>,
}

impl Search {
    pub fn new(work: &Work, needs: &[(&Name, &Artifact)]) -> Self {
        let root = work.needs();
        let own = |folder: &str| (!needs.is_empty()).then(|| root.join(folder));
        let sdks = || needs.iter().filter_map(|(_, artifact)| artifact.output.sdk.as_ref());
        let mut sdk_roots = Vec::new();
        for (_, Artifact { output, .. }) in needs {
            if let Some(link) = output.sdk.as_ref().and_then(|sdk| sdk.root.as_ref())
                && let Some(Content::Link(real)) = output.files.get(link)
            {
                sdk_roots.push((real.clone(), root.join(link)));
            }
        }
        Self {
            more_pkg_config: Vec::new(),
            sdk_roots,
            link_only: sdks().flat_map(|sdk| &sdk.link_dirs).map(|path| root.join(path)).collect(),
            prefixes: [root.clone()]
                .into_iter()
                .chain(sdks().flat_map(|sdk| &sdk.root).map(|path| root.join(path)))
                .collect(),
            includes: own("include")
                .into_iter()
                .chain(sdks().flat_map(|sdk| &sdk.include_dirs).map(|path| root.join(path)))
                .collect(),
            libs: own("lib")
                .into_iter()
                .chain(sdks().flat_map(|sdk| &sdk.lib_dirs).map(|path| root.join(path)))
                .collect(),
        }
    }

    pub(super) fn pkg_config(&self) -> Vec<PathBuf> {
        let shared = self.prefixes.iter().map(|prefix| prefix.join("share"));
        let folders =
            self.libs.iter().cloned().chain(shared).map(|folder| folder.join("pkgconfig"));
        folders.chain(self.more_pkg_config.clone()).collect()
    }
}

/// The paths of a work folder hold neither `:` nor `;`.
pub(super) fn joined(folders: &[PathBuf], separator: &str) -> String {
    folders
        .iter()
        .map(|folder| folder.display().to_string())
        .collect::<Vec<String>>()
        .join(separator)
}

/// The flags that a build system is told. The compiler wrapper adds the others.
#[derive(Debug)]
pub struct BuildFlags {
    pub compile: Vec<String>,
    pub link: Vec<String>,
    pub link_executable: Vec<String>,
    pub pie: bool,
}

/// The flags as one string that a shell splits. Build systems paste flags unquoted into make and Ninja files, which a shell
/// then reads. A flag that any of them could misread goes through a response file.
pub(super) fn flag_string(flags: &[String], work: &Work) -> Result<String> {
    let mut words = Vec::new();
    for flag in flags.iter().map(|flag| work.fill(flag)).filter(|flag| !flag.is_empty()) {
        if process::is_plain(&flag) {
            words.push(flag);
            continue;
        }
        let file = work.root.join(format!("flag-{}", Sha256::of(&flag).short()));
        fs_err::write(&file, format!("\"{}\"\n", flag.replace('\\', r"\\").replace('"', "\\\"")))?;
        words.push(format!("@{}", file.display()));
    }
    Ok(words.join(" "))
}
