//! What a CUDA toolkit says of itself in its headers, and which host compilers it accepts.

use std::path::{Path, PathBuf};

use underpin_base::{Error, error, files};

use super::probe::Probe;
use super::{Language, Toolchain};
use crate::manifest::numbers;

fn header(root: &Path, name: &str) -> Option<String> {
    let targets = fs_err::read_dir(root.join("targets")).into_iter().flatten().flatten();
    let mut roots = Vec::from_iter(targets.map(|target| target.path()));
    roots.push(PathBuf::from(root));
    roots.iter().find_map(|root| files::read_text(&root.join("include").join(name), 4 << 20).ok())
}

/// `12.9` for the toolkit at `root`.
pub fn cuda_version(root: &Path) -> Option<String> {
    let text = header(root, "cuda_runtime_api.h")?;
    let value = text.lines().find_map(|line| line.strip_prefix("#define CUDART_VERSION"))?;
    let number: u32 = value.trim().parse().ok()?;
    Some(format!("{}.{}", number / 1000, number % 1000 / 10))
}

impl Toolchain {
    /// The error for a GCC that is newer than the nvcc at `root` accepts.
    pub fn too_new_for(&self, root: &Path) -> Option<Error> {
        let compiler = self.programs.compilers.get(&Language::Cxx)?;
        let kind = Probe::kind_of(Language::Cxx);
        let version = match self.identity().iter().find(|input| input.kind == kind) {
            Some(input) if input.note.contains("Clang") => return None,
            Some(input) => input.note.as_str(),
            None => self.pins.as_ref()?.gcc_version(),
        };
        let text = header(root, "crt/host_config.h")?;
        let limit = text.lines().find_map(|line| line.strip_prefix("#if __GNUC__ > "))?;
        let newest = *numbers(limit.trim())?.first()?;
        if *numbers(version)?.first()? <= newest {
            return None;
        }
        let cuda = cuda_version(root).unwrap_or_default();
        let error = error!(
            "GCC {version} is too new for the nvcc of CUDA {cuda}, which accepts up to GCC {newest}"
        );
        Some(error.hint(if self.is_pinned(compiler) {
            format!("set `gcc = \"{newest}\"` in `[toolchain]`, or take a newer toolkit")
        } else {
            format!("set `cxx = \"g++-{newest}\"` for this dependency, pin `gcc = \"{newest}\"` in `[toolchain]`, or take a newer toolkit")
        }))
    }
}
