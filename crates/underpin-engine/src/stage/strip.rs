//! Strips a binary with the target's own tools, and keeps its debug information aside.

use std::path::{Path, PathBuf};

use underpin_base::{Elf, Error, Result, files, process};

use crate::toolchain::Toolchain;

/// Where gdb looks for a build id below its `debug-file-directory`.
pub fn debug_path(build_id: &str) -> Option<PathBuf> {
    let (folder, rest) = build_id.split_at_checked(2)?;
    Some(format!(".build-id/{folder}/{rest}.debug").into())
}

pub fn strip(toolchain: &Toolchain, path: &Path, elf: &Elf, debug_folder: &Path) -> Result<()> {
    if !elf.is_linked() {
        if memchr::memmem::find(&fs_err::read(path)?, b"__gnu_lto_slim").is_some() {
            return Err(Error::new(format!(
                "{} holds only GCC's intermediate code, which Rust's linker cannot use",
                files::name_of(path)
            ))
            .hint("turn the project's link-time optimisation off, or take only a shared library with `install.libs`"));
        }
        // The symbols are what a later link needs. -D drops times and owners from an archive.
        process::text(toolchain.strip().args(["--strip-debug", "-D"]).arg(path))?;
        return Ok(());
    }
    if let Some(kept) = elf.build_id.as_deref().and_then(debug_path).filter(|_| elf.symbol_table) {
        let kept = debug_folder.join(kept);
        files::create_parent(&kept)?;
        process::text(toolchain.objcopy().arg("--only-keep-debug").arg(path).arg(&kept))?;
        files::set_mode(&kept, false)?;
    }
    process::text(toolchain.strip().arg("--strip-all").arg(path))?;
    Ok(())
}
