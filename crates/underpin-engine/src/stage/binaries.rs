//! Reads each binary of a staged tree once, for all the steps that follow.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use underpin_base::elf;
use underpin_base::symbols::Symbols;
use underpin_base::{Elf, Result, files};

use crate::audit;

pub(super) struct Binary {
    pub(super) elf: Elf,
    pub(super) symbols: Symbols,
}

/// By their path in the tree. Links and images for devices are left out.
pub(super) type Binaries = BTreeMap<PathBuf, Binary>;

pub(super) fn read(tree: &Path) -> Result<Binaries> {
    let mut binaries = Binaries::new();
    for path in files::list(tree, |_| false)? {
        let file = tree.join(&path);
        if !file.is_symlink()
            && let Some(bytes) = elf::read(&file)?
            && !audit::is_image(&path, &bytes, None)
            && let Some(elf) = Elf::of(&file, &bytes)?
        {
            binaries.insert(path, Binary { elf, symbols: Symbols::of(&file, &bytes)? });
        }
    }
    Ok(binaries)
}
