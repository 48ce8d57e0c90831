//! The compile and link flags of one build, whatever its build system.

use std::path::PathBuf;

use underpin_base::listing::Content;
use underpin_base::{Name, Result, Sha256, process};

use super::Work;
use crate::store::Artifact;

/// Where a build finds what it needs. Every folder lies below [`Work::needs`].
#[derive(Default)]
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
        let mut this = Self { prefixes: vec![root.clone()], ..Self::default() };
        if !needs.is_empty() {
            this.includes.push(root.join("include"));
            this.libs.push(root.join("lib"));
        }
        for (_, Artifact { output, .. }) in needs {
            let Some(sdk) = &output.sdk else { continue };
            this.includes.extend(sdk.include_dirs.iter().map(|path| root.join(path)));
            this.libs.extend(sdk.lib_dirs.iter().map(|path| root.join(path)));
            this.link_only.extend(sdk.link_dirs.iter().map(|path| root.join(path)));
            if let Some(link) = &sdk.root {
                this.prefixes.push(root.join(link));
                if let Some(Content::Link(real)) = output.files.get(link) {
                    this.sdk_roots.push((real.clone(), root.join(link)));
                }
            }
        }
        this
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
