//! What CMake is told about GPU code.

use std::path::Path;

use underpin_base::{Result, files};

use crate::builder::context::Context;
use crate::manifest::builders::LibraryKind;
use crate::toolchain::Language;

pub(super) fn defines(context: &Context<'_>) -> Result<Vec<(String, String)>> {
    let (mut defines, archs) = (Vec::new(), context.gpu_archs);
    for (name, list) in [
        ("CMAKE_CUDA_ARCHITECTURES", archs.for_cmake()),
        ("CMAKE_HIP_ARCHITECTURES", archs.amd()),
        // ROCm's own packages read these.
        ("GPU_TARGETS", archs.amd()),
        ("AMDGPU_TARGETS", archs.amd()),
    ] {
        if !list.is_empty() {
            defines.push((name.to_owned(), list.join(";")));
        }
    }
    // Rust's link does no device link, so an archive must bring its own.
    if context.more_compilers.contains_key(&Language::Cuda)
        && context.wanted.linkage == Some(LibraryKind::Static)
    {
        defines.push(("CMAKE_CUDA_RESOLVE_DEVICE_SYMBOLS".to_owned(), "ON".to_owned()));
    }
    // CMake before 3.28 looks for HIP's package only where AMD's own layout has it.
    let package = Path::new("/usr/lib")
        .join(context.toolchain.target.gnu_triple())
        .join("cmake/hip-lang/hip-lang-config.cmake");
    if context.more_compilers.get(&Language::Hip).is_some_and(|clang| clang.starts_with("/usr"))
        && package.is_file()
    {
        let root = context.work.root.join("rocm");
        let text = format!(
            "list(APPEND CMAKE_PREFIX_PATH {})\ninclude({})\n",
            files::folder_of(files::folder_of(&package)).display(),
            package.display()
        );
        files::replace(&root.join("lib/cmake/hip-lang/hip-lang-config.cmake"), text.as_bytes())?;
        defines.push(("CMAKE_HIP_COMPILER_ROCM_ROOT".to_owned(), root.display().to_string()));
    }
    Ok(defines)
}

/// The variables with which `project.cmake` deals with a target that asks for `native`.
pub(super) fn variables(context: &Context<'_>) -> String {
    format!(
        "set(_underpin_CUDA \"{}\")\nset(_underpin_HIP \"{}\")\nset(_underpin_native {})\n",
        context.gpu_archs.for_cmake().join(";"),
        context.gpu_archs.amd().join(";"),
        context.allows_native
    )
}
