//! Gives a Rust binary a build id that depends only on what stays after stripping.
//!
//! The linker's also covers symbols and debug information. Those hold this
//! machine's paths wherever plain Cargo or a build script compiled a part.

use std::path::Path;

use memchr::memmem;
use underpin_base::{Elf, Result, Sha256, process};
use underpin_engine::toolchain::Toolchain;

/// Changes the unstripped file, so that the debug information taken from it has the new id too.
pub(super) fn rewrite(toolchain: &Toolchain, path: &Path, elf: &Elf) -> Result<Elf> {
    let mut bytes = fs_err::read(path)?;
    let old = elf.build_id.as_ref().and_then(|id| hex::decode(id).ok());
    let Some((start, length)) = old.and_then(|id| Some((memmem::find(&bytes, &id)?, id.len())))
    else {
        return Ok(elf.clone());
    };
    let stripped = path.with_extension("stripped");
    bytes[start..start + length].fill(0);
    let mut neutral = bytes.clone();
    // The way to the prefix differs with its place, and a package does not have it.
    if let Some(runpath) = Elf::of(path, &bytes)?.and_then(|now| now.runpath)
        && let Some(text) = neutral.get_mut(runpath.offset..=runpath.offset + runpath.text.len())
    {
        text.fill(0);
    }
    fs_err::write(&stripped, neutral)?;
    process::text(toolchain.strip().arg("--strip-all").arg(&stripped))?;
    let hash = hex::decode(Sha256::of_file(&stripped)?.to_string()).unwrap_or_default();
    let id: Vec<u8> = hash.into_iter().cycle().take(length).collect();
    bytes[start..start + length].copy_from_slice(&id);
    fs_err::write(path, bytes)?;
    Ok(Elf { build_id: Some(hex::encode(id)), ..elf.clone() })
}
